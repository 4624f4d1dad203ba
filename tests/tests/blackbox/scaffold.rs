//! `orkestra init`, `schema` and `completions`, and the tutorial that starts from them.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};

use orkestra_tests::*;

fn succeed(folder: &Path, arguments: &[&str]) -> String {
    let output = orkestra(folder, arguments);
    assert_eq!(output.code, Some(0), "{arguments:?}: {}{}", output.stdout, output.stderr);
    output.stdout
}

struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The words of a command, some of which may be in double quotes.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('"').enumerate();
    parts
        .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

#[test]
fn the_tutorial_works_as_written() {
    let home = tempfile::tempdir().unwrap();
    let (mut folder, log) = (home.path().to_owned(), home.path().join("log"));
    let page = fs::read_to_string(repository().join("docs/guides/tutorial.md")).unwrap();
    let (mut printed, mut running) = (Vec::new(), None);
    for (language, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if language == "yaml" {
            let (name, text) = block.trim_start_matches("# ").split_once('\n').unwrap();
            let path = folder.join(name.trim_end_matches(", continued"));
            fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + text).unwrap();
            continue;
        }
        for line in block.lines() {
            match words(line)[..] {
                ["cd", name] => folder.push(name),
                ["orkestra", "run", "--dev"] => {
                    running = Some(Background(
                        command(&folder)
                            .args(["run", "--dev"])
                            .stderr(File::create(&log).unwrap())
                            .spawn()
                            .unwrap(),
                    ));
                    let promised = page.split("The log shows `").nth(1).unwrap().split('`').next().unwrap();
                    eventually("the chain", || {
                        let log = fs::read_to_string(&log).unwrap();
                        if log.contains(promised) && log.contains("updated ConfigMap") {
                            Ok(())
                        } else {
                            Err(log)
                        }
                    });
                }
                ["orkestra", ref arguments @ ..] => {
                    printed.push((arguments[0].to_owned(), succeed(&folder, arguments)))
                }
                _ => panic!("the test cannot run {line:?}"),
            }
        }
    }
    let shows = |command: &str, text: &str| {
        printed.iter().any(|(name, output)| name == command && output.contains(text))
    };
    assert!(shows("render", "kind: Deployment") && shows("render", "the disk is full"), "{printed:?}");
    assert!(shows("graph", "statuspage") && shows("explain", "OutageShown"), "{printed:?}");
    assert!(running.is_some());

    for (right, wrong) in [(".spec.website", ".spec.webiste"), ("kind: Website,", "kind: Webiste,")] {
        let katalog = fs::read_to_string(folder.join("katalog.yaml")).unwrap();
        fs::write(folder.join("misspelt.yaml"), katalog.replace(right, wrong)).unwrap();
        assert_eq!(orkestra(&folder, &["validate", "--strict", "misspelt.yaml"]).code, Some(1), "{wrong}");
    }
}

#[test]
fn the_scaffold_works_under_any_name_and_overwrites_nothing() {
    let t = Test::live();
    succeed(t.folder(), &["init", "operators/api-policy", "--group", &t.group]);
    let folder = t.folder().join("operators/api-policy");
    succeed(&folder, &["validate", "--strict"]);
    succeed(&folder, &["simulate"]);
    let run = t.launch(&Launch::with(&["operators/api-policy", "--apply-cr", "-n", "$NS"]));
    assert_eq!(
        t.ready("$GROUP/v1alpha1/ApiPolicy", "sample")["status"]["url"],
        t.expand("http://sample.$NS:80")
    );
    t.told("sample", &["Ready"]);
    assert!(run.lines().iter().all(|line| line["level"] != "WARN"), "{}", run.log());

    fs::write(folder.join("cr.yaml"), "mine").unwrap();
    fs::remove_file(folder.join("katalog.yaml")).unwrap();
    let again = orkestra(&folder, &["init", "."]);
    assert!(again.code == Some(1) && again.stderr.contains("crd.yaml exists already"), "{again:?}");
    assert!(
        fs::read_to_string(folder.join("cr.yaml")).unwrap() == "mine"
            && !folder.join("katalog.yaml").exists()
    );
}

/// The complaints of a validator that is not ours.
fn complaints(format: &str, documents: &str) -> Vec<String> {
    let schema = serde_json::from_str(&succeed(repository(), &["schema", format])).unwrap();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:schema", schema).unwrap();
    let root = compiler.compile("urn:schema", &mut schemas).unwrap_or_else(|error| panic!("{error:#}"));
    yaml(documents)
        .iter()
        .filter_map(|document| schemas.validate(document, root).err().map(|error| format!("{error:#}")))
        .collect()
}

#[test]
fn the_schemas_accept_every_example_and_the_scaffold() {
    let home = tempfile::tempdir().unwrap();
    succeed(home.path(), &["init", "shop"]);
    let examples = fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = examples.chain([home.path().join("shop")]).collect();
    for format in ["katalog", "simulate"] {
        let texts: Vec<_> = folders
            .iter()
            .filter_map(|folder| fs::read_to_string(folder.join(format!("{format}.yaml"))).ok())
            .collect();
        assert!(texts.len() >= 7, "{format}");
        assert_eq!(complaints(format, &texts.join("\n---\n")), [""; 0]);
        let written = fs::read_to_string(home.path().join(format!("shop/schemas/{format}.json"))).unwrap();
        assert!(written == succeed(repository(), &["schema", format]) && written.contains("\"description\""));
    }
}

#[test]
fn the_schema_takes_what_the_loader_takes_and_refuses_typos() {
    let event = |keys: &str| format!("emit: {{events: {{Up: {{reason: Up, message: m, {keys}}}}}}}");
    let workload =
        |keys: &str| format!("reconcile: {{onReconcile: {{deployments: [{{image: a, {keys}}}]}}}}");
    for (operator_box, is_valid) in [
        (event("type: Normal, on: failure"), true),
        (event("type: warning"), false),
        (event("type: Normal, on: [failed]"), false),
        (event("type: Normal, mesage: m"), false),
        (workload("env: '{{ .spec.env }}', replicas: '{{ .spec.n }}', port: 80, after: db"), true),
        (workload("probes: {liveness: {type: '{{ .spec.probe }}', port: 80}}"), true),
        (workload("env: plain"), false),
        (workload("replcas: 1"), false),
    ] {
        let complaints = complaints("katalog", &operator("Widget", &operator_box));
        assert_eq!(complaints.is_empty(), is_valid, "{operator_box}: {complaints:?}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = succeed(repository(), &["completions", "bash"]);
    for (typed, completed) in [("orkestra sim", "simulate\n"), ("orkestra validate --str", "--strict\n")] {
        let complete = format!(
            "{script}\nCOMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _orkestra orkestra ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[@]}}"
        );
        let output = Command::new("bash").args(["-c", &complete]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), completed, "{output:?}");
    }
}

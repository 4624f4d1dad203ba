//! `orkestra init`, and the tutorial that starts from it.

use std::fs::{self, File};

use orkestra_tests::*;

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
                    running = Some(KillOnDrop(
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
    assert!(!folder.join("crd.yaml").exists());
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
    assert!(again.code == Some(1) && again.stderr.contains("cr.yaml exists already"), "{again:?}");
    assert!(
        fs::read_to_string(folder.join("cr.yaml")).unwrap() == "mine"
            && !folder.join("katalog.yaml").exists()
    );
}

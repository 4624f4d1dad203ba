//! `orkestra schema` and `orkestra completions`.

use std::fs;
use std::process::Command;

use orkestra_tests::*;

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

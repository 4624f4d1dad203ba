//! Every flag is also an environment variable.

use orkestra_tests::*;

fn with(variables: &[(&str, &str)], arguments: &[&str]) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    let inputs = "inputs: [{name: a, required: true}, {name: b, required: true}]\n";
    std::fs::write(folder.path().join("other.yaml"), inputs.to_owned() + &operator("Widget", "{}")).unwrap();
    let output = command(folder.path()).envs(variables.iter().copied()).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[test]
fn the_help_of_each_flag_names_its_variable() {
    for subcommand in [&["run"][..], &["validate"], &["diff"], &["generate", "rbac"]] {
        let (_, help) = with(&[], &[subcommand, &["--help"]].concat());
        let flags = help.lines().filter(|line| line.trim_start().starts_with('-') && line.contains("--"));
        let flags: Vec<_> = flags.filter_map(|line| line.split("--").nth(1)?.split(' ').next()).collect();
        assert!(flags.len() > 4, "{help}");
        for flag in flags.iter().filter(|flag| **flag != "help") {
            assert!(
                help.contains(&format!("[env: ORKESTRA_{}]", flag.replace('-', "_").to_uppercase())),
                "{flag}"
            );
        }
    }
}

#[test]
fn a_variable_stands_for_its_flag_and_yields_to_it() {
    let (file, set) = (("ORKESTRA_FILE", "other.yaml"), ("ORKESTRA_SET", "a=1,2\nb=3"));
    let (code, json) = with(&[file, set, ("ORKESTRA_OUTPUT", "json")], &["validate"]);
    assert!(code == Some(0) && json.starts_with(['{', '[']), "{json}");
    assert_eq!(with(&[file, set, ("ORKESTRA_OUTPUT", "xml")], &["validate", "--output=text"]).0, Some(0));
    assert_eq!(with(&[file, ("ORKESTRA_SET", "a=1")], &["run"]).0, Some(1));
    assert_eq!(with(&[("ORKESTRA_FILE", "absent.yaml"), set], &["validate", "other.yaml"]).0, Some(0));
}

#[test]
fn a_bad_variable_is_named() {
    for (name, value) in
        [("ORKESTRA_LISTEN", "8080"), ("ORKESTRA_LEADER_ELECT", "maybe"), ("ORKESTRA_SELECTOR", "a b")]
    {
        let (code, said) = with(&[(name, value)], &["run"]);
        assert!(code == Some(2) && said.contains(&format!("note: {name} is set")), "{said}");
    }
    let others = [
        ("ORKESTRA_LEADER_ELCT", "1"),
        ("ORKESTRA_PORT", "tcp://"),
        ("ORKESTRA_DEV", "false"),
        ("ORKESTRA_LISTEN", ""),
    ];
    let (code, said) = with(&others, &["run", "--context=x"]);
    assert!(
        code == Some(1) && said.contains("did you mean ORKESTRA_LEADER_ELECT?") && !said.contains("PORT"),
        "{said}"
    );
}

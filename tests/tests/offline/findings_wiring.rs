//! `orkestra validate`: its flags and outputs, and the list of its codes. The findings about wiring are in
//! `findings_wiring.txt`.

use std::collections::BTreeSet;
use std::path::Path;

use orkestra_katalog::{Code, Severity};
use orkestra_tests::{Output, Value, json, orkestra, repository, uses_helm};

const WARNED: &str = "spec:\n  crds:\n    app:\n      labels: {a: 'é {{ uuidv4 }}'}\n";

fn run(files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    orkestra(folder.path(), arguments)
}

#[test]
fn strict_fails_on_a_warning_unless_it_is_allowed() {
    let allowed = WARNED.replace("'}\n", "'} # orkestra:allow random-value\r\n");
    for (text, flags, code, warns) in
        [(WARNED, &[][..], 0, true), (WARNED, &["--strict"], 1, true), (&allowed, &["--strict"], 0, false)]
    {
        let output = run(&[("katalog.yaml", text)], &[&["validate"], flags].concat());
        assert_eq!((output.code, output.stderr.contains("warning[")), (Some(code), warns), "{output:?}");
    }
}

#[test]
fn an_allowed_warning_is_not_shown_by_run() {
    let allowed = WARNED.replace("'}\n", "'} # orkestra:allow random-value\n");
    for (text, warns) in [(WARNED, true), (&allowed, false)] {
        let output = run(&[("katalog.yaml", text)], &["run", "--kubeconfig", "absent"]);
        assert_eq!(output.stderr.contains("warning[random-value]"), warns, "{output:?}");
    }
}

#[test]
fn a_subscriber_that_allows_its_producer_to_be_elsewhere_is_valid_alone_and_beside_it() {
    let listener = "spec: {crds: {b: {operatorBox: {observe: {events: {up: \
        {reportingController: orkestra-runtime, reason: Up}}}}}}} # orkestra:allow no-producer";
    let producer =
        "spec: {crds: {a: {operatorBox: {emit: {events: {Up: {type: Normal, reason: Up, message: m}}}}}}}";
    for files in [&["b.yaml"][..], &["a.yaml", "b.yaml"]] {
        let output =
            run(&[("a.yaml", producer), ("b.yaml", listener)], &[&["validate", "--strict"], files].concat());
        assert_eq!((output.code, &*output.stderr), (Some(0), ""));
    }
}

#[test]
fn json_is_all_that_goes_to_standard_output() {
    let report = |arguments: &[&str]| {
        let output =
            run(&[("katalog.yaml", WARNED)], &[&["validate", "--output", "json"], arguments].concat());
        (output.code, serde_json::from_str::<Value>(&output.stdout).unwrap())
    };
    let finding = json!({
        "code": "random-value",
        "severity": "warning",
        "message": "this random value is drawn anew each time, so every pass changes the CR's label",
        "help": "use what stays the same, such as `.metadata.uid`",
        "file": "katalog.yaml",
        "line": 4,
        "column": 25,
        "end": {"line": 4, "column": 31},
        "source": "      labels: {a: 'é {{ uuidv4 }}'}",
    });
    let expected = |valid: bool| json!({"valid": valid, "errors": 0, "warnings": 1, "findings": [finding]});
    assert_eq!(report(&[]), (Some(0), expected(true)));
    assert_eq!(report(&["--strict"]), (Some(1), expected(false)));
    let (code, absent) = report(&["absent.yaml"]);
    let found = &absent["findings"][0];
    assert_eq!((code, &found["code"], &found["line"]), (Some(1), &json!("missing-file"), &Value::Null));
}

#[test]
fn github_commands_are_escaped() {
    let text = "spec: {crds: {app: {dependsOn: [\"5%\\n::error::x\"]}}}";
    let output = run(&[("a,b:c.yaml", text)], &["validate", "--output", "github", "a,b:c.yaml"]);
    let command = "::error file=a%2Cb%3Ac.yaml,line=1,col=33,endColumn=48,title=undeclared::\
        no enabled entry is named `5%25%0A::error::x`%0Ahelp: there is only `app`\n";
    assert_eq!((output.code, &*output.stdout), (Some(1), command));
}

#[test]
fn a_ring_of_a_thousand_operators_is_one_warning() {
    let entry = |at: usize| {
        format!(
            "    e{at}: {{operatorBox: {{observe: {{events: {{a: {{reason: R{}}}}}}}, emit: {{events: \
             {{E: {{type: Normal, reason: R{at}, message: '{{{{ .events.a.message }}}}'}}}}}}}}}}\n",
            (at + 999) % 1000
        )
    };
    let text = format!("spec:\n  crds:\n{}", (0..1000).map(entry).collect::<String>());
    let Output { stdout, stderr, .. } = run(&[("katalog.yaml", &text)], &["validate"]);
    assert!(stdout.starts_with("valid, with 1 warning: 1000 operators"), "{stderr}");
    assert!(stderr.contains("e11 (R11) -> 988 more -> e0 (R0)"), "{stderr}");
}

#[test]
fn every_example_passes_strictly() {
    let folders =
        std::fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let examples: Vec<_> =
        folders.filter(|folder| folder.join("katalog.yaml").exists() && !uses_helm(folder)).collect();
    assert!(!examples.is_empty());
    for folder in examples {
        let output = orkestra(&folder, &["validate", "--strict"]);
        assert_eq!((output.code, &*output.stderr), (Some(0), ""), "{}", folder.display());
    }
}

/// The variants that the Rust files under a path name as `Code::Variant`.
fn variants_in(path: &Path) -> BTreeSet<String> {
    if let Ok(entries) = std::fs::read_dir(path) {
        return entries.flat_map(|entry| variants_in(&entry.unwrap().path())).collect();
    }
    let source = std::fs::read_to_string(path).unwrap_or_default();
    let variant = |rest: &str| rest.chars().take_while(char::is_ascii_alphanumeric).collect();
    source.split("Code::").skip(1).map(variant).collect()
}

/// The compiler does not warn of an unused variant of a public enum.
#[test]
fn every_code_is_used() {
    let folders = ["spec-schema/katalog/src", "runtime/compiler/src", "runtime/cli/src"];
    let used: BTreeSet<_> =
        folders.iter().flat_map(|folder| variants_in(&repository().join(folder))).collect();
    let unused: Vec<_> = Code::ALL.iter().filter(|code| !used.contains(&format!("{code:?}"))).collect();
    assert!(unused.is_empty(), "nothing reports {unused:?}");
}

#[test]
fn the_manual_lists_every_code_and_each_warning_is_known_to_allow() {
    let codes = |severity| -> BTreeSet<_> {
        Code::ALL.iter().filter(|code| code.severities().contains(&severity)).map(Code::to_string).collect()
    };
    let manual = std::fs::read_to_string(repository().join("docs/reference/validate.md")).unwrap();
    let listed = |letter: char| -> BTreeSet<_> {
        let rows = manual.split("\n## Codes").nth(1).unwrap().lines().filter(|line| line.starts_with("| `"));
        let rows =
            rows.map(|row| row.split('|').collect::<Vec<_>>()).filter(|cells| cells[2].contains(letter));
        rows.map(|cells| cells[1].trim_matches([' ', '`']).to_owned()).collect()
    };
    let mut warnings = codes(Severity::Warning);
    for (in_source, in_manual) in [(&codes(Severity::Error), listed('E')), (&warnings, listed('W'))] {
        let unmatched: Vec<_> = in_source.symmetric_difference(&in_manual).collect();
        assert!(
            unmatched.is_empty(),
            "only in the source, or only in docs/reference/validate.md: {unmatched:?}"
        );
    }

    warnings.remove("allow");
    let text =
        format!("spec: {{crds: {{app: {{}}}}}} # orkestra:allow {}", Vec::from_iter(warnings).join(", "));
    let Output { stderr, .. } = run(&[("katalog.yaml", &text)], &["validate"]);
    let unknown: Vec<_> = stderr.lines().filter(|line| line.contains("no warning has the code")).collect();
    assert!(unknown.is_empty() && stderr.contains("warning to allow here"), "{unknown:#?}");
}

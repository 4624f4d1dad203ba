//! `orkestra validate`: what it accepts, and how it explains the rest.

use orkestra_tests::{Output, check_findings, example_crd, indent, orkestra};

const APP: &str = "
status: {type: object, properties: {phase: {type: string}}}
spec:
  type: object
  properties:
    image: {type: string}
    db: {type: object, properties: {host: {type: string}}}
    env: {type: object, additionalProperties: {type: string}}
    ports: {type: array, items: {type: object, properties: {name: {type: string}, port: {type: integer}}}}
";

fn run(files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let crd = example_crd("App", APP);
    for (name, text) in
        files.iter().chain(&[("crd.yaml", &*crd), ("nameless.yaml", "{apiVersion: v1, kind: Pod}")])
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    orkestra(folder.path(), &[&["validate"], arguments].concat())
}

/// A text with no `spec` of its own is the body of the entry `app`, and starts at line 4, column 7.
fn validate(text: &str) -> Output {
    let is_whole = text.lines().any(|line| line.starts_with("spec:"));
    let entry = || format!("spec:\n  crds:\n    app:\n{}\n", indent(text, 6));
    run(&[("k.yaml", &if is_whole { text.to_owned() } else { entry() })], &["k.yaml"])
}

/// Each diagnostic as `--> position severity[code]: message | help`.
fn diagnostics(output: &Output) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for line in output.stderr.lines() {
        let inner = line.trim_start();
        if line.starts_with("error[") || line.starts_with("warning[") {
            found.push(line.to_owned());
        } else if let (Some(last), true) = (found.last_mut(), inner.starts_with("--> ")) {
            *last = format!("{inner} {last}");
        } else if let (Some(last), Some(help)) = (found.last_mut(), inner.strip_prefix("= help: ")) {
            *last = format!("{last} | {help}");
        }
    }
    found
}

#[test]
fn each_mistake_is_reported_once_with_its_position_and_fix() {
    check_cases("diagnostics.txt");
}

#[test]
fn mistakes_of_wiring_are_reported_and_sound_wiring_is_not() {
    check_cases("findings_wiring.txt");
}

fn check_cases(file: &str) {
    check_findings(file, |title, text| {
        let output = validate(text);
        let found = diagnostics(&output);
        let has_errors = found.iter().any(|line| line.contains(" error["));
        assert_eq!(output.code, Some(has_errors.into()), "{title}\n{}", output.stderr);
        found
    });
}

#[test]
fn a_diagnostic_shows_the_source_line() {
    let output = validate("labels: {a: 'é {{ toLowr .kind }}'}");
    let marked = "4 |       labels: {a: 'é {{ toLowr .kind }}'}\n  |                         ^^^^^^\n";
    assert!(output.stderr.contains(marked) && output.stderr.contains("k.yaml:4:25"), "{}", output.stderr);
    assert_eq!((output.code, &*output.stdout), (Some(1), ""));
}

#[test]
fn a_katalog_loads_however_it_was_saved() {
    let event = "{type: Warning, reason: Failed, message: m, on: [failure]}";
    let clean = format!(
        "spec:\n  crds:\n    app:\n      operatorBox:\n        emit:\n          events:\n            A: {event}\n"
    );
    for text in [
        clean.clone(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("\u{feff}---\n# comment\n{clean}---\n").replace('\n', "\r\n"),
        clean.replace("[failure]", "failure"),
        clean.replace("A: {", "A: &a {") + "            B: *a\n            C: {<<: *a, reason: Other}\n",
        format!("x-event: &a {event}\n{}", clean.replace(event, "*a")),
    ] {
        let Output { code, stdout, stderr } = run(&[("katalog.yaml", &text)], &[]);
        let said = "valid: 1 operator (app)\nnote: paths were not checked for app; give a `schema`, a `crdFile` or `--crd`\n";
        assert_eq!((code, &*stdout, &*stderr), (Some(0), said, ""), "{text:?}");
    }
}

#[test]
fn several_files_are_checked_together() {
    let files = [
        ("a.yaml", "spec: {crds: {a: {dependsOn: [b]}}}"),
        ("b.yaml", "spec: {crds: {b: {}}}"),
        ("c.yaml", "spec: {crds: {b: {}}}"),
    ];
    for (arguments, code, text) in [
        (&["a.yaml", "-f", "b.yaml"][..], 0, "valid: 2 operators (a, b)"),
        (&["a.yaml"], 1, "no enabled entry is named `b`"),
        (&["b.yaml", "c.yaml"], 1, "b.yaml:1:15"),
        (&["absent.yaml"], 1, "absent.yaml"),
        (&[], 1, "there is no katalog.yaml"),
        (&["--set", "a"], 2, "NAME=VALUE"),
    ] {
        let Output { code: seen, stdout, stderr } = run(&files, arguments);
        assert!(seen == Some(code) && (stdout + &stderr).contains(text), "{arguments:?}: {seen:?} {stderr}");
    }
}

#[test]
fn inputs_come_from_set_and_values() {
    let files = [
        ("katalog.yaml", "inputs: [{name: copies, type: int, required: true}]\nspec: {crds: {app: {}}}"),
        ("good.yaml", "copies: 2"),
        ("bad.yaml", "copies: many"),
        ("list.yaml", "[2]"),
    ];
    for (arguments, text) in [
        ("--set copies=2", "valid"),
        ("--values bad.yaml --values good.yaml", "valid"),
        ("--set copies=2 --values bad.yaml", "valid"),
        ("", "the input `copies` needs a value"),
        ("--values bad.yaml", "give it a whole number"),
        ("--values list.yaml", "list.yaml must be a map"),
        ("--set copys=2", "did you mean `copies`?"),
    ] {
        let Output { code, stdout, stderr } = run(&files, &arguments.split_whitespace().collect::<Vec<_>>());
        assert!(
            code == Some((text != "valid").into()) && (stdout + &stderr).contains(text),
            "{arguments}: {stderr}"
        );
    }
}

#[test]
fn what_is_not_implemented_is_refused_by_name() {
    // `@` stands for each key in turn.
    for (template, keys) in [
        ("@: {a: b}\nspec: {crds: {app: {}}}", "notification providers"),
        ("kind: Komposer\nimports: {@: [{url: a}]}\nspec: {crds: {app: {}}}", "helm"),
        ("gateway: {@: {a: b}}\nspec: {crds: {app: {}}}", "api applyAPI webhooks clusters standalone"),
        ("@: [a]", "serve"),
        ("apiTypes: {kind: App, @: a}", "location"),
        ("operatorBox: {@: {a: b}}", "hooks constructor providers rollback rollBackOnError"),
        ("operatorBox: {runtime: {@: {a: b}}}", "rollback rollBackOnError"),
        ("operatorBox: {reconcile: {@: {a: b}}}", "hooks constructor providers"),
        ("operatorBox: {reconcile: {onCreate: {@: {a: b}}}}", "git docker"),
        (
            "operatorBox: {reconcile: {onCreate: {external: [{name: a, url: '@://a', protocol: @}]}}}",
            "redis postgres mongo grpc kafka nats mqtt",
        ),
    ] {
        for key in keys.split(' ') {
            let found = diagnostics(&validate(&template.replace('@', key)));
            let is_named = |line: &String| line.contains("error[unsupported]") && line.contains(key);
            assert!(matches!(&found[..], [only] if is_named(only)), "{key} in {template}: {found:#?}");
        }
    }
}

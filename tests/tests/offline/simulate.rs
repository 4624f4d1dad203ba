//! `orkestra simulate`: the examples' simulations pass, and every kind of expectation can fail.

use orkestra_tests::{Output, example_crd, indent, orkestra, repository, uses_helm};

const KATALOG: &str = r#"
inputs:
  - {name: greeting, default: hello}
spec:
  crds:
    app:
      apiTypes: {group: example.test, version: v1, kind: App, plural: apps}
      operatorBox:
        observe:
          cross:
            - {kind: ConfigMap, as: shared, selector: {name: shared}}
        reconcile:
          onReconcile:
            external:
              - name: hook
                url: "https://hooks.example.test/apps?key=k"
                method: POST
                headers: {X-Key: letmein}
                body: '{"app": "{{ .metadata.name }}"}'
                when: [{field: .spec.hook, exists: true}]
            secrets:
              - {name: "{{ .metadata.name }}", data: {password: swordfish}}
            configMaps:
              - {name: "{{ .metadata.name }}", data: {greeting: "{{ .inputs.greeting }}"}}
            deployments:
              - {name: "{{ .metadata.name }}", image: nginx, replicas: 2}
        emit:
          status:
            fields:
              - {path: phase, value: Starting}
              - {path: phase, value: Running, on: [ready]}
              - {path: colour, value: "{{ .cross.shared.data.colour }}"}
          events:
            Made: {type: Normal, reason: Made, message: made, on: [success]}
            Up: {type: Normal, reason: Up, message: is up, on: [ready]}
"#;

const CR: &str = "{apiVersion: example.test/v1, kind: App, metadata: {name: web}, spec: {}}";

fn run(files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("katalog.yaml", KATALOG), ("cr.yaml", CR)].iter().chain(files) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    orkestra(folder.path(), &[&["simulate"], arguments].concat())
}

/// A simulation with these keys in its `spec`, from line 4, column 3.
fn document(spec: &str) -> String {
    format!("spec:\n  katalog: katalog.yaml\n  cr: cr.yaml\n{}\n", indent(spec, 2))
}

fn simulate(spec: &str) -> Output {
    run(&[("simulate.yaml", &document(spec))], &[])
}

#[track_caller]
fn assert_passes(output: &Output) {
    assert_eq!(output.code, Some(0), "{}{}", output.stdout, output.stderr);
}

#[test]
fn every_example_that_is_not_a_program_has_a_simulation_that_passes() {
    let folders =
        std::fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let folders = folders.filter(|one| !uses_helm(one));
    let folders: Vec<_> =
        folders.filter(|one| one.join("katalog.yaml").exists() && !one.join("Cargo.toml").exists()).collect();
    let names: Vec<_> = folders.iter().map(|folder| folder.to_str().unwrap()).collect();
    let output = orkestra(repository(), &[&["simulate"], &names[..]].concat());
    assert_passes(&output);
    assert!(output.stdout.ends_with(&format!("\n{} simulations passed\n", names.len())), "{output:?}");
    for folder in folders {
        assert!(std::fs::read_to_string(folder.join("README.md")).unwrap().contains("(simulate.yaml)"));
    }
}

#[test]
fn the_simulation_in_the_manual_passes() {
    let page = std::fs::read_to_string(repository().join("docs/guides/simulate.md")).unwrap();
    let example = repository().join("examples/web-app");
    let text = (page.split("```").nth(1).unwrap().trim_start_matches("yaml"))
        .replace("katalog.yaml", example.join("katalog.yaml").to_str().unwrap())
        .replace("samples", example.join("samples").to_str().unwrap());
    assert_passes(&run(&[("simulate.yaml", &text)], &[]));
}

/// Each case is the keys of a `spec`, a line `=>`, and all that is printed.
#[test]
fn each_expectation_and_action_can_fail_and_says_where_and_how() {
    let mut wrong = Vec::new();
    for case in include_str!("simulate.txt").split("\n\n") {
        let (spec, expected) = case.split_once("\n=>\n").unwrap();
        let output = simulate(spec);
        let printed = output.stdout + &output.stderr;
        if output.code != Some(1) || printed.trim_end() != expected.trim_end() {
            wrong.push(format!("{spec}\n=>\n{printed}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn operations_are_expected_by_cycle_by_operator_and_from_files() {
    let spec = "cycles: 5
expect:
  noErrors: true
  steady: true
  steadyAt: 3
  ops:
    - {cycle: 1, verb: create, resource: deployments, name: web, count: 1}
    - {include: list.yaml}
  absent: [{include: map.yaml}]
  crds:
    app: {ops: [{verb: patch, resource: apps}], absent: [{verb: update}]}";
    let files = [
        ("simulate.yaml", &*document(spec)),
        ("list.yaml", "[{verb: create, count: 3}]"),
        ("map.yaml", "ops: [{verb: delete}]"),
    ];
    assert_passes(&run(&files, &[]));
    let output = run(&[files[0], files[1], ("map.yaml", "ops: [{resource: secrets}]")], &[]);
    assert!(output.stdout.contains("map.yaml:1:7: expected 0 of this operation, and found 1"), "{output:?}");
}

#[test]
fn without_expectations_the_operations_are_printed() {
    let output = simulate("steps: [{name: up, ready: all}]");
    assert_passes(&output);
    for part in
        ["  the start:\n", "    cycle 1: create deployments default/web\n", "  step 1 (up):\n", "Normal Up"]
    {
        assert!(output.stdout.contains(part), "{part}: {output:?}");
    }
}

#[test]
fn a_cr_follows_what_it_reads_and_nothing_else() {
    assert_passes(&simulate(
        "skipExternal: true
steps:
  - patch: {App/web: {spec: {hook: true}}}
    expect: {noErrors: true, calls: [{method: post, url: /apps, headers: {x-key: letmein}, body: {app: web}}]}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}
    expect: {calls: [], events: []}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {colour: red}}
    expect: {status: {apps/web: {colour: red}}, objects: {Secret/web: {stringData: {password: swordfish}}}}
  - setStatus: {Deployment/web: {readyReplicas: 1}}
    expect: {status: {Deployment/default/web: {readyReplicas: 1, replicas: null}}}
  - delete: cr.yaml
    expect: {absent: [App/web, Deployment/w*]}",
    ));
}

#[test]
fn the_command_line_wins_over_the_inputs_of_a_simulation() {
    for (arguments, greeting) in [
        (&[][..], "own"),
        (&["--values", "values.yaml"], "file"),
        (&["--values", "values.yaml", "--set", "greeting=flag"], "flag"),
    ] {
        let expect = format!("expect:\n  objects:\n    ConfigMap/web: {{data: {{greeting: {greeting}}}}}");
        let text = document(&format!("inputs: {{greeting: own}}\n{expect}"));
        assert_passes(&run(&[("simulate.yaml", &text), ("values.yaml", "greeting: file")], arguments));
    }
}

#[test]
fn the_go_projects_spellings_load_and_can_fail() {
    let ops = "x-op: &op {cycle: 1, verb: apply}\nops: [{<<: *op, resource: deployments}, {verb: patch, resource: status}]";
    let crd = example_crd("Extra", "spec: {type: object, properties: {size: {type: integer, maximum: 1}}}");
    let with = |size: u8, expect: &str| {
        let extra = format!(
            "{{apiVersion: example.test/v1, kind: Extra, metadata: {{name: e}}, spec: {{size: {size}}}}}"
        );
        let spec = document(&format!("crdFiles: [crd.yaml]\ncrFiles: [extra.yaml]\nexpect: {expect}"));
        run(&[("simulate.yaml", &spec), ("ops.yaml", ops), ("crd.yaml", &crd), ("extra.yaml", &extra)], &[])
    };
    assert_passes(&with(
        1,
        "{ops: [{include: ops.yaml}], objects: {Extra/e: {}}, noErrors: false, steady: false}",
    ));
    for (size, expect) in
        [(2, "{}"), (1, "{ops: [{verb: apply, resource: apps}]}"), (1, "{absent: [{resource: status}]}")]
    {
        assert_eq!(with(size, expect).code, Some(1), "{expect}");
    }
}

#[test]
fn a_suite_runs_each_document_once_even_after_a_failure() {
    let named = |name, absent| {
        format!("metadata: {{name: {name}}}\n") + &document(&format!("expect: {{absent: [{absent}]}}"))
    };
    let both = format!("{}---\n{}", named("bad", "App/web"), named("good", "App/other"));
    let files = [("simulate.yaml", "imports: [both.yaml, ./both.yaml, simulate.yaml]"), ("both.yaml", &both)];
    let output = run(&files, &["."]);
    let results: Vec<_> = output.stdout.lines().filter(|line| !line.starts_with(' ')).collect();
    assert_eq!((output.code, results), (Some(1), vec!["FAIL bad, at the start", "ok   good"]));
    assert!(output.stderr.contains("1 of 2 simulations failed"), "{output:?}");
}

#[test]
fn mistakes_in_a_simulation_are_found_before_it_runs() {
    for (spec, place, help) in [
        ("step: []", "4:3", "did you mean `steps`?"),
        ("steps: [{expect: {event: []}}]", "4:21", "did you mean `events`?"),
        ("steps: [{answer: {staus: 500}}]", "4:21", "did you mean `status`?"),
        ("steps: [{advance: soon}]", "4:21", "write a duration"),
        ("steps: [{apply: cr.yml}]", "4:19", "did you mean `cr.yaml`?"),
        ("steps: [{apply: {kind: App}}]", "4:19", "has no `apiVersion`"),
        ("expect: {ops: [{verb: creat}]}", "4:25", "did you mean `create`?"),
        ("expect: {crds: {app: {objects: {}}}}", "4:25", "belongs further out"),
        ("cycles: 0", "4:11", "at least 1"),
    ] {
        let output = simulate(spec);
        let says = |text: &str| output.stderr.contains(text);
        assert!(says(&format!("simulate.yaml:{place}")) && says(help), "{spec}: {}", output.stderr);
        assert_eq!((output.code, &*output.stdout), (Some(1), ""), "{spec}");
    }
    assert!(run(&[], &[]).stderr.contains("there is no file `simulate.yaml`"));
    assert!(run(&[], &["cr.yaml"]).stderr.contains("not a Simulate"));
}

#[test]
fn a_typed_reconciler_is_refused() {
    let text = format!("spec: {{katalog: '{}'}}", repository().join("examples/postgres").display());
    let output = run(&[("simulate.yaml", &text)], &[]);
    assert!(output.code == Some(1) && output.stderr.contains("which cannot be simulated"), "{output:?}");
}

#[test]
fn operators_that_never_settle_fail_unless_that_is_expected() {
    let katalog = "
spec:
  crds:
    app:
      apiTypes: {group: example.test, version: v1, kind: App, plural: apps}
      operatorBox:
        observe: {events: {own: {reason: Echo}}}
        emit:
          events:
            Echo: {type: Normal, reason: Echo, message: 'a{{ .events.own.message }}'}";
    let with = |spec| run(&[("katalog.yaml", katalog), ("simulate.yaml", &document(spec))], &[]);
    let output = with("cycles: 3");
    let part = "the operators did not settle within `cycles: 3`
    - expected: no more work
    + actual:   cycle 3: Normal Echo on App default/web: aaa
    + actual:   cycle 3: `app` is still at work\n";
    assert!(output.code == Some(1) && output.stdout.contains(part), "{output:?}");
    assert_passes(&with("expect: {steady: false}"));
}

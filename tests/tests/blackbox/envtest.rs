//! `orkestra simulate --envtest`, and that a simulation says what `orkestra run` does.

use orkestra_tests::*;

/// The output of a simulation in memory, and on a real API server.
fn simulate(t: &Test<'_>, katalog: &str, spec: &str) -> [Output; 2] {
    t.write("katalog.yaml", katalog);
    t.write("simulate.yaml", &format!("spec:\n  katalog: katalog.yaml\n{}\n", indent(spec, 2)));
    [&["simulate"][..], &["simulate", "--envtest"]].map(|arguments| orkestra(t.folder(), arguments))
}

#[track_caller]
fn assert_pass(outputs: &[Output]) {
    outputs.iter().for_each(|output| assert_eq!(output.code, Some(0), "{}{}", output.stdout, output.stderr));
}

#[track_caller]
fn assert_fails(output: &Output, part: &str) {
    assert!(output.code == Some(1) && output.stdout.contains(part), "{}{}", output.stdout, output.stderr);
}

fn widget(name: &str, spec: &str) -> String {
    format!("{{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {{name: {name}}}, spec: {spec}}}")
}

#[test]
fn every_simulation_of_the_examples_has_the_same_verdict_on_a_real_api_server() {
    helm_example();
    let (mut folders, mut files) = (vec![repository().join("examples")], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.ends_with("simulate.yaml") {
                files.push(path.to_str().unwrap().to_owned());
            }
        }
    }
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    let [in_memory, real] = [&["simulate"][..], &["simulate", "--envtest"]]
        .map(|command| orkestra(repository(), &[command, &files].concat()));
    let verdicts = in_memory.stdout.lines().filter(|line| !line.contains("note: only --envtest checks"));
    assert_eq!(Vec::from_iter(real.stdout.lines()), Vec::from_iter(verdicts), "{}", real.stderr);
    assert!(
        files.len() >= 9 && real.stdout.ends_with(&format!("\n{} simulations passed\n", files.len())),
        "{real:?}"
    );
}

#[test]
fn a_subscriptions_own_gate_replaces_the_operators_in_a_simulation_as_in_a_cluster() {
    let t = Test::bare();
    let katalog = operator(
        "Widget",
        "
preReconcile: {enqueueGate: {when: [{field: spec.enabled, equals: 'true'}]}}
observe:
  events:
    it: {reason: Happened, enqueueGate: {when: [{field: .events.it.message, equals: urgent}]}}
emit: {status: {fields: [{path: seen, value: '{{ .events.it.message }}'}]}}",
    );
    let event = |note: &str| {
        format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: {note}, namespace: $NS}}, reason: Happened, \
             message: {note}, involvedObject: {{kind: Pod, name: p, namespace: $NS}}}}"
        )
    };
    let cr = widget("w, namespace: $NS", "{enabled: false}");
    let steps = format!(
        "steps:
  - apply: {cr}
  - {{apply: {}, expect: {{absent: [{{verb: patch}}]}}}}
  - {{apply: {}, expect: {{status: {{Widget/w: {{seen: urgent}}}}}}}}",
        event("idle"),
        event("urgent"),
    );
    assert_pass(&simulate(&t, &katalog, &steps));

    let run = t.run(&katalog);
    t.apply(&cr);
    until("the first reconcile", || run.passes("w") > 0);
    t.apply(&event("urgent"));
    t.wait("Widget", "w", |cr| cr["status"]["seen"] == "urgent");
}

#[test]
fn a_lasting_failure_wakes_a_subscriber_with_its_repeats_in_a_simulation_as_in_a_cluster() {
    let t = Test::bare();
    let producer = operator(
        "Widget",
        "
reconcile: {onReconcile: {configMaps: [{name: c, data: {n: '{{ div 1 .spec.zero }}'}}]}}
emit: {events: {Failed: {type: Warning, reason: Broken, message: broken, on: [failure]}}}",
    );
    let subscriber = operator(
        "Gadget",
        "
observe: {events: {it: {reason: Broken}}}
emit:
  events:
    Page: {type: Warning, reason: Page, message: again, when: [{field: .events.it.count, greaterThan: 1}]}",
    );
    let katalog = format!("{producer}\n{}", subscriber.split_once("crds:\n").unwrap().1);
    let crs = [
        widget("g, namespace: $NS", "{}").replace("Widget", "Gadget"),
        widget("w, namespace: $NS", "{zero: 0}"),
    ];
    let steps = format!(
        "steps:
  - {{apply: [{}], expect: {{crds: {{widget: {{events: [{{reason: Broken}}]}}, gadget: {{events: []}}}}}}}}
  - {{advance: 5m, expect: {{crds: {{widget: {{events: []}}, gadget: {{events: [{{reason: Page}}]}}}}}}}}",
        crs.join(", ")
    );
    assert_pass(&simulate(&t, &katalog, &steps));

    let _run = t.run(&katalog);
    crs.iter().for_each(|cr| t.apply(cr));
    t.told("g", &["Page"]);
    t.told("w", &["Broken"]);
}

#[test]
fn the_real_server_validates_and_defaults_what_memory_does_not() {
    let t = Test::bare();
    let katalog = operator(
        "Widget",
        "reconcile: {onReconcile: {services: [{name: s, port: '{{ .spec.port }}'}], secrets: [{name: s, data: {a: b}}]}}",
    );
    let [in_memory, real] = simulate(
        &t,
        &katalog,
        &format!("steps: [{{apply: {}, expect: {{noErrors: true}}}}]", widget("w", "{port: 70000}")),
    );
    assert_pass(&[in_memory]);
    assert_fails(&real, "must be between 1 and 65535");

    let steps = format!(
        "steps:
  - {{apply: {}, expect: {{objects: {{Service/s: {{spec: {{sessionAffinity: None}}}}}}}}}}
  - patch: {{Secret/s: {{data: {{b: hunter2!}}}}}}",
        widget("w", "{port: 80}")
    );
    let [in_memory, real] = simulate(&t, &katalog, &steps);
    assert_fails(&in_memory, "at step 1");
    assert_fails(&real, "simulate.yaml:5:15: the API server refuses this change to Secret default/s: ");
    assert!(real.stdout.contains("illegal base64") && !real.stdout.contains("hunter2"), "{real:?}");
}

#[test]
fn deletions_end_without_a_controller_manager_and_times_are_the_simulations() {
    let t = Test::bare();
    let katalog = operator(
        "Widget",
        "
reconcile:
  onReconcile:
    persistentVolumeClaims: [{name: data, storage: 1Gi}]
    jobs: [{name: work, image: busybox}]
  onDelete:
    jobs: [{name: last, image: busybox}]
emit: {status: {fields: [{path: old, value: 'yes', when: [{field: '{{ isExpired .metadata.creationTimestamp \"1h\" }}', equals: 'true'}]}]}}",
    );
    let cr = widget("w, namespace: n", "{}");
    let steps = format!(
        "steps:
  - apply: [{{apiVersion: v1, kind: Namespace, metadata: {{name: n}}}}, {cr}]
    expect: {{objects: {{Widget/w: {{metadata: {{creationTimestamp: '2030-01-07T12:00:00Z'}}}}}}, status: {{Widget/w: {{old: null}}}}}}
  - {{fail: Job/work*, expect: {{status: {{Widget/w: {{conditions: [{{type: Ready, status: 'False', reason: ChildFailed}}]}}}}}}}}
  - {{delete: Widget/w, expect: {{objects: {{Job/last*: {{}}}}}}}}
  - {{ready: Job/last*, expect: {{absent: [Widget/w, PersistentVolumeClaim/data, Job/work*]}}}}
  - apply: {cr}
  - {{delete: Namespace/n, expect: {{absent: [Namespace/n, Widget/w, {{verb: create, resource: jobs}}]}}}}",
    );
    assert_pass(&simulate(&t, &katalog, &steps));
}

#[test]
fn a_step_that_cannot_run_on_a_real_server_says_so_and_fails() {
    let t = Test::bare();
    let katalog = "spec: {crds: {thing: {apiTypes: {group: local, version: v1, kind: Thing}}}}";
    let steps = "steps: [{apply: {apiVersion: local/v1, kind: Thing, metadata: {name: t}}}]";
    let [in_memory, real] = simulate(&t, katalog, steps);
    assert_pass(&[in_memory]);
    assert_fails(
        &real,
        "simulate.yaml:3:11: this cannot run on a real API server: Thing (local/v1) cannot be served",
    );
}

#[test]
fn steps_mean_the_same_in_memory_and_on_a_real_server() {
    let t = Test::bare();
    let katalog = operator(
        "Widget",
        "
reconcile: {onReconcile: {secrets: [{name: '{{ .metadata.name }}', data: {key: ours}}]}}
emit: {events: {Seen: {type: Normal, reason: Seen, message: seen}}}",
    );
    let [a, b, labelled] = ["a", "b", "a, labels: {x: y}"].map(|name| widget(name, "{}"));
    let other =
        |version| format!("{{apiVersion: other.test/{version}, kind: Other, metadata: {{name: {version}}}}}");
    let steps = format!(
        "steps:
  - {{apply: [{b}, {a}], expect: {{events: [{{regarding: Widget/a}}, {{regarding: Widget/b}}]}}}}
  - patch: {{Widget/a: {{metadata: {{labels: {{x: z, kept: k}}}}}}}}
  - apply: {labelled}
  - {{apply: {a}, expect: {{objects: {{Widget/a: {{metadata: {{labels: {{x: null, kept: k}}}}}}}}}}}}
  - patch: {{Secret/a: {{stringData: {{key: theirs}}}}}}
    expect: {{ops: [{{verb: update, resource: secrets}}], objects: {{Secret/a: {{stringData: {{key: ours}}}}}}}}
  - apply: {{apiVersion: v1, kind: Event, metadata: {{name: e}}, message: m, involvedObject: {{namespace: default}}}}
    expect: {{objects: {{Event/e: {{note: m}}}}}}
  - {{delete: Event/e, expect: {{absent: [Event/e]}}}}
  - apply: [{}, {}]",
        other("v1"),
        other("v2"),
    );
    assert_pass(&simulate(&t, &katalog, &steps));
}

#[test]
fn a_version_that_the_crd_lacks_fails_anywhere_and_a_bad_crd_on_a_real_server() {
    let t = Test::bare();
    let mut crd = crd("test.orkestra.dev", "Widget", "Namespaced", Value::Null, Value::Null);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] =
        json!([{"rule": "(("}]);
    t.write("crd.yaml", &crd.to_string());
    let steps = format!(
        "steps: [{{apply: {0}}}, {{apply: {1}}}]",
        widget("w", "{}"),
        widget("w", "{}").replace("/v1", "/v9")
    );
    let [in_memory, real] = simulate(&t, "spec: {crds: {widget: {crdFile: crd.yaml}}}", &steps);
    assert_fails(&in_memory, "the CRD of Widget has no version v9");
    assert_fails(&real, "the API server refuses the CRD of Widget");
    assert!(!real.stdout.contains("without --envtest"), "{real:?}");
}

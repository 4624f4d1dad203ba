//! What a changed Katalog would delete from many CRs waits for a person.

use std::ops::Range;

use orkestra_tests::*;

use crate::children::*;

const APPROVE: &str = "orkestra.orkspace.io/approve";

fn guarded_by(field: &str, runtime: &str) -> String {
    let entry =
        format!("{{name: '{{{{ .metadata.name }}}}', when: [{{field: spec.{field}, equals: true}}]}}");
    operator(
        "Widget",
        &format!("runtime: {{{runtime}}}\nreconcile: {{onReconcile: {{configMaps: [{entry}]}}}}"),
    )
}

fn make(t: &Test<'_>, crs: Range<usize>, spec: &Value) {
    crs.clone().for_each(|cr| drop(t.cr("Widget", &format!("w{cr}"), spec.clone())));
    crs.for_each(|cr| drop(t.ready("Widget", &format!("w{cr}"))));
}

/// Waits until the deletions of these CRs wait for approval, and returns the revision that their message names.
#[track_caller]
fn awaiting_approval(t: &Test<'_>, crs: Range<usize>, what: &str) -> String {
    let revision = |cr| {
        let cr = t.reaches("Widget", &format!("w{cr}"), "ApprovalRequired");
        let message = condition(&cr, "Ready")["message"].as_str().unwrap();
        assert!(message.contains(&t.expand(what)), "{message}");
        message.split_once("runtime.approve: ").unwrap().1.split_once('`').unwrap().0.to_owned()
    };
    crs.map(revision).collect::<Vec<_>>().pop().unwrap()
}

fn deletions(run: &Running<'_>) -> Vec<String> {
    run.writes().into_iter().filter(|write| write.starts_with("delete")).collect()
}

#[test]
fn a_typo_deletes_nothing_until_it_is_approved() {
    let t = Test::bare();
    let mut run = t.run(&guarded_by("enabled", ""));
    make(&t, 0..8, &json!({"enabled": true}));
    let before = t.list("ConfigMap");

    reload(&t, &run, &guarded_by("enabeld", ""));
    let revision = awaiting_approval(&t, 0..8, "delete ConfigMap $NS/w");
    assert!(warning(&t, "w0", "WidgetReconcileError").contains(&revision));
    // Neither an edit of the CRs nor a restart lets it through.
    (0..8).for_each(|cr| drop(t.cr("Widget", &format!("w{cr}"), json!({"enabled": true, "other": 1}))));
    run.restart();
    run.nudge(&t, "Widget", "w7");
    assert_eq!(awaiting_approval(&t, 0..8, "delete"), revision);

    reload(&t, &run, &guarded_by("enabled", ""));
    make(&t, 0..8, &json!({"enabled": true}));
    assert_eq!((t.list("ConfigMap"), deletions(&run)), (before, vec![]));

    run.stop();
    t.write("katalog.yaml", &guarded_by("enabeld", "approve: r0123456789"));
    run.restart();
    assert_eq!(awaiting_approval(&t, 0..8, "delete"), revision);
    for cr in 0..4 {
        t.patch("Widget", &format!("w{cr}"), json!({"metadata": {"annotations": {APPROVE: revision}}}));
        t.ready("Widget", &format!("w{cr}"));
    }
    run.restart();
    run.nudge(&t, "Widget", "w7");
    assert_eq!(
        made(&t, "ConfigMap"),
        ["w4", "w5", "w6", "w7"],
        "the last few are not approved by the others"
    );

    reload(&t, &run, &guarded_by("enabeld", &format!("approve: {revision}")));
    make(&t, 0..8, &json!({"enabled": true}));
    assert_eq!(made(&t, "ConfigMap"), [""; 0]);
}

#[test]
fn five_crs_need_no_approval_and_neither_does_what_crs_ask_for() {
    let t = Test::bare();
    let mut run = t.run(&guarded_by("enabled", ""));
    make(&t, 0..5, &json!({"enabled": true}));
    make(&t, 5..12, &json!({"enabled": true, "active": true}));
    reload(&t, &run, &guarded_by("active", ""));
    (0..5).for_each(|cr| t.gone("ConfigMap", &format!("w{cr}")));
    run.nudge(&t, "Widget", "w9");
    assert_eq!(made(&t, "ConfigMap").len(), 7);

    // Nor does a change elsewhere in the Katalog make these the Katalog's deletions.
    run.stop();
    t.write(
        "katalog.yaml",
        &(guarded_by("active", "maxChildren: 9")
            + "        emit: {status: {fields: [{path: a, value: b}]}}\n"),
    );
    (5..12).for_each(|cr| drop(t.cr("Widget", &format!("w{cr}"), json!({"active": false}))));
    run.restart();
    make(&t, 0..12, &json!({"active": false}));
    assert_eq!(made(&t, "ConfigMap"), [""; 0]);
}

#[test]
fn the_first_few_deletions_wait_while_other_crs_cannot_be_counted() {
    let t = Test::bare();
    let gated = |field| {
        guarded_by(field, "")
            + "        preReconcile: {reconcileGate: {when: [{field: spec.paused, exists: false}]}}\n"
    };
    let run = t.run(&gated("enabled"));
    make(&t, 0..7, &json!({"enabled": true}));
    (1..7).for_each(|cr| drop(t.cr("Widget", &format!("w{cr}"), json!({"enabled": true, "paused": true}))));
    reload(&t, &run, &gated("enabeld"));
    awaits(&t, "w0", "waits until the other CRs are counted");
    (1..7).for_each(|cr| drop(t.cr("Widget", &format!("w{cr}"), json!({"enabled": true}))));
    awaiting_approval(&t, 0..7, "delete");
    assert_eq!(deletions(&run), [""; 0]);
}

#[test]
fn a_changed_input_replaces_nothing_until_it_is_approved() {
    let t = Test::bare();
    let entry = "{name: '{{ .metadata.name }}', image: a, serviceName: '{{ .inputs.service }}', recreate: true, readyWhen: [{field: child.spec, exists: true}]}";
    t.write(
        "katalog.yaml",
        &format!("inputs: [{{name: service}}]\n{}", keeping(&format!("statefulSets: [{entry}]"))),
    );
    let launch =
        |service: &str| t.launch(&Launch::with(&["-n", "$NS", "--set", &format!("service={service}")]));
    let mut run = launch("old");
    make(&t, 0..6, &json!({}));
    run.stop();

    let run = launch("new");
    let revision = awaiting_approval(&t, 0..6, "replace StatefulSet $NS/w");
    assert_eq!(deletions(&run), [""; 0]);
    t.patch("Widget", "w0", json!({"metadata": {"annotations": {APPROVE: revision}}}));
    t.wait("StatefulSet", "w0", |set| set["spec"]["serviceName"] == "new");
    assert_eq!(deletions(&run), ["delete statefulsets w0"]);
}

#[test]
fn a_mistyped_cleanup_deletes_no_cr() {
    let t = Test::bare();
    let katalog = |field: &str| {
        operator(
            "Widget",
            &format!("runtime: {{cleanup: {{when: [{{field: spec.{field}, exists: false}}]}}}}"),
        )
    };
    let mut run = t.run(&katalog("keep"));
    make(&t, 0..7, &json!({"keep": true}));
    reload(&t, &run, &katalog("kepe"));
    awaiting_approval(&t, 0..7, "delete Widget $NS/w");
    reload(&t, &run, &katalog("keep"));
    make(&t, 0..7, &json!({"keep": true}));

    run.stop();
    (0..14).for_each(|cr| drop(t.cr("Widget", &format!("w{cr}"), json!({"other": true}))));
    run.restart();
    until("the CRs that ask for it to go", || t.list("Widget").is_empty());
}

#[test]
fn the_children_of_a_dropped_kind_are_counted_and_pruned() {
    const BOTH: &str = "configMaps: [{name: '{{ .metadata.name }}'}]\ncustom: [{apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: '{{ .metadata.name }}'}}]";
    let t = Test::bare();
    let mut run = t.run(&keeping(BOTH));
    make(&t, 0..6, &json!({}));
    let without_parts = keeping(BOTH.lines().next().unwrap());
    t.write("katalog.yaml", &without_parts);
    for _ in 0..2 {
        run.restart();
        run.nudge(&t, "Widget", "w5");
        awaiting_approval(&t, 0..6, "delete Part $NS/w");
    }
    let revision = awaiting_approval(&t, 0..6, "delete");
    reload(&t, &run, &format!("{without_parts}        runtime: {{approve: {revision}}}\n"));
    make(&t, 0..6, &json!({}));
    assert_eq!((made(&t, "Part").len(), made(&t, "ConfigMap").len()), (0, 6));

    run.assert_quiet(&t, "Widget", "w0");
    let seen = run.requests().len();
    run.restart();
    run.nudge(&t, "Widget", "w0");
    assert!(
        run.requests()[seen..].iter().all(|request| request.resource != "parts"),
        "the kind is still looked for"
    );
}

/// Makes a mistake in a Katalog of six Widgets and undoes it. Nothing may be deleted or changed on either way.
#[track_caller]
fn survives(katalog: impl Fn(&str) -> String, [right, wrong]: [&str; 2], held_kind: &str, child_kind: &str) {
    let t = Test::bare();
    let mut run = t.run(&katalog(right));
    make(&t, 0..6, &json!({}));
    let children = || -> Vec<_> {
        let mut children = t.list(child_kind);
        children.retain(|child| child["metadata"]["name"].as_str().unwrap().ends_with("-it"));
        children.iter().map(|child| json!([child["metadata"]["uid"], child["data"]])).collect()
    };
    until("the children", || children().len() == 6);
    let before = children();
    for restarts in [false, true] {
        for (value, waits) in [(wrong, true), (right, false)] {
            if restarts {
                run.stop();
                t.write("katalog.yaml", &katalog(value));
                run.restart();
            } else {
                reload(&t, &run, &katalog(value));
            }
            for cr in (0..6).map(|cr| format!("w{cr}")) {
                if waits {
                    t.reaches(held_kind, &cr, "ApprovalRequired")
                } else {
                    t.ready(held_kind, &cr)
                };
            }
        }
    }
    assert_eq!((children(), deletions(&run)), (before, vec![]));
}

fn wanted_if(field: &str) -> String {
    format!("{{name: '{{{{ .metadata.name }}}}-it', when: [{{field: {field}, equals: redis}}]}}")
}

#[test]
fn a_typo_that_acts_through_status_waits_for_approval() {
    let katalog = |value: &str| {
        let status = format!("emit: {{status: {{fields: [{{path: engine, value: {value}}}]}}}}");
        let child = wanted_if("status.engine");
        operator("Widget", &format!("{status}\nreconcile: {{onReconcile: {{configMaps: [{child}]}}}}"))
    };
    survives(katalog, ["redis", "reddis"], "Widget", "ConfigMap");
}

#[test]
fn a_typo_that_acts_through_another_child_waits_for_approval() {
    let katalog = |value: &str| {
        let source = format!("{{id: source, name: '{{{{ .metadata.name }}}}', data: {{engine: {value}}}}}");
        keeping(&format!("configMaps: [{source}, {}]", wanted_if("children.source.data.engine")))
    };
    survives(katalog, ["redis", "reddis"], "Widget", "ConfigMap");
}

#[test]
fn a_typo_that_acts_through_the_cr_of_another_operator_waits_for_approval() {
    let katalog = |value: &str| {
        let part = "apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: '{{ .metadata.name }}'}";
        let parent = keeping(&format!("custom: [{{{part}, spec: {{engine: {value}}}}}]"));
        let children = format!("reconcile: {{onReconcile: {{configMaps: [{}]}}}}", wanted_if("spec.engine"));
        parent + &operator("Part", &children).replace("spec:\n  crds:\n", "")
    };
    survives(katalog, ["redis", "reddis"], "Part", "ConfigMap");
}

#[test]
fn a_typo_that_would_replace_every_password_waits_for_approval() {
    for [right, wrong] in [["rotateAfter: 90d", "rotateAfter: 1ms"], ["once: true", "once: false"]] {
        let katalog = |setting: &str| {
            let data = "data: {password: '{{ randomAlphanumeric 8 }}'}";
            keeping(&format!("secrets: [{{name: '{{{{ .metadata.name }}}}-it', {setting}, {data}}}]"))
        };
        survives(katalog, [right, wrong], "Widget", "Secret");
    }
}

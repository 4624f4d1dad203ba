//! Deletions that wait for approval, as `/katalog`, the metrics, the page, `diff` and `explain` show them.

use orkestra_tests::*;

use crate::diff::{assert_shows, diff, grant_reading, inspect_as, settle};

const GAUGE: &str = "controller_held_deletion_resources";
const APPROVE: &str = "orkestra.orkspace.io/approve";
const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// Two ConfigMaps for each Widget that has this field, unless it is paused.
fn katalog(field: &str, more: &str) -> String {
    let operator_box = "
preReconcile: {reconcileGate: {when: [{field: spec.paused, exists: false}]}}
reconcile:
  onReconcile:
    configMaps:
      - {name: '{{ .metadata.name }}', data: {a: b}, when: [{field: spec.FIELD, exists: true}]}
      - {name: '{{ .metadata.name }}-more', data: {a: b}, when: [{field: spec.FIELD, exists: true}]}
";
    operator("Widget", &(operator_box.replace("FIELD", field) + more))
}

fn mistyped() -> String {
    katalog("enabeld", "")
}

fn approving(revision: &str) -> String {
    katalog("enabeld", &format!("runtime: {{approve: {revision}}}"))
}

fn name(at: usize) -> String {
    format!("w{at:02}")
}

fn fleet<'a>(t: &Test<'a>, katalog: &str, size: usize) -> Running<'a> {
    let run = t.run(katalog);
    (0..size).for_each(|at| drop(t.cr("Widget", &name(at), json!({"enabled": true}))));
    (0..size).for_each(|at| drop(t.ready("Widget", &name(at))));
    run
}

fn pause(t: &Test<'_>, widgets: std::ops::Range<usize>) {
    widgets.for_each(|at| drop(t.patch("Widget", &name(at), json!({"spec": {"paused": true}}))));
}

fn annotate(t: &Test<'_>, at: usize, revision: &str) {
    t.patch("Widget", &name(at), json!({"metadata": {"annotations": {APPROVE: revision}}}));
}

/// Waits until `/katalog/widget` says that this many CRs wait for approval, and this many are not counted.
#[track_caller]
fn awaiting_approval(run: &Running<'_>, crs: usize, uncounted: usize) -> Value {
    eventually("the deletions that wait for approval", || {
        let info = run.get("/katalog/widget").json();
        let waiting = &info["heldDeletions"];
        if waiting["crCount"] == crs && waiting["uncountedCrCount"] == uncounted {
            Ok(info)
        } else {
            Err(info.to_string())
        }
    })
}

#[track_caller]
fn revision_in(text: &str) -> String {
    let rest = text.split("runtime.approve: ").nth(1).unwrap_or_else(|| panic!("no revision in {text}"));
    rest.chars().take_while(char::is_ascii_alphanumeric).collect()
}

#[track_caller]
fn assert_needs_no_approval(t: &Test<'_>, output: &Output, summary: &str) {
    assert_shows(t, output, 1, &[summary]);
    assert!(!output.stdout.contains("held") && !output.stdout.contains("to approve"), "{}", output.stdout);
}

#[test]
fn the_routes_and_the_gauge_show_what_waits_until_it_is_approved() {
    let t = Test::bare();
    let run = fleet(&t, &katalog("enabled", ""), 22);
    let before = run.get("/katalog/widget").json();
    assert_eq!(before.get("heldDeletions"), Some(&Value::Null));
    run.measures(GAUGE, &[r#"operator="widget""#], |crs| crs == 0.0);

    t.write("katalog.yaml", &mistyped());
    let info = awaiting_approval(&run, 22, 0);
    let (waiting, revision) = (&info["heldDeletions"], info["revision"].as_str().unwrap());
    assert_ne!(before["revision"].as_str().unwrap(), revision);
    assert_eq!((&waiting["counted"], &waiting["objectCount"]), (&json!(true), &json!(44)));
    assert_eq!(waiting["crs"].as_array().unwrap().len(), 20);
    let objects = ["delete ConfigMap $NS/w00", "delete ConfigMap $NS/w00-more"].map(|text| t.expand(text));
    assert_eq!(waiting["crs"][0], json!({"cr": t.expand("$NS/w00"), "objectCount": 2, "objects": objects}));
    let how = waiting["howToApprove"].as_str().unwrap();
    assert!(revision_in(how) == revision && how.contains(&format!("{APPROVE}={revision}")), "{how}");
    assert_eq!(run.get("/katalog").json()["crds"][0]["heldDeletions"], *waiting);
    run.measures(GAUGE, &[r#"operator="widget""#], |crs| crs == 22.0);

    annotate(&t, 0, revision);
    assert_eq!(awaiting_approval(&run, 21, 0)["heldDeletions"]["crs"][0]["cr"], t.expand("$NS/w01"));

    t.write("katalog.yaml", &approving(revision));
    (0..22).for_each(|at| t.gone("ConfigMap", &name(at)));
    run.measures(GAUGE, &[], |crs| crs == 0.0);
    let after = run.get("/katalog/widget").json();
    assert_eq!((&after["heldDeletions"], &after["revision"]), (&Value::Null, &json!(revision)));
}

#[test]
fn a_count_that_cannot_finish_is_shown_with_the_crs_that_it_waits_for() {
    let t = Test::bare();
    let run = fleet(&t, &katalog("enabled", ""), 7);
    pause(&t, 2..7);
    let warning = "objects of 2 CRs. That may be held, because 5 other CRs cannot be counted";
    assert_shows(&t, &diff(&t, &mistyped(), &[]), 1, &[warning]);

    t.write("katalog.yaml", &mistyped());
    let waiting = &awaiting_approval(&run, 2, 5)["heldDeletions"];
    assert_eq!(
        (&waiting["counted"], &waiting["uncountedCrs"][0]),
        (&json!(false), &json!(t.expand("$NS/w02")))
    );
    // The alert depends on this alone.
    run.measures(GAUGE, &[], |crs| crs == 2.0);
    let browser = Browser::open(&run.url());
    browser.shows(".held h2", "Deletions wait for the count in widget");
    browser.shows(".held", &t.expand("no pass has decided on 5 CRs: $NS/w02, $NS/w03, $NS/w04 and 2 more."));
}

#[test]
fn the_page_shows_what_waits_and_both_ways_to_approve() {
    let t = Test::bare();
    // A Role's name may contain markup.
    let katalog = |field: &str, more: &str| {
        let role = format!("{{name: '{{{{ .metadata.name }}}}{MARKUP}'}}");
        let role = format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {role}, when: [{{field: spec.{field}, exists: true}}]}}"
        );
        operator("Widget", &format!("reconcile: {{onReconcile: {{custom: [{role}]}}}}\n{more}"))
    };
    let run = fleet(&t, &katalog("enabled", ""), 6);
    let browser = Browser::open(&run.url());
    browser.shows("h1", "Operators");
    assert_eq!(browser.text(".held"), "");

    t.write("katalog.yaml", &katalog("enabeld", ""));
    let notice = browser.shows(".held", "would delete or replace 6 objects of 6 CRs");
    let revision = revision_in(&notice);
    assert_eq!(awaiting_approval(&run, 6, 0)["revision"], revision);
    let command =
        format!("kubectl annotate widgets.test.orkestra.dev --all -A --overwrite {APPROVE}={revision}");
    for text in
        ["Deletions wait for approval in widget", "$NS/w02: delete Role", "and 3 more CRs", MARKUP, &command]
    {
        assert!(notice.contains(&t.expand(text)), "no {text:?} in {notice}");
    }
    assert_eq!(browser.eval("document.querySelectorAll('.held img').length"), 0);

    browser.click(".held h2 a");
    browser.shows("h1", "widget");
    browser.shows(".held", &t.expand("$NS/w05: delete Role $NS/w05"));
    browser.shows(".held code", &command);
    browser.resize(360, 700);
    browser.assert_fits();

    t.write("katalog.yaml", &katalog("enabeld", &format!("runtime: {{approve: {revision}}}")));
    until("the notice to disappear", || browser.text(".held").is_empty());
    let is_of_a_reload = |error: &String| error.contains("503");
    assert!(browser.errors().iter().all(is_of_a_reload));
}

#[test]
fn a_diff_names_the_revision_that_the_runtime_then_asks_for() {
    let t = Test::bare();
    let run = fleet(&t, &katalog("enabled", ""), 5);
    assert_needs_no_approval(&t, &diff(&t, &mistyped(), &[]), "10 to prune");

    t.cr("Widget", &name(5), json!({"enabled": true}));
    t.ready("Widget", &name(5));
    let output = diff(&t, &mistyped(), &[]);
    let warning = "warning: widget would delete or replace objects of 6 CRs. That would be held";
    assert_shows(&t, &output, 1, &[warning, "+++ ConfigMap $NS/w05 (prune)", "12 to prune"]);
    let revision = revision_in(&output.stdout);
    assert_needs_no_approval(&t, &diff(&t, &approving(&revision), &[]), "12 to prune");
    assert_shows(&t, &diff(&t, &approving("r0123456789"), &[]), 1, &[warning]);

    // A CR that is approved still counts.
    annotate(&t, 0, &revision);
    assert_shows(&t, &diff(&t, &mistyped(), &[]), 1, &["objects of 5 CRs. That would be held"]);

    // So does one whose deletions are made.
    t.write("katalog.yaml", &mistyped());
    assert_eq!(awaiting_approval(&run, 5, 0)["revision"], revision);
    t.gone("ConfigMap", "w00-more");
    t.reaches("Widget", "w01", "ApprovalRequired");
    assert_shows(
        &t,
        &diff(&t, &mistyped(), &[]),
        1,
        &["objects of 5 CRs. That would be held", "10 to prune"],
    );
    let explained = inspect_as(&t, true, &["explain", "widget/w01", "-f", "next.yaml", "-n", "$NS"]);
    assert_shows(&t, &explained, 0, &["the pass would fail: the changed Katalog would delete", &revision]);
}

fn with_children(children: &str) -> String {
    operator("Widget", &format!("reconcile: {{onReconcile: {{{children}}}}}"))
}

const MAP: &str = "configMaps: [{name: map, data: {a: b}}]";
const SECRET: &str = "secrets: [{name: secret, data: {a: hunter}}]";

#[test]
fn a_diff_prunes_the_children_of_a_dropped_kind_and_hides_our_bookkeeping() {
    let t = Test::bare();
    settle(&t, &with_children(&format!("{MAP}, {SECRET}")), &["a"]);

    // The ConfigMap's label of kinds would change.
    let dropped = diff(&t, &with_children(MAP), &[]);
    assert_shows(&t, &dropped, 1, &["+++ Secret $NS/secret (prune)", "1 CR: 1 to prune"]);
    for hidden in ["/revision", "/kinds", "hunter", "aHVudGVy"] {
        assert!(!dropped.stdout.contains(hidden), "{hidden} in {}", dropped.stdout);
    }
    let reader = grant_reading(&t, || inspect_as(&t, false, &["diff", "next.yaml", "-n", "$NS"]));
    assert_shows(&t, &reader, 1, &["1 CR: 1 to prune"]);

    let replaced = diff(&t, &with_children("serviceAccounts: [{name: account}]"), &[]);
    assert_shows(&t, &replaced, 1, &["ConfigMap $NS/map (prune)", "Secret $NS/secret (prune)"]);

    // Its revision would change.
    let conditional = MAP.replace("name: map", "name: map, when: [{field: metadata.name, exists: true}]");
    let same = diff(&t, &with_children(&format!("{conditional}, {SECRET}")), &[]);
    assert_eq!((same.code, &*same.stdout), (Some(0), "1 CR: no differences\n"));
}

#[test]
fn a_diff_and_an_explanation_take_up_the_children_of_a_restored_cr() {
    let t = Test::bare();
    let katalog = with_children(&format!("{MAP}, {SECRET}, serviceAccounts: [{{name: account}}]"));
    settle(&t, &katalog, &["a"]);
    for (kind, name) in [("ConfigMap", "map"), ("Secret", "secret"), ("ServiceAccount", "account")] {
        t.patch(kind, name, json!({"metadata": {"ownerReferences": null}}));
    }
    t.delete("Widget", "a");
    t.gone("Widget", "a");
    let uid = t.cr("Widget", "a", json!({}))["metadata"]["uid"].take();

    let output = diff(&t, &katalog, &[]);
    let texts = [
        "+++ ConfigMap $NS/map (change)",
        "+++ Secret $NS/secret (change)",
        uid.as_str().unwrap(),
        "1 CR: 4 to change",
    ];
    assert_shows(&t, &output, 1, &texts);

    // One that is no longer wanted is found only by its labels.
    let renamed = diff(&t, &katalog.replace("name: account", "name: other"), &[]);
    assert_shows(&t, &renamed, 1, &["+++ ServiceAccount $NS/account (prune)"]);
    let explained = inspect_as(&t, true, &["explain", "widget/a", "-f", "next.yaml", "-n", "$NS"]);
    assert_shows(
        &t,
        &explained,
        0,
        &["the CR is ready", "adopted ConfigMap $NS/map", "deleted ServiceAccount $NS/account"],
    );
}

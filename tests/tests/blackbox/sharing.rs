//! `shared` children, `.child`, and `retain` for the children that an entry no longer names.

use orkestra_tests::*;

use crate::children::*;

#[track_caller]
fn is_by(t: &Test<'_>, holder: &str) -> Value {
    t.wait("ConfigMap", "map", |map| map["data"]["by"] == holder)
}

#[test]
fn a_shared_child_moves_to_another_cr_when_its_owner_releases_it() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
configMaps:
  - name: map
    shared: true
    forceConflict: false
    prune: false
    retain: '{{ .spec.keep }}'
    data: {by: '{{ .metadata.name }}'}
    when: [{field: spec.off, exists: false}]",
    ));
    settle(&t, json!({"keep": true}));
    let before = uid(&t, "ConfigMap", "map");
    t.cr("Widget", "second", json!({"keep": true}));
    t.ready("Widget", "second");
    run.assert_quiet(&t, "Widget", "second");
    is_by(&t, "w");

    // Here the owner gains its owner reference by a patch, as it releases the child.
    settle(&t, json!({"off": true}));
    assert_eq!(is_by(&t, "second")["metadata"]["ownerReferences"], Value::Null);
    settle(&t, json!({"keep": true}));
    is_by(&t, "second");
    t.delete("Widget", "second");
    assert_eq!(is_by(&t, "w")["metadata"]["uid"], before);

    // With nobody waiting, it is released and then owned again.
    for (spec, share) in [(json!({"keep": true, "off": true}), "released"), (json!({"keep": true}), "held")] {
        settle(&t, spec);
        assert_eq!(is_by(&t, "w")["metadata"]["annotations"]["orkestra.orkspace.io/shared"], share);
    }
}

#[test]
fn a_child_that_is_not_shared_is_not_taken_from_its_owner() {
    let t = Test::bare();
    let _run = t.run(&keeping(
        "
configMaps:
  - {name: map, data: {by: '{{ .metadata.name }}'}, when: [{field: spec.shares, exists: false}]}
  - {name: map, shared: true, when: [{field: spec.shares, exists: true}]}",
    ));
    t.cr("Widget", "first", json!({}));
    is_by(&t, "first");
    fail(&t, json!({"shares": true}), &["belongs to Widget $NS/first"]);
}

#[test]
fn retain_follows_the_cr_also_for_children_that_are_no_longer_named() {
    let t = Test::bare();
    let _run = t.run(&keeping(
        "
configMaps:
  - {id: plain, name: 'plain-{{ .item }}', forEach: {field: spec.items}, retain: '{{ or .spec.keep .child.data.pin }}'}
  - {id: own, name: 'own-{{ .item }}', forEach: {field: spec.items}, retain: '{{ eq .item \"a\" }}'}",
    ));
    settle(&t, json!({"items": ["a", "b", "c"]}));
    settle(&t, json!({"items": ["c"], "keep": true}));
    assert_eq!(made(&t, "ConfigMap"), ["own-a", "own-c", "plain-a", "plain-b", "plain-c"]);
    assert_eq!(t.exists("ConfigMap", "plain-a")["metadata"]["ownerReferences"], Value::Null);

    t.patch("ConfigMap", "plain-b", json!({"data": {"pin": "true"}}));
    t.patch("ConfigMap", "plain-c", json!({"data": {"pin": "false"}}));
    settle(&t, json!({"items": ["c"]}));
    assert_eq!(made(&t, "ConfigMap"), ["own-a", "own-c", "plain-b", "plain-c"]);
    t.patch("ConfigMap", "plain-b", json!({"data": {"pin": null}}));
    t.gone("ConfigMap", "plain-b");
}

#[test]
fn a_body_reads_its_live_child_and_an_error_shows_no_secret_of_it() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
configMaps: [{name: map, data: {echo: '{{ .child.data.theirs | default \"none\" }}'}}]
secrets: [{name: key, data: {a: hunter2}, retain: '{{ and .spec.careless .child.data.a }}'}]",
    ));
    settle(&t, json!({}));
    assert_eq!(t.exists("ConfigMap", "map")["data"]["echo"], "none");
    t.patch("ConfigMap", "map", json!({"data": {"theirs": "hello"}}));
    t.wait("ConfigMap", "map", |map| map["data"]["echo"] == "hello");
    run.assert_quiet(&t, "Widget", "w");

    let error = fail(&t, json!({"careless": true}), &["is not true or false"]);
    assert!(!(error + &run.log()).contains("aHVudGVyMg"));
}

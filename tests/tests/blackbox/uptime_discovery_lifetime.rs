//! The uptime example's discovery: who owns a Check, when it is deleted, and what its user may change.

use orkestra_tests::*;

use crate::uptime_discovery::*;

const HOME: &str = "http://a.example/";

fn owned_by(uid: &str) -> Value {
    json!({"externalId": format!("{uid}|a.example|/")})
}

fn edit(t: &Test<'_>, url: &str, spec: Value) -> Value {
    t.patch(CHECK, name_of(&check(t, url, json!({}))), json!({"spec": spec}))
}

/// Waits until Kubernetes would, or would not, delete a Check with its Ingress.
#[track_caller]
fn is_owned(t: &Test<'_>, url: &str, owned: bool) {
    let check = check(t, url, json!({}));
    t.wait(CHECK, name_of(&check), |check| check["metadata"]["ownerReferences"].is_array() == owned);
}

/// Checks that reconciles of these Ingresses cost no request, and write nothing after a restart either.
#[track_caller]
fn assert_silent(t: &Test<'_>, run: &mut Running<'_>, names: &[&str]) {
    let reconcile_all = |run: &Running<'_>| names.iter().for_each(|name| reconcile(t, run, name));
    reconcile_all(run);
    let (requests, writes) = (run.reads_and_writes(), run.writes());
    reconcile_all(run);
    assert_eq!(run.reads_and_writes()[requests.len()..], []);
    run.restart();
    reconcile_all(run);
    stays("nothing is written", || {
        assert_eq!(run.writes()[writes.len()..], [""; 0]);
        true
    });
}

#[test]
fn a_recreated_ingress_re_keys_the_same_check_which_stays_paused_and_keeps_its_history() {
    let t = corner();
    let mut run = start(&t, ALL);
    ingress(&t, "web", json!({}), &["a.example/"]);
    let first = edit(&t, HOME, json!({"paused": true, "icon": "mine"}));
    let status = t.patch_status(CHECK, name_of(&first), json!({"state": "Down"}))["status"].take();
    let is_the_same = |uid: &str| {
        let check = check(&t, HOME, owned_by(uid));
        assert_eq!((&check["metadata"]["uid"], &check["status"]), (&first["metadata"]["uid"], &status));
        assert_eq!((&check["spec"]["paused"], &check["spec"]["icon"]), (&json!(true), &json!("mine")));
        has_checks(&t, &[HOME]);
    };
    t.delete("Ingress", "web");
    is_the_same(&ingress(&t, "web", json!({}), &["a.example/"]));
    assert_no_failure(&t, &run);

    run.stop();
    t.delete("Ingress", "web");
    let renamed = ingress(&t, "renamed", json!({"icon": "theirs"}), &["a.example/"]);
    run.restart();
    is_the_same(&renamed);
    assert_silent(&t, &mut run, &["renamed"]);
}

#[test]
fn of_two_ingresses_with_one_endpoint_the_first_owns_the_check_until_it_releases_it() {
    let t = corner();
    let mut run = start(&t, ALL);
    let stable = ingress(&t, "stable", json!({"interval": "1m"}), &["a.example/"]);
    let first = check(&t, HOME, owned_by(&stable));
    let canary = ingress(&t, "canary", json!({"interval": "2m"}), &["a.example/", "a.example/new"]);
    assert_eq!(records(&t, "canary", "EndpointShared", &[HOME])["type"], "Normal");
    check(&t, "http://a.example/new", json!({"interval": "2m"}));
    assert_silent(&t, &mut run, &["stable", "canary"]);
    assert_eq!(check(&t, HOME, json!({})), first);
    t.told("canary", &["EndpointShared"]);

    // It moves to the canary with the path, and does not move back.
    ingress(&t, "stable", json!({}), &["b.example/"]);
    check(&t, HOME, owned_by(&canary));
    ingress(&t, "stable", json!({}), &["a.example/"]);
    records(&t, "stable", "EndpointShared", &[HOME]);
    check(&t, HOME, json!({"interval": "2m"}));

    t.delete("Ingress", "canary");
    assert_eq!(check(&t, HOME, owned_by(&stable))["metadata"]["uid"], first["metadata"]["uid"]);
    assert_no_failure(&t, &run);
}

#[test]
fn an_endpoint_stays_checked_when_an_owner_that_allows_removal_drops_it() {
    let t = corner();
    let run = start(&t, ALL);
    let first = ingress(&t, "first", json!({"allow-removal": "true"}), &["a.example/"]);
    check(&t, HOME, owned_by(&first));
    let second = ingress(&t, "second", json!({}), &["a.example/"]);
    records(&t, "second", "EndpointShared", &[HOME]);
    annotate(&t, "Ingress", "first", json!({"enabled": "false"}));
    assert_eq!(check(&t, HOME, owned_by(&second))["metadata"]["ownerReferences"], Value::Null);
    assert_no_failure(&t, &run);
}

#[test]
fn ingresses_that_arrive_together_agree_on_one_check() {
    let t = corner();
    let mut names = vec!["a", "b", "c", "d"];
    names.iter().for_each(|name| drop(ingress(&t, name, json!({"project": name}), &["a.example/"])));
    let run = start(&t, ALL);
    while !names.is_empty() {
        let owner = eventually("an owner that exists", || {
            let project = check(&t, HOME, json!({}))["spec"]["project"].take();
            names.iter().position(|name| project == *name).ok_or(project.to_string())
        });
        t.delete("Ingress", names.remove(owner));
    }
    // The creation, and one for each change of hands.
    assert_eq!(check(&t, HOME, json!({}))["metadata"]["generation"], 4);
    assert_no_failure(&t, &run);
}

#[test]
fn a_check_is_removed_only_while_allow_removal_is_true() {
    let t = corner();
    let run = start(&t, ALL);
    let (old, other) = ("http://a.example/old", "http://a.example/other");
    ingress(&t, "web", json!({}), &["a.example/", "a.example/old", "a.example/other"]);
    has_checks(&t, &[HOME, old, other]);
    let removes = |annotations: Value, routes: &[&str], left: &[&str]| {
        ingress(&t, "web", annotations, routes);
        reconcile(&t, &run, "web");
        has_checks(&t, left);
    };
    removes(json!({}), &["a.example/", "a.example/other"], &[HOME, old, other]);
    removes(json!({"enabled": "false"}), &["a.example/", "a.example/other"], &[HOME, old, other]);

    // Switched on later, it reaches what was dropped before.
    removes(json!({"allow-removal": "true"}), &["a.example/", "a.example/other"], &[HOME, other]);
    is_owned(&t, other, true);
    // Switched off in the edit that drops a path, it already counts.
    removes(json!({"allow-removal": "false"}), &["a.example/"], &[HOME, other]);
    [HOME, other].iter().for_each(|url| is_owned(&t, url, false));

    annotate(&t, "Namespace", "$NS", json!({"allow-removal": "true"}));
    removes(json!({"allow-removal": "false"}), &["a.example/"], &[HOME, other]);
    removes(json!({"allow-removal": "flase"}), &["a.example/"], &[HOME, other]);
    removes(json!({}), &["a.example/"], &[HOME]);
    removes(json!({"enabled": "false"}), &["a.example/"], &[]);
    assert_no_failure(&t, &run);
}

#[test]
fn a_deleted_ingress_takes_its_checks_along_only_with_allow_removal_and_is_never_written_to() {
    let t = corner();
    let run = start(&t, ALL);
    let [kept, regretted, ignored] =
        ["http://kept.example/", "http://regretted.example/", "http://a.example/ignored"];
    ingress(&t, "kept", json!({}), &["kept.example/"]);
    ingress(&t, "regretted", json!({"allow-removal": "true"}), &["regretted.example/"]);
    ingress(&t, "web", json!({"allow-removal": "true"}), &["a.example/", "a.example/ignored"]);
    [regretted, HOME, ignored].iter().for_each(|url| is_owned(&t, url, true));
    annotate(&t, "Ingress", "regretted", json!({"allow-removal": null}));
    edit(&t, ignored, json!({"ignored": true}));
    [kept, regretted, ignored].iter().for_each(|url| is_owned(&t, url, false));

    for name in ["kept", "regretted", "web"] {
        assert_eq!(t.exists("Ingress", name)["metadata"]["finalizers"], Value::Null);
        t.delete("Ingress", name);
    }
    has_checks(&t, &[kept, regretted, ignored]);
    assert_eq!(run.writes().into_iter().find(|write| write.contains("ingresses")), None);
    assert_no_failure(&t, &run);
}

#[test]
fn an_ignored_check_is_neither_removed_nor_enabled_again() {
    let t = corner();
    let mut run = start(&t, ALL);
    let removal = || json!({"allow-removal": "true", "interval": "2m"});
    ingress(&t, "web", json!({}), &["a.example/"]);
    let first = edit(&t, HOME, json!({"ignored": true}));
    ingress(&t, "web", removal(), &["b.example/"]);
    reconcile(&t, &run, "web");
    t.delete("Ingress", "web");
    let uid = ingress(&t, "web", removal(), &["a.example/"]);
    let check = check(&t, HOME, owned_by(&uid));
    assert_eq!(
        (&check["metadata"]["uid"], &check["spec"]["ignored"]),
        (&first["metadata"]["uid"], &json!(true))
    );
    assert_eq!(check["metadata"]["ownerReferences"], Value::Null);

    ingress(&t, "web", removal(), &["c.example/"]);
    assert_silent(&t, &mut run, &["web"]);
    edit(&t, HOME, json!({"ignored": false}));
    t.gone(CHECK, name_of(&first));
}

#[test]
fn a_users_icon_wins_until_the_user_removes_it() {
    let t = corner();
    let run = start(&t, ALL);
    let shows = |annotation: Option<&str>, icon: Option<&str>| {
        ingress(&t, "web", annotation.map_or(json!({}), |icon| json!({"icon": icon})), &["a.example/"]);
        reconcile(&t, &run, "web");
        check(&t, HOME, json!({"icon": icon}));
    };
    for icon in [Some("one"), Some("two"), None, Some("three")] {
        shows(icon, icon);
    }
    edit(&t, HOME, json!({"icon": "mine"}));
    for annotation in [Some("three"), None, Some("four")] {
        shows(annotation, Some("mine"));
    }
    edit(&t, HOME, json!({"icon": null}));
    check(&t, HOME, json!({"icon": "four"}));
    assert_no_failure(&t, &run);
}

#[test]
fn drift_is_repaired_and_a_resync_writes_nothing() {
    let t = corner();
    let run = start(&t, &[ALL, &["--set", "resync=250ms"]].concat());
    ingress(&t, "web", json!({}), &["a.example/"]);
    let mut spec = check(&t, HOME, json!({}))["spec"].take();
    let drift = json!({
        "url": "http://b.example/", "method": "POST", "expectStatus": [500], "interval": "9h", "displayName": null,
        "project": "other", "externalId": "none", "paused": true,
    });
    let drifted = edit(&t, HOME, drift);
    spec["paused"] = true.into();
    check(&t, HOME, spec);
    t.delete(CHECK, name_of(&drifted));
    check(&t, HOME, json!({"paused": false}));

    reconcile(&t, &run, "web");
    let (reconciles, requests) = (run.passes("web"), run.reads_and_writes().len());
    until("three resyncs", || run.passes("web") >= reconciles + 3);
    assert_eq!(run.reads_and_writes()[requests..], []);
}

#[test]
fn checks_that_cannot_be_listed_are_not_taken_for_absent() {
    let t = corner();
    ingress(&t, "web", json!({"allow-removal": "true"}), &["a.example/"]);
    let mut run = start(&t, ALL);
    let before = check(&t, HOME, json!({}));
    run.stop();

    let (writes, katalog) = (run.writes().len(), file("discovery.yaml"));
    let arguments = [&[&katalog, "--namespace", "$NS"], ALL].concat();
    let mut manifests = Account::manifests(&t, &arguments);
    let rules = manifests.iter_mut().filter_map(|role| role.get_mut("rules")?.as_array_mut()).flatten();
    rules
        .filter(|rule| rule["resources"] == json!(["checks"]))
        .for_each(|rule| rule["verbs"] = json!(["create", "patch", "delete"]));
    let run = t.launch(&Account::with(&t, &manifests).launch(&arguments));
    records(&t, "web", "IngressReconcileError", &["checks"]);
    assert_eq!(run.writes()[writes..].iter().find(|write| write.contains("checks")), None);
    assert_eq!(t.list(CHECK), [before]);
}

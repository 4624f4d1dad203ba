//! Which CronJobs a monitor has.

use orkestra_local::Options;

use super::*;

#[track_caller]
fn selects(stage: &Stage<'_>, monitor: &str, names: &[&str]) -> Value {
    stage.status(monitor, |status| {
        status["cronJobs"].as_array().is_some_and(|all| all.iter().map(|one| &one["name"]).eq(names))
    })
}

#[test]
fn every_selector_mode_selects_and_the_system_namespaces_are_ignored() {
    // Of its own, since the program watches all of it.
    let plane = Plane::start(Options { controller_manager: false, kubelet: false, ..Options::default() });
    let stage = Stage::on(&plane);
    stage.other_namespace("a", json!({"tier": "gold"}));
    stage.other_namespace("b", json!({}));
    let _guardian = stage.start(&["--namespaces="]);
    for (name, labels) in [
        ("own", json!({"app": "db"})),
        ("plain", json!({})),
        ("$NS-a/gold", json!({"app": "web"})),
        ("$NS-b/other", json!({"app": "db"})),
        ("kube-public/system", json!({"app": "db"})),
    ] {
        stage.cronjob(name, "@daily");
        stage.patch("CronJob", &stage.expand(name), json!({"metadata": {"labels": labels}}));
    }
    let (b, gold) = (stage.expand("$NS-b"), json!({"matchLabels": {"tier": "gold"}}));
    let anywhere = |operator, values| json!({"allNamespaces": true, "matchExpressions": [{"key": "app", "operator": operator, "values": values}]});
    let cases: [(Value, &[&str]); 10] = [
        (json!({}), &["own", "plain"]),
        (json!({"matchLabels": {"app": "db"}}), &["own"]),
        (json!({"matchNames": ["plain", "own"], "matchLabels": {"app": "db"}}), &["own"]),
        (json!({"allNamespaces": true, "namespaces": [b]}), &["own", "plain", "gold", "other"]),
        (json!({"namespaces": [b, "kube-public"], "namespaceSelector": gold}), &["other"]),
        (json!({"namespaceSelector": gold}), &["gold"]),
        (anywhere("In", json!(["db", "x"])), &["own", "other"]),
        (anywhere("NotIn", json!(["db"])), &["plain", "gold"]),
        (anywhere("Exists", json!([])), &["own", "gold", "other"]),
        (anywhere("DoesNotExist", json!([])), &["plain"]),
    ];
    for (index, (selector, _)) in cases.iter().enumerate() {
        stage.monitor(&format!("m{index}"), json!({"selector": selector}));
    }
    for (index, (_, names)) in cases.iter().enumerate() {
        selects(&stage, &format!("m{index}"), names);
    }
}

#[test]
fn jobs_are_recorded_only_where_the_namespace_selector_matches_and_a_new_label_counts_at_once() {
    let stage = Stage::new();
    let other = stage.other_namespace("a", json!({}));
    stage.monitor("gold", json!({"selector": {"namespaceSelector": {"matchLabels": {"tier": "gold"}}}}));
    stage.cronjob("$NS-a/backup", "@daily");
    stage.job(&format!("{other}/backup"), "backup-1", &Run::failed(ago(60), ago(50)));
    let guardian = stage.start(&["--namespaces=$NS,$NS-a"]);
    selects(&stage, "gold", &[]);
    until("its CronJob's reconcile", || guardian.passes("backup") > 0);
    let history = History(History::of(&stage).0, other.clone());
    history.wait_for_runs("backup", &[]);

    stage.patch("Namespace", &other, json!({"metadata": {"labels": {"tier": "gold"}}}));
    history.wait_for_runs("backup", &["backup-1"]);
    selects(&stage, "gold", &["backup"]);
    stage.patch("Namespace", &other, json!({"metadata": {"labels": {"tier": null}}}));
    selects(&stage, "gold", &[]);
}

#[test]
fn only_the_namespaces_that_may_look_into_others() {
    let stage = Stage::new();
    stage.other_namespace("a", json!({}));
    let _guardian = stage.start(&["--namespaces=$NS,$NS-a", "--cross-namespace-monitors=$NS"]);
    stage.cronjob("central", "@daily");
    stage.cronjob("$NS-a/tenant", "@daily");
    let tenant = stage.expand("$NS-a/all");
    for name in ["all", &tenant] {
        stage.monitor(name, json!({"selector": {"allNamespaces": true}}));
    }
    selects(&stage, "all", &["central", "tenant"]);
    assert_eq!(selects(&stage, &tenant, &["tenant"])["conditions"][0]["reason"], "InvalidSpec");
}

#[test]
fn the_api_server_refuses_half_a_requirement_and_a_duration_in_days() {
    let stage = Stage::new();
    let requirement = |one| json!({"selector": {"matchExpressions": [one]}});
    for (spec, cause) in [
        (requirement(json!({"key": "a", "operator": "In"})), "In and NotIn need values"),
        (requirement(json!({"key": "a", "operator": "NotIn", "values": []})), "In and NotIn need values"),
        (requirement(json!({"key": "a", "operator": "Exists", "values": ["b"]})), "take none"),
        (json!({"sla": {"maxDuration": "1d"}}), "a day is 24h"),
    ] {
        let metadata = json!({"name": "all", "namespace": stage.namespace});
        let version = cronjob_guardian::crd::API_VERSION;
        let monitor =
            json!({"apiVersion": version, "kind": "CronJobMonitor", "metadata": metadata, "spec": spec});
        let (code, why) = stage.put(&monitor).unwrap_err();
        assert!(code == 422 && why.contains(cause), "{why}");
    }
}

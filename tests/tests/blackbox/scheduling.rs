//! When reconciles run with no change to prompt them: time windows, `requeue`, `resync`, retries, `dependsOn`.

use std::time::{SystemTime, UNIX_EPOCH};

use orkestra_tests::*;

#[test]
fn a_time_window_wakes_the_cr_at_its_edge_in_the_local_zone() {
    let t = Test::bare();
    // The zone is set so that it is noon now, and the next minute begins a few seconds from now.
    let second_of_day = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() % 86_400;
    let west = i64::try_from(second_of_day).unwrap() - (12 * 3600 + 54);
    let (sign, offset) = (if west < 0 { '-' } else { '+' }, west.abs());
    let zone = format!("TEST{sign}{}:{:02}:{:02}", offset / 3600, offset / 60 % 60, offset % 60);
    let operator_box = r#"
emit:
  status:
    fields:
      - {path: noon, value: "yes", when: [{time: {after: "11:30", before: "12:30"}}]}
      - {path: night, value: "yes", when: [{time: {after: "13:00", before: "11:00"}}]}
      - {path: opened, value: "yes", when: [{cron: "* 12 * * *", duration: 4s}]}
      - {path: closed, value: "yes", when: [{field: status.opened}, {cron: "* 12 * * *", duration: 4s, negate: true}]}"#;
    t.write("katalog.yaml", &operator("Widget", operator_box));
    t.cr("Widget", "w", json!({}));
    let run = t.launch(&Launch { variables: vec![("TZ".into(), zone)], ..Launch::default() });
    let status = &t.wait("Widget", "w", |cr| cr["status"]["closed"] == "yes")["status"];
    assert_eq!((&status["noon"], status.get("night")), (&json!("yes"), None));
    assert!(run.passes("w") <= 6, "the clock is polled");
}

#[test]
fn a_misspelt_time_zone_is_refused() {
    let project = Project::with(&[("katalog.yaml", &operator("Widget", "{}"))]);
    for (zone, is_refused) in [("Europe/Berln", true), ("Europe/Berlin", false), ("UTC", false), ("", false)]
    {
        let output = Output::of(project.command("run --kubeconfig absent").env("TZ", zone));
        assert_eq!(output.stderr.contains(&format!("TZ is {zone:?}")), is_refused, "{output:?}");
    }
}

#[test]
fn requeue_follows_a_success_while_its_conditions_are_true() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        r#"reconcile: {requeue: {after: "{{ .spec.after }}", when: [{field: spec.on}]}}"#,
    ));
    let idle = [
        ("off", json!({"after": "50ms"})),
        ("empty", json!({"on": true})),
        ("zero", json!({"on": true, "after": "0s"})),
        ("bad", json!({"on": true, "after": "soon"})),
    ];
    for (name, spec) in &idle {
        t.cr("Widget", name, spec.clone());
        t.ready("Widget", name);
    }
    t.cr("Widget", "on", json!({"on": true, "after": "50ms"}));
    until("several reconciles", || run.passes("on") >= 6);
    assert!(idle.iter().all(|(name, _)| run.passes(name) == 1));
    run.says("is not requeued");
}

#[test]
fn resync_repeats_reconciles_that_write_nothing() {
    let t = Test::bare();
    let run = t.run(&operator("Widget", "reconcile: {resync: 100ms}"));
    t.cr("Widget", "w", json!({}));
    until("several reconciles", || run.passes("w") >= 6);
    assert_eq!(run.writes(), ["patch widgets/status w"]);
}

#[test]
fn retries_end_at_max_attempts_and_health_counts_them() {
    let t = Test::bare();
    let operator_box = r#"
reconcile:
  workers: 3
  queue: {failureThreshold: 2, retryBackoff: {initial: 20ms, maxAttempts: 3}}
  onReconcile: {configMaps: [{name: out, data: {a: '{{ required "no a" .spec.a }}'}}]}
emit:
  status:
    fields:
      - {path: health, value: "{{ .health.state }} {{ .health.consecutiveFails }} {{ .health.resourceCount }}"}
      - {path: metrics, value: "{{ .metrics.workers }} {{ .metrics.errorRatePercent }}"}
      - {path: ork, value: "{{ .ork.version }} {{ .ork.namespace }}"}"#;
    let run = t.run(&operator("Widget", operator_box));
    t.cr("Widget", "w", json!({}));
    let status = &t.wait("Widget", "w", |cr| cr["status"]["health"] == "degraded 2 1")["status"];
    assert_eq!(
        [&status["metrics"], &status["ork"]],
        ["3 100", concat!(env!("CARGO_PKG_VERSION"), " default")]
    );
    stays("it is not tried again", || run.passes("w") <= 3);

    t.cr("Widget", "w", json!({"a": "b"}));
    t.ready("Widget", "w");
    run.nudge(&t, "Widget", "w");
    t.wait("Widget", "w", |cr| cr["status"]["health"] == "healthy 0 1");
}

#[test]
fn an_operator_starts_after_those_that_it_depends_on() {
    let t = Test::bare();
    let katalog = "
spec:
  crds:
    base: {apiTypes: {group: $GROUP, version: v1, kind: Base}}
    widget: {apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget}, dependsOn: {base: healthy}}";
    t.write("katalog.yaml", katalog);
    t.cr("Widget", "w", json!({}));
    let run = t.launch(&Launch::default());
    run.says("waiting for the operator base");
    stays("it has no reconcile", || run.passes("w") == 0);
    t.plane.install(&crd(&t.group, "Base", "Namespaced", Value::Null, Value::Null));
    t.ready("Widget", "w");
}

//! Jobs that are deleted before their end is seen.

use super::*;

#[test]
fn a_run_that_hangs_alerts_while_it_runs_and_counts_when_the_next_replaces_it() {
    // The real CronJob controller replaces it.
    let stage = Stage::on(Plane::shared());
    stage.patch(
        "Namespace",
        &stage.namespace,
        json!({"metadata": {"annotations": {"orkestra.orkspace.io/dev": "skip"}}}),
    );
    let sla = json!({"minSuccessRate": 95, "maxDuration": "2s"});
    stage.monitor("all", json!({"sla": sla, "alerting": to_ops(&stage)}));
    let guardian = stage.start(&[]);
    stage.cronjob("sync", "* * * * *");
    stage.patch("CronJob", "sync", json!({"spec": {"concurrencyPolicy": "Replace"}}));
    // With a missed schedule, it starts the first Job at once.
    stage.patch_status("CronJob", "sync", json!({"lastScheduleTime": ago(120)}));

    let has_sent = |text: &str| messages(&stage).iter().any(|message| message.contains(text));
    until("the alert of the running Job", || has_sent("has run for longer than 2s"));
    until("the alert of the replaced Job", || has_sent("had not finished when the next run replaced it"));
    let sync =
        guardian.api_until("/cronjobs/$NS/sync", |sync| sync["activeAlerts"].as_array().unwrap().len() == 3);
    assert_eq!(
        [&sync["status"], &sync["successRate"], &sync["lastExecution"]["reason"]],
        [&json!("critical"), &json!(0.0), &json!("Replaced")]
    );
    assert!(!has_sent("within its SLA"), "{:?}", messages(&stage));
}

#[test]
fn a_deleted_job_is_a_failure_but_not_if_its_cronjob_goes_too() {
    let stage = Stage::new();
    stage.monitor("all", json!({"alerting": to_ops(&stage)}));
    let _guardian = stage.start(&[]);
    for cronjob in ["going", "staying"] {
        stage.cronjob(cronjob, "@daily");
        stage.job(cronjob, &format!("{cronjob}-manual"), &Run::running(ago(30)));
    }
    stage.status("all", |status| count(status, "running") == 2);
    // As in a foreground deletion.
    stage.patch("CronJob", "going", json!({"metadata": {"finalizers": ["example.com/wait"]}}));
    stage.delete("CronJob", "going");
    ["going-manual", "staying-manual"].iter().for_each(|job| stage.delete("Job", job));
    assert!(!History::of(&stage).wait_for_runs("staying", &["staying-manual"])[0].succeeded);
    stage.hook.wait("/ops", 1);
    stays("only one is sent", || messages(&stage).len() == 1);
    assert!(messages(&stage)[0].starts_with("Job staying-manual "));
}

#[test]
fn without_events_the_status_tells_of_the_last_run_and_raises_no_false_alarm() {
    let stage = Stage::new();
    stage.monitor("all", json!({"sla": {"maxDuration": "1s"}, "alerting": to_ops(&stage)}));
    let names = ["failed", "succeeded", "forgetful", "recorded", "starting"];
    names.iter().for_each(|name| drop(stage.cronjob(name, "@daily")));
    stage.patch("CronJob", "forgetful", json!({"spec": {"successfulJobsHistoryLimit": 0}}));
    let (mut guardian, history) = (stage.start(&[]), History::of(&stage));
    until("each to be monitored", || {
        names
            .iter()
            .all(|name| block_on(history.0.state(&history.id(name))).unwrap().monitored_since.is_some())
    });
    next_second();
    let scheduled = ago(0);
    let job = |name: &str| format!("{name}-{}", scheduled.as_second() / 60);
    stage.job("recorded", &job("recorded"), &Run::succeeded(scheduled, scheduled));
    history.wait_for_runs("recorded", &[&job("recorded")]);

    guardian.kill();
    stage.delete("Job", &job("recorded"));
    names
        .iter()
        .for_each(|name| drop(stage.patch_status("CronJob", name, json!({"lastScheduleTime": scheduled}))));
    stage.patch_status("CronJob", "succeeded", json!({"lastSuccessfulTime": ago(-5)}));
    stage.patch_status("CronJob", "starting", json!({"active": [{"name": job("starting")}]}));
    guardian.restart();

    assert!(history.wait_for_runs("succeeded", &[&job("succeeded")])[0].succeeded);
    assert!(!history.wait_for_runs("failed", &[&job("failed")])[0].succeeded);
    stage.hook.wait("/ops", 2);
    guardian.restart();
    guardian.measures("cronjob_guardian_sla_sweeps_total", &[], |sweeps| sweeps >= 2.0);
    assert_eq!(block_on(history.0.totals()).unwrap().runs, 3);
    let keys = stage.hook.hits("/ops").into_iter().map(|hit| hit.json()["key"].to_string());
    assert!(keys.clone().all(|key| key.contains("/failed/")), "{:?}", keys.collect::<Vec<_>>());
}

#[test]
fn a_job_that_was_started_by_hand_is_recovered_by_its_cronjobs_event() {
    let stage = Stage::on(Plane::shared());
    stage.monitor("all", json!({"alerting": to_ops(&stage)}));
    let uid = stage.cronjob("backup", "@yearly")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "uid": uid, "controller": true});
    let metadata = json!({"name": "by-hand", "annotations": {"orkestra.orkspace.io/dev": "skip"}, "ownerReferences": [owner]});
    let spec = stage.exists("CronJob", "backup")["spec"]["jobTemplate"]["spec"].take();
    stage.apply(
        &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}).to_string(),
    );
    let has_event =
        |reason: &str| stage.list("events.k8s.io/v1/Event").iter().any(|event| event["reason"] == reason);
    until("both controllers' Events", || has_event("UnexpectedJob") && has_event("SuccessfulCreate"));
    stage.delete("Job", "by-hand");
    stage.gone("Job", "by-hand");

    let _guardian = stage.start(&[]);
    assert_eq!(
        stage.hook.wait("/ops", 1)[0].json()["message"],
        "Job by-hand was deleted before it had finished."
    );
}

//! Which runs are recorded, and how long they stay.

use super::*;

const DAY: i64 = 24 * 3600;

#[test]
fn a_failed_pod_is_no_failed_job() {
    let stage = Stage::new();
    let _guardian = stage.start(&[]);
    stage.monitor("all", json!({}));
    stage.cronjob("flaky", "@daily");
    let start = ago(60);
    stage.job("flaky", "flaky-1", &Run::running(start).exit(1, "Error"));
    stage.patch_status("Job", "flaky-1", json!({"failed": 1}));
    stage.status("all", |status| count(status, "running") == 1);
    stage.job("flaky", "flaky-1", &Run::succeeded(start, ago(0)));

    assert!(History::of(&stage).wait_for_runs("flaky", &["flaky-1"])[0].succeeded);
    let status = stage.status("all", |status| {
        status["cronJobs"][0]["metrics"]["totalRuns"] == 1 && count(status, "running") == 0
    });
    assert_eq!((count(&status, "healthy"), stage.events("flaky").len()), (1, 0));
}

#[test]
fn jobs_that_ended_before_their_monitor_are_recorded_and_never_twice() {
    let stage = Stage::new();
    stage.cronjob("backup", "@daily");
    stage.job("backup", "backup-1", &Run::succeeded(ago(60), ago(50)));
    let labels = json!({"guardian.illenium.net/retry": "true"});
    stage.patch("Job", "backup-1", json!({"metadata": {"labels": labels, "annotations": {"guardian.illenium.net/retry-of": "backup-0"}}}));
    let mut guardian = stage.start(&[]);
    until("its CronJob's reconcile", || guardian.passes("backup") > 0);
    stage.monitor("all", json!({}));
    let history = History::of(&stage);
    let run = history.wait_for_runs("backup", &["backup-1"]).remove(0);
    assert_eq!((run.is_retry, run.retry_of.as_deref(), run.exit_code), (true, Some("backup-0"), Some(0)));

    guardian.kill();
    stage.job("backup", "backup-2", &Run::succeeded(ago(40), ago(30)));
    guardian.restart();
    until("its CronJob's reconcile", || guardian.passes("backup") > 0);
    history.wait_for_runs("backup", &["backup-2", "backup-1"]);
}

#[test]
fn jobs_that_end_and_are_deleted_while_it_is_down_are_recovered_from_their_events() {
    // The real Job controller records the Events.
    let stage = Stage::on(Plane::shared());
    stage.monitor("all", json!({"alerting": to_ops(&stage)}));
    let mut names = Vec::new();
    for (cronjob, annotations) in
        [("backup", json!({})), ("invoices", json!({"orkestra.orkspace.io/dev": "fail"}))]
    {
        let uid = stage.cronjob(cronjob, "@yearly")["metadata"]["uid"].take();
        let name = format!("{cronjob}-{}", ago(0).as_second() / 60);
        let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": cronjob, "uid": uid});
        let metadata = json!({"name": name, "annotations": annotations, "ownerReferences": [owner]});
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]});
        let spec = json!({"backoffLimit": 0, "ttlSecondsAfterFinished": 0, "template": {"spec": pod}});
        stage.apply(
            &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}).to_string(),
        );
        names.push(name);
    }
    for (name, reason) in names.iter().zip(["Completed", "BackoffLimitExceeded"]) {
        stage.gone("Job", name);
        let is_end = |event: &Value| event["regarding"]["name"] == *name && event["reason"] == reason;
        until("the Event of its end", || stage.list("events.k8s.io/v1/Event").iter().any(is_end));
    }

    let mut guardian = stage.start(&[]);
    let history = History::of(&stage);
    assert!(history.wait_for_runs("backup", &[&names[0]])[0].succeeded);
    let failed = history.wait_for_runs("invoices", &[&names[1]]).remove(0);
    assert_eq!((failed.succeeded, failed.reason.as_deref()), (false, Some("BackoffLimitExceeded")));
    assert_eq!(stage.hook.wait("/ops", 1)[0].json()["type"], "JobFailed");
    stage.status("all", |status| count(status, "healthy") == 1);

    guardian.restart();
    guardian.started();
    stays("nothing is recorded or sent again", || {
        history.wait_for_runs("invoices", &[&names[1]]) == [failed.clone()]
            && stage.hook.hits("/ops").len() == 1
    });
}

#[test]
fn retention_drops_runs_and_earlier_their_details_within_the_settings_limit() {
    let stage = Stage::new();
    let mut guardian = stage.start(&["--scheduler.prune-interval=250ms"]);
    stage.monitor("all", json!({"dataRetention": {"retentionDays": 60, "storeEvents": true}}));
    stage.cronjob("backup", "@daily");
    for days in [1, 3, 10, 40] {
        let (name, start) = (format!("ago-{days}"), ago(days * DAY));
        let uid = stage.job("backup", &name, &Run::running(start))["metadata"]["uid"].take();
        let about = format!("{{kind: Job, namespace: $NS, name: {name}, uid: {uid}}}");
        stage.apply(&format!("{{apiVersion: v1, kind: Event, metadata: {{name: {name}}}, involvedObject: {about}, type: Normal, reason: Made, message: a Pod}}"));
        stage.job("backup", &name, &Run::succeeded(start, start));
    }
    let history = History::of(&stage);
    history.wait_for_runs("backup", &["ago-1", "ago-3", "ago-10", "ago-40"]);
    assert_eq!(history.details("backup", "ago-3").events, ["Normal Made: a Pod"]);

    guardian.stop();
    let _guardian = stage.start(&["--scheduler.prune-interval=250ms", "--history-retention.max-days=35"]);
    history.wait_for_runs("backup", &["ago-1", "ago-3", "ago-10"]);
    stage.monitor("all", json!({"dataRetention": {"retentionDays": 5, "logRetentionDays": 2}}));
    history.wait_for_runs("backup", &["ago-1", "ago-3"]);
    until("the older Events to go", || history.details("backup", "ago-3").events.is_empty());
    assert_eq!(history.details("backup", "ago-1").events.len(), 1);
    stage.status("all", |status| status["cronJobs"][0]["metrics"]["totalRuns"] == 2);
}

#[test]
fn deletion_and_recreation_keep_or_drop_the_history_as_asked_also_when_unseen() {
    let stage = Stage::new();
    let mut guardian = stage.start(&[]);
    let history = History::of(&stage);
    for (name, retention) in [
        ("kept", json!({})),
        ("reset", json!({"onRecreation": "reset"})),
        ("purged", json!({"onCronJobDeletion": "purge"})),
        ("unseen", json!({"onCronJobDeletion": "purge-after-days", "purgeAfterDays": 0})),
    ] {
        stage.monitor(name, json!({"selector": {"matchNames": [name]}, "dataRetention": retention}));
        stage.cronjob(name, "@daily");
        stage.job(name, &format!("{name}-1"), &Run::succeeded(ago(60), ago(50)));
        history.wait_for_runs(name, &[&format!("{name}-1")]);
    }
    for name in ["kept", "reset", "purged"] {
        stage.delete("CronJob", name);
    }
    history.wait_for_runs("purged", &[]);
    for name in ["kept", "reset"] {
        stage.cronjob(name, "@daily");
        stage.job(name, &format!("{name}-2"), &Run::succeeded(ago(40), ago(30)));
    }
    history.wait_for_runs("kept", &["kept-2", "kept-1"]);
    history.wait_for_runs("reset", &["reset-2"]);
    stage.status("reset", |status| status["cronJobs"][0]["metrics"]["totalRuns"] == 1);

    guardian.kill();
    stage.delete("CronJob", "unseen");
    stage.delete(MONITOR, "unseen");
    guardian.restart();
    history.wait_for_runs("unseen", &[]);
    history.wait_for_runs("reset", &["reset-2"]);
}

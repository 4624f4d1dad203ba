//! From a Job or its absence to status, Events, metrics and a channel.

use super::*;

#[test]
fn a_failure_shows_everywhere_and_a_success_takes_it_back() {
    let stage = Stage::new();
    let mut guardian = stage.start(&[]);
    stage.monitor("all", json!({"alerting": to_ops(&stage)}));
    stage.cronjob("backup", "@yearly");
    let failed = ago(50);
    stage.job("backup", "backup-1", &Run::failed(ago(60), failed).exit(137, "OOMKilled"));

    let alert = stage.hook.wait("/ops", 1)[0].json();
    assert_eq!([&alert["type"], &alert["severity"]], ["JobFailed", "critical"]);
    assert!(alert["context"]["suggested_fix"].as_str().unwrap().contains("out of memory"), "{alert}");
    let status =
        stage.status("all", |status| status["cronJobs"][0]["activeAlerts"][0]["lastNotified"].is_string());
    assert_eq!(
        (&status["phase"], count(&status, "critical"), count(&status, "activeAlerts")),
        (&json!("Error"), 1, 1)
    );
    let backup = &status["cronJobs"][0];
    assert_eq!((&backup["lastFailedTime"], &backup["lastRunDuration"]), (&json!(failed), &json!("10s")));
    assert!(backup["nextScheduledTime"].as_str().unwrap().ends_with("-01-01T00:00:00Z"));
    let event = &stage.told("backup", &["JobFailed"])[0];
    assert_eq!(
        [&event["note"], &event["regarding"]["kind"]],
        ["Job backup-1 failed with exit code 137: OOMKilled.", "CronJob"]
    );
    let critical = [r#"cronjob="backup""#, r#"severity="critical""#];
    guardian.measures("cronjob_guardian_active_alerts", &critical, |open| open == 1.0);

    stage.job("backup", "backup-2", &Run::succeeded(ago(40), ago(10)));
    stage.hook.wait("/ops", 2);
    stage.told("backup", &["JobFailed", "AlertResolved"]);
    let status = stage.status("all", |status| status["phase"] == "Active");
    assert_eq!(
        (count(&status, "activeAlerts"), &status["cronJobs"][0]["metrics"]["successRate"]),
        (0, &json!(50))
    );
    guardian.measures("cronjob_guardian_alerts_total", &critical, |sent| sent == 2.0);
    let metrics = guardian.get("/metrics");
    for (name, label, value) in [
        ("active_alerts", critical[1], 0.0),
        ("success_rate", r#"monitor="all""#, 50.0),
        ("duration_seconds", r#"percentile="p95""#, 30.0),
        ("executions_total", r#"status="failed""#, 1.0),
    ] {
        assert_eq!(metrics.metric(&format!("cronjob_guardian_{name}"), &[label]), Some(value), "{name}");
    }
    let own = metrics.text.lines().filter(|line| line.contains("cronjob_guardian_"));
    promtool(&["check", "metrics"], &own.flat_map(|line| [line, "\n"]).collect::<String>());

    stage.wait(crate::fixture::CHANNEL, &stage.expand("$NS-ops"), |channel| {
        channel["status"]["alertsSentTotal"] == 2
    });
    let before = guardian.writes().len();
    guardian.restart();
    guardian.measures("cronjob_guardian_sla_sweeps_total", &[], |sweeps| sweeps >= 2.0);
    assert_eq!(guardian.writes()[before..], [""; 0]);
    assert_eq!(stage.hook.hits("/ops").len(), 2);
    History::of(&stage).wait_for_runs("backup", &["backup-2", "backup-1"]);

    stage.delete(MONITOR, "all");
    until("its gauges to go", || {
        guardian.get("/metrics").metric("cronjob_guardian_active_alerts", &[]).is_none()
    });
}

#[test]
fn a_missed_run_that_is_in_status_is_also_sent_and_deleting_the_cronjob_resolves_it() {
    let stage = Stage::new();
    let _guardian = stage.start(&[]);
    let switch = json!({"autoFromSchedule": {"enabled": true, "buffer": "1s"}});
    stage.monitor("all", json!({"deadManSwitch": switch, "alerting": to_ops(&stage)}));
    stage.cronjob("ghost", "@every 1s");

    stage.status("all", |status| status["cronJobs"][0]["activeAlerts"][0]["type"] == "DeadManTriggered");
    assert_eq!(stage.hook.wait("/ops", 1)[0].json()["key"], stage.expand("$NS/ghost/DeadManTriggered"));
    stage.told("ghost", &["DeadManTriggered"]);
    stage.delete("CronJob", "ghost");
    assert_eq!(stage.hook.wait("/ops", 2)[1].json()["message"], "The CronJob was deleted.");
    stage.status("all", |status| count(status, "totalCronJobs") == 0 && status["phase"] == "Active");
}

#[test]
fn slas_and_suspension_have_their_events() {
    let stage = Stage::new();
    let _guardian = stage.start(&[]);
    let sla = json!({"maxDuration": "1m", "durationRegressionThreshold": 100});
    stage.monitor("all", json!({"sla": sla, "suspendedHandling": {"alertIfSuspendedFor": "1s"}}));
    stage.cronjob("slow", "@daily");
    for (name, start) in [("slow-1", 300_000), ("slow-2", 200_000)] {
        stage.job("slow", name, &Run::succeeded(ago(start), ago(start - 10)));
    }
    History::of(&stage).wait_for_runs("slow", &["slow-2", "slow-1"]);
    stage.job("slow", "slow-3", &Run::succeeded(ago(100), ago(10)));
    // Those of one run have the same time, and so no order.
    let recorded = |reasons: &[&str]| {
        until(&format!("the Events {reasons:?}"), || {
            let events = stage.events("slow");
            events.len() == reasons.len()
                && reasons.iter().all(|one| events.iter().any(|event| event["reason"] == *one))
        });
    };
    recorded(&["SLABreached", "DurationRegression"]);
    stage.patch("CronJob", "slow", json!({"spec": {"suspend": true}}));
    recorded(&["SLABreached", "DurationRegression", "SuspendedTooLong"]);
    let status = stage.status("all", |status| count(status, "activeAlerts") == 3);
    assert_eq!((&status["phase"], count(&status, "suspended")), (&json!("Degraded"), 1));
}

#[test]
fn a_job_that_cannot_pull_its_image_is_shown_and_then_raised() {
    let stage = Stage::new();
    stage.monitor("all", json!({"alerting": to_ops(&stage)}));
    stage.cronjob("typo", "@daily");
    stage.job("typo", "typo-1", &Run::running(ago(5)));
    let state = json!({"waiting": {"reason": "ErrImagePull"}});
    let container = json!({"name": "main", "image": "busybox", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    stage.pod("typo-1", "typo-1-pod", json!({"phase": "Pending", "containerStatuses": [container]}));
    // Only now, or the Pod could be a second old before it has its status.
    let _guardian = stage.start(&["--scheduler.stuck-after=1s"]);

    assert_eq!(stage.hook.wait("/ops", 1)[0].json()["context"]["reason"], "ImagePullBackOff");
    let status =
        stage.status("all", |status| count(status, "running") == 1 && count(status, "critical") == 1);
    let job = &status["cronJobs"][0]["activeJobs"][0];
    assert_eq!(
        [&job["name"], &job["podName"], &job["podPhase"], &job["ready"]],
        ["typo-1", "typo-1-pod", "Pending", "0/1"]
    );
}

#[test]
fn a_monitor_names_its_mistakes_and_goes_on_and_its_alerts_wait_for_their_channel() {
    let stage = Stage::new();
    let guardian = stage.start(&[]);
    stage.monitor("all", json!({"alerting": {"channelRefs": [{"name": stage.expand("$NS-ops")}]}}));
    stage.cronjob("backup", "@daily");
    stage.job("backup", "backup-1", &Run::failed(ago(60), ago(50)));
    let status = stage.status("all", |status| count(status, "critical") == 1);
    assert_eq!(status["conditions"][0]["reason"], "InvalidSpec");
    assert_eq!(condition(&stage.exists(MONITOR, "all"), "Stalled")["status"], "True");
    assert!(
        status["conditions"][0]["message"]
            .as_str()
            .unwrap()
            .starts_with("spec.alerting.channelRefs[0]: there is no")
    );

    guardian.says("waiting: spec.alerting.channelRefs[0]: there is no");

    stage.webhook_channel_to("ops", "no URL");
    stage.status("all", |status| {
        status["conditions"][0]["message"].as_str().unwrap().contains("is not valid")
    });

    stage.webhook_channel("ops");
    assert_eq!(condition(&stage.reaches(MONITOR, "all", "Reconciled"), "Stalled")["status"], "False");
    stage.hook.wait("/ops", 1);
}

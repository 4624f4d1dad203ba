//! Logs, which the API server fetches from a stand-in for the kubelet.

use super::*;
use crate::fixture::{Guardian, running_pod};
use crate::kubelet;

#[test]
fn an_alert_carries_the_last_lines_by_default_and_the_end_of_the_log_is_stored_on_request() {
    let stage = Stage::new();
    kubelet::start(&stage);
    let guardian = stage.start(&[]);
    stage.monitor(
        "all",
        json!({"alerting": to_ops(&stage), "dataRetention": {"storeLogs": true, "maxLogSizeKB": 1}}),
    );
    stage.cronjob("backup", "@daily");
    kubelet::assign(&stage, "backup");
    stage.job("backup", "backup-1", &Run::failed(ago(60), ago(50)).exit(1, "Error"));

    let alert = stage.hook.wait("/ops", 1)[0].json();
    let lines: Vec<_> = alert["context"]["logs"].as_str().unwrap_or_default().lines().collect();
    assert_eq!(
        (lines.len(), lines.last()),
        (50, Some(&"backup-1-pod/main line 1000")),
        "{:?}",
        guardian.said("without its")
    );
    let stored = History::of(&stage).details("backup", "backup-1").logs.unwrap();
    assert!(stored.len() == 1024 && stored.ends_with("backup-1-pod/main line 1000"), "{stored}");

    let shown = [
        stage.status("all", |status| count(status, "critical") == 1),
        json!(stage.told("backup", &["JobFailed"])),
    ];
    assert!(!json!(shown).to_string().contains("line 1000"));
}

/// Starts `backup-1` with a Pod on the stand-in's node, and waits until the program has read its log.
fn run_until_its_log_is_read<'a>(stage: &Stage<'a>, job_spec: Value, pod_status: Value) -> Guardian<'a> {
    kubelet::start(stage);
    stage.monitor("all", json!({"alerting": to_ops(stage)}));
    stage.cronjob("backup", "@daily");
    kubelet::assign(stage, "backup");
    stage.patch("CronJob", "backup", json!({"spec": {"jobTemplate": {"spec": job_spec}}}));
    let guardian = stage.start(&[]);
    stage.job("backup", "backup-1", &Run::running(ago(0)));
    stage.pod("backup-1", "backup-1-pod", pod_status);
    until("the log to be read", || guardian.requests().iter().any(|request| request.uri.contains("/log?")));
    guardian
}

#[test]
fn with_on_failure_the_alert_has_the_exit_and_the_log_of_a_pod_that_is_gone() {
    let stage = Stage::new();
    let restarting = json!({"template": {"spec": {"restartPolicy": "OnFailure"}}});
    let _guardian = run_until_its_log_is_read(&stage, restarting, running_pod(Some((137, "OOMKilled"))));
    stage.remove_pod("backup-1-pod");
    stage.job("backup", "backup-1", &Run::failed(stage.started("backup-1"), ago(0)));

    let alert = stage.hook.wait("/ops", 1)[0].json();
    assert_eq!(alert["message"], "Job backup-1 failed with exit code 137: OOMKilled.");
    assert!(
        alert["context"]["logs"].as_str().unwrap().ends_with("\nearlier backup-1-pod/main line 1000"),
        "{alert}"
    );
}

#[test]
fn the_alert_of_a_deadline_has_the_log_of_a_pod_that_is_gone() {
    let stage = Stage::new();
    let _guardian = run_until_its_log_is_read(&stage, json!({"activeDeadlineSeconds": 8}), running_pod(None));
    stage.remove_pod("backup-1-pod");
    stage.job(
        "backup",
        "backup-1",
        &Run::failed(stage.started("backup-1"), ago(0)).because("DeadlineExceeded"),
    );

    let alert = stage.hook.wait("/ops", 1)[0].json();
    assert_eq!(alert["message"], "Job backup-1 failed: DeadlineExceeded.");
    assert!(alert["context"]["logs"].as_str().unwrap().ends_with("\nbackup-1-pod/main line 1000"), "{alert}");
}

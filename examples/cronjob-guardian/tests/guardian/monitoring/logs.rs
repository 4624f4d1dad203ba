//! Logs, which the API server fetches from a stand-in for the kubelet.

use super::*;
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
    stage.patch(
        "CronJob",
        "backup",
        json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": {"nodeName": stage.namespace}}}}}}),
    );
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

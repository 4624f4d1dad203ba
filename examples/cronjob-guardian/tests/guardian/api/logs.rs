//! Logs, live and stored.

use orkestra_tests::{Value, json};

use super::{BACKUP, past_run, record_with_log, remember, with_backup};
use crate::fixture::{Run, Stage, ago};
use crate::kubelet;

#[test]
fn a_log_comes_from_the_pod_and_only_for_the_cronjobs_own_jobs() {
    let stage = Stage::new();
    kubelet::start(&stage);
    let guardian = with_backup(&stage, &[]);
    let containers = ["main", "proxy"].map(|name| json!({"name": name, "image": "busybox"}));
    let pod = json!({"spec": {"nodeName": stage.namespace, "containers": containers}});
    stage.patch("CronJob", "backup", json!({"spec": {"jobTemplate": {"spec": {"template": pod}}}}));
    stage.job("backup", "backup-1", &Run::running(ago(5)));
    stage.pod("backup-1", "one", json!({"phase": "Running"}));

    let logs = format!("{BACKUP}/executions/backup-1/logs");
    assert_eq!(
        guardian.api_until(&format!("{logs}?tailLines=2"), |_| true),
        json!({
            "jobName": "backup-1", "container": "main", "source": "live", "truncated": true,
            "logs": "one/main line 999\none/main line 1000\n",
        })
    );
    assert_eq!(guardian.api(&logs)["logs"].as_str().unwrap().lines().count(), 500);
    let whole = guardian.api(&format!("{logs}?container=proxy&tailLines=1000"));
    assert!(whole["logs"].as_str().unwrap().starts_with("one/proxy line 1\n"), "{whole}");
    assert_eq!(whole["truncated"], false);
    let unknown = guardian.call("GET", &format!("{logs}?container=other"), &Value::Null);
    assert_eq!((unknown.code, unknown.text.contains("container")), (400, true), "{unknown:?}");

    stage.cronjob("report", "@daily");
    guardian.api_until("/cronjobs/$NS/report", |_| true);
    assert_eq!(guardian.call("GET", "/cronjobs/$NS/report/executions/backup-1/logs", &Value::Null).code, 404);
}

#[test]
fn the_stored_log_stands_in_for_a_pod_that_is_gone() {
    let stage = Stage::new();
    remember(&stage, "backup", [record_with_log(past_run("old", ago(90), 5, false), "a\nb\nc")]);
    let guardian = with_backup(&stage, &[]);
    let logs = format!("{BACKUP}/executions/old/logs");
    assert_eq!(
        guardian.api(&format!("{logs}?tailLines=2")),
        json!({"jobName": "old", "container": null, "source": "stored", "truncated": true, "logs": "b\nc"})
    );
    assert_eq!(guardian.api(&logs)["truncated"], false);
    // Which container it came from is not stored.
    assert_eq!(guardian.call("GET", &format!("{logs}?container=main"), &Value::Null).code, 404);
}

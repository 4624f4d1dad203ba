//! The current state: CronJobs, active alerts, monitors, channels and the process.

use orkestra_tests::{Answer, Value, Webhook, json};

use super::{BACKUP, column, fail, with_backup};
use crate::fixture::{Run, Stage, ago};

#[test]
fn cronjobs_and_alerts_are_listed_worst_first_filtered_and_paged() {
    let stage = Stage::new();
    let guardian = with_backup(&stage, &[]);
    stage.monitor("all", json!({"sla": {"minSuccessRate": 0, "maxDuration": "1h"}}));
    for name in ["paused", "slow", "worst"] {
        stage.cronjob(name, "@hourly");
    }
    stage.patch("CronJob", "paused", json!({"spec": {"suspend": true}}));
    stage.job("backup", "backup-1", &Run::running(ago(5)));
    stage.job("slow", "slow-1", &Run::succeeded(ago(5410), ago(10)));
    fail(&stage, "worst");
    let summary = json!({"totalCronJobs": 4, "healthy": 2, "warning": 1, "critical": 1, "suspended": 1, "running": 1, "activeAlerts": 2});
    let all = guardian
        .api_until("/cronjobs", |all| all["summary"] == summary && all["items"][0]["successRate"] == 0.0);
    assert_eq!(column(&all, "name"), ["worst", "slow", "backup", "paused"]);
    let slow = &all["items"][1];
    assert_eq!(
        [&slow["status"], &slow["schedule"], &slow["lastRunDuration"]],
        ["warning", "@hourly", "1h30m"]
    );
    assert_eq!(slow["monitorRef"], json!({"namespace": stage.namespace, "name": "all"}));
    assert!(all["items"][2]["nextRun"].as_str().unwrap().ends_with("T03:00:00Z"), "{all}");
    assert_eq!(all["items"][2]["activeJobs"][0]["name"], "backup-1");

    for (query, names) in [
        ("status=critical", &["worst"][..]),
        ("status=healthy", &["backup", "paused"]),
        ("status=suspended", &["paused"]),
        ("status=running", &["backup"]),
        ("search=$NS/SL", &["slow"]),
        ("search=%25", &[]),
        ("namespace=$NS&limit=2&offset=1", &["slow", "backup"]),
        ("namespace=other", &[]),
        ("offset=4294967295", &[]),
    ] {
        assert_eq!(column(&guardian.api(&format!("/cronjobs?{query}")), "name"), names, "{query}");
    }
    let page = guardian.api("/cronjobs?status=healthy&limit=1");
    assert_eq!(page["pagination"], json!({"total": 2, "limit": 1, "offset": 0, "hasMore": true}));
    assert_eq!(page["summary"], summary);

    let alerts = guardian.api("/alerts?limit=1");
    assert_eq!((&alerts["total"], &alerts["bySeverity"]), (&json!(2), &json!({"critical": 1, "warning": 1})));
    assert_eq!(
        [&alerts["items"][0]["reason"], &alerts["items"][0]["cronjob"]["name"]],
        ["OOMKilled", "worst"]
    );
    for (query, types) in [
        ("offset=1", &["SLABreached"][..]),
        ("severity=critical", &["JobFailed"]),
        ("type=SLABreached", &["SLABreached"]),
        ("type=SuccessRate", &[]),
        ("namespace=$NS&cronjob=slow", &["SLABreached"]),
        ("namespace=other", &[]),
    ] {
        assert_eq!(column(&guardian.api(&format!("/alerts?{query}")), "type"), types, "{query}");
    }
    let worst = guardian.api("/cronjobs/$NS/worst");
    assert_eq!(worst["activeAlerts"], alerts["items"]);
    assert_eq!(worst["lastExecution"]["exitCode"], 137);

    assert_eq!(
        guardian.api("/stats"),
        json!({"totalMonitors": 1, "totalCronJobs": 4, "summary": summary, "activeAlerts": 2, "executionsRecorded24h": 2})
    );
    let monitors = guardian.api_until("/monitors?namespace=$NS", |all| all["items"][0]["summary"] == summary);
    assert_eq!(column(&monitors, "phase"), ["Error"]);
    assert_eq!(guardian.api("/monitors?namespace=other")["items"], json!([]));
    assert_eq!(guardian.api("/monitors/$NS/all")["spec"]["sla"]["maxDuration"], "1h");
}

#[test]
fn a_channel_is_shown_and_tested_without_its_secrets() {
    let stage = Stage::new();
    let receiver = Webhook::start(|hit| Answer::new(if hit.earlier == 0 { 200 } else { 500 }, ""));
    let webhook = json!({
        "urlSecretRef": stage.secret("ops", json!({"url": format!("{}/hidden-path", receiver.url)})),
        "headers": {"Authorization": "Bearer hidden-header"},
        "payloadTemplate": r#"{"token": "hidden-template"}"#,
    });
    let name = stage.channel("ops", json!({"type": "webhook", "webhook": webhook}));
    let broken = stage.channel("void", json!({"type": "slack", "slack": {"webhookSecretRef": {"namespace": stage.namespace, "name": "absent", "key": "url"}}}));
    let guardian = stage.start(&[]);
    let is_judged = |all: &Value| all["items"][0]["ready"] == true && all["items"][1]["message"].is_string();
    let all = guardian.api_until("/channels", is_judged);
    assert_eq!(column(&all, "name"), [&name, &broken].map(String::as_str));
    assert_eq!(all["items"][0]["config"]["headerNames"], json!(["Authorization"]));
    assert_eq!(all["items"][1]["ready"], false);

    for (success, result) in [(true, "success"), (false, "failed")] {
        let sent = guardian.call("POST", &format!("/channels/{name}/test"), &Value::Null);
        assert_eq!(sent.json()["success"], success, "{sent:?}");
        let shown = guardian.api(&format!("/channels/{name}"));
        assert_eq!(shown["lastTest"]["result"], result);
        assert!(!format!("{all}{shown}{sent:?}").contains("hidden"), "{all}{shown}{sent:?}");
    }
    assert_eq!(receiver.hits("/hidden-path").len(), 2);
}

#[test]
fn the_process_reports_on_itself_and_a_pattern_can_be_tried() {
    let stage = Stage::new();
    let guardian = with_backup(&stage, &["--history-retention.default-days=12"]);
    let health = guardian.api("/health");
    assert_eq!([&health["status"], &health["storage"]], ["healthy", "connected"]);
    assert_eq!(health["leader"], true);
    assert_eq!(guardian.api("/config")["history-retention"]["default-days"], 12);
    assert_eq!(guardian.api(BACKUP)["metrics"]["successRate7d"], Value::Null);

    let verdict = |log_pattern: &str| {
        let pattern = json!({"name": "disk", "suggestion": "Free space for {{ .Name }}", "match": {"logPattern": log_pattern}});
        let body = json!({"pattern": pattern, "testData": {"name": "backup", "logs": "no space left"}});
        guardian.call("POST", "/patterns/test", &body).json()
    };
    assert_eq!(
        verdict("no sp.ce"),
        json!({"matched": true, "renderedSuggestion": "Free space for backup", "error": null})
    );
    assert_eq!(verdict("denied"), json!({"matched": false, "renderedSuggestion": null, "error": null}));
    assert!(verdict("(")["error"].as_str().unwrap().starts_with("match.logPattern"));
}

#[test]
fn neither_page_nor_api_is_served_when_turned_off() {
    let stage = Stage::new();
    let guardian = stage.start(&["--ui.enabled=false"]);
    for path in ["/api/v1/health", "/page/main.js", "/swagger/"] {
        assert_eq!(guardian.get(path).code, 404, "{path}");
    }
    assert_eq!(guardian.get("/healthz").code, 200);
}

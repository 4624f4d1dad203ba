//! Requests that cannot be answered.

use orkestra_tests::{Value, json};

use super::{BACKUP, with_backup};
use crate::fixture::Stage;

#[test]
fn a_bad_request_is_refused_by_the_name_of_its_fault() {
    let stage = Stage::new();
    let guardian = with_backup(&stage, &[]);
    let misspelt =
        json!({"pattern": {"name": "a", "suggestion": "b", "match": {"exitcode": 1}}, "testData": {}});
    for (request, body, status, named) in [
        ("GET /cronjobs?limit=0", Value::Null, 400, "limit: it must be a whole number from 1 to 500"),
        ("GET /cronjobs?limit=501", Value::Null, 400, "limit"),
        ("GET /cronjobs?limit=1&limit=2", Value::Null, 400, "`limit`"),
        ("GET /cronjobs?offset=-1", Value::Null, 400, "offset"),
        (
            "GET /cronjobs?status=broken",
            Value::Null,
            400,
            "status: unknown variant `broken`, expected one of",
        ),
        ("GET /alerts?namespace=%00", Value::Null, 400, "namespace"),
        ("GET /alerts/history?since=yesterday", Value::Null, 400, "since"),
        ("GET /alerts/history?cronjob=backup", Value::Null, 400, "`namespace`"),
        ("GET /alerts/history/export?format=xls", Value::Null, 400, "format"),
        ("GET CJ/metrics?days=99999999999", Value::Null, 400, "days"),
        ("GET CJ/executions/a%2Fb", Value::Null, 400, "jobName"),
        ("GET /cronjobs/%ff/backup", Value::Null, 400, "namespace"),
        ("POST CJ/trigger", json!({"dryRun": true}), 400, "`dryRun`"),
        ("POST /admin/prune", json!({"dry_run": true}), 400, "`dry_run`"),
        ("POST /admin/prune", json!({"olderThanDays": 0}), 400, "olderThanDays"),
        ("POST /admin/prune", json!({"olderThanDays": "7"}), 400, "olderThanDays"),
        ("POST /admin/prune", json!([1]), 400, "JSON object"),
        ("POST /patterns/test", Value::Null, 400, "`pattern`"),
        ("POST /patterns/test", misspelt, 400, "`pattern.match.exitcode`"),
        ("GET CJ/trigger", Value::Null, 405, "method"),
        ("GET /cronjob", Value::Null, 404, "/swagger/"),
        ("GET /cronjobs/$NS/absent/executions", Value::Null, 404, "absent"),
        ("GET /cronjobs/unwatched/backup", Value::Null, 404, "unwatched/backup"),
        ("GET CJ/executions/absent", Value::Null, 404, "absent"),
        ("GET /monitors/unwatched/all", Value::Null, 404, "unwatched/all"),
        ("POST /channels/absent/test", Value::Null, 404, "absent"),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let served = guardian.call(method, &path.replace("CJ", BACKUP), &body);
        let (error, code) =
            (&served.json()["error"], if status == 404 { "NOT_FOUND" } else { "INVALID_REQUEST" });
        assert_eq!((served.code, &error["code"]), (status, &json!(code)), "{request}: {served:?}");
        assert!(error["message"].as_str().unwrap().contains(named), "{request}: {served:?}");
    }
    assert_eq!(stage.list("Job").len(), 0);
}

#[test]
fn while_the_database_is_away_reads_get_503_and_health_says_why() {
    let stage = Stage::new();
    let file = stage.write("guardian.db", &"This is no database. ".repeat(100));
    stage.monitor("all", json!({}));
    stage.cronjob("backup", "@daily");
    let guardian = stage.start(&[]);
    for path in ["/cronjobs", "/alerts/history", "/alerts/history/export", &format!("{BACKUP}/executions")] {
        let served = guardian.call("GET", path, &Value::Null);
        let error = &served.json()["error"];
        assert_eq!((served.code, &error["code"]), (503, &json!("SERVICE_UNAVAILABLE")), "{path}: {served:?}");
        assert!(error["details"].as_str().unwrap().contains("not a database"), "{path}: {served:?}");
    }
    assert_eq!(guardian.api("/health")["status"], "degraded");
    assert_eq!(guardian.call("POST", &format!("{BACKUP}/suspend"), &Value::Null).code, 200);

    std::fs::write(file, "").unwrap();
    guardian.api_until("/cronjobs", |all| all["pagination"]["total"] == 1);
}

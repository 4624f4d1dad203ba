//! History: runs, metrics, past alerts, exports and pruning.

use std::collections::BTreeSet;

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::Run as Recorded;
use orkestra_tests::{Value, json};

use super::{BACKUP, DAY, column, past_alert, past_run, record, record_with_log, remember, with_backup};
use crate::fixture::{Stage, ago};

#[test]
fn runs_are_paged_filtered_and_measured_and_outlast_their_cronjob() {
    let (stage, yesterday) = (Stage::new(), ago(DAY + 60));
    let successes = (1..=10).map(|n| past_run(&format!("good-{n}"), yesterday, n * 10, true));
    let failures = [past_run("bad-new", ago(30), 1, false), past_run("bad-old", ago(20 * DAY), 1, false)];
    remember(&stage, "backup", successes.chain(failures).map(record));
    let guardian = with_backup(&stage, &[]);

    let runs = |query: &str| guardian.api(&format!("{BACKUP}/executions?{query}"));
    assert_eq!(column(&runs("limit=2"), "jobName"), ["bad-new", "good-10"]);
    assert_eq!(
        runs("offset=10")["pagination"],
        json!({"total": 12, "limit": 20, "offset": 10, "hasMore": false})
    );
    assert_eq!(column(&runs("status=failed"), "jobName"), ["bad-new", "bad-old"]);
    let since = yesterday.display_with_offset(jiff::tz::offset(2));
    assert_eq!(runs(&format!("since={since}"))["pagination"]["total"], 11);
    let run = guardian.api(&format!("{BACKUP}/executions/good-9"));
    assert_eq!(
        [&run["status"], &run["duration"], &run["startTime"]],
        ["success", "1m30s", &yesterday.to_string()]
    );

    assert_eq!(
        guardian.api(BACKUP)["metrics"],
        json!({
            "successRate7d": 90.9, "successRate30d": 83.33, "totalRuns7d": 11, "successfulRuns7d": 10, "failedRuns7d": 1,
            "avgDurationSeconds": 55.0, "p50DurationSeconds": 50.0, "p95DurationSeconds": 90.0,
            "p99DurationSeconds": 90.0, "maxDurationSeconds": 100.0,
        })
    );
    let month = guardian.api(&format!("{BACKUP}/metrics?days=30"));
    assert_eq!(column(&month["daily"], "totalRuns"), [1, 10, 1]);
    assert_eq!(month["daily"][1]["date"], yesterday.to_string()[..10]);
    let today = guardian.api(&format!("{BACKUP}/metrics?days=1"));
    assert_eq!((&today["successRate"], &today["p50DurationSeconds"]), (&json!(0.0), &Value::Null));

    stage.delete("CronJob", "backup");
    guardian.answers(&stage.expand(&format!("/api/v1{BACKUP}")), 404);
    assert_eq!(runs("")["pagination"]["total"], 12);
}

#[test]
fn an_export_has_each_row_once_across_its_pages_and_no_formula() {
    const FORMULA: &str = "=SUM(1,\"2\")\nnext";
    // Rows of the same instant lie on both sides of each page's end.
    let (stage, then) = (Stage::new(), ago(600));
    let run = |n: u32| Recorded {
        reason: Some(FORMULA.into()),
        exit_code: Some(-1),
        ..past_run(&format!("job-{n}"), then, 5, n >= 100)
    };
    let alert =
        |n| past_alert(n, if n < 100 { Severity::Warning } else { Severity::Critical }, then, FORMULA);
    remember(&stage, "backup", (0..1100).map(run).map(record).chain((0..1100).map(alert)));
    let guardian = with_backup(&stage, &[]);

    for (route, field, few) in [
        (format!("{BACKUP}/export"), "reason", "status=failed"),
        ("/alerts/history/export".into(), "message", "severity=warning"),
    ] {
        let items = guardian.api(&format!("{route}?format=json"));
        let ids: Vec<_> = column(&items, "id").iter().map(|id| id.to_string().replace('"', "")).collect();
        assert_eq!((ids.len(), ids.iter().collect::<BTreeSet<_>>().len()), (1100, 1100));
        assert_eq!(items[1099][field], FORMULA);

        let text = guardian.call("GET", &route, &Value::Null).text;
        let mut table = csv::Reader::from_reader(text.as_bytes());
        let head = table.headers().unwrap().clone();
        for name in &head {
            assert!(
                items[0].pointer(&format!("/{}", name.replace('.', "/"))).is_some(),
                "no field for {name}"
            );
        }
        let rows: Vec<_> = table.records().map(Result::unwrap).collect();
        assert_eq!(rows.iter().map(|row| &row[0]).collect::<Vec<_>>(), ids);
        assert_eq!(rows[1099][head.iter().position(|name| name == field).unwrap()], format!("'{FORMULA}"));

        assert_eq!(column(&guardian.api(&format!("{route}?format=json&{few}")), "id").len(), 100);
        assert_eq!(guardian.api(&format!("{route}?format=json&since={}", ago(0))), json!([]));
    }
    let total = |query: &str| guardian.api(&format!("/alerts/history?{query}"))["pagination"]["total"].take();
    let queries = ["severity=warning", "namespace=$NS&cronjob=backup", "namespace=$NS&cronjob=other"];
    assert_eq!(queries.map(total), [100, 1100, 0]);
    assert_eq!(column(&guardian.api("/alerts/history"), "id").len(), 50);
}

#[test]
fn pruning_and_deleting_drop_what_they_count() {
    let stage = Stage::new();
    let runs = [1, 10, 20]
        .map(|days| record_with_log(past_run(&format!("job-{days}"), ago(days * DAY), 5, true), "log"));
    remember(&stage, "backup", runs);
    let guardian = with_backup(&stage, &[]);
    let stored = || {
        let stats = guardian.api("/admin/storage-stats");
        [stats["executionCount"].clone(), stats["executionsWithDetails"].clone()]
    };
    for (request, pruned, left) in [
        (json!({}), 0, [3, 3]),
        (json!({"olderThanDays": 5, "dryRun": true}), 2, [3, 3]),
        (json!({"olderThanDays": 5, "pruneLogsOnly": true}), 2, [3, 1]),
        (json!({"olderThanDays": 15}), 1, [2, 1]),
    ] {
        assert_eq!(
            guardian.call("POST", "/admin/prune", &request).json()["recordsPruned"],
            pruned,
            "{request}"
        );
        assert_eq!(stored(), left, "{request}");
    }
    assert_eq!(
        guardian.call("DELETE", &format!("{BACKUP}/history"), &Value::Null).json()["recordsDeleted"],
        2
    );
    assert_eq!(stored(), [0, 0]);
}

//! Trigger, suspend and resume.

use std::collections::BTreeSet;
use std::path::Path;

use orkestra_tests::{Account, Launch, Value, compiled, json};

use super::{BACKUP, column, with_backup};
use crate::fixture::{Run, Stage, ago};

#[test]
fn with_only_its_own_rules_it_suspends_resumes_and_triggers_a_job_that_is_recorded() {
    let stage = Stage::new();
    stage.monitor("all", json!({}));
    let cronjob = stage.cronjob("backup", "0 3 * * *");
    let metadata = json!({"labels": {"team": "data"}, "annotations": {"note": "kept"}});
    stage.patch(
        "CronJob",
        "backup",
        json!({"spec": {"jobTemplate": {"metadata": metadata, "spec": {"backoffLimit": 2}}}}),
    );
    let account = Account::for_program(&stage, &compiled(Path::new(env!("CARGO_MANIFEST_DIR")))).launch(&[]);
    let guardian = stage.spawn(&Launch {
        user: account.user,
        admin: false,
        kubeconfig: account.kubeconfig,
        ..stage.command(&[])
    });
    guardian.api_until(BACKUP, |_| true);
    let post = |action: &str| {
        let served = guardian.call("POST", &format!("{BACKUP}/{action}"), &Value::Null);
        assert_eq!(served.json()["success"], true, "{served:?}");
        served.json()
    };

    for (action, suspended) in [("suspend", true), ("suspend", true), ("resume", false)] {
        post(action);
        assert_eq!(stage.exists("CronJob", "backup")["spec"]["suspend"], suspended);
        guardian.api_until(BACKUP, |shown| shown["suspended"] == suspended);
    }

    let name = post("trigger")["jobName"].as_str().unwrap().to_owned();
    let second: i64 = name.strip_prefix("backup-manual-").unwrap().parse().unwrap();
    assert!((ago(600).as_second()..=ago(0).as_second()).contains(&second));
    let job = stage.exists("Job", &name);
    assert_eq!(job["metadata"]["ownerReferences"][0]["uid"], cronjob["metadata"]["uid"]);
    assert_eq!(
        [&job["metadata"]["labels"]["team"], &job["metadata"]["annotations"]["note"]],
        ["data", "kept"]
    );
    assert_eq!(job["spec"]["backoffLimit"], 2);
    stage.job("backup", &name, &Run::succeeded(ago(2), ago(1)));
    let runs = guardian.api_until(&format!("{BACKUP}/executions"), |runs| runs["pagination"]["total"] == 1);
    assert_eq!(column(&runs, "jobName"), [name.as_str()]);
}

#[test]
fn triggers_at_once_of_a_cronjob_with_the_longest_name_each_start_a_job() {
    let (stage, name) = (Stage::new(), "a".repeat(52));
    stage.cronjob(&name, "@daily");
    let indexed = json!({"completionMode": "Indexed", "completions": 1000});
    stage.patch("CronJob", &name, json!({"spec": {"jobTemplate": {"spec": indexed}}}));
    let guardian = with_backup(&stage, &[]);
    let url = format!("{}/api/v1/cronjobs/{}/{name}/trigger", guardian.url(), stage.namespace);
    let replies = std::thread::scope(|scope| {
        let clicks =
            [(); 6].map(|()| scope.spawn(|| crate::fixture::request("POST", &url, &Value::Null, &[])));
        clicks.map(|click| click.join().unwrap())
    });
    let started: BTreeSet<_> = replies.iter().map(|reply| reply.json()["jobName"].to_string()).collect();
    let jobs: BTreeSet<_> = stage.list("Job").iter().map(|job| job["metadata"]["name"].to_string()).collect();
    assert_eq!((started.len(), &started), (6, &jobs), "{replies:?}");
}

#[test]
fn a_cronjob_that_no_monitor_selects_is_out_of_reach() {
    let stage = Stage::new();
    let guardian = with_backup(&stage, &[]);
    stage.monitor("all", json!({"selector": {"matchNames": ["other"]}}));
    guardian.answers(&stage.expand(&format!("/api/v1{BACKUP}")), 404);
    for action in ["trigger", "suspend"] {
        assert_eq!(guardian.call("POST", &format!("{BACKUP}/{action}"), &Value::Null).code, 404);
    }
    assert_eq!(stage.exists("CronJob", "backup")["spec"]["suspend"], false);
    assert_eq!(stage.list("Job").len(), 0);
}

//! Kills, failover, and database outages.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::servers::{Server, flags};

fn keys(stage: &Stage<'_>) -> BTreeSet<String> {
    stage.hook.hits("/ops").iter().filter_map(|hit| Some(hit.json()["key"].as_str()?.to_owned())).collect()
}

#[test]
fn through_kills_and_a_database_outage_200_failures_are_each_recorded_once_and_delivered() {
    let (stage, mut server) = (Stage::new(), Server::postgres());
    let database = server.database();
    let mut arguments = flags(&database);
    arguments.extend(
        ["--scheduler.sla-recalculation-interval=1h", "--scheduler.dead-man-switch-interval=1h"]
            .map(Into::into),
    );
    let mut guardian = stage.start(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    stage.monitor("all", json!({"alerting": to_ops(&stage)}));
    let fail = |numbers: std::ops::Range<u32>| {
        for name in numbers.map(|n| format!("c{n}")) {
            stage.cronjob(&name, "@daily");
            stage.job(&name, &format!("{name}-1"), &Run::failed(ago(60), ago(50)));
        }
    };

    std::thread::scope(|scope| {
        scope.spawn(|| fail(0..80));
        stage.hook.wait("/ops", 10);
        guardian.kill();
        guardian.restart();
        stage.hook.wait("/ops", 30);
        server.stop();
    });
    fail(80..140);
    guardian.says("Runs and alerts are waiting");
    guardian.kill();
    fail(140..170);
    guardian.restart();
    fail(170..200);
    stage.reaches(MONITOR, "all", "Unavailable");
    // Kubernetes keeps only one failed Job of each CronJob.
    (190..200).for_each(|n| stage.delete("Job", &format!("c{n}-1")));
    guardian.measures("cronjob_guardian_storage_up", &[], |up| up == 0.0);
    server.start();

    until("every alert", || keys(&stage).len() == 200);
    stage.status("all", |status| {
        count(status, "critical") == 200 && status["conditions"][0]["reason"] == "Reconciled"
    });
    guardian.measures("cronjob_guardian_outbox_messages", &[], |waiting| waiting == 0.0);
    let History(store, _) = History::in_database(&stage, database);
    let totals = block_on(store.totals()).unwrap();
    assert_eq!((totals.runs, totals.alerts), (200, 200));
    // Only a message that was under way at one of the two kills can come again.
    assert!(stage.hook.hits("/ops").len() <= 202, "{}", stage.hook.hits("/ops").len());
    eventually("one Event for each CronJob", || {
        let mut counts = BTreeMap::<String, u32>::new();
        for event in
            stage.list("events.k8s.io/v1/Event").iter().filter(|event| event["reason"] == "JobFailed")
        {
            *counts.entry(event["regarding"]["name"].to_string()).or_default() += 1;
        }
        if counts.len() == 200 && counts.values().all(|count| *count == 1) {
            Ok(())
        } else {
            Err(format!("{counts:?}"))
        }
    });
}

#[test]
fn a_standby_answers_but_does_no_work_until_it_takes_over() {
    let stage = Stage::new();
    let replica = |name: &str| {
        let mut launch =
            stage.command(&["--leader-election.enabled=true", "--leader-election.lease-namespace=$NS"]);
        launch.user = format!("$NS-{name}");
        launch.variables.push(("HOSTNAME".into(), name.into()));
        stage.spawn(&launch)
    };
    let mut leader = replica("one");
    leader.started();
    let standby = replica("two");
    stage.monitor("all", json!({"alerting": to_ops(&stage)}));
    stage.cronjob("backup", "@daily");
    stage.job("backup", "backup-1", &Run::failed(ago(60), ago(50)));
    leader.measures("cronjob_guardian_alerts_total", &[], |sent| sent == 1.0);
    standby.api_until("/cronjobs/$NS/backup", |backup| backup["status"] == "critical");
    let metrics = standby.get("/metrics");
    assert_eq!(
        ["sla_sweeps_total", "active_alerts"]
            .map(|name| metrics.metric(&format!("cronjob_guardian_{name}"), &[])),
        [Some(0.0), None]
    );
    assert_eq!(standby.work(), [""; 0]);

    leader.measures("cronjob_guardian_outbox_messages", &[], |waiting| waiting == 0.0);
    leader.stop();
    stage.job("backup", "backup-2", &Run::succeeded(ago(40), ago(30)));
    assert_eq!(stage.hook.wait("/ops", 2)[1].json()["message"], "A later run has succeeded.");
    History::of(&stage).wait_for_runs("backup", &["backup-2", "backup-1"]);
}

//! Outages of the connection to the cluster.

use super::*;

/// Cuts it off while a success comes in time, and until that would look overdue.
fn judges_nothing_while(outage: Treatment) {
    let stage = Stage::new();
    let proxy = Proxy::start(&stage);
    stage.cronjob("backup", "@daily");
    let succeed_at =
        |time| drop(stage.patch_status("CronJob", "backup", json!({"lastSuccessfulTime": time})));
    succeed_at(ago(-3600));
    stage.monitor(
        "all",
        json!({"deadManSwitch": {"maxTimeSinceLastSuccess": "1s"}, "alerting": to_ops(&stage)}),
    );
    let guardian = stage.spawn(&proxy.carry(stage.command(&[])));
    guardian.api_until("/health", |health| health["status"] == "healthy" && health["cluster"] == "connected");
    let last_seen = ago(-8);
    succeed_at(last_seen);
    guardian.api_until("/cronjobs/$NS/backup", |backup| backup["lastSuccess"] == json!(last_seen));

    proxy.treat(move |_| outage);
    succeed_at(ago(-3600));
    stage.job("backup", "backup-1", &Run::succeeded(ago(20), ago(10)));
    let health = guardian.api_until("/health", |health| health["status"] == "degraded");
    assert!(health["cluster"] != "connected" && health["analyzerEnabled"] == false, "{health}");
    guardian.measures("cronjob_guardian_cluster_up", &[], |up| up == 0.0);
    until("the deadline to pass", || ago(2) > last_seen);
    stays("it is healthy", || guardian.api("/cronjobs/$NS/backup")["status"] == "healthy");

    proxy.treat(|_| Treatment::Forward);
    guardian.api_until("/health", |health| health["status"] == "healthy");
    History::of(&stage).wait_for_runs("backup", &["backup-1"]);
    assert_eq!(guardian.api("/alerts/history")["items"], json!([]));

    // It judges again.
    stage.cronjob("ghost", "@daily");
    assert_eq!(stage.hook.wait("/ops", 1)[0].json()["key"], stage.expand("$NS/ghost/DeadManTriggered"));
}

#[test]
fn with_its_connection_cut_it_says_so_and_judges_nothing() {
    judges_nothing_while(Treatment::Cut);
}

#[test]
fn with_its_connection_silent_it_says_so_and_judges_nothing() {
    judges_nothing_while(Treatment::Stall);
}

#[test]
fn a_stalled_watch_does_not_make_a_job_that_has_ended_look_overlong() {
    let stage = Stage::new();
    let proxy = Proxy::start(&stage);
    stage.monitor("all", json!({"sla": {"maxDuration": "10s"}, "alerting": to_ops(&stage)}));
    stage.cronjob("backup", "@daily");
    let guardian = stage.spawn(&proxy.carry(stage.command(&[])));
    guardian.started();
    let start = ago(2);
    stage.job("backup", "backup-1", &Run::running(start));
    guardian.api_until("/cronjobs/$NS/backup", |backup| backup["activeJobs"][0]["startTime"].is_string());
    proxy.treat(|asked| if asked.is_watch() { Treatment::Stall } else { Treatment::Forward });
    stage.job("backup", "backup-1", &Run::succeeded(start, start + std::time::Duration::from_secs(1)));
    guardian.says("the watch has yet to show the latest change");
    proxy.treat(|_| Treatment::Forward);
    History::of(&stage).wait_for_runs("backup", &["backup-1"]);
    assert_eq!(guardian.api("/alerts/history")["items"], json!([]));
}

//! The table of routes. The router, the permission checks and the OpenAPI document are all built from it.

use super::endpoint::Endpoint;
use super::permissions::Permission;
use super::{
    actions, admin, alert_history, alerts, channels, cronjobs, executions, jobs, logs, metrics, monitors,
    patterns, process, trigger,
};

pub fn endpoints() -> Vec<Endpoint> {
    let cronjob = |rest: &str| format!("/cronjobs/{{namespace}}/{{name}}{rest}");
    vec![
        Endpoint::get("/health", process::health)
            .about("Whether this replica leads, and reaches the database and the cluster")
            .urgent(),
        Endpoint::get("/stats", process::stats).about("Counts of monitors, CronJobs, alerts and runs"),
        Endpoint::get("/config", process::config).about("The settings, without passwords"),
        Endpoint::get("/monitors", monitors::list).about("The monitors, those with a problem first"),
        Endpoint::get("/monitors/{namespace}/{name}", monitors::one)
            .about("One monitor, with its spec")
            .needs(Permission::GET_MONITOR),
        Endpoint::get("/cronjobs", cronjobs::list).about("The monitored CronJobs, the worst off first"),
        Endpoint::get(cronjob(""), cronjobs::one)
            .about("One CronJob, with its alerts and last run")
            .needs(Permission::GET_CRONJOB),
        Endpoint::get(cronjob("/metrics"), metrics::of_cronjob)
            .about("Success rate and durations, also by day")
            .needs(Permission::GET_CRONJOB),
        Endpoint::get(cronjob("/executions"), executions::list)
            .about("Its runs, the latest first")
            .needs(Permission::GET_CRONJOB),
        Endpoint::get(cronjob("/executions/{jobName}"), executions::one)
            .about("One run, with what was stored")
            .needs(Permission::GET_CRONJOB),
        Endpoint::get(cronjob("/executions/{jobName}/logs"), logs::of_job)
            .about("A Job's log: from its Pod, or else as it was stored")
            .needs(Permission::READ_LOGS),
        Endpoint::get(cronjob("/jobs/{jobName}"), jobs::one)
            .about("One of its Jobs that exists in the cluster")
            .needs(Permission::GET_CRONJOB),
        Endpoint::get(cronjob("/export"), executions::export)
            .about("All its runs, as CSV or JSON")
            .needs(Permission::GET_CRONJOB),
        Endpoint::post(cronjob("/trigger"), trigger::start_job)
            .about("Starts a Job now")
            .needs(Permission::CREATE_JOBS),
        Endpoint::post(cronjob("/suspend"), actions::suspend)
            .about("Suspends it")
            .needs(Permission::PATCH_CRONJOB),
        Endpoint::post(cronjob("/resume"), actions::resume)
            .about("Resumes it")
            .needs(Permission::PATCH_CRONJOB),
        Endpoint::delete(cronjob("/history"), actions::delete_history)
            .about("Deletes its runs for good")
            .needs(Permission::DELETE_CRONJOB),
        Endpoint::get("/alerts", alerts::list).about("The active alerts, the most severe first"),
        Endpoint::get("/alerts/history", alert_history::list).about("All alerts, the latest first"),
        Endpoint::get("/alerts/history/export", alert_history::export).about("All alerts, as CSV or JSON"),
        Endpoint::get("/channels", channels::list)
            .about("The alert channels")
            .needs(Permission::LIST_CHANNELS),
        Endpoint::get("/channels/{name}", channels::one)
            .about("One alert channel")
            .needs(Permission::GET_CHANNEL),
        Endpoint::post("/channels/{name}/test", channels::test)
            .about("Sends a test alert")
            .needs(Permission::PATCH_CHANNEL),
        Endpoint::post("/patterns/test", patterns::test).about("Tries a fix pattern on a made-up failure"),
        Endpoint::get("/admin/storage-stats", admin::storage)
            .about("What the database holds")
            .needs(Permission::LIST_CRONJOBS),
        Endpoint::post("/admin/prune", admin::prune)
            .about("Deletes old runs now")
            .needs(Permission::DELETE_ALL_CRONJOBS),
    ]
}

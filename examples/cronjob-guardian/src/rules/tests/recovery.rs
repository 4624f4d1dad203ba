//! Jobs that were deleted before their end was seen. Times are seconds since 1970.

use super::*;
use crate::cluster::{Event, LiveCronJob};
use crate::rules::recovery::DeletedJob;

const NOW: i64 = 900;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// One that runs every minute, and was created in second 600.
fn cronjob(spec: &str, scheduled: i64, succeeded: Option<i64>) -> LiveCronJob {
    let metadata =
        json!({"namespace": "shop", "name": "db-backup", "uid": "c", "creationTimestamp": at(600)});
    let status = json!({"lastScheduleTime": at(scheduled), "lastSuccessfulTime": succeeded.map(at)});
    let spec: Value = yaml(&format!("{{schedule: '* * * * *', {spec}}}"));
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

fn from_events(job: &str, namespace: &str, events: &[(&str, i64)]) -> Option<DeletedJob> {
    let event = |(reason, second): &(&str, i64)| {
        let metadata = json!({"namespace": namespace, "creationTimestamp": at(*second)});
        let job = json!({"namespace": "shop", "name": job, "uid": "1"});
        serde_json::from_value(json!({"metadata": metadata, "reason": reason, "involvedObject": job}))
            .unwrap()
    };
    let events: Vec<Event> = events.iter().map(event).collect();
    let mut deleted = DeletedJob::named_by(&events[0], None)?;
    events.iter().for_each(|event| deleted.add(event));
    Some(deleted)
}

/// The Job of second 660, last seen running.
fn seen(conditions: Value, deleted_at: Option<i64>) -> Option<DeletedJob> {
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "db-backup", "uid": "c"});
    let metadata = json!({"namespace": "shop", "name": "db-backup-11", "ownerReferences": [owner]});
    let job = json!({"metadata": metadata, "status": {"startTime": at(661), "conditions": conditions}});
    DeletedJob::last_seen_as(serde_json::from_value(job).unwrap(), deleted_at.map(at))
}

/// As `START-END RESULT`; empty if it is no run.
fn run(deleted: Option<DeletedJob>, cronjob: &LiveCronJob) -> String {
    let Some(job) = deleted.and_then(|deleted| deleted.into_job(cronjob, at(NOW))) else {
        return String::new();
    };
    let (run, result) = (run_of(&job).unwrap(), job.end().unwrap().reason.as_deref().unwrap_or("success"));
    format!("{}-{} {result}", run.started.as_second(), run.ended.as_second())
}

#[test]
fn events_tell_a_run_from_its_first_pod_to_its_end() {
    let run = |events| run(from_events("db-backup-11", "shop", events), &cronjob("", 840, None));
    assert_eq!(
        run(&[("Completed", 700), ("SuccessfulCreate", 662), ("SuccessfulCreate", 680)]),
        "662-700 success"
    );
    assert_eq!(run(&[("DeadlineExceeded", 700)]), "660-700 DeadlineExceeded");
    assert_eq!(run(&[("Completed", 700)]), "700-700 success");
    assert_eq!(run(&[("SuccessfulCreate", 662), ("FailedCreate", 700)]), "662-700 Deleted");
}

#[test]
fn only_a_job_that_the_cronjob_can_have_started_is_a_run() {
    let (failed, cronjob) = ([("BackoffLimitExceeded", 700)], cronjob("", 840, None));
    assert_eq!(run(from_events("db-backup-11", "other", &failed), &cronjob), "");
    for job in ["db-backup-9", "db-backup-12", "db-backup-manual", "db-backup-9223372036854775807"] {
        assert_eq!(run(from_events(job, "shop", &failed), &cronjob), "", "{job}");
    }
    let mut recreated = cronjob.clone();
    recreated.cronjob.metadata.uid = "another".into();
    assert_eq!(run(seen(json!([]), Some(670)), &recreated), "");
    let mut going = cronjob;
    going.cronjob.metadata.deletion_timestamp = Some(at(669));
    assert_eq!(run(seen(json!([]), Some(670)), &going), "");
}

#[test]
fn a_job_that_is_deleted_while_it_runs_has_failed_unless_its_end_was_announced() {
    let replacing = cronjob("concurrencyPolicy: Replace", 660, Some(665));
    assert_eq!(run(seen(json!([]), Some(720)), &replacing), "661-720 Replaced");
    assert_eq!(run(seen(json!([]), Some(670)), &replacing), "661-670 Deleted");
    assert_eq!(run(seen(json!([]), Some(720)), &cronjob("", 720, None)), "661-720 Deleted");
    let announced =
        |type_| json!([{"type": type_, "status": "True", "reason": "Why", "lastTransitionTime": at(668)}]);
    assert_eq!(run(seen(announced("FailureTarget"), Some(720)), &replacing), "661-668 Why");
    assert_eq!(run(seen(announced("SuccessCriteriaMet"), Some(720)), &replacing), "661-668 success");

    let hung = || from_events("db-backup-11", "shop", &[("SuccessfulCreate", 662)]);
    assert_eq!(run(hung(), &cronjob("concurrencyPolicy: Replace", 840, Some(850))), "662-720 Replaced");
}

#[test]
fn a_job_that_may_have_succeeded_unseen_is_no_failure() {
    assert_eq!(run(seen(json!([]), None), &cronjob("", 660, Some(700))), "661-700 success");
    assert_eq!(run(seen(json!([]), None), &cronjob("", 840, Some(850))), "");
    assert_eq!(run(seen(json!([]), None), &cronjob("", 840, Some(610))), "661-661 NoSuccessReported");
    let many = from_events("db-backup-11", "shop", &[("SuccessfulCreate", 662); 25]);
    assert_eq!(run(many, &cronjob("", 840, Some(850))), "");
}

#[test]
fn the_status_tells_how_the_last_scheduled_job_ended() {
    let last = |cronjob: LiveCronJob| run(DeletedJob::last_scheduled_by(&cronjob.cronjob), &cronjob);
    assert_eq!(last(cronjob("", 840, Some(850))), "850-850 success");
    assert_eq!(last(cronjob("", 840, Some(790))), "840-840 NoSuccessReported");
    assert_eq!(last(cronjob("concurrencyPolicy: Replace", 660, None)), "660-660 NoSuccessReported");
    for forgetful in ["successfulJobsHistoryLimit: 0", "jobTemplate: {spec: {ttlSecondsAfterFinished: 0}}"] {
        assert_eq!(last(cronjob(forgetful, 840, Some(790))), "", "{forgetful}");
    }
    // As after a restore from backup.
    assert_eq!(last(cronjob("", 540, None)), "");
}

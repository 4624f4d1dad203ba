//! Notes on the kinds that run Pods.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::arguments::{Arguments, items, quoted, same};
use super::objects::{and_existence, count, exists, integer, text, text_of};
use super::{Note, Outcome, Paths, note};
use crate::cron::Schedule;

/// Where a workload, a Pod and a CronJob keep their containers.
const CONTAINERS: Paths = &[
    &["spec", "template", "spec", "containers"],
    &["spec", "containers"],
    &["spec", "jobTemplate", "spec", "template", "spec", "containers"],
];

pub(super) fn notes() -> Vec<Note> {
    vec![
        note(
            "desiredReplicas obj",
            "`spec.replicas`, or 1.",
            ("{{ desiredReplicas .children.deployment }}", "3"),
            |a| Ok(count(a, 0, 1)?.into()),
        )
        .reads(&[&["spec", "replicas"]]),
        note(
            "readyReplicas obj",
            "`status.readyReplicas`.",
            ("{{ readyReplicas .children.deployment }}", "2"),
            integer,
        )
        .reads(&[&["status", "readyReplicas"]]),
        note(
            "availableReplicas obj",
            "`status.availableReplicas`.",
            ("{{ availableReplicas .children.deployment }}", "2"),
            integer,
        )
        .reads(&[&["status", "availableReplicas"]]),
        note(
            "updatedReplicas obj",
            "`status.updatedReplicas`.",
            ("{{ updatedReplicas .children.deployment }}", "3"),
            integer,
        )
        .reads(&[&["status", "updatedReplicas"]]),
        note(
            "allReplicasReady obj",
            "Whether the object exists and has as many ready replicas as it wants. `ready` also awaits a \
             rollout.",
            ("{{ allReplicasReady .children.deployment }}", "false"),
            has_all_replicas,
        )
        .reads(and_existence!(&["status", "readyReplicas"], &["spec", "replicas"])),
        note(
            "rolloutComplete obj",
            "Whether the object exists and has as many updated replicas as it wants.",
            ("{{ rolloutComplete .children.deployment }}", "true"),
            has_all_replicas,
        )
        .reads(and_existence!(&["status", "updatedReplicas"], &["spec", "replicas"])),
        note(
            "containerImage obj i",
            "The image of container `i`, counting from 0, of a workload, a Pod or a CronJob.",
            ("{{ containerImage .children.deployment 0 }}", "nginx:1.27"),
            |a| Ok(text_of(&container(a)?["image"])),
        )
        .reads(CONTAINERS),
        note(
            "containerEnv obj i name",
            "The literal value of an environment variable of container `i`.",
            (r#"{{ containerEnv .children.deployment 0 "LOG" }}"#, "info"),
            |a| {
                let variable =
                    items(&container(a)?["env"]).iter().rfind(|variable| same(&variable["name"], a.value(2)));
                Ok(text_of(variable.map_or(&Value::Null, |variable| &variable["value"])))
            },
        )
        .reads(CONTAINERS),
        note(
            "containerPort obj i port",
            "Whether container `i` lists the port.",
            ("{{ containerPort .children.deployment 0 80 }}", "true"),
            |a| {
                Ok(items(&container(a)?["ports"])
                    .iter()
                    .any(|port| same(&port["containerPort"], a.value(2)))
                    .into())
            },
        )
        .reads(CONTAINERS),
        note(
            "statefulSetCurrentRevision obj",
            "`status.currentRevision`.",
            ("{{ statefulSetCurrentRevision .children.statefulset }}", "db-6d4"),
            text,
        )
        .reads(&[&["status", "currentRevision"]]),
        note(
            "statefulSetUpdateRevision obj",
            "`status.updateRevision`.",
            ("{{ statefulSetUpdateRevision .children.statefulset }}", "db-7f9"),
            text,
        )
        .reads(&[&["status", "updateRevision"]]),
    ]
}

pub(super) fn job_notes() -> Vec<Note> {
    vec![
        note(
            "jobSucceeded obj",
            "Whether a Pod of the Job has succeeded.",
            ("{{ jobSucceeded .children.job }}", "true"),
            is_positive,
        )
        .reads(&[&["status", "succeeded"]]),
        note(
            "jobFailed obj",
            "Whether a Pod of the Job has failed. The Job may still try again.",
            ("{{ jobFailed .children.job }}", "true"),
            is_positive,
        )
        .reads(&[&["status", "failed"]]),
        note(
            "jobActive obj",
            "Whether a Pod of the Job is pending or running.",
            ("{{ jobActive .children.job }}", "false"),
            is_positive,
        )
        .reads(&[&["status", "active"]]),
        note(
            "cronJobActiveCount obj",
            "The number of the CronJob's running Jobs.",
            ("{{ cronJobActiveCount .children.cronjob }}", "1"),
            |a| Ok(items(a.field(0)?).len().into()),
        )
        .reads(&[&["status", "active"]]),
        note(
            "cronJobLastScheduleTime obj",
            "`status.lastScheduleTime`.",
            ("{{ cronJobLastScheduleTime .children.cronjob }}", "2026-03-04T02:15:00Z"),
            text,
        )
        .reads(&[&["status", "lastScheduleTime"]]),
        note(
            "cronJobLastSuccessTime obj",
            "`status.lastSuccessfulTime`.",
            ("{{ cronJobLastSuccessTime .children.cronjob }}", "2026-03-03T02:16:10Z"),
            text,
        )
        .reads(&[&["status", "lastSuccessfulTime"]]),
        note(
            "cronJobNextScheduleTime obj",
            "The firing that follows the last one, or the CronJob's creation; `\"\"` while it is suspended.",
            ("{{ cronJobNextScheduleTime .children.cronjob }}", "2026-03-05T02:15:00Z"),
            next_schedule_time,
        )
        .reads(&[
            &["spec", "schedule"],
            &["spec", "timeZone"],
            &["status", "lastScheduleTime"],
            &["metadata", "creationTimestamp"],
            &["spec", "suspend"],
        ]),
    ]
}

fn has_all_replicas(a: &Arguments) -> Outcome {
    Ok((exists(a.map(0)?) && count(a, 0, 0)? == count(a, 1, 1)?).into())
}

fn is_positive(a: &Arguments) -> Outcome {
    Ok((count(a, 0, 0)? > 0).into())
}

fn container<'a>(a: &Arguments<'a>) -> Result<&'a Value, String> {
    let lists = [a.field(0)?, a.field(1)?, a.field(2)?];
    a.element(lists.into_iter().find(|list| list.is_array()).map_or(&[], items), 1)
}

/// A CronJob's status does not hold its next firing, so it is worked out from the schedule.
fn next_schedule_time(a: &Arguments) -> Outcome {
    let [schedule, zone, last, created] =
        [a.field(0)?, a.field(1)?, a.field(2)?, a.field(3)?].map(Value::as_str);
    let suspended = a.field(4)? == true;
    let Some((schedule, since)) = schedule.zip(last.or(created)).filter(|_| !suspended) else {
        return Ok("".into());
    };
    let zone = match zone {
        Some(name) => {
            TimeZone::get(name).map_err(|_| format!("the time zone {} is unknown here", quoted(name)))?
        }
        None => TimeZone::UTC,
    };
    let since: Timestamp = since.parse().map_err(|_| format!("{} is not a time", quoted(since)))?;
    let next = Schedule::parse(schedule)?.next_after(&since.to_zoned(zone));
    Ok(next.map(|time| time.timestamp().to_string()).unwrap_or_default().into())
}

//! Functions on Jobs and CronJobs.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::readers::{count, text};
use crate::arguments::{Arguments, items, quoted};
use crate::cron::Schedule;
use crate::function::function;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "jobSucceeded obj",
            ResultType::Boolean,
            "Whether a Pod of the Job has succeeded.",
            ("{{ jobSucceeded .children.job }}", "true"),
            is_positive,
        )
        .reads(&[&["status", "succeeded"]]),
        function(
            "jobFailed obj",
            ResultType::Boolean,
            "Whether a Pod of the Job has failed. The Job may still try again.",
            ("{{ jobFailed .children.job }}", "true"),
            is_positive,
        )
        .reads(&[&["status", "failed"]]),
        function(
            "jobActive obj",
            ResultType::Boolean,
            "Whether a Pod of the Job is pending or running.",
            ("{{ jobActive .children.job }}", "false"),
            is_positive,
        )
        .reads(&[&["status", "active"]]),
        function(
            "cronJobActiveCount obj",
            ResultType::Integer,
            "The number of the CronJob's running Jobs.",
            ("{{ cronJobActiveCount .children.cronjob }}", "1"),
            |a| Ok(items(a.field(0)?).len().into()),
        )
        .reads(&[&["status", "active"]]),
        function(
            "cronJobLastScheduleTime obj",
            ResultType::Text,
            "`status.lastScheduleTime`.",
            ("{{ cronJobLastScheduleTime .children.cronjob }}", "2026-03-04T02:15:00Z"),
            text,
        )
        .reads(&[&["status", "lastScheduleTime"]]),
        function(
            "cronJobLastSuccessTime obj",
            ResultType::Text,
            "`status.lastSuccessfulTime`.",
            ("{{ cronJobLastSuccessTime .children.cronjob }}", "2026-03-03T02:16:10Z"),
            text,
        )
        .reads(&[&["status", "lastSuccessfulTime"]]),
        function(
            "cronJobNextScheduleTime obj",
            ResultType::Text,
            "The first scheduled time after the last one, or after creation; `\"\"` while it is suspended.",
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

fn is_positive(a: &Arguments) -> Result<Value, Error> {
    Ok((count(a, 0, 0)? > 0).into())
}

/// A CronJob's status does not have its next scheduled time, so it is computed from the schedule.
fn next_schedule_time(a: &Arguments) -> Result<Value, Error> {
    let [schedule, zone, last, created] =
        [a.field(0)?, a.field(1)?, a.field(2)?, a.field(3)?].map(Value::as_str);
    let suspended = a.field(4)? == true;
    let Some((schedule, since)) = schedule.zip(last.or(created)).filter(|_| !suspended) else {
        return Ok("".into());
    };
    let zone = match zone {
        Some(name) => TimeZone::get(name)
            .map_err(|_| Error::other(format!("the time zone {} is unknown here", quoted(name))))?,
        None => TimeZone::UTC,
    };
    let since: Timestamp =
        since.parse().map_err(|_| Error::other(format!("{} is not a time", quoted(since))))?;
    let next = Schedule::parse(schedule).map_err(Error::Other)?.next_after(&since.to_zoned(zone));
    Ok(next.map(|time| time.timestamp().to_string()).unwrap_or_default().into())
}

//! Functions on cron schedules, as text and as a map of the five fields.

use std::borrow::Cow;

use serde_json::Value;

use super::strings::joined;
use super::time::now_utc;
use crate::arguments::{Arguments, quoted, scalar_text};
use crate::cron::{self, Schedule};
use crate::function::function;
use crate::{Error, Function, ResultType, Source};

const KEYS: [&str; 5] = ["minute", "hour", "dayOfMonth", "month", "dayOfWeek"];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "cronValid s",
            ResultType::Boolean,
            "Whether `s` is five valid fields, or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`.",
            (r#"{{ cronValid "61 * * * *" }}"#, "false"),
            |a| Ok(Schedule::parse(&charged_text(a)?).is_ok().into()),
        ),
        function(
            "nextCron s",
            ResultType::Text,
            "The next scheduled time, in UTC; `\"\"` if there is none.",
            ("{{ nextCron .spec.schedule }}", "2026-03-05T02:15:00Z"),
            |a| {
                let Some(schedule) = parsed(a)? else { return Ok("".into()) };
                let next = schedule.next_after(&now_utc(a));
                // The search for a day that never comes goes through thousands of years.
                a.charge_afterwards(if next.is_some() { 100 } else { 20_000 })?;
                Ok(next.map(|time| time.timestamp().to_string()).unwrap_or_default().into())
            },
        )
        .uses(Source::Clock),
        function(
            "cronDescribe s",
            ResultType::Text,
            "The schedule in English.",
            (r#"{{ cronDescribe "*/5 * * * *" }}"#, "At every 5 minutes"),
            |a| Ok(parsed(a)?.map(|schedule| schedule.describe()).unwrap_or_default().into()),
        ),
        function(
            "cronNormalize s",
            ResultType::Text,
            "The five fields, with macros such as `@daily` expanded; `* * * * *` if `s` is missing.",
            (r#"{{ cronNormalize "@daily" }}"#, "0 0 * * *"),
            normalize,
        ),
        function(
            "cronMinute s",
            ResultType::Text,
            "The minute field; `*` if `s` is missing.",
            ("{{ cronMinute .spec.schedule }}", "15"),
            |a| field(a, 0),
        ),
        function(
            "cronHour s",
            ResultType::Text,
            "The hour field.",
            ("{{ cronHour .spec.schedule }}", "2"),
            |a| field(a, 1),
        ),
        function(
            "cronDom s",
            ResultType::Text,
            "The day-of-month field.",
            ("{{ cronDom .spec.schedule }}", "*"),
            |a| field(a, 2),
        ),
        function(
            "cronMonth s",
            ResultType::Text,
            "The month field.",
            (r#"{{ cronMonth "@yearly" }}"#, "1"),
            |a| field(a, 3),
        ),
        function(
            "cronDow s",
            ResultType::Text,
            "The day-of-week field.",
            ("{{ cronDow .spec.schedule }}", "1-5"),
            |a| field(a, 4),
        ),
        function(
            "cronField s i",
            ResultType::Text,
            "The field at `i`, from 0 to 4.",
            ("{{ cronField .spec.schedule 1 }}", "2"),
            |a| field(a, a.count(1)?),
        ),
        function(
            "cronExpr minute hour dom month dow",
            ResultType::Text,
            "The five fields as a schedule, with `*` for each that is missing.",
            (r#"{{ cronExpr 0 3 "" "" "SUN" }}"#, "0 3 * * SUN"),
            |a| expression((0..5).map(|at| a.text(at))),
        ),
        function(
            "cronFromMap map",
            ResultType::Text,
            "A map of `minute`, `hour`, `dayOfMonth`, `month` and `dayOfWeek` as a schedule.",
            (r#"{{ cronFromMap (dict "minute" 0 "hour" 3) }}"#, "0 3 * * *"),
            from_map,
        ),
        function(
            "cronToMap s",
            ResultType::Map,
            "A schedule as the map that `cronFromMap` takes.",
            ("{{ (cronToMap .spec.schedule).dayOfWeek }}", "1-5"),
            |a| {
                let mut map: Value = KEYS.into_iter().zip(fields(&a.text(0)?)?).collect();
                map.sort_all_objects();
                Ok(map)
            },
        ),
        function(
            "cronFromAny v",
            ResultType::Text,
            "`cronFromMap` for a map, `cronNormalize` for text.",
            (r#"{{ cronFromAny "@hourly" }}"#, "0 * * * *"),
            |a| if a.value(0).is_object() { from_map(a) } else { normalize(a) },
        ),
    ]
}

/// The text of a schedule that is about to be parsed.
fn charged_text<'a>(a: &Arguments<'a>) -> Result<Cow<'a, str>, Error> {
    let text = a.text(0)?;
    a.charge(50 + text.len().min(cron::MAX_LENGTH)).map(|()| text)
}

fn parsed(a: &Arguments) -> Result<Option<Schedule>, Error> {
    let text = charged_text(a)?;
    (!text.trim().is_empty()).then(|| Schedule::parse(&text)).transpose().map_err(Error::Other)
}

fn fields(text: &str) -> Result<[&str; 5], Error> {
    if text.trim().is_empty() { Ok(["*"; 5]) } else { cron::fields(text).map_err(Error::Other) }
}

fn field(a: &Arguments, at: usize) -> Result<Value, Error> {
    fields(&a.text(0)?)?.get(at).map(|&field| field.into()).ok_or_else(|| a.wrong(1, "from 0 to 4"))
}

fn normalize(a: &Arguments) -> Result<Value, Error> {
    Ok(fields(&a.text(0)?)?.join(" ").into())
}

fn expression<'a>(parts: impl Iterator<Item = Result<Cow<'a, str>, Error>>) -> Result<Value, Error> {
    let parts = parts.collect::<Result<Vec<_>, _>>()?;
    joined(parts.iter().map(|part| if part.trim().is_empty() { "*" } else { part.trim() }), " ")
}

fn from_map(a: &Arguments) -> Result<Value, Error> {
    let map = a.map(0)?;
    // A misspelt key would otherwise mean "every".
    if let Some((key, _)) =
        map.as_object().into_iter().flatten().find(|(key, _)| !KEYS.contains(&key.as_str()))
    {
        return Err(Error::other(format!("{} is not one of {}", quoted(key), KEYS.join(", "))));
    }
    expression(KEYS.iter().map(|key| {
        scalar_text(&map[key]).ok_or_else(|| Error::other(format!("{key} must be text or a number")))
    }))
}

//! Functions on times, which are RFC 3339 text, and on durations. The clock is read in UTC.

use jiff::civil::{Time, Weekday};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};
use serde_json::Value;

use super::time_layout;
use crate::arguments::Arguments;
use crate::function::function;
use crate::{Error, Function, ResultType, Source};

pub(super) fn functions() -> Vec<Function> {
    let on_the_clock = [
        function(
            "now",
            ResultType::Text,
            "The current time, to the second.",
            ("{{ now }}", "2026-03-04T10:30:00Z"),
            |a| Ok(format!("{:.0}", a.host.now()).into()),
        ),
        function(
            "timeSince t",
            ResultType::Integer,
            "The whole seconds since `t`.",
            ("{{ timeSince .metadata.creationTimestamp }}", "5400"),
            |a| Ok(elapsed(a)?.unwrap_or_default().as_secs().into()),
        ),
        function(
            "timeAgo t",
            ResultType::Text,
            "The time since `t`, in its largest unit: `s`, `m`, `h` or `d`.",
            ("{{ timeAgo .metadata.creationTimestamp }}", "1h ago"),
            |a| Ok(elapsed(a)?.map(ago).unwrap_or_default().into()),
        ),
        function(
            "timeUntil t",
            ResultType::Text,
            "The duration until `t`, rounded up to a second; `0s` if `t` has passed.",
            (r#"{{ timeUntil "2026-03-04T12:00:00Z" }}"#, "1h30m0s"),
            |a| {
                let left = (-elapsed(a)?.unwrap_or_default()).max(SignedDuration::ZERO);
                Ok(duration_text(SignedDuration::from_secs(
                    left.as_secs() + i64::from(left.subsec_nanos() > 0),
                ))
                .into())
            },
        ),
        function(
            "isExpired t duration",
            ResultType::Boolean,
            "Whether `duration` has passed since `t`; false if either is missing.",
            (r#"{{ isExpired .metadata.creationTimestamp "1h" }}"#, "true"),
            |a| Ok(elapsed(a)?.zip(duration(a, 1)?).is_some_and(|(age, limit)| age >= limit).into()),
        ),
        function(
            "weekday",
            ResultType::Boolean,
            "Whether today is one of Monday to Friday.",
            ("{{ weekday }}", "true"),
            |a| Ok((!is_weekend(a)).into()),
        ),
        function(
            "weekend",
            ResultType::Boolean,
            "Whether today is Saturday or Sunday.",
            ("{{ weekend }}", "false"),
            |a| Ok(is_weekend(a).into()),
        ),
        function(
            "timeInWindow from to",
            ResultType::Boolean,
            "Whether the time of day is at or after `from` and before `to`. The window may span midnight.",
            (r#"{{ timeInWindow "09:00" "17:00" }}"#, "true"),
            |a| Ok(in_window(a)?.into()),
        ),
        function(
            "timeNotInWindow from to",
            ResultType::Boolean,
            "The opposite of `timeInWindow`.",
            (r#"{{ timeNotInWindow "22:00" "06:00" }}"#, "true"),
            |a| Ok((!in_window(a)?).into()),
        ),
    ];
    let pure = [
        function(
            "timeFormat t layout",
            ResultType::Text,
            "`t` in a Go layout, such as `Mon Jan 2 15:04:05 MST 2006`.",
            (r#"{{ timeFormat .metadata.creationTimestamp "2 Jan 2006, 15:04" }}"#, "4 Mar 2026, 09:00"),
            format,
        ),
        function(
            "durationSeconds d",
            ResultType::Integer,
            "The whole seconds of a duration such as `90s`, `1h30m` or `7d`.",
            (r#"{{ durationSeconds "1h30m" }}"#, "5400"),
            |a| Ok(duration(a, 0)?.unwrap_or_default().as_secs().into()),
        ),
        function(
            "durationAdd a b",
            ResultType::Text,
            "The sum of two durations.",
            (r#"{{ durationAdd "45m" "30m" }}"#, "1h15m0s"),
            |a| {
                let sum =
                    duration(a, 0)?.unwrap_or_default().checked_add(duration(a, 1)?.unwrap_or_default());
                Ok(duration_text(sum.ok_or(Error::Overflow)?).into())
            },
        ),
        function(
            "durationValid d",
            ResultType::Boolean,
            "Whether `d` is a duration.",
            (r#"{{ durationValid "5 minutes" }}"#, "false"),
            |a| Ok(parse_duration(a.text(0)?.trim()).is_some().into()),
        ),
    ];
    on_the_clock.map(|function| function.uses(Source::Clock)).into_iter().chain(pure).collect()
}

pub(super) fn now_utc(a: &Arguments) -> Zoned {
    a.host.now().to_zoned(TimeZone::UTC)
}

/// The first argument, in the offset that it was written with.
fn time(a: &Arguments) -> Result<Option<Zoned>, Error> {
    a.parsed(0, "a time such as 2026-03-04T10:30:00Z", |text| {
        let offset = Pieces::parse(text).ok()?.to_numeric_offset()?;
        Some(text.parse::<Timestamp>().ok()?.to_zoned(TimeZone::fixed(offset)))
    })
}

fn elapsed(a: &Arguments) -> Result<Option<SignedDuration>, Error> {
    Ok(time(a)?.map(|time| a.host.now().duration_since(time.timestamp())))
}

fn format(a: &Arguments) -> Result<Value, Error> {
    let Some(time) = time(a)? else { return Ok("".into()) };
    Ok(time_layout::format(&time, &a.text(1)?)?.into())
}

fn ago(elapsed: SignedDuration) -> String {
    let seconds = elapsed.as_secs().max(0);
    let larger = [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= *size);
    let (size, unit) = larger.unwrap_or((1, 's'));
    format!("{}{unit} ago", seconds / size)
}

fn is_weekend(a: &Arguments) -> bool {
    matches!(now_utc(a).weekday(), Weekday::Saturday | Weekday::Sunday)
}

fn in_window(a: &Arguments) -> Result<bool, Error> {
    let edge = |at| a.parsed(at, "a time of day such as 09:30", |text| Time::strptime("%H:%M", text).ok());
    let Some((from, to)) = edge(0)?.zip(edge(1)?) else { return Ok(false) };
    let now = now_utc(a).time();
    Ok(if from <= to { from <= now && now < to } else { from <= now || now < to })
}

fn parse_duration(text: &str) -> Option<SignedDuration> {
    let size = orkestra_katalog::parse_duration(text.strip_prefix('-').unwrap_or(text)).ok()?;
    let size = SignedDuration::try_from(size).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

fn duration(a: &Arguments, at: usize) -> Result<Option<SignedDuration>, Error> {
    a.parsed(at, "a duration such as 90s or 1h30m", parse_duration)
}

/// A duration as Go writes it.
fn duration_text(duration: SignedDuration) -> String {
    const SECOND: u128 = 1_000_000_000;
    let decimal = |nanos: u128, places: u32| {
        let unit = 10u128.pow(places);
        let text = format!("{}.{:0width$}", nanos / unit, nanos % unit, width = places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let nanos = duration.as_nanos().unsigned_abs();
    let (minutes, seconds) = (nanos / (60 * SECOND), decimal(nanos % (60 * SECOND), 9));
    let size = match nanos {
        1..1_000 => format!("{nanos}ns"),
        1_000..1_000_000 => format!("{}µs", decimal(nanos, 3)),
        1_000_000..SECOND => format!("{}ms", decimal(nanos, 6)),
        _ if minutes == 0 => format!("{seconds}s"),
        _ if minutes < 60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    };
    if duration.is_negative() { format!("-{size}") } else { size }
}

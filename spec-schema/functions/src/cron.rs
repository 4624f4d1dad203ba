//! Cron schedules, in the five-field dialect of a Kubernetes CronJob.

use std::cmp::Ordering;

use croner::parser::{CronParser, Seconds, Year};
use croner::{CivilDate, CivilDateTime, CivilTime, Cron, CronDateTime, CronError, Resolution, Weekday};
use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp, Zoned};

/// Longer than a schedule that lists every value of every field.
pub(crate) const MAX_LENGTH: usize = 1024;

const FIELDS: [&str; 5] = [
    "minute (0-59)",
    "hour (0-23)",
    "day of the month (1-31)",
    "month (1-12 or JAN-DEC)",
    "day of the week (0-6 or SUN-SAT)",
];

/// A parsed cron expression. It fires by the wall clock of whichever time zone it is asked about.
#[derive(Debug, Clone)]
pub struct Schedule(Box<Cron>);

impl Schedule {
    /// Parses five fields, or a macro such as `@daily`. An error shows the text only in double quotes.
    pub fn parse(text: &str) -> Result<Schedule, String> {
        let fields = fields(text)?;
        parse_fields(fields).map(|cron| Schedule(Box::new(cron))).ok_or_else(|| {
            let fails_alone = |&at: &usize| {
                let mut alone = ["*"; 5];
                alone[at] = fields[at];
                parse_fields(alone).is_none()
            };
            let at = (0..5).find(fails_alone).unwrap_or(0);
            format!("{text:?} is not a cron schedule: {:?} is not a valid {}", fields[at], FIELDS[at])
        })
    }

    /// The first firing after `time`; `None` if there is none, as for 30 February.
    pub fn next_after(&self, time: &Zoned) -> Option<Zoned> {
        self.0.find_next_occurrence(&Second::of(time)?, false).ok().map(|found| found.0)
    }

    /// The latest firing that is not after `time`.
    pub fn last_at_or_before(&self, time: &Zoned) -> Option<Zoned> {
        self.0.find_previous_occurrence(&Second::of(time)?, true).ok().map(|found| found.0)
    }

    /// The schedule as an English phrase.
    pub fn describe(&self) -> String {
        self.0.describe().trim_end_matches('.').to_owned()
    }
}

/// Splits an expression into its five fields, expanding a macro such as `@daily`. Values are not checked.
pub fn fields(text: &str) -> Result<[&str; 5], String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("a cron schedule may be at most {MAX_LENGTH} bytes long"));
    }
    let expanded = match text.trim().to_ascii_lowercase().as_str() {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        _ => text,
    };
    expanded.split_whitespace().collect::<Vec<_>>().try_into().map_err(|_| {
        format!(
            "{text:?} is not a cron schedule: write five fields (minute, hour, day of the month, month, \
             day of the week), or @hourly, @daily, @weekly, @monthly or @yearly"
        )
    })
}

fn parse_fields(fields: [&str; 5]) -> Option<Cron> {
    // The parser also knows `L`, `W`, `#` and `+`, which Kubernetes rejects in a CronJob.
    let is_standard = |word: &str| {
        word.bytes().all(|b| b.is_ascii_digit())
            || word.len() == 3 && word.bytes().all(|b| b.is_ascii_alphabetic())
    };
    if !fields.iter().flat_map(|field| field.split([',', '-', '/', '*', '?'])).all(is_standard) {
        return None;
    }
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    parser.sloppy_ranges(true).build().parse(&fields.join(" ")).ok()
}

/// A whole second in a time zone, as croner searches them. Its own support is for a later jiff than kube's.
#[derive(Clone)]
struct Second(Zoned);

impl Second {
    fn of(time: &Zoned) -> Option<Second> {
        let second = time.timestamp().as_nanosecond().div_euclid(1_000_000_000).try_into().ok()?;
        Some(Second(Timestamp::from_second(second).ok()?.to_zoned(time.time_zone().clone())))
    }
}

impl CronDateTime for Second {
    fn to_civil(&self) -> CivilDateTime {
        let Second(time) = self;
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|part| part as u32);
        let date = CivilDate::from_parts_unchecked(time.year().into(), month, day);
        CivilDateTime::new(date, CivilTime::from_parts_unchecked(hour, minute, second))
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset() as u32)
    }

    fn resolve_civil(&self, at: CivilDateTime) -> Result<Resolution<Second>, CronError> {
        let [month, day, hour, minute, second] =
            [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part as i8);
        let resolve = || {
            let wall = DateTime::new(at.year().try_into().ok()?, month, day, hour, minute, second, 0).ok()?;
            let candidates = self.0.time_zone().to_ambiguous_zoned(wall);
            let (earlier, later) = (candidates.clone().earlier().ok()?, candidates.later().ok()?);
            Some(if earlier == later {
                Resolution::Single(Second(earlier))
            } else if earlier.datetime() == wall {
                Resolution::Ambiguous(Second(earlier), Second(later))
            } else {
                Resolution::Gap
            })
        };
        resolve().ok_or(CronError::InvalidDate)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Second> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Second)
    }

    fn cmp_instant(&self, other: &Second) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    fn at(time: &str, zone: &TimeZone) -> Zoned {
        time.parse::<Timestamp>().unwrap().to_zoned(zone.clone())
    }

    #[test]
    fn finds_the_firings_around_a_time() {
        for (schedule, now, last, next) in [
            ("*/15 * * * *", "2026-03-04T10:20:30Z", "2026-03-04T10:15:00Z", "2026-03-04T10:30:00Z"),
            ("*/15 * * * *", "2026-03-04T10:15:00Z", "2026-03-04T10:15:00Z", "2026-03-04T10:30:00Z"),
            ("*/15 * * * *", "2026-03-04T10:15:00.5Z", "2026-03-04T10:15:00Z", "2026-03-04T10:30:00Z"),
            ("*/15 * * * *", "2026-03-04T10:14:59.9Z", "2026-03-04T10:00:00Z", "2026-03-04T10:15:00Z"),
            ("5/20 * * * ?", "2026-03-04T10:30:00Z", "2026-03-04T10:25:00Z", "2026-03-04T10:45:00Z"),
            ("@weekly", "2026-03-04T10:00:00Z", "2026-03-01T00:00:00Z", "2026-03-08T00:00:00Z"),
            ("0 9 * jul wed", "2026-03-04T10:00:00Z", "2025-07-30T09:00:00Z", "2026-07-01T09:00:00Z"),
            ("0 0 29 2 *", "2026-03-04T10:00:00Z", "2024-02-29T00:00:00Z", "2028-02-29T00:00:00Z"),
            // With both day fields set, either one is enough.
            ("0 0 3 * FRI", "2026-03-04T10:00:00Z", "2026-03-03T00:00:00Z", "2026-03-06T00:00:00Z"),
        ] {
            let parsed = Schedule::parse(schedule).unwrap();
            let now = at(now, &TimeZone::UTC);
            assert_eq!(parsed.last_at_or_before(&now), Some(at(last, &TimeZone::UTC)), "{schedule} {now}");
            assert_eq!(parsed.next_after(&now), Some(at(next, &TimeZone::UTC)), "{schedule} {now}");
        }
    }

    #[test]
    fn follows_the_wall_clock_across_daylight_saving() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        for (schedule, now, next) in [
            ("0 9 * * *", "2026-03-28T08:00:00Z", "2026-03-29T07:00:00Z"),
            // A time that is skipped fires when the gap ends; one that comes twice fires once.
            ("30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z"),
            ("30 2 * * *", "2026-10-24T12:00:00Z", "2026-10-25T00:30:00Z"),
            ("30 2 * * *", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"),
        ] {
            let found = Schedule::parse(schedule).unwrap().next_after(&at(now, &zone));
            assert_eq!(found, Some(at(next, &zone)), "{schedule} {now}");
        }
    }

    #[test]
    fn a_date_that_never_comes_has_no_firing() {
        let schedule = Schedule::parse("0 0 30 2 *").unwrap();
        let now = at("2026-03-04T10:00:00Z", &TimeZone::UTC);
        assert_eq!((schedule.next_after(&now), schedule.last_at_or_before(&now)), (None, None));
    }

    #[test]
    fn names_what_is_wrong() {
        for (schedule, cause) in [
            ("", "five fields"),
            ("0 0 0 * * *", "five fields"),
            ("@reboot", "five fields"),
            ("60 * * * *", r#""60" is not a valid minute"#),
            ("*/0 * * * *", "valid minute"),
            ("0 24 * * *", "valid hour"),
            ("0 0 L * *", "valid day of the month"),
            ("0 0 * FOO *", "valid month"),
            ("0 0 * * 5#2", "valid day of the week"),
        ] {
            let error = Schedule::parse(schedule).unwrap_err();
            assert!(error.contains(cause), "{schedule}: {error}");
        }
    }
}

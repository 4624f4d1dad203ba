//! When a CronJob fires. No cron library agrees with Kubernetes on all of the day rule, Sunday as 7, `@every`
//! and daylight saving, and each disagreement would be a false alarm.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::crd::Span;

/// How far Kubernetes searches.
const HORIZON: SignedDuration = SignedDuration::from_hours(5 * 366 * 24);
const SECOND: SignedDuration = SignedDuration::from_secs(1);
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

#[derive(Debug, Clone)]
pub enum Schedule {
    Calendar(Calendar, TimeZone),
    Every { seconds: i64, origin: Timestamp },
}

impl Schedule {
    /// `@every` counts from `origin`. Without a zone it is UTC.
    pub fn parse(text: &str, zone: Option<&str>, origin: Timestamp) -> Result<Self, String> {
        let prefixed = text.strip_prefix("TZ=").or_else(|| text.strip_prefix("CRON_TZ="));
        let (zone, text) = match prefixed.and_then(|rest| rest.split_once(' ')) {
            Some((zone, text)) => (Some(zone), text.trim()),
            None => (zone, text.trim()),
        };
        let zone = zone.map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(name).map_err(|_| format!("{name:?} is not a known time zone"))
        })?;
        if let Some(gap) = text.strip_prefix("@every ") {
            let seconds = gap.parse::<Span>()?.duration().as_secs().max(1).cast_signed();
            return Ok(Self::Every { seconds, origin });
        }
        let fields = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            fields => fields,
        };
        Ok(Self::Calendar(Calendar::parse(fields)?, zone))
    }

    /// The first firing strictly after a time.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Calendar(calendar, zone) => calendar.next_after(time, zone),
            Self::Every { seconds, origin } => {
                let passed = (time.as_second() - origin.as_second()).rem_euclid(*seconds);
                Timestamp::from_second(time.as_second() - passed + seconds).ok()
            }
        }
    }

    pub fn firings_after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next_after(time), |last| self.next_after(*last))
    }
}

#[derive(Debug, Clone)]
pub struct Calendar {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

impl Calendar {
    fn parse(text: &str) -> Result<Self, String> {
        let [minutes, hours, days, months, weekdays] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(format!(
                "{text:?} is neither five fields, as in \"0 2 * * sun\", nor a macro such as @daily"
            ));
        };
        Ok(Self {
            minutes: Field::parse(minutes, "minute", (0, 59), &[])?,
            hours: Field::parse(hours, "hour", (0, 23), &[])?,
            days: Field::parse(days, "day of the month", (1, 31), &[])?,
            months: Field::parse(months, "month", (1, 12), &MONTHS)?,
            weekdays: Field::parse(weekdays, "weekday", (0, 6), &WEEKDAYS)?,
        })
    }

    /// Searches one stretch of constant offset after another, so a skipped local time never fires and a
    /// repeated one fires twice.
    fn next_after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let horizon = time.checked_add(HORIZON).ok()?;
        let mut from = Timestamp::from_second(time.as_second()).ok()? + SECOND;
        loop {
            let offset = zone.to_offset(from);
            let local = self.first_from(offset.to_datetime(from), offset.to_datetime(horizon).date())?;
            let firing = offset.to_timestamp(local).ok()?;
            match zone.following(from).next().map(|transition| transition.timestamp()) {
                Some(change) if change <= firing => from = change,
                _ => return Some(firing),
            }
        }
    }

    fn first_from(&self, from: DateTime, last: Date) -> Option<DateTime> {
        let dates = std::iter::successors(Some(from.date()), |date| date.tomorrow().ok());
        dates.take_while(|date| *date <= last).filter(|date| self.fires_on(*date)).find_map(|date| {
            let hours = self.hours.values().filter(|hour| date > from.date() || *hour >= from.hour());
            let mut times =
                hours.flat_map(|hour| self.minutes.values().map(move |minute| date.at(hour, minute, 0, 0)));
            times.find(|time| *time >= from)
        })
    }

    fn fires_on(&self, date: Date) -> bool {
        let (day, weekday) =
            (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        self.months.has(date.month())
            && if self.days.is_star || self.weekdays.is_star { day && weekday } else { day || weekday }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Field {
    bits: u64,
    is_star: bool,
}

impl Field {
    fn parse(text: &str, what: &str, (min, max): (usize, usize), names: &[&str]) -> Result<Self, String> {
        let value = |word: &str| {
            let named =
                names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|index| index + min);
            let known = named.or_else(|| word.parse().ok()).filter(|value| (min..=max).contains(value));
            known.ok_or_else(|| format!("the {what} {word:?} is not from {min} to {max}"))
        };
        let mut field = Self::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let (range, step) =
                part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
            let stride = step.map_or(Some(1), |step| step.parse().ok()).filter(|stride| *stride > 0);
            let stride =
                stride.ok_or_else(|| format!("the step in the {what} {part:?} is not a number above 0"))?;
            let is_all = matches!(range.split('-').next(), Some("*" | "?"));
            let (first, last) = match range.split_once('-') {
                _ if is_all => (min, max),
                Some((first, last)) => (value(first)?, value(last)?),
                None if step.is_some() => (value(range)?, max),
                None => (value(range)?, value(range)?),
            };
            if first > last {
                return Err(format!("the {what} range {part:?} runs backwards"));
            }
            field.is_star |= is_all && stride == 1;
            field.bits |= (first..=last).step_by(stride).map(|value| 1 << value).sum::<u64>();
        }
        Ok(field)
    }

    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }

    fn values(self) -> impl Iterator<Item = i8> {
        (0..60).filter(move |value| self.has(*value))
    }
}

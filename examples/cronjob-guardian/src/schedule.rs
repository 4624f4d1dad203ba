//! Computes when a CronJob fires. No cron library agrees with Kubernetes on all of day-of-month versus weekday,
//! Sunday as 7, `@every` and daylight saving, and each disagreement would cause a false alarm.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::crd::Span;

/// How far ahead Kubernetes searches for the next firing.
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

    /// Searches each period of constant UTC offset in turn, so that a skipped local time never fires and a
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

#[cfg(test)]
mod tests {
    use super::*;

    fn firings(text: &str, zone: Option<&str>, after: &str, count: usize) -> Vec<String> {
        let after = after.parse().unwrap();
        let schedule = Schedule::parse(text, zone, after).unwrap();
        schedule
            .firings_after(after)
            .take(count)
            .map(|time| time.strftime("%y-%m-%d %H:%M").to_string())
            .collect()
    }

    #[test]
    fn fires_when_kubernetes_does() {
        // A Thursday.
        let after = "2026-01-01T00:00Z";
        for (text, expected) in [
            ("@hourly", ["26-01-01 01:00", "26-01-01 02:00"]),
            ("@daily", ["26-01-02 00:00", "26-01-03 00:00"]),
            ("@midnight", ["26-01-02 00:00", "26-01-03 00:00"]),
            ("@weekly", ["26-01-04 00:00", "26-01-11 00:00"]),
            ("@monthly", ["26-02-01 00:00", "26-03-01 00:00"]),
            ("@annually", ["27-01-01 00:00", "28-01-01 00:00"]),
            ("@every 1h30m", ["26-01-01 01:30", "26-01-01 03:00"]),
            ("50/20 ? * * *", ["26-01-01 00:50", "26-01-01 01:50"]),
            ("0 9 * * FRI-sat", ["26-01-02 09:00", "26-01-03 09:00"]),
            ("0 0 29 feb *", ["28-02-29 00:00", "32-02-29 00:00"]),
            // Either day field may match, unless one is a star.
            ("0 0 13 * fri", ["26-01-02 00:00", "26-01-09 00:00"]),
            ("0 0 */2 * mon", ["26-01-03 00:00", "26-01-05 00:00"]),
            ("0 0 1-31 * mon", ["26-01-02 00:00", "26-01-03 00:00"]),
            ("0 0 */1 * mon", ["26-01-05 00:00", "26-01-12 00:00"]),
            ("CRON_TZ=Asia/Tokyo 0 12 * * *", ["26-01-01 03:00", "26-01-02 03:00"]),
        ] {
            assert_eq!(firings(text, None, after, 2), expected, "{text}");
        }
        assert_eq!(firings("0 0 30 2 *", None, after, 1), [""; 0]);
    }

    #[test]
    fn a_skipped_local_time_never_fires_and_a_repeated_one_fires_twice() {
        let berlin = |after, count| firings("30 2 * * *", Some("Europe/Berlin"), after, count);
        assert_eq!(berlin("2026-03-28T00:00Z", 2), ["26-03-28 01:30", "26-03-30 00:30"]);
        assert_eq!(berlin("2026-10-25T00:00Z", 3), ["26-10-25 00:30", "26-10-25 01:30", "26-10-26 01:30"]);
    }

    #[test]
    fn refuses_what_kubernetes_does_and_says_why() {
        for (text, why) in [
            ("0 0 * * 7", "the weekday \"7\" is not from 0 to 6"),
            ("0 0 0 * * *", "neither five fields"),
            ("0 0 L * *", "the day of the month \"L\""),
            ("0 0 * * fri-mon", "runs backwards"),
            ("*/0 * * * *", "not a number above 0"),
            ("@DAILY", "nor a macro"),
            ("@every day", "is not a duration"),
            ("TZ=Mars/Olympus 0 0 * * *", "not a known time zone"),
        ] {
            let error = Schedule::parse(text, None, Timestamp::UNIX_EPOCH).unwrap_err();
            assert!(error.contains(why), "{text}: {error}");
        }
    }

    #[test]
    fn the_search_agrees_with_trying_every_minute() {
        let mut random = fastrand::Rng::with_seed(7);
        let zones = ["America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"];
        let days = ["2026-03-07", "2026-04-03", "2026-09-05", "2026-10-02", "2026-10-31"];
        for _ in 0..60 {
            let fields = [
                ["0", "*/20", "15,45"],
                ["*", "0-3", "23"],
                ["*", "1-8", "*/3"],
                ["*"; 3],
                ["*", "0", "sat"],
            ];
            let text = fields.map(|choices| random.choice(choices).unwrap()).join(" ");
            let start: Timestamp = format!("{}T00:00Z", random.choice(days).unwrap()).parse().unwrap();
            let schedule = Schedule::parse(&text, random.choice(zones), start).unwrap();
            let Schedule::Calendar(calendar, zone) = &schedule else { panic!("{text}") };
            let minutes = (1..=3 * 24 * 60).map(|minutes| start + SignedDuration::from_mins(minutes));
            let expected = minutes.filter(|time| {
                let local = zone.to_datetime(*time);
                calendar.fires_on(local.date())
                    && calendar.hours.has(local.hour())
                    && calendar.minutes.has(local.minute())
            });
            let found = schedule
                .firings_after(start)
                .take_while(|time| *time <= start + SignedDuration::from_hours(72));
            assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{text} from {start}");
        }
    }
}

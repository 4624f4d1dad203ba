//! Conditions on the time. Each asks for a reconcile at the moment when its answer next changes.

use std::time::Duration;

use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};
use orkestra_functions::cron::Schedule;

use crate::expr::Scope;

/// A test of the local time.
#[derive(Debug, Clone)]
pub enum Clock {
    /// From the start of one minute to the end of another, which may be on the next day.
    Window {
        first: Time,
        last: Time,
    },
    Days(Vec<Weekday>),
    /// The schedule fired within this long; without a limit, at all.
    Fired(Box<Schedule>, Option<Duration>),
}

impl Clock {
    pub fn is_true(&self, scope: &Scope<'_>) -> bool {
        let (is_true, edge) = self.at(&scope.host.now().to_zoned(TimeZone::system()));
        if let Some(edge) = edge {
            scope.wake_at(edge);
        }
        is_true
    }

    /// The answer, and when it may next change.
    fn at(&self, now: &Zoned) -> (bool, Option<Timestamp>) {
        match self {
            Self::Window { first, last } => {
                let (time, end) = (now.time(), last.wrapping_add(SignedDuration::from_mins(1)));
                let inside =
                    if *first < end { *first <= time && time < end } else { *first <= time || time < end };
                (inside, next(now, if inside { end } else { *first }))
            }
            Self::Days(days) => (days.contains(&now.weekday()), next(now, Time::midnight())),
            Self::Fired(schedule, limit) => {
                let fired = schedule.last_at_or_before(now).map(|fired| fired.timestamp());
                let Some(limit) = limit else { return (fired.is_some(), None) };
                match fired
                    .and_then(|fired| fired.checked_add(*limit).ok())
                    .filter(|end| *end > now.timestamp())
                {
                    Some(end) => (true, Some(end)),
                    None => (false, schedule.next_after(now).map(|next| next.timestamp())),
                }
            }
        }
    }
}

/// The next moment at which the clock shows this time.
fn next(now: &Zoned, time: Time) -> Option<Timestamp> {
    let days = [Some(now.date()), now.date().tomorrow().ok()];
    let moments = days
        .into_iter()
        .flatten()
        .filter_map(|day| day.to_datetime(time).to_zoned(now.time_zone().clone()).ok());
    moments.map(|moment| moment.timestamp()).find(|moment| *moment > now.timestamp())
}

#[cfg(test)]
mod tests {
    use jiff::civil::time;

    use super::*;

    #[test]
    fn each_test_knows_its_next_edge() {
        let office = Clock::Window { first: time(9, 0, 0, 0), last: time(17, 0, 0, 0) };
        let night = Clock::Window { first: time(22, 0, 0, 0), last: time(5, 59, 0, 0) };
        let hourly =
            Clock::Fired(Box::new(Schedule::parse("0 * * * *").unwrap()), Some(Duration::from_mins(10)));
        for (clock, now, is_true, edge) in [
            (&office, "07T08:59:59", false, "07T09:00:00"),
            (&office, "07T17:00:30", true, "07T17:01:00"),
            (&office, "07T17:01:00", false, "08T09:00:00"),
            (&night, "07T23:00:00", true, "08T06:00:00"),
            (&night, "07T12:00:00", false, "07T22:00:00"),
            (&Clock::Days(vec![Weekday::Monday]), "07T12:00:00", true, "08T00:00:00"),
            (&hourly, "07T12:05:00", true, "07T12:10:00"),
            (&hourly, "07T12:10:00", false, "07T13:00:00"),
        ] {
            let moment = |text: &str| format!("2030-01-{text}Z").parse::<Timestamp>().unwrap();
            assert_eq!(
                clock.at(&moment(now).to_zoned(TimeZone::UTC)),
                (is_true, Some(moment(edge))),
                "{clock:?} at {now}"
            );
        }
    }
}

//! A length of time, written as Go writes it.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const UNITS: [(&str, f64); 7] =
    [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];

/// As in `90s` or `1h30m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(Duration);

impl Span {
    /// Anything longer counts as this, so that adding a span to a time cannot overflow.
    const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

    pub fn new(duration: Duration) -> Self {
        Self(duration.min(Self::LONGEST))
    }

    pub const fn seconds(seconds: u32) -> Self {
        Self(Duration::from_secs(seconds as u64))
    }

    pub fn days(days: u32) -> Self {
        Self::new(Duration::from_hours(24 * u64::from(days)))
    }

    pub fn duration(self) -> Duration {
        self.0
    }

    pub fn whole_seconds(self) -> Self {
        Self(Duration::from_secs(self.0.as_secs()))
    }
}

/// A negative duration becomes zero.
impl From<SignedDuration> for Span {
    fn from(duration: SignedDuration) -> Self {
        Self::new(duration.try_into().unwrap_or_default())
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid =
            || format!("{text:?} is not a duration; write it as in 90s, 15m or 1h30m (a day is 24h)");
        if text == "0" {
            return Ok(Self::default());
        }
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let (mut rest, mut seconds) = (text, 0.0);
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(invalid)?);
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            let (_, size) = UNITS.iter().find(|(name, _)| *name == unit).ok_or_else(invalid)?;
            seconds += number.parse::<f64>().map_err(|_| invalid())? * size;
            if tail.is_empty() {
                return Ok(Self::new(Duration::try_from_secs_f64(seconds).unwrap_or(Self::LONGEST)));
            }
            rest = tail;
        }
    }
}

/// It is precise to the millisecond.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hours, minutes) = (self.0.as_secs() / 3600, self.0.as_secs() / 60 % 60);
        let milliseconds = self.0.as_millis() % 60_000;
        if hours > 0 {
            write!(f, "{hours}h")?;
        }
        if minutes > 0 {
            write!(f, "{minutes}m")?;
        }
        if milliseconds > 0 || hours + minutes == 0 {
            write!(f, "{}s", milliseconds as f64 / 1000.0)?;
        }
        Ok(())
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 64,
            "pattern": r"^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$",
            // The pattern refuses it too, but explains nothing.
            "x-kubernetes-validations": [{"rule": "!self.contains('d')", "message": "write it as in 90s, 15m or 1h30m; a day is 24h"}],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_what_go_does() {
        for (text, shown) in [
            ("0", "0s"),
            ("90s", "1m30s"),
            ("1h30m0s", "1h30m"),
            ("30m1h", "1h30m"),
            ("1.5h", "1h30m"),
            ("25h", "25h"),
            ("1500ms", "1.5s"),
            ("99999999999999999999999h", "876000h"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), shown);
        }
        for text in ["", "5", "1d", "-1s", "h", "1h30", "1..2s", "1 h", "1hé"] {
            assert!(text.parse::<Span>().unwrap_err().contains("is not a duration"), "{text}");
        }
    }
}

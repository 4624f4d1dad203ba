//! Numbers as functions read and return them.

use serde_json::Value;

use crate::Error;

/// A number; the integer is wide enough for both `i64` and `u64`.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// Reads a number or numeric text. A missing value and `""` are 0.
    pub fn of(value: &Value) -> Option<Number> {
        let of_json =
            |n: &serde_json::Number| n.as_i128().map(Number::Integer).or(n.as_f64().map(Number::Float));
        match value {
            Value::Null => Some(Number::Integer(0)),
            Value::Number(number) => of_json(number),
            Value::String(text) => match text.trim() {
                "" => Some(Number::Integer(0)),
                text => {
                    let integer = text.parse().ok().and_then(serde_json::Number::from_i128);
                    of_json(&integer.or_else(|| serde_json::Number::from_f64(text.parse().ok()?))?)
                }
            },
            _ => None,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Number::Integer(n) => n as f64,
            Number::Float(x) => x,
        }
    }

    /// The integer that this is, if it has no fraction and is in range.
    pub fn whole(self) -> Option<i128> {
        match self {
            Number::Integer(n) => Some(n),
            Number::Float(x) => (x.fract() == 0.0 && x.abs() < i64::MAX as f64).then_some(x as i128),
        }
    }

    /// As a result; a whole number is an integer.
    pub fn value(self) -> Result<Value, Error> {
        let number = match self.whole() {
            Some(n) => serde_json::Number::from_i128(n),
            None => serde_json::Number::from_f64(self.float()),
        };
        number.map(Value::Number).ok_or(Error::Overflow)
    }

    /// As an integer result, without its fraction.
    pub fn truncated(self) -> Result<Value, Error> {
        let whole = self.whole().or(Number::Float(self.float().trunc()).whole());
        Number::Integer(whole.ok_or(Error::Overflow)?).value()
    }

    pub fn is_below(self, other: Number) -> bool {
        match (self, other) {
            (Number::Integer(a), Number::Integer(b)) => a < b,
            _ => self.float() < other.float(),
        }
    }

    pub fn min(self, other: Number) -> Number {
        if other.is_below(self) { other } else { self }
    }

    pub fn max(self, other: Number) -> Number {
        if self.is_below(other) { other } else { self }
    }
}

//! Arithmetic: exact between integers, in floating point otherwise.

use serde_json::Value;

use super::arguments::Arguments;
use super::{Note, Outcome, note};

pub(super) fn notes() -> Vec<Note> {
    vec![
        note("add a b", "The sum.", ("{{ add .spec.replicas 1 }}", "4"), |a| {
            apply(a, i128::checked_add, |x, y| x + y)
        }),
        note("sub a b", "`a` minus `b`.", ("{{ sub .spec.replicas 1 }}", "2"), |a| {
            apply(a, i128::checked_sub, |x, y| x - y)
        }),
        note("mul a b", "The product.", ("{{ mul .spec.replicas 0.5 }}", "1.5"), |a| {
            apply(a, i128::checked_mul, |x, y| x * y)
        }),
        note(
            "div a b",
            "`a` divided by `b`, with its fraction; `toInt` drops that.",
            ("{{ div 7 2 }}", "3.5"),
            divide,
        ),
        note(
            "mod a b",
            "The remainder of `a` divided by `b`, with the sign of `a`.",
            ("{{ mod 7 2 }}", "1"),
            |a| {
                check_divisor(a)?;
                apply(a, i128::checked_rem, |x, y| x % y)
            },
        ),
        note("min a b", "The smaller number.", ("{{ min .spec.replicas 2 }}", "2"), |a| {
            a.number(0)?.min(a.number(1)?).value()
        }),
        note("max a b", "The larger number.", ("{{ max .spec.replicas 2 }}", "3"), |a| {
            a.number(0)?.max(a.number(1)?).value()
        }),
        note("abs a", "`a` without its sign.", ("{{ abs -4 }}", "4"), |a| match a.number(0)? {
            Number::Integer(n) => Number::Integer(n.abs()).value(),
            Number::Float(x) => Number::Float(x.abs()).value(),
        }),
        note(
            "clamp v low high",
            "`v`, or the bound that it is past.",
            ("{{ clamp .spec.replicas 5 10 }}", "5"),
            |a| {
                let (low, high) = (a.number(1)?, a.number(2)?);
                if high.is_below(low) {
                    return Err("the low bound is above the high one".to_owned());
                }
                a.number(0)?.max(low).min(high).value()
            },
        ),
    ]
}

/// A number; the integer is wide enough for both `i64` and `u64`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Number {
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
    pub fn value(self) -> Outcome {
        let number = match self.whole() {
            Some(n) => serde_json::Number::from_i128(n),
            None => serde_json::Number::from_f64(self.float()),
        };
        number.map(Value::Number).ok_or_else(overflow)
    }

    /// As an integer result, without its fraction.
    pub fn truncated(self) -> Outcome {
        let whole = self.whole().or(Number::Float(self.float().trunc()).whole());
        Number::Integer(whole.ok_or_else(overflow)?).value()
    }

    fn is_below(self, other: Number) -> bool {
        match (self, other) {
            (Number::Integer(a), Number::Integer(b)) => a < b,
            _ => self.float() < other.float(),
        }
    }

    fn min(self, other: Number) -> Number {
        if other.is_below(self) { other } else { self }
    }

    fn max(self, other: Number) -> Number {
        if self.is_below(other) { other } else { self }
    }
}

pub(super) fn overflow() -> String {
    "the result does not fit in 64 bits".to_owned()
}

fn apply(a: &Arguments, exact: fn(i128, i128) -> Option<i128>, float: fn(f64, f64) -> f64) -> Outcome {
    match (a.number(0)?, a.number(1)?) {
        (Number::Integer(x), Number::Integer(y)) => {
            Number::Integer(exact(x, y).ok_or_else(overflow)?).value()
        }
        (x, y) => Number::Float(float(x.float(), y.float())).value(),
    }
}

fn check_divisor(a: &Arguments) -> Result<(), String> {
    if a.number(1)?.float() == 0.0 { Err("division by zero".to_owned()) } else { Ok(()) }
}

fn divide(a: &Arguments) -> Outcome {
    check_divisor(a)?;
    match (a.number(0)?, a.number(1)?) {
        (Number::Integer(x), Number::Integer(y)) if x % y == 0 => Number::Integer(x / y).value(),
        (x, y) => Number::Float(x.float() / y.float()).value(),
    }
}

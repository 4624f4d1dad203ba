//! Functions on Kubernetes quantities, computed exactly in billionths as the API server does.

use serde_json::Value;

use crate::arguments::Arguments;
use crate::function::function;
use crate::number::Number;
use crate::{Error, Function, ResultType};

const UNIT: i128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "parseQuantity s",
            ResultType::Number,
            "A quantity as a number, for comparisons: `gt (parseQuantity .spec.cpu) 1.5`.",
            (r#"{{ parseQuantity "250m" }}"#, "0.25"),
            |a| match quantity(a, 0)?.nanos {
                nanos if nanos % UNIT == 0 => Number::Integer(nanos / UNIT).value(),
                nanos => Number::Float(nanos as f64 / UNIT as f64).value(),
            },
        ),
        function(
            "formatQuantity n",
            ResultType::Text,
            "A number as a quantity, with the decimal or binary suffix that makes it shortest.",
            (r#"{{ formatQuantity (mul (parseQuantity "512Mi") 2) }}"#, "1Gi"),
            format,
        ),
        function(
            "sumQuantity a b",
            ResultType::Text,
            "The sum of two quantities, with a decimal or binary suffix as in `a`.",
            (r#"{{ sumQuantity "1Gi" "512Mi" }}"#, "1536Mi"),
            |a| combine(a, i128::checked_add),
        ),
        function(
            "subtractQuantity a b",
            ResultType::Text,
            "The quantity `a` minus `b`.",
            (r#"{{ subtractQuantity "1" "250m" }}"#, "750m"),
            |a| combine(a, i128::checked_sub),
        ),
    ]
}

#[derive(Clone, Copy, Default)]
struct Quantity {
    nanos: i128,
    binary: bool,
}

impl Quantity {
    fn parse(text: &str) -> Option<Quantity> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = [whole, fraction].concat().parse().ok()?;

        let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
        let (tens, twos) = match (position(&DECIMAL), position(&BINARY)) {
            (Some(step), _) => (3 * step as i64, 0),
            (_, Some(step)) => (9, 10 * step),
            _ => (9 + i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?), 0),
        };
        let tens = tens - i64::try_from(fraction.len()).ok()?;
        let scale = 10u128.checked_pow(tens.unsigned_abs().try_into().ok()?);
        let digits = digits.checked_mul(1 << twos)?;
        // What is finer than a billionth rounds up.
        let size = if tens < 0 {
            digits.div_ceil(scale.unwrap_or(u128::MAX))
        } else {
            digits.checked_mul(scale?)?
        };
        let size = i128::try_from(size).ok()?;
        Some(Quantity { nanos: if text.starts_with('-') { -size } else { size }, binary: twos > 0 })
    }

    /// The canonical text: an integer with the largest suffix that leaves it one.
    fn text(self) -> String {
        if self.nanos == 0 {
            return "0".to_owned();
        }
        let binary =
            self.binary && self.nanos % UNIT == 0 && self.nanos.unsigned_abs() >= 1024 * UNIT as u128;
        let (mut amount, base, suffixes) =
            if binary { (self.nanos / UNIT, 1024, &BINARY[..]) } else { (self.nanos, 1000, &DECIMAL[..]) };
        let mut step = 0;
        while amount % base == 0 && step + 1 < suffixes.len() {
            amount /= base;
            step += 1;
        }
        format!("{amount}{}", suffixes[step])
    }
}

/// The size of a quantity, in billionths.
pub fn billionths(text: &str) -> Option<i128> {
    Quantity::parse(text).map(|quantity| quantity.nanos)
}

fn quantity(a: &Arguments, at: usize) -> Result<Quantity, Error> {
    Ok(a.parsed(at, "a quantity such as 250m or 1Gi", Quantity::parse)?.unwrap_or_default())
}

fn combine(a: &Arguments, operation: fn(i128, i128) -> Option<i128>) -> Result<Value, Error> {
    let (left, right) = (quantity(a, 0)?, quantity(a, 1)?);
    let nanos = operation(left.nanos, right.nanos).ok_or(Error::Overflow)?;
    Ok(Quantity { nanos, binary: if left.nanos == 0 { right.binary } else { left.binary } }.text().into())
}

fn format(a: &Arguments) -> Result<Value, Error> {
    let number = a.number(0)?;
    // Rounding to nine places removes floating-point noise: 0.1 times 3 is 300m.
    let digits = number.whole().map_or_else(|| format!("{:.9}", number.float()), |whole| whole.to_string());
    let nanos = Quantity::parse(&digits).ok_or(Error::Overflow)?.nanos;
    let [binary, decimal] = [true, false].map(|binary| Quantity { nanos, binary }.text());
    Ok(if decimal.len() < binary.len() { decimal } else { binary }.into())
}

//! The type of an unquoted scalar.

use serde_json::{Number, Value};

/// What `text` means without quotes.
///
/// Only `true` and `false` are booleans, so `on` and `no` stay words. `0755` is octal, as Kubernetes reads
/// it. A number that JSON cannot hold exactly stays text, so that it loses no digit.
pub(crate) fn typed(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ => number(text).map_or_else(|| Value::String(text.to_owned()), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let plain = unsigned.replace('_', "");
    let negative = text.starts_with('-');
    let (digits, radix) = match plain.as_bytes() {
        [b'0', b'x', ..] => (&plain[2..], 16),
        [b'0', b'o', ..] => (&plain[2..], 8),
        [b'0', b'b', ..] => (&plain[2..], 2),
        _ if plain.contains(['.', 'e', 'E']) => {
            let float: f64 = plain.parse().ok()?;
            return Number::from_f64(if negative { -float } else { float });
        }
        [b'0', _, ..] => (&plain[1..], 8),
        _ => (&plain[..], 10),
    };
    let whole = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if negative { i64::try_from(-i128::from(whole)).ok().map(Number::from) } else { Some(whole.into()) }
}

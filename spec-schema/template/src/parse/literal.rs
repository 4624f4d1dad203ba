//! Go's number, character and string literals.

use std::str::Chars;

use serde_json::{Number, Value};

use crate::error::BareError;

pub(super) fn number(text: &str) -> Result<Value, BareError> {
    let invalid = || {
        BareError::new(format!("`{text}` is not a number"))
            .help(format!("if it is text, quote it: `\"{text}\"`"))
    };
    let too_large = || BareError::new(format!("`{text}` does not fit in 64 bits"));
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let (radix, body) = match unsigned.split_at_checked(2) {
        Some(("0x", body)) => (16, body),
        Some(("0o", body)) => (8, body),
        Some(("0b", body)) => (2, body),
        _ => (10, unsigned.as_str()),
    };
    if !underscores_separate_digits(body, radix) {
        return Err(invalid());
    }
    let body = body.replace('_', "");

    if !body.is_empty() && body.chars().all(|c| c.is_digit(radix)) {
        let radix = if radix == 10 && body.starts_with('0') { 8 } else { radix };
        if !body.chars().all(|c| c.is_digit(radix)) {
            return Err(invalid());
        }
        let magnitude = i128::from_str_radix(&body, radix).map_err(|_| too_large())?;
        return i64::try_from(i128::from(sign) * magnitude).map(Value::from).map_err(|_| too_large());
    }
    let magnitude = match radix {
        10 => body.parse().ok(),
        16 => hexadecimal_float(&body),
        _ => None,
    };
    let real = f64::from(sign) * magnitude.ok_or_else(invalid)?;
    Number::from_f64(real).map(Value::Number).ok_or_else(too_large)
}

fn underscores_separate_digits(body: &str, radix: u32) -> bool {
    let is_digit = |c: char| c.is_digit(radix);
    body.match_indices('_').all(|(at, _)| {
        let follows_prefix = at == 0 && radix != 10;
        (follows_prefix || body[..at].ends_with(is_digit)) && body[at + 1..].starts_with(is_digit)
    })
}

fn hexadecimal_float(body: &str) -> Option<f64> {
    let (mantissa, exponent) = body.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    Some(digits as f64 * exponent.exp2())
}

/// The value of a literal in any of the three kinds of quotes.
pub(super) fn quoted(text: &str) -> Result<Value, BareError> {
    let body = &text[1..text.len() - 1];
    if text.starts_with('`') {
        return Ok(body.replace('\r', "").into());
    }
    let mut chars = body.chars();
    if text.starts_with('\'') {
        return match (unit(&mut chars, '\''), chars.next()) {
            (Some(Ok(Unit::Char(c))), None) => Ok(u32::from(c).into()),
            (Some(Ok(Unit::Byte(byte))), None) => Ok(byte.into()),
            _ => Err(BareError::new("single quotes must hold exactly one character")
                .help(format!("a string takes double quotes: `\"{body}\"`"))),
        };
    }
    let mut bytes = Vec::with_capacity(body.len());
    while let Some(unit) = unit(&mut chars, '"') {
        match unit? {
            Unit::Char(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            Unit::Byte(byte) => bytes.push(byte),
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

enum Unit {
    Char(char),
    Byte(u8),
}

fn unit(chars: &mut Chars, quote: char) -> Option<Result<Unit, BareError>> {
    Some(match chars.next()? {
        '\\' => escape(chars, quote).ok_or_else(|| {
            BareError::new("invalid escape in a string")
                .help("double the backslash, or put the string in backquotes, where nothing is escaped")
        }),
        c => Ok(Unit::Char(c)),
    })
}

fn escape(chars: &mut Chars, quote: char) -> Option<Unit> {
    let first = chars.next()?;
    let mut digits = |start: u32, count: usize, radix: u32| {
        (0..count).try_fold(start, |code, _| Some(code * radix + chars.next()?.to_digit(radix)?))
    };
    Some(Unit::Char(match first {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        'u' => char::from_u32(digits(0, 4, 16)?)?,
        'U' => char::from_u32(digits(0, 8, 16)?)?,
        'x' => return digits(0, 2, 16)?.try_into().ok().map(Unit::Byte),
        '0'..='7' => return digits(first.to_digit(8)?, 2, 8)?.try_into().ok().map(Unit::Byte),
        _ if first == '\\' || first == quote => first,
        _ => return None,
    }))
}

//! Durations as Go writes them, with days, weeks, months and years added.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;
const DAY: u128 = 86_400 * SECOND;

/// Reads a duration such as `500ms`, `1h30m` or `90d`.
///
/// The units are `ns`, `us`, `ms`, `s`, `m`, `h`, `d`, `w`, `mo` (30 days) and `y` (365 days). As in Go,
/// the longest is about 292 years, so adding one to a clock cannot overflow.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let bad = |why: &str| format!("`{}` is not a duration: {why}", crate::diagnostic::excerpt(text));
    let mut rest = text.trim();
    rest = rest.strip_prefix('+').unwrap_or(rest);
    match rest {
        "0" => return Ok(Duration::ZERO),
        "" => return Err(bad("it is empty")),
        _ if rest.starts_with('-') => return Err(bad("it is negative")),
        _ => {}
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0u128;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return Err(bad("write a number and a unit, such as 30s or 1h30m"));
        }
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3_600 * SECOND,
            "d" => DAY,
            "w" => 7 * DAY,
            "mo" => 30 * DAY,
            "y" => 365 * DAY,
            "" => return Err(bad("a number needs a unit, such as s, m or h")),
            _ => return Err(bad("the units are ns, us, ms, s, m, h, d, w, mo and y")),
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let part = digits(fraction) * unit / 10u128.pow(fraction.len() as u32);
        total = total.saturating_add(digits(whole).saturating_mul(unit)).saturating_add(part);
        rest = tail;
    }
    let nanoseconds = i64::try_from(total).map_err(|_| bad("it is longer than 292 years"))?;
    Ok(Duration::from_nanos(nanoseconds.unsigned_abs()))
}

fn digits(text: &str) -> u128 {
    text.bytes().fold(0, |sum: u128, digit| sum.saturating_mul(10).saturating_add(u128::from(digit - b'0')))
}

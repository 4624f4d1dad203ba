//! Go's time layouts, which show by example how `Mon Jan 2 15:04:05 MST 2006` is to be written.

use jiff::Zoned;

use crate::Error;
use crate::limits::Bounded;

/// Each element and its `strftime` form. One comes before any that it starts with.
const ELEMENTS: &[(&str, &str)] = &[
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("__2", "%_j"),
    ("_2", "%e"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
];

/// The forms of an offset, after its `-` or `Z`.
const OFFSETS: [&str; 5] = ["07:00:00", "070000", "07:00", "0700", "07"];

pub(super) fn format(time: &Zoned, layout: &str) -> Result<String, Error> {
    let mut out = Bounded::default();
    let mut rest = layout;
    while let Some(character) = rest.chars().next() {
        let found = fraction(time, rest).or_else(|| zone(time, rest)).or_else(|| element(time, rest));
        let (length, text) = found.unwrap_or_else(|| (character.len_utf8(), character.to_string()));
        out.push(&text)?;
        rest = &rest[length..];
    }
    Ok(out.finish())
}

/// If `rest` starts with an element: its length, and what it stands for.
fn element(time: &Zoned, rest: &str) -> Option<(usize, String)> {
    let (name, form) = ELEMENTS.iter().find(|(name, _)| rest.starts_with(name))?;
    let text = match *name {
        // "Month" and "Janet" are words.
        "Jan" | "Mon" if rest[3..].starts_with(|c: char| c.is_ascii_lowercase()) => return None,
        "06" => format!("{:02}", time.year().rem_euclid(100)),
        _ => jiff::fmt::strtime::format(form, time).ok()?,
    };
    Some((name.len(), text))
}

/// `.000` keeps that many digits of the second's fraction; `.999` drops trailing zeros.
fn fraction(time: &Zoned, rest: &str) -> Option<(usize, String)> {
    let run = rest.strip_prefix(['.', ','])?;
    let digit = run.chars().next().filter(|digit| matches!(digit, '0' | '9'))?;
    let after = run.trim_start_matches(digit);
    if after.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let places = run.len() - after.len();
    let text = format!(
        "{}{:.places$}",
        &rest[..1],
        format!("{:09}", time.subsec_nanosecond()),
        places = places.min(9)
    );
    let kept = if digit == '9' { text.trim_end_matches('0').trim_end_matches(['.', ',']) } else { &text };
    Some((1 + places, kept.to_owned()))
}

fn zone(time: &Zoned, rest: &str) -> Option<(usize, String)> {
    let seconds = time.offset().seconds();
    let offset = |form: &str| {
        let size = seconds.abs();
        let parts = [size / 3600, size / 60 % 60, size % 60].map(|part| format!("{part:02}"));
        let digits = parts.join(if form.contains(':') { ":" } else { "" });
        format!("{}{}", if seconds < 0 { '-' } else { '+' }, &digits[..form.len()])
    };
    if rest.starts_with("MST") {
        return Some((3, if seconds == 0 { "UTC".to_owned() } else { offset("0700") }));
    }
    let after = rest.strip_prefix(['-', 'Z'])?;
    let form = OFFSETS.into_iter().find(|form| after.starts_with(form))?;
    Some((1 + form.len(), if seconds == 0 && rest.starts_with('Z') { "Z".to_owned() } else { offset(form) }))
}

//! The functions that templates have besides Go's own.

use std::borrow::Cow;

use jiff::Timestamp;
use orkestra_template::{Functions, Library, Signature, Subject, to_text};
use serde_json::Value;

use crate::crd::Span;

/// The function that puts a value between two [`MARKER`]s.
pub const MARK: &str = "_mark";
/// A code point that Unicode reserves for a program's internal use.
pub const MARKER: char = '\u{fdd0}';

type Function = fn(&[Cow<'_, Value>]) -> Result<String, String>;

/// Each function's name, number of arguments (which the parser enforces) and implementation.
const FUNCTIONS: [(&str, usize, Function); 7] = [
    ("formatTime", 2, |arguments| format_time(&to_text(&arguments[0]), &to_text(&arguments[1]))),
    ("humanizeDuration", 1, |arguments| to_text(&arguments[0]).parse().map(humanize)),
    ("truncate", 2, |arguments| truncate(&arguments[0], &arguments[1])),
    ("upper", 1, |arguments| Ok(to_text(&arguments[0]).to_uppercase())),
    ("lower", 1, |arguments| Ok(to_text(&arguments[0]).to_lowercase())),
    ("jsonEscape", 1, |arguments| Ok(Value::from(to_text(&arguments[0])).to_string())),
    (MARK, 1, |arguments| Ok(format!("{MARKER}{}{MARKER}", to_text(&arguments[0]).replace(MARKER, "")))),
];

/// The parts of Go's reference time, with their `strftime` equivalents. A part comes before any prefix of it.
#[rustfmt::skip]
const LAYOUT: [(&str, &str); 28] = [
    ("January", "%B"), ("Jan", "%b"), ("Monday", "%A"), ("Mon", "%a"), ("MST", "UTC"), ("2006", "%Y"),
    ("Z07:00", "Z"), ("Z0700", "Z"), ("-07:00", "+00:00"), ("-0700", "+0000"), ("-07", "+00"), ("002", "%j"),
    ("01", "%m"), ("02", "%d"), ("03", "%I"), ("04", "%M"), ("05", "%S"), ("06", "%y"), ("15", "%H"),
    ("_2", "%e"), ("1", "%-m"), ("2", "%-d"), ("3", "%-I"), ("4", "%-M"), ("5", "%-S"),
    ("PM", "%p"), ("pm", "%P"), ("%", "%%"),
];

pub struct ChannelFunctions;

impl Library for ChannelFunctions {
    fn signature(&self, name: &str) -> Option<Signature> {
        let (id, (_, count, _)) = FUNCTIONS.iter().enumerate().find(|(_, (known, ..))| *known == name)?;
        Some(Signature { id, min_args: *count, max_args: Some(*count), subject: Subject::Whole })
    }

    fn names(&self) -> Vec<&str> {
        FUNCTIONS.iter().map(|(name, ..)| *name).filter(|name| *name != MARK).collect()
    }
}

impl Functions for ChannelFunctions {
    fn call(&self, id: usize, arguments: &[Cow<'_, Value>]) -> Result<Value, String> {
        let found = FUNCTIONS.get(id).filter(|(_, count, _)| *count == arguments.len());
        let (.., function) = found.ok_or("wrong number of arguments")?;
        function(arguments).map(Value::String)
    }
}

fn format_time(time: &str, layout: &str) -> Result<String, String> {
    let time: Timestamp =
        time.parse().map_err(|_| "the first argument must be a time, such as .Timestamp")?;
    if layout == "RFC3339" {
        return Ok(time.to_string());
    }
    let (mut rest, mut format) = (layout, String::new());
    while let Some(first) = rest.chars().next() {
        let itself = &rest[..first.len_utf8()];
        let (part, meaning) =
            LAYOUT.into_iter().find(|(part, _)| rest.starts_with(part)).unwrap_or((itself, itself));
        format += meaning;
        rest = &rest[part.len()..];
    }
    jiff::fmt::strtime::format(format, time).map_err(|error| error.to_string())
}

/// Formats a duration in its largest unit, rounded down.
fn humanize(span: Span) -> String {
    let seconds = span.duration().as_secs();
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

/// The length may come first, as it does in `.Message | truncate 80`.
fn truncate(first: &Value, second: &Value) -> Result<String, String> {
    let (text, length) = if second.is_number() { (first, second) } else { (second, first) };
    let length = length.as_u64().and_then(|length| usize::try_from(length).ok());
    let (text, length) = (to_text(text), length.ok_or("the length must be a whole number, 0 or more")?);
    Ok(match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into_owned(),
    })
}

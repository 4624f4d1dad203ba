//! The arguments of one call, converted to what the note wants.

use std::borrow::Cow;

use orkestra_template::{Subject, to_text};
use serde_json::Value;

use super::math::Number;
use super::{Host, Note};

/// An error shows at most this many characters of an argument.
const MAX_SHOWN: usize = 60;

pub(super) struct Arguments<'a> {
    pub note: &'a Note,
    pub values: &'a [Cow<'a, Value>],
    pub host: &'a dyn Host,
}

impl<'a> Arguments<'a> {
    pub fn value(&self, at: usize) -> &'a Value {
        self.values.get(at).map_or(&Value::Null, |value| value)
    }

    /// The arguments from this position on.
    pub fn rest(&self, from: usize) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.values.iter().skip(from).map(|value| &**value)
    }

    /// The positions of the key and the value of each pair from this position on.
    pub fn pairs(&self, from: usize) -> Result<impl Iterator<Item = (usize, usize)> + use<>, String> {
        if !self.values.len().saturating_sub(from).is_multiple_of(2) {
            return Err("the last key has no value".to_owned());
        }
        Ok((from..self.values.len()).step_by(2).map(|key| (key, key + 1)))
    }

    pub fn text(&self, at: usize) -> Result<Cow<'a, str>, String> {
        scalar_text(self.value(at)).ok_or_else(|| self.wrong(at, "text"))
    }

    /// Parses an argument's trimmed text. It is `None` if the argument is missing or blank.
    pub fn parsed<T>(
        &self,
        at: usize,
        wanted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        match scalar_text(self.value(at)).as_deref().map(str::trim) {
            Some("") => Ok(None),
            text => text.and_then(parse).map(Some).ok_or_else(|| self.wrong(at, wanted)),
        }
    }

    pub fn number(&self, at: usize) -> Result<Number, String> {
        Number::of(self.value(at)).ok_or_else(|| self.wrong(at, "a number"))
    }

    pub fn integer(&self, at: usize) -> Result<i128, String> {
        Number::of(self.value(at)).and_then(Number::whole).ok_or_else(|| self.wrong(at, "a whole number"))
    }

    /// A length or a number of times.
    pub fn count(&self, at: usize) -> Result<usize, String> {
        self.integer(at)?.try_into().map_err(|_| self.wrong(at, "zero or more"))
    }

    /// The element of `list` whose index is this argument; null if there is none.
    pub fn element<'v>(&self, list: &'v [Value], at: usize) -> Result<&'v Value, String> {
        Ok(usize::try_from(self.integer(at)?).ok().and_then(|index| list.get(index)).unwrap_or(&Value::Null))
    }

    pub fn boolean(&self, at: usize) -> Result<bool, String> {
        let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => Some(true),
            "false" | "0" | "no" | "off" => Some(false),
            _ => None,
        };
        match self.value(at) {
            Value::Number(number) => Ok(number.as_f64() != Some(0.0)),
            _ => Ok(self.parsed(at, "true or false", parse)?.unwrap_or(false)),
        }
    }

    pub fn list(&self, at: usize) -> Result<&'a [Value], String> {
        match self.value(at) {
            value @ (Value::Array(_) | Value::Null) => Ok(items(value)),
            _ => Err(self.wrong(at, "a list")),
        }
    }

    /// A map, or null, which can be indexed just as well.
    pub fn map(&self, at: usize) -> Result<&'a Value, String> {
        match self.value(at) {
            value @ (Value::Object(_) | Value::Null) => Ok(value),
            _ => Err(self.wrong(at, "a map")),
        }
    }

    /// What the first argument holds at the note's `nth` declared path.
    pub fn field(&self, nth: usize) -> Result<&'a Value, String> {
        let object = self.map(0)?;
        let Subject::Paths(paths) = self.note.subject else { return Ok(object) };
        Ok(paths.get(nth).map_or(&Value::Null, |path| path.iter().fold(object, |value, key| &value[key])))
    }

    /// The error for an argument that is not what the note wants.
    pub fn wrong(&self, at: usize, wanted: &str) -> String {
        let parameters = &self.note.parameters;
        let name = match parameters.get(at).filter(|name| !name.ends_with("...")) {
            Some(name) => format!("argument {} ({name})", at + 1),
            None => format!("argument {}", at + 1),
        };
        let found = match self.value(at) {
            Value::Null => "a missing value".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
            scalar => quoted(&to_text(scalar)),
        };
        format!("{name} must be {wanted}, not {found}")
    }
}

/// Text as an error may show it: in double quotes, and cut if it is long.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN) {
        Some((cut, _)) => format!("{:?}", format!("{}…", &text[..cut])),
        None => format!("{text:?}"),
    }
}

/// Anything but a list or a map, as text.
pub(super) fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    (!value.is_array() && !value.is_object()).then(|| to_text(value))
}

/// The elements of a list; none for anything else.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether two values are equal, taking scalars as text, so that `80` equals `"80"`.
pub(super) fn same(left: &Value, right: &Value) -> bool {
    match (scalar_text(left), scalar_text(right)) {
        (Some(left), Some(right)) => left == right,
        _ => left == right,
    }
}

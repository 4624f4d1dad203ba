//! The arguments of one call, converted to the types that the function takes.

use std::borrow::Cow;

use orkestra_template::{Subject, to_text};
use serde_json::Value;

use crate::number::Number;
use crate::{Error, Expected, Host, Work};

/// An error shows at most this many characters of an argument.
const MAX_SHOWN: usize = 60;

pub(crate) struct Arguments<'a> {
    pub parameters: &'a [&'static str],
    pub subject: Subject,
    pub values: &'a [Cow<'a, Value>],
    pub host: &'a dyn Host,
    pub work: &'a Work,
}

impl<'a> Arguments<'a> {
    /// Counts work that is about to be done, and refuses it if no render could afford it.
    pub fn charge(&self, steps: usize) -> Result<(), Error> {
        self.work.charge(steps, self.host)
    }

    /// Counts work that is done already, or that a cache has saved, so the host need not prepare for it.
    pub fn charge_afterwards(&self, steps: usize) -> Result<(), Error> {
        self.work.count(steps).inspect(|()| self.host.checkpoint(0))
    }

    pub fn value(&self, at: usize) -> &'a Value {
        self.values.get(at).map_or(&Value::Null, |value| value)
    }

    /// The arguments from this position on.
    pub fn rest(&self, from: usize) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.values.iter().skip(from).map(|value| &**value)
    }

    /// The positions of the key and the value of each pair from this position on.
    pub fn pairs(&self, from: usize) -> Result<impl Iterator<Item = (usize, usize)> + use<>, Error> {
        if !self.values.len().saturating_sub(from).is_multiple_of(2) {
            return Err(Error::other("the last key has no value"));
        }
        Ok((from..self.values.len()).step_by(2).map(|key| (key, key + 1)))
    }

    pub fn text(&self, at: usize) -> Result<Cow<'a, str>, Error> {
        scalar_text(self.value(at)).ok_or_else(|| self.wrong(at, "text"))
    }

    /// Parses an argument's trimmed text. It is `None` if the argument is missing or blank.
    pub fn parsed<T>(
        &self,
        at: usize,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        match scalar_text(self.value(at)).as_deref().map(str::trim) {
            Some("") => Ok(None),
            text => text.and_then(parse).map(Some).ok_or_else(|| self.wrong(at, expected)),
        }
    }

    pub fn number(&self, at: usize) -> Result<Number, Error> {
        Number::of(self.value(at)).ok_or_else(|| self.wrong(at, "a number"))
    }

    pub fn integer(&self, at: usize) -> Result<i128, Error> {
        Number::of(self.value(at)).and_then(Number::whole).ok_or_else(|| self.wrong(at, "a whole number"))
    }

    /// A length or a number of times.
    pub fn count(&self, at: usize) -> Result<usize, Error> {
        self.integer(at)?.try_into().map_err(|_| self.wrong(at, "zero or more"))
    }

    /// The element of `list` whose index is this argument; null if there is none.
    pub fn element<'v>(&self, list: &'v [Value], at: usize) -> Result<&'v Value, Error> {
        Ok(usize::try_from(self.integer(at)?).ok().and_then(|index| list.get(index)).unwrap_or(&Value::Null))
    }

    pub fn boolean(&self, at: usize) -> Result<bool, Error> {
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

    pub fn list(&self, at: usize) -> Result<&'a [Value], Error> {
        match self.value(at) {
            value @ (Value::Array(_) | Value::Null) => Ok(items(value)),
            _ => Err(self.mismatch(at, Expected::List)),
        }
    }

    /// A map, or null, which can be indexed just as well.
    pub fn map(&self, at: usize) -> Result<&'a Value, Error> {
        match self.value(at) {
            value @ (Value::Object(_) | Value::Null) => Ok(value),
            _ => Err(self.mismatch(at, Expected::Map)),
        }
    }

    /// What the first argument holds at the function's `nth` declared path.
    pub fn field(&self, nth: usize) -> Result<&'a Value, Error> {
        let object = self.map(0)?;
        let Subject::Paths(paths) = self.subject else { return Ok(object) };
        Ok(paths.get(nth).map_or(&Value::Null, |path| path.iter().fold(object, |value, key| &value[key])))
    }

    /// The error for a scalar argument that is not as expected, such as "a whole number".
    pub fn wrong(&self, at: usize, expected: &'static str) -> Error {
        self.mismatch(at, Expected::Scalar(expected))
    }

    fn mismatch(&self, index: usize, expected: Expected) -> Error {
        let parameter = self.parameters.iter().copied().take_while(|name| !name.ends_with("...")).nth(index);
        let found = match self.value(index) {
            Value::Null => "a missing value".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
            scalar => quoted(&to_text(scalar)),
        };
        Error::WrongArgument { index, parameter, expected, found }
    }
}

/// Text as an error may show it: in double quotes, and cut if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN) {
        Some((cut, _)) => format!("{:?}", format!("{}…", &text[..cut])),
        None => format!("{text:?}"),
    }
}

/// Anything but a list or a map, as text.
pub(crate) fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    (!value.is_array() && !value.is_object()).then(|| to_text(value))
}

/// The elements of a list; none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether two values are equal, taking scalars as text, so that `80` equals `"80"`.
pub(crate) fn same(left: &Value, right: &Value) -> bool {
    match (scalar_text(left), scalar_text(right)) {
        (Some(left), Some(right)) => left == right,
        _ => left == right,
    }
}

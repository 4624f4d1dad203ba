//! The limits on the size of a result, which are checked before its memory is allocated.

use std::fmt;

use orkestra_template::{MAX_NESTING, MAX_OUTPUT};
use serde_json::Value;

use crate::Error;

pub(crate) fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_OUTPUT { Err(Error::TooLarge) } else { Ok(()) }
}

/// Checks that these values together fit in one result. It stops as soon as they do not.
pub(crate) fn check_values<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<(), Error> {
    let mut size = 0;
    values.into_iter().try_for_each(|value| measure(value, 0, &mut size))
}

/// Counts the bytes of text and keys, and one for every element.
fn measure(value: &Value, depth: usize, size: &mut usize) -> Result<(), Error> {
    match value {
        Value::Array(_) | Value::Object(_) if depth == MAX_NESTING => return Err(Error::TooDeep),
        Value::Array(items) => items.iter().try_for_each(|item| {
            *size += 1;
            measure(item, depth + 1, size)
        })?,
        Value::Object(map) => map.iter().try_for_each(|(key, item)| {
            *size += 1 + key.len();
            measure(item, depth + 1, size)
        })?,
        Value::String(text) => *size += text.len(),
        _ => {}
    }
    check_size(*size)
}

/// A string that returns an error instead of growing past the limit.
#[derive(Default)]
pub(crate) struct Bounded(String);

impl Bounded {
    pub fn push(&mut self, text: &str) -> Result<(), Error> {
        check_size(self.0.len() + text.len())?;
        self.0.push_str(text);
        Ok(())
    }

    pub fn finish(self) -> String {
        self.0
    }
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text).map_err(|_| fmt::Error)
    }
}

//! The bounds on what a note may build, checked before the memory is taken.

use std::fmt;

use orkestra_template::MAX_OUTPUT;
use serde_json::Value;

/// How deep lists and maps may nest in a result.
pub(super) const MAX_DEPTH: usize = 100;

pub(super) fn too_large() -> String {
    format!("the result would exceed the limit of {} MiB", MAX_OUTPUT >> 20)
}

pub(super) fn too_deep() -> String {
    format!("the result would exceed the nesting limit of {MAX_DEPTH}")
}

pub(super) fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_OUTPUT { Err(too_large()) } else { Ok(()) }
}

/// Checks that these values together fit in one result. It stops as soon as they do not.
pub(super) fn check_values<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<(), String> {
    let mut size = 0;
    values.into_iter().try_for_each(|value| measure(value, 0, &mut size))
}

/// Counts the bytes of text and keys, and one for every element.
fn measure(value: &Value, depth: usize, size: &mut usize) -> Result<(), String> {
    match value {
        Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => return Err(too_deep()),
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

/// Text that refuses to grow past the limit.
#[derive(Default)]
pub(super) struct Bounded(String);

impl Bounded {
    pub fn push(&mut self, text: &str) -> Result<(), String> {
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

//! Gives rendered values the types that their destination asks for.

use std::fmt;

use orkestra_katalog::shorthand::scalar_text;
use serde_json::{Number, Value};

use super::{Schema, Shape};

/// How much of an unfit value an error shows.
const SHOWN_CHARS: usize = 60;

/// A value that cannot be converted to the type that its schema asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mismatch {
    /// Where it is, such as `spec.ports[0].port`. Empty for the whole value.
    pub path: String,
    /// What the schema asks for, such as `a whole number`.
    pub wanted: &'static str,
    /// What was there. The value itself appears only between double quotes.
    pub found: String,
}

impl Shape {
    /// As in "it must be a whole number".
    pub fn described(&self) -> &'static str {
        match self {
            Self::Any => "any value",
            Self::String => "text",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::IntOrString => "a whole number or text",
            Self::Quantity => "a quantity",
            Self::List(_) => "a list",
            Self::Object { .. } => "a map",
        }
    }
}

impl Mismatch {
    fn new(shape: &Shape, value: &Value) -> Self {
        let wanted = shape.described();
        // A quote inside the value would make it look as if the value ended there.
        let shown = scalar_text(value).unwrap_or_default().chars().take(SHOWN_CHARS).collect::<String>();
        let shown = shown.replace('"', "'");
        let found = match value {
            Value::Null => "missing".to_owned(),
            Value::Bool(_) => format!("the boolean {shown:?}"),
            Value::Number(_) => format!("the number {shown:?}"),
            Value::String(_) => format!("the text {shown:?}"),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
        };
        Self { path: String::new(), wanted, found }
    }

    fn under(mut self, step: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
        self
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str("the value")?,
            path => write!(f, "`{path}`")?,
        }
        write!(f, " must be {}, but is {}", self.wanted, self.found)
    }
}

impl std::error::Error for Mismatch {}

impl Schema {
    /// Converts `value` wherever this schema asks for another type, and nowhere else.
    ///
    /// Text is never parsed into a list or a map, and keys that the schema does not know are left alone.
    /// A key or list item is left out if it is null where null is not stored, or `""` where text is not wanted.
    pub fn coerce(&self, value: &mut Value) -> Result<(), Mismatch> {
        match (&self.shape, &mut *value) {
            (Shape::Any, _) => {}
            (_, Value::Null) if self.nullable => {}
            (Shape::List(item), Value::Array(items)) => {
                for (index, value) in items.iter_mut().enumerate().filter(|(_, value)| !item.omits(value)) {
                    item.coerce(value).map_err(|error| error.under(&format!("[{index}]")))?;
                }
                items.retain(|value| !item.omits(value));
            }
            (Shape::Object { .. }, Value::Object(map)) => {
                map.retain(|key, value| !self.field(key).is_some_and(|field| field.omits(value)));
                for (key, value) in map {
                    if let Some(field) = self.field(key) {
                        field.coerce(value).map_err(|error| error.under(key))?;
                    }
                }
            }
            (Shape::String, Value::String(_))
            | (Shape::Boolean, Value::Bool(_))
            | (Shape::Number, Value::Number(_))
            | (Shape::Quantity, Value::String(_) | Value::Number(_)) => {}
            (shape, _) => *value = convert(shape, value).ok_or_else(|| Mismatch::new(shape, value))?,
        }
        Ok(())
    }

    pub(crate) fn omits(&self, value: &Value) -> bool {
        match value {
            Value::Null => !self.nullable,
            Value::String(text) => text.is_empty() && !matches!(self.shape, Shape::Any | Shape::String),
            _ => false,
        }
    }
}

fn convert(shape: &Shape, value: &Value) -> Option<Value> {
    // A whole float prints without a fraction, so going through text also turns 3.0 into 3.
    let text = scalar_text(value)?;
    match shape {
        Shape::String => Some(text.into()),
        Shape::Integer => text.parse::<i64>().ok().map(Value::from),
        Shape::Number => {
            text.parse::<Number>().ok().or_else(|| Number::from_f64(text.parse().ok()?)).map(Value::Number)
        }
        Shape::Boolean => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        Shape::IntOrString if value.is_i64() => Some(value.clone()),
        Shape::IntOrString => Some(int_or_text(&text)),
        Shape::Any | Shape::Quantity | Shape::List(_) | Shape::Object { .. } => None,
    }
}

/// A number if `text` is how that number is written, so that `0123` stays text.
pub(crate) fn int_or_text(text: &str) -> Value {
    match text.parse::<i64>() {
        Ok(integer) if integer >= 0 && integer.to_string() == text => integer.into(),
        _ => text.into(),
    }
}

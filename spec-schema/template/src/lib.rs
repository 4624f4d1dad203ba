//! Go templates for Orkestra. Internal: no stable API.

mod error;
mod functions;

use std::{borrow::Cow, ops::Range};

pub use error::Error;
pub use functions::{Functions, Library, Signature, Subject};
use serde_json::Value;

pub const MAX_OUTPUT: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Read {
    pub path: Vec<Step>,
    pub span: Range<usize>,
}
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Each,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    pub id: usize,
    pub name: String,
    pub span: Range<usize>,
}
#[derive(Debug, Clone)]
pub struct Template(String);

impl Template {
    pub fn parse(source: &str, _: &dyn Library) -> Result<Template, Error> {
        match source.find("{{") {
            None => Ok(Template(source.into())),
            Some(at) => Err(Error { message: "only plain text is supported".into(), help: None, span: at..at + 2 }),
        }
    }
    pub fn source(&self) -> &str {
        &self.0
    }
    pub fn render(&self, _: &Value, _: &dyn Functions) -> Result<String, Error> {
        Ok(self.0.trim().into())
    }
    pub fn evaluate(&self, data: &Value, functions: &dyn Functions) -> Result<Value, Error> {
        self.render(data, functions).map(Value::String)
    }
    pub fn is_single_action(&self) -> bool {
        false
    }
    pub fn reads(&self) -> Vec<Read> {
        Vec::new()
    }
    pub fn calls(&self) -> Vec<Call> {
        Vec::new()
    }
}
pub fn is_template(text: &str) -> bool {
    text.contains("{{")
}
pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(b) => *b,
        Value::Number(n) => n.as_f64() != Some(0.0),
        Value::String(s) => !s.is_empty(),
        Value::Array(a) => !a.is_empty(),
        Value::Object(o) => !o.is_empty(),
    }
}
pub fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(s) => s.into(),
        other => other.to_string().into(),
    }
}

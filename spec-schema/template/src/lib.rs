//! Go templates for Orkestra. Internal: no stable API.
//!
//! The language is Go's `text/template`, evaluated directly over JSON values. Unlike in Go, a
//! missing or null value prints nothing and is false at any depth, and the result is trimmed.

pub mod ast;
mod error;
mod eval;
mod format;
mod functions;
mod limits;
mod parse;
mod reads;
mod value;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::ast::{Document, Node, Pipeline};
pub use crate::error::Error;
pub use crate::functions::{Functions, Library, Signature, Subject};
pub use crate::limits::{MAX_NESTING, MAX_OUTPUT, MAX_STEPS};
pub use crate::reads::{Read, Step};
pub use crate::value::{is_truthy, to_text};

/// What the built-in `printf` prints; nothing if that would pass a limit.
pub fn printf(format: &str, arguments: &[Value]) -> Option<String> {
    format::printf(format, &arguments.iter().collect::<Vec<_>>(), &mut limits::Budget::new()).ok()
}

/// A parsed template. Clones share it.
#[derive(Debug, Clone)]
pub struct Template(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    source: String,
    document: Document,
    calls: Vec<Call>,
}

/// A call of a library function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// The function's [`Signature::id`].
    pub id: usize,
    /// The function's name.
    pub name: String,
    /// The name and the arguments written after it.
    pub span: Range<usize>,
}

impl Template {
    /// Parses `source`, which may call Go's built-ins and the functions of `library`.
    pub fn parse(source: &str, library: &dyn Library) -> Result<Template, Error> {
        Self::parse_with(source, library, &[])
    }

    /// As [`Self::parse`], with a variable declared for each parameter: `$host` for `host`.
    pub fn parse_with(source: &str, library: &dyn Library, parameters: &[&str]) -> Result<Template, Error> {
        let variables: Vec<_> = parameters.iter().map(|name| format!("${name}")).collect();
        let (document, calls) = parse::parse(source, library, &variables)?;
        Ok(Template(Arc::new(Parsed { source: source.to_owned(), document, calls })))
    }

    /// The text that was parsed, which every span points into.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The syntax tree.
    pub fn document(&self) -> &Document {
        &self.0.document
    }

    /// Renders to text, with the outer whitespace trimmed.
    pub fn render(&self, data: &Value, functions: &dyn Functions) -> Result<String, Error> {
        eval::render(self, data, functions, &[]).0.map(|printed| trimmed(printed.text))
    }

    /// Renders with a value for each parameter, to text or to the list or map that is all that it prints.
    /// It also tells how many steps that took.
    pub fn evaluate_with(
        &self,
        data: &Value,
        functions: &dyn Functions,
        arguments: &[Cow<'_, Value>],
    ) -> (Result<Value, Error>, usize) {
        let (printed, steps) = eval::render(self, data, functions, arguments);
        (printed.map(|printed| printed.collection.unwrap_or_else(|| trimmed(printed.text).into())), steps)
    }

    /// Renders to a value. A [single action](Self::is_single_action) keeps its value's type, with
    /// null for a missing value, and so does a list or map that is all that is printed. Anything else
    /// gives text. Text is trimmed either way.
    pub fn evaluate(&self, data: &Value, functions: &dyn Functions) -> Result<Value, Error> {
        let Some(pipeline) = self.single_action() else {
            return self.evaluate_with(data, functions, &[]).0;
        };
        Ok(match eval::evaluate(self, pipeline, data, functions)? {
            Value::String(text) => Value::String(trimmed(text)),
            other => other,
        })
    }

    /// Whether the template is one action that prints a value, outer whitespace and comments aside.
    pub fn is_single_action(&self) -> bool {
        self.single_action().is_some()
    }

    /// Every path of the data that the result can depend on, in source order.
    ///
    /// The result is the same on data pruned to these paths, provided that pruning keeps every key,
    /// element and scalar that lies on the way to one of them.
    pub fn reads(&self) -> Vec<Read> {
        reads::reads(self)
    }

    /// Every call of a library function, in source order.
    pub fn calls(&self) -> Vec<Call> {
        self.0.calls.clone()
    }

    fn single_action(&self) -> Option<&Pipeline> {
        let mut nodes = self.document().main.nodes.iter().filter(|node| !node.is_blank(self.source()));
        match (nodes.next(), nodes.next()) {
            (Some(Node::Action(pipeline)), None) if pipeline.variables.is_empty() => Some(pipeline),
            _ => None,
        }
    }
}

/// Whether `text` holds an action, and so is more than a literal.
pub fn is_template(text: &str) -> bool {
    text.contains("{{")
}

fn trimmed(mut text: String) -> String {
    text.truncate(text.trim_end().len());
    text.drain(..text.len() - text.trim_start().len());
    text
}

//! A parsed template, and the ways to run it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use crate::ast::{Document, Node, Pipeline};
use crate::{Call, Error, Functions, Library, Read, eval, parse, reads};

/// A parsed template. Clones share it.
#[derive(Debug, Clone)]
pub struct Template(Arc<Document>);

impl Template {
    /// Parses `source`, which may call Go's built-ins and the functions of `library`.
    pub fn parse(source: &str, library: &dyn Library) -> Result<Template, Error> {
        Self::parse_with(source, library, &[])
    }

    /// As [`Self::parse`], with a variable declared for each parameter: `$host` for `host`.
    pub fn parse_with(source: &str, library: &dyn Library, parameters: &[&str]) -> Result<Template, Error> {
        let variables: Vec<_> = parameters.iter().map(|name| format!("${name}")).collect();
        let document = parse::parse(source, library, &variables)?;
        Ok(Template(Arc::new(document)))
    }

    /// The text that was parsed, which every span points into.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The syntax tree.
    pub fn document(&self) -> &Document {
        &self.0
    }

    /// Renders to text, with the outer whitespace trimmed.
    pub fn render(&self, data: &Value, functions: &dyn Functions) -> Result<String, Error> {
        eval::render(&self.0, data, functions, &[]).map(|printed| trimmed(printed.text))
    }

    /// Renders for a caller that has to escape the values for another language.
    pub fn interpolate(&self, data: &Value, functions: &dyn Functions) -> Result<eval::Interpolated, Error> {
        eval::interpolate(&self.0, data, functions)
    }

    /// Renders with a value for each parameter, to text or to the list or map that is all that it prints.
    pub fn evaluate_with(
        &self,
        data: &Value,
        functions: &dyn Functions,
        arguments: &[Cow<'_, Value>],
    ) -> Result<Value, Error> {
        let printed = eval::render(&self.0, data, functions, arguments)?;
        Ok(printed.collection.unwrap_or_else(|| trimmed(printed.text).into()))
    }

    /// Renders to a value. A [single action](Self::is_single_action) keeps its value's type, with
    /// null for a missing value, and so does a list or map that is all that is printed. Anything else
    /// gives text. Text is trimmed either way.
    pub fn evaluate(&self, data: &Value, functions: &dyn Functions) -> Result<Value, Error> {
        let Some(pipeline) = self.single_action() else {
            return self.evaluate_with(data, functions, &[]);
        };
        Ok(match eval::evaluate(&self.0, pipeline, data, functions)? {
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
        reads::reads(&self.0)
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

//! A YAML document as a tree in which every key and value has its position.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use crate::{Map, Span, Text};

/// A YAML value. Two nodes are equal if their contents are, wherever they were written.
#[derive(Clone, Default)]
pub struct Node {
    /// Its contents.
    pub kind: NodeKind,
    /// Where it was written.
    pub span: Span,
}

/// The contents of a [`Node`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum NodeKind {
    /// `null`, `~` or nothing.
    #[default]
    Null,
    /// Text, a number or a boolean.
    Scalar(Scalar),
    /// A list.
    List(Vec<Node>),
    /// A map, in file order.
    Map(Map<Node>),
}

/// Text, a number or a boolean.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// As written, without quotes or escapes: `1.10`, `0755`.
    pub text: String,
    /// As typed by YAML: a boolean, a number or a string.
    pub value: Value,
}

/// Whether a template would print this number as `text`. It is true of any value that is not a number.
pub(crate) fn prints_as(value: &serde_json::Value, text: &str) -> bool {
    match value.as_f64() {
        Some(float) if value.is_f64() => float.to_string() == text,
        _ => value.as_number().is_none_or(|number| number.to_string() == text),
    }
}

impl Node {
    /// Turns a bare number that would not print as it was written, such as `1.10` or `007`, into text.
    pub fn keep_spelling(&mut self) {
        if let NodeKind::Scalar(scalar) = &mut self.kind
            && !prints_as(&scalar.value, &scalar.text)
        {
            scalar.value = scalar.text.clone().into();
        }
    }

    /// A string written at `span`.
    pub fn string(text: impl Into<String>, span: Span) -> Self {
        let text = text.into();
        Self { kind: NodeKind::Scalar(Scalar { value: Value::String(text.clone()), text }), span }
    }

    /// A list written at `span`.
    pub fn list(items: Vec<Node>, span: Span) -> Self {
        Self { kind: NodeKind::List(items), span }
    }

    /// A map written at `span`.
    pub fn map(entries: Map<Node>, span: Span) -> Self {
        Self { kind: NodeKind::Map(entries), span }
    }

    /// The same value as JSON.
    pub fn to_json(&self) -> Value {
        match &self.kind {
            NodeKind::Null => Value::Null,
            NodeKind::Scalar(scalar) => scalar.value.clone(),
            NodeKind::List(items) => items.iter().map(Node::to_json).collect(),
            NodeKind::Map(map) => map.iter().map(|(key, node)| (key.value.clone(), node.to_json())).collect(),
        }
    }

    /// The value under `key`, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    /// The text of a scalar, with its position.
    pub fn as_text(&self) -> Option<Text> {
        self.as_str().map(|text| Text::new(text, self.span))
    }

    /// The text of a scalar.
    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Scalar(scalar) => Some(&scalar.text),
            _ => None,
        }
    }

    /// The items of a list.
    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            NodeKind::List(items) => Some(items),
            _ => None,
        }
    }

    /// The entries of a map.
    pub fn as_map(&self) -> Option<&Map<Node>> {
        match &self.kind {
            NodeKind::Map(map) => Some(map),
            _ => None,
        }
    }

    pub(crate) fn as_list_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.kind {
            NodeKind::List(items) => Some(items),
            _ => None,
        }
    }

    /// Its entries, if it is a map.
    pub fn as_map_mut(&mut self) -> Option<&mut Map<Node>> {
        match &mut self.kind {
            NodeKind::Map(map) => Some(map),
            _ => None,
        }
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.as_map_mut()?.get_mut(key)
    }

    /// Removes a key from a map. A null value counts as absent.
    pub(crate) fn take(&mut self, key: &str) -> Option<(Text, Node)> {
        self.as_map_mut()?.shift_remove_entry(key).filter(|(_, node)| !node.is_null())
    }

    /// Calls `visit` on each node at `path`, in which `*` stands for every item of a list or map.
    pub(crate) fn each_at(&mut self, path: &[&str], visit: &mut dyn FnMut(&mut Node)) {
        match (path, &mut self.kind) {
            ([], _) => visit(self),
            (["*", rest @ ..], NodeKind::List(items)) => {
                items.iter_mut().for_each(|item| item.each_at(rest, visit));
            }
            (["*", rest @ ..], NodeKind::Map(map)) => {
                map.values_mut().for_each(|item| item.each_at(rest, visit));
            }
            ([key, rest @ ..], _) => {
                if let Some(inner) = self.get_mut(key) {
                    inner.each_at(rest, visit);
                }
            }
        }
    }

    /// Whether this is a scalar that contains a template.
    pub fn is_template(&self) -> bool {
        self.as_str().is_some_and(|text| text.contains("{{"))
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, NodeKind::Null)
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}

impl JsonSchema for Node {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Any".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}

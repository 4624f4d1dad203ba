//! Checks the objects of `crFiles` against their CRDs, as the API server would: nothing is converted.

use orkestra_core::schema::{Kind, Schema, Shape, validation};
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind, Span};
use serde_json::Value;

use super::values::{below, kind_of, no_such_field, not_in_enum, type_mismatch};
use crate::resolve::KnownKinds;

pub(crate) fn check_samples(samples: &[Node], known_kinds: &KnownKinds, warnings: &mut Vec<Diagnostic>) {
    for node in samples {
        if let Some(defined) = kind_of(node).and_then(|name| known_kinds.crd(&name)) {
            let mut sample = Sample { kind: &defined.kind, warnings };
            sample.node(node, &defined.kind.schema, &defined.written, "");
        }
    }
}

struct Sample<'a> {
    kind: &'a Kind,
    warnings: &'a mut Vec<Diagnostic>,
}

impl Sample<'_> {
    /// `written` is the part of the CRD that `schema` was read from.
    fn node(&mut self, node: &Node, schema: &Schema, written: &Value, path: &str) {
        match (&node.kind, &schema.shape) {
            (NodeKind::Null, _) | (_, Shape::Any) => {}
            (NodeKind::List(items), Shape::List(item)) => {
                for (at, node) in items.iter().enumerate() {
                    self.node(node, item, &written["items"], &format!("{path}[{at}]"));
                }
            }
            (NodeKind::Map(entries), Shape::Object { .. }) => {
                let before = self.warnings.len();
                for (key, _) in entries.iter().filter(|(key, _)| schema.field(key).is_none()) {
                    self.report(key.span, no_such_field(self.kind, &below(path, key), key, schema));
                }
                // A misspelt key is most likely the one that is missing.
                if self.warnings.len() == before {
                    self.required(node, written, path);
                }
                for (key, node) in entries {
                    let Some(field) = schema.field(key) else { continue };
                    let written =
                        written["properties"].get(key.as_str()).unwrap_or(&written["additionalProperties"]);
                    self.node(node, field, written, &below(path, key));
                }
            }
            (NodeKind::Scalar(scalar), shape) if fits(&scalar.value, shape) => {
                if let Some(warning) = not_in_enum(schema, path, &orkestra_template::to_text(&scalar.value)) {
                    self.report(node.span, warning);
                } else if let Some(problem) = validation::problems(written, &scalar.value).first() {
                    self.report(
                        node.span,
                        Diagnostic::warning(Code::BadValue, None, format!("`{path}` {problem}")),
                    );
                }
            }
            (found, shape) => {
                let found = match found {
                    NodeKind::Scalar(scalar) if scalar.value.is_string() => "it is text",
                    NodeKind::Scalar(scalar) if scalar.value.is_boolean() => "it is a boolean",
                    NodeKind::Scalar(_) => "it is a number",
                    NodeKind::List(_) => "it is a list",
                    _ => "it is a map",
                };
                let mut warning = type_mismatch(path, shape, found);
                if *shape == Shape::String && matches!(node.kind, NodeKind::Scalar(_)) {
                    warning = warning.with_help("put it in quotes");
                }
                self.report(node.span, warning);
            }
        }
    }

    fn required(&mut self, node: &Node, written: &Value, path: &str) {
        for key in written["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if node.get(key).is_none() && written["properties"][key].get("default").is_none() {
                let message =
                    format!("the schema of {} requires `{}`", self.kind.type_ref.kind, below(path, key));
                self.report(
                    node.span,
                    Diagnostic::new(Code::MissingField, None, message).with_help(format!("add `{key}`")),
                );
            }
        }
    }

    fn report(&mut self, span: Span, warning: Diagnostic) {
        self.warnings.push(Diagnostic { span: Some(span), ..warning });
    }
}

fn fits(value: &Value, shape: &Shape) -> bool {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    match shape {
        Shape::String => value.is_string(),
        Shape::Integer => is_whole,
        Shape::Number => value.is_number(),
        Shape::Boolean => value.is_boolean(),
        Shape::IntOrString => is_whole || value.is_string(),
        Shape::Quantity => value.is_number() || value.is_string(),
        Shape::Any | Shape::List(_) | Shape::Object { .. } => false,
    }
}

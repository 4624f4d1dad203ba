//! The wording of wrong types and missing keys.

use super::shape::{Block, Shape};
use super::{Place, is_template};
use crate::diagnostic::excerpt;
use crate::{Code, Diagnostic, Node, NodeKind};

pub(super) const NO_TEMPLATE: &str = "this key is read when the Katalog loads, so it takes no template";

/// `` `a`, `b` or `c` ``.
pub(super) fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}

pub(super) fn wrong_type(node: &Node, shape: &Shape, place: Place<'_>) -> Diagnostic {
    let expected = shape.describe();
    let (found, span) = match &node.kind {
        NodeKind::Null => ("empty".to_owned(), node.span),
        NodeKind::Scalar(scalar) if scalar.value.is_string() => {
            (format!("the text `{}`", excerpt(&scalar.text)), node.span)
        }
        NodeKind::Scalar(scalar) => (format!("`{}`", excerpt(&scalar.text)), node.span),
        NodeKind::List(_) => ("a list".to_owned(), place.key_span),
        NodeKind::Map(_) => ("a map".to_owned(), place.key_span),
    };
    let unquoted = crate::yaml::typed(node.as_str().unwrap_or_default());
    let is_quoted = node.as_str().is_some() && node.to_json() != unquoted;
    let help = match (shape, &node.kind) {
        (_, NodeKind::Null) => "fill it in, or remove it".to_owned(),
        _ if is_template(node) => NO_TEMPLATE.to_owned(),
        (Shape::Bool, _) if is_quoted && unquoted.is_boolean() => "remove the quotes".to_owned(),
        (Shape::Number { .. }, _) if is_quoted && unquoted.is_number() => "remove the quotes".to_owned(),
        (Shape::Text { .. }, NodeKind::List(_))
            if matches!(place.key, "in" | "notIn" | "between" | "notBetween") =>
        {
            "write the items as one text with commas between them, such as \"1,2\"".to_owned()
        }
        (Shape::Text { .. }, _) if matches!(place.key, "matchLabels" | "matchExpressions") => {
            format!(
                "a selector here is a flat map of labels, such as `{{app: web}}`, without `{}`",
                place.key
            )
        }
        (_, NodeKind::List(_)) if place.key == "envFrom" => {
            "list the sources by kind: `envFrom: {secretRef: [{name: a}], configMapRef: [{name: b}]}`"
                .to_owned()
        }
        (Shape::Text { .. }, _) => {
            "write one value; put it in quotes if it holds `: `, `[` or `{`".to_owned()
        }
        (Shape::List(_), _) => "start each item on its own line with `- `".to_owned(),
        (Shape::Map(_) | Shape::Block(_), NodeKind::List(_)) => {
            "write `key: value` lines, without `- ` before them".to_owned()
        }
        (Shape::Block(block), _) => format!("write `key: value` lines; {}", keys_of(block)),
        (Shape::Map(_), _) => "write `key: value` lines, indented under it".to_owned(),
        _ => format!("write {expected}"),
    };
    Diagnostic::new(Code::WrongType, span, format!("{} must be {expected}, but it is {found}", place.name()))
        .with_help(help)
}

pub(super) fn keys_of(block: &Block) -> String {
    format!("it takes {}", one_of(block.keys.keys().map(String::as_str)))
}

pub(super) fn missing_key(key: &str, block: &Block, place: Place<'_>) -> Diagnostic {
    let help = match block.keys.get(key) {
        Some(shape @ Shape::Word { .. }) => format!("add `{key}` with {}", shape.describe()),
        _ => format!("add `{key}` and its value"),
    };
    Diagnostic::new(Code::MissingKey, place.key_span, format!("{} has no `{key}`", place.name()))
        .with_help(help)
}

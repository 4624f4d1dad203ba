//! The wording of wrong types and missing keys.

use super::position::Position;
use super::shape::{Block, Shape};
use crate::diagnostic::{excerpt, one_of};
use crate::{Code, Diagnostic, Node, NodeKind};

pub(super) const NO_TEMPLATE: &str = "this key is read when the Katalog loads, so it takes no template";

pub(super) fn wrong_type(node: &Node, shape: &Shape, position: Position<'_>) -> Diagnostic {
    let expected = shape.describe();
    let (found, span) = match &node.kind {
        NodeKind::Null => ("empty".to_owned(), node.span),
        NodeKind::Scalar(scalar) if scalar.value.is_string() => {
            (format!("the text `{}`", excerpt(&scalar.text)), node.span)
        }
        NodeKind::Scalar(scalar) => (format!("`{}`", excerpt(&scalar.text)), node.span),
        NodeKind::List(_) => ("a list".to_owned(), position.key_span),
        NodeKind::Map(_) => ("a map".to_owned(), position.key_span),
    };
    let unquoted = crate::yaml::typed(node.as_str().unwrap_or_default());
    let is_quoted = node.as_str().is_some() && node.to_json() != unquoted;
    let help = match (shape, &node.kind) {
        (_, NodeKind::Null) => "fill it in, or remove it".to_owned(),
        _ if node.is_template() => NO_TEMPLATE.to_owned(),
        (Shape::Bool, _) if is_quoted && unquoted.is_boolean() => "remove the quotes".to_owned(),
        (Shape::Number { .. }, _) if is_quoted && unquoted.is_number() => "remove the quotes".to_owned(),
        (Shape::Text { .. }, NodeKind::List(_))
            if matches!(position.key, "in" | "notIn" | "between" | "notBetween") =>
        {
            "write the items as one text with commas between them, such as \"1,2\"".to_owned()
        }
        (Shape::Text { .. }, _) if matches!(position.key, "matchLabels" | "matchExpressions") => {
            format!(
                "a selector here is a flat map of labels, such as `{{app: web}}`, without `{}`",
                position.key
            )
        }
        (_, NodeKind::List(_)) if position.key == "envFrom" => {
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
    Diagnostic::new(
        Code::WrongType,
        span,
        format!("{} must be {expected}, but it is {found}", position.name()),
    )
    .with_help(help)
}

pub(super) fn keys_of(block: &Block) -> String {
    format!("it takes {}", one_of(block.keys.keys().map(String::as_str)))
}

pub(super) fn missing_key(key: &str, block: &Block, position: Position<'_>) -> Diagnostic {
    let help = match block.keys.get(key) {
        Some(shape @ Shape::Word { .. }) => format!("add `{key}` with {}", shape.describe()),
        _ => format!("add `{key}` and its value"),
    };
    Diagnostic::new(Code::MissingKey, position.key_span, format!("{} has no `{key}`", position.name()))
        .with_help(help)
}

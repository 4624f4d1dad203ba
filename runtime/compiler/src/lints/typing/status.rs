//! Infers the types of the status fields that an entry writes.

use orkestra_core::expr::Text;
use orkestra_core::operator::steps::StatusField;
use orkestra_core::schema::{Schema, Shape};
use orkestra_katalog::model::{self, ValueType};
use serde_json::Value;

use super::checker::Checker;

/// An empty value clears a field of any type, so it takes the type of another item that writes the field.
pub(super) fn types(checker: &Checker<'_>, fields: &[StatusField]) -> Vec<Schema> {
    let clears = |field: &StatusField| matches!(&field.value, Text::Literal(text) if text.is_empty());
    let infer = |field: &StatusField| {
        let writes_it = |other: &&StatusField| !clears(other) && other.path.starts_with(&field.path);
        match fields.iter().find(writes_it).filter(|_| clears(field)) {
            Some(other) if other.path == field.path => type_of(checker, other),
            Some(_) => Shape::Object { fields: Default::default(), others: None }.into(),
            None => type_of(checker, field),
        }
    };
    fields.iter().map(infer).collect()
}

fn type_of(checker: &Checker<'_>, field: &StatusField) -> Schema {
    let shape = match (field.cast, &field.value) {
        (Some(ValueType::String), _) => Shape::String,
        (Some(ValueType::Int), _) => Shape::Integer,
        (Some(ValueType::Float), _) => Shape::Number,
        (Some(ValueType::Bool), _) => Shape::Boolean,
        (cast, Text::Template { span, .. }) => match checker.type_at(*span).known() {
            Some(known) if cast.is_none() || known.schema.shape != Shape::String => {
                known.schema.shape.clone()
            }
            _ => Shape::Any,
        },
        (cast, Text::Literal(text)) => {
            let fields = &checker.declared.entry.operator_box.emit.status.fields;
            let is_bare = |written: &model::StatusField| {
                let span = written.value.span;
                checker.sources.text(span.file).get(span.start as usize..span.end as usize) == Some(text)
            };
            let is_typed =
                cast.is_some() || fields.iter().any(|one| one.path.span == field.span && is_bare(one));
            // `1.10` is a version, and would not print as it is written.
            match serde_json::from_str::<Value>(text)
                .ok()
                .filter(|value| is_typed && format!("{value}") == *text)
            {
                Some(Value::Bool(_)) => Shape::Boolean,
                Some(Value::Number(number)) if number.is_f64() => Shape::Number,
                Some(Value::Number(_)) => Shape::Integer,
                _ => Shape::String,
            }
        }
    };
    shape.into()
}

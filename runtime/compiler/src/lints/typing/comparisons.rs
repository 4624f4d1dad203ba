//! Finds comparisons whose outcome the types decide, in templates and in conditions.

use orkestra_core::json;
use orkestra_core::schema::{Schema, Shape};
use orkestra_katalog::model::{Condition, Operator};
use orkestra_katalog::{Code, Diagnostic, Text};
use orkestra_template::ast::Builtin;
use orkestra_template::{is_template, to_text};

use super::checker::Checker;
use super::ty::{Known, Ty, is_collection};
use crate::suggest::suggest;

/// What is wrong with `eq`, `lt` and the like, which convert only `"true"` and `"false"`.
pub(super) fn compare(builtin: Builtin, left: &Ty, right: &Ty) -> Option<Diagnostic> {
    let (left, right) = (left.known()?, right.known()?);
    let spells_boolean = |one: &Known, other: &Known| {
        one.schema.shape == Shape::Boolean
            && other.literal.as_ref().is_some_and(|text| text == "true" || text == "false")
    };
    if matches!(builtin, Builtin::Eq | Builtin::Ne)
        && (spells_boolean(left, right) || spells_boolean(right, left))
    {
        return None;
    }
    let is_float = |known: &Known| known.literal.as_ref().is_some_and(serde_json::Value::is_f64);
    let help = [(left, right), (right, left)].into_iter().find_map(|(one, other)| {
        Some(match (&one.schema.shape, &other.schema.shape) {
            (shape, _) if is_collection(shape) => {
                "compare an element or the `len`; to test for empty, use `not`"
            }
            (Shape::String, Shape::Integer | Shape::Number | Shape::Boolean) if one.literal.is_some() => {
                "write the value without quotes"
            }
            (Shape::String, Shape::Integer | Shape::Number | Shape::Boolean) if other.literal.is_some() => {
                "write the value in quotes, or convert the text with `toInt` or `toBool`"
            }
            (Shape::String, Shape::Integer | Shape::Number | Shape::Boolean)
            | (Shape::Boolean, Shape::Integer | Shape::Number) => {
                "convert one side with `toString`, `toInt` or `toBool`"
            }
            // What a function gives may compare with any number.
            (Shape::Integer, Shape::Number) if is_float(other) && !one.owner.is_empty() => {
                "write a whole number, or use `toFloat`"
            }
            (Shape::Number, Shape::Integer) if other.literal.is_some() && !one.owner.is_empty() => {
                "it fails for a fraction: use `toFloat`, and write the number with a point"
            }
            _ => return None,
        })
    });
    if let Some(help) = help {
        let message = format!(
            "`{}` cannot compare these: {}, and {}",
            builtin.name(),
            left.described(),
            right.described()
        );
        return Some(Diagnostic::new(Code::Comparison, None, message).with_help(help));
    }
    let (field, value) = if left.literal.is_some() { (right, left) } else { (left, right) };
    let value = value.literal.as_ref().filter(|_| matches!(builtin, Builtin::Eq | Builtin::Ne))?;
    never_is(field, &to_text(value))
}

/// A warning if no value of this type prints as `text`. The empty text is fine, because a missing value
/// prints so.
fn never_is(known: &Known, text: &str) -> Option<Diagnostic> {
    let warning = Diagnostic::new(
        Code::Comparison,
        None,
        format!("`{}` is never `{}`", known.shown, json::shorten(text, 80)),
    );
    match known.schema.shape {
        _ if text.is_empty() => None,
        Shape::Boolean if !matches!(text, "true" | "false") => {
            Some(warning.with_help("it is `true` or `false`"))
        }
        Shape::Integer | Shape::Number if text.parse::<f64>().is_err() => {
            Some(warning.with_help(format!("it is {}", known.schema.shape.described())))
        }
        _ => outside_enum(&known.schema, text, warning),
    }
}

/// Returns `warning`, with the allowed values, if the schema has an `enum` that does not contain `text`.
pub(super) fn outside_enum(schema: &Schema, text: &str, warning: Diagnostic) -> Option<Diagnostic> {
    let allowed: Vec<_> = schema.one_of.iter().map(to_text).collect();
    let is_allowed = |value: &str| {
        value == text || (schema.shape == Shape::Number && value.parse::<f64>().ok() == text.parse().ok())
    };
    if allowed.is_empty() || allowed.iter().any(|value| is_allowed(value)) {
        return None;
    }
    let warning = warning.with_help("use a value of the field's `enum`");
    Some(suggest(warning, text, allowed.iter().map(|value| &**value)))
}

pub(super) fn check_condition(checker: &mut Checker<'_>, condition: &Condition) {
    let named = condition.operator.as_ref().map_or(Operator::Equals, |operator| operator.value);
    let tests: Vec<_> =
        condition.comparisons().chain(condition.value.iter().map(|value| (named, value))).collect();
    check_bounds(checker, &tests);
    let ty = condition.field.as_ref().map(|field| checker.type_at(field.span)).unwrap_or_default();
    let Some(known) = ty.known() else { return };
    let shape = &known.schema.shape;
    for (operator, operand) in tests {
        let warning = match operator {
            Operator::Equals | Operator::NotEquals if !is_template(operand) => never_is(known, operand),
            Operator::In | Operator::NotIn if !is_template(operand) => {
                operand.split(',').find_map(|item| never_is(known, item.trim()))
            }
            Operator::Gt
            | Operator::Gte
            | Operator::Lt
            | Operator::Lte
            | Operator::Between
            | Operator::NotBetween
                if is_collection(shape) || *shape == Shape::Boolean =>
            {
                let help = match shape {
                    Shape::Boolean => "test it with `equals: true`".to_owned(),
                    _ => format!("to test its size, write `field: \"{{{{ len {} }}}}\"`", known.shown),
                };
                let message = format!("this test needs a number, but {}", known.described());
                Some(Diagnostic::new(Code::Comparison, None, message).with_help(help))
            }
            _ => None,
        };
        warning.into_iter().for_each(|warning| checker.report(operand.span, warning));
    }
}

/// Reports a lower and an upper bound that no number satisfies.
fn check_bounds(checker: &mut Checker<'_>, tests: &[(Operator, &Text)]) {
    let (mut lows, mut highs) = (Vec::new(), Vec::new());
    for &(operator, operand) in tests {
        let bound =
            |text: &str, is_open: bool| Some((text.trim().parse::<f64>().ok()?, is_open, operand.span));
        match (operator, operand.split_once(',')) {
            (Operator::Gt | Operator::Gte, _) => lows.extend(bound(operand, operator == Operator::Gt)),
            (Operator::Lt | Operator::Lte, _) => highs.extend(bound(operand, operator == Operator::Lt)),
            (Operator::Between | Operator::NotBetween, Some((low, high))) => {
                let ends = bound(low, false).zip(bound(high, false));
                if let Some((low, high)) = ends.filter(|(low, high)| low.0 > high.0) {
                    lows.push(low);
                    highs.push(high);
                }
            }
            _ => {}
        }
    }
    for (low, low_is_open, span) in lows {
        let excludes =
            |(high, is_open, _): &&(f64, bool, _)| low > *high || (low == *high && (low_is_open || *is_open));
        if let Some((high, ..)) = highs.iter().find(excludes) {
            let message = format!("no number lies between the lower bound {low} and the upper bound {high}");
            let help = "swap the bounds; for a value outside a range, use `notBetween`";
            checker.report(span, Diagnostic::new(Code::Comparison, None, message).with_help(help));
        }
    }
}

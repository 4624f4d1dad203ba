//! Checks of single values: words, booleans, numbers and durations.

use serde_json::Value;

use super::messages;
use super::position::Position;
use super::shape::Shape;
use crate::diagnostic::{excerpt, one_of};
use crate::report::Report;
use crate::{Code, Diagnostic, Node, did_you_mean, parse_duration};

/// Checks a scalar, and returns whether to keep it.
pub(super) fn check(node: &mut Node, shape: &Shape, position: Position<'_>, report: &mut Report) -> bool {
    let problem = match (shape, node.to_json()) {
        (Shape::Word { words, any_case }, _) => return word(node, words, *any_case, position, report),
        (Shape::Text { format }, _) => text(node, format, position),
        (Shape::Bool, Value::Bool(_)) => None,
        (&Shape::Number { whole, min, max }, Value::Number(number)) if !(whole && number.is_f64()) => {
            let value = number.as_f64().unwrap_or_default();
            let bound = if value < min { format!("at least {min}") } else { format!("at most {max}") };
            (value < min || value > max).then(|| {
                Diagnostic::new(Code::BadValue, node.span, format!("{} cannot be {number}", position.name()))
                    .with_help(format!("write a number that is {bound}"))
            })
        }
        _ => Some(messages::wrong_type(node, shape, position)),
    };
    problem.map(|problem| report.add(problem)).is_none()
}

fn text(node: &mut Node, format: &str, position: Position<'_>) -> Option<Diagnostic> {
    let written = node.as_str().unwrap_or_default();
    match format {
        "boolean-or-template" | "go-duration-or-template" if node.is_template() => None,
        "go-duration-or-template" if written.is_empty() => None,
        "go-duration-or-never" if written == "never" => None,
        "integer-or-template" | "yes-no-or-template" if written.is_empty() || node.is_template() => None,
        "integer-or-template" => written.parse::<i64>().is_err().then(|| {
            let shape = Shape::Number { whole: true, min: f64::NEG_INFINITY, max: f64::INFINITY };
            messages::wrong_type(node, &shape, position).with_help("write a whole number or a template")
        }),
        "yes-no-or-template" => {
            let mut words = ["true", "false", "yes", "no", "1", "0"].into_iter();
            (!words.any(|word| word.eq_ignore_ascii_case(written))).then(|| {
                messages::wrong_type(node, &Shape::Bool, position)
                    .with_help("write `true`, `false` or a template")
            })
        }
        "boolean-or-template" => match crate::yaml::typed(written) {
            Value::Bool(flag) => {
                *node = Node::string(flag.to_string(), node.span);
                None
            }
            _ => Some(
                messages::wrong_type(node, &Shape::Bool, position)
                    .with_help("write `true`, `false` or a template"),
            ),
        },
        "go-duration" | "go-duration-or-never" | "go-duration-or-template" => {
            let help = match format {
                _ if node.is_template() => messages::NO_TEMPLATE,
                "go-duration-or-never" => "write a duration such as `30s` or `1h30m`, or `never`",
                _ => "write a duration such as `30s` or `1h30m`",
            };
            parse_duration(written)
                .err()
                .map(|why| Diagnostic::new(Code::BadDuration, node.span, why).with_help(help))
        }
        _ => None,
    }
}

fn word(
    node: &mut Node,
    words: &[String],
    any_case: bool,
    position: Position<'_>,
    report: &mut Report,
) -> bool {
    let written = node.as_str().unwrap_or_default();
    let words = || words.iter().map(String::as_str);
    let exact = words().find(|word| *word == written || (any_case && word.eq_ignore_ascii_case(written)));
    if exact.is_none() && report.is_full() {
        return false;
    }
    let meant = exact.or_else(|| did_you_mean(written, words()));
    if exact.is_none() {
        let help = match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if node.is_template() => messages::NO_TEMPLATE.to_owned(),
            None => format!("write {}", one_of(words())),
        };
        let message = format!("`{}` is not a value of `{}`", excerpt(written), excerpt(position.key));
        report.add(Diagnostic::new(Code::BadValue, node.span, message).with_help(help));
    }
    meant.map(|meant| *node = Node::string(meant, node.span)).is_some()
}

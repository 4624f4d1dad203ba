//! The values that an input takes: `enum`, `min` and `max`.

use serde_json::Value;

use crate::diagnostic::excerpt;
use crate::model::{Input, InputType};
use crate::report::Report;
use crate::{Code, Diagnostic, Span, parse_duration};

/// Reports a `min` or `max` that no value could be compared with.
pub(super) fn check_bounds(input: &Input, report: &mut Report) {
    for bound in [&input.min, &input.max].into_iter().flatten() {
        if magnitude(input, bound).is_none() {
            let help = match input.r#type {
                Some(InputType::Duration) => "give a duration, such as `30s` or `1h30m`",
                Some(InputType::Int | InputType::Float) => "give a number",
                _ => "`min` and `max` need the `type` `int`, `float` or `duration`",
            };
            let message =
                format!("`{}` is no bound for the input `{}`", excerpt(bound), excerpt(&input.name));
            report.add(Diagnostic::new(Code::BadValue, bound.span, message).with_help(help));
        }
    }
}

pub(super) fn check_value(input: &Input, value: &Value, span: Span, report: &mut Report) {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if let Some(wanted) = broken_limit(input, &text).filter(|_| !value.is_null()) {
        let message = format!("`{}` is not a value of the input `{}`", excerpt(&text), excerpt(&input.name));
        report.add(Diagnostic::new(Code::BadValue, span, message).with_help(format!("give it {wanted}")));
    }
}

fn broken_limit(input: &Input, text: &str) -> Option<String> {
    let words: Vec<_> = input.r#enum.iter().map(|word| word.as_str()).collect();
    if !(words.is_empty() || words.contains(&text)) {
        return Some(format!("one of `{}`", words.join("`, `")));
    }
    let given = magnitude(input, text)?;
    let min = input.min.as_ref().filter(|min| magnitude(input, min).is_some_and(|min| given < min));
    let max = input.max.as_ref().filter(|max| magnitude(input, max).is_some_and(|max| given > max));
    min.map(|min| format!("at least `{}`", excerpt(min)))
        .or(max.map(|max| format!("at most `{}`", excerpt(max))))
}

fn magnitude(input: &Input, text: &str) -> Option<f64> {
    match input.r#type? {
        InputType::Duration => parse_duration(text).ok().map(|duration| duration.as_secs_f64()),
        InputType::Int | InputType::Float => text.parse().ok().filter(|number: &f64| number.is_finite()),
        _ => None,
    }
}

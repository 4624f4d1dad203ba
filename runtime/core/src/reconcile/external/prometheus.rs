//! Instant queries to Prometheus: values become PromQL text and nothing more, and the reply becomes `result`.

use orkestra_template::Interpolated;
use serde_json::{Value, json};

use crate::expr::{Scope, Text};
use crate::json;

pub(super) const QUERY_PATH: [&str; 3] = ["api", "v1", "query"];

/// A query that is a single action is taken whole, since its author has left all of it to that value.
pub(super) fn render_query(query: &Text, scope: &Scope<'_>) -> Result<String, String> {
    match query {
        Text::Template { template, .. } if query.is_untrusted() && !template.is_single_action() => {
            escape(&query.interpolate(scope)?).map_err(|problem| query.error(scope, problem))
        }
        _ => query.render(scope),
    }
}

/// Where a PromQL text has ended.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Expression,
    /// After `=~` or `!~`.
    BeforeRegex,
    String(Literal),
    /// Right after a backslash in a string.
    Escape(Literal),
    Comment,
}

#[derive(Clone, Copy, PartialEq)]
struct Literal {
    quote: char,
    is_regex: bool,
}

impl Place {
    fn after(self, text: &str) -> Self {
        text.chars().fold(self, |place, letter| match (place, letter) {
            (Self::Expression | Self::BeforeRegex, '"' | '\'' | '`') => {
                Self::String(Literal { quote: letter, is_regex: place == Self::BeforeRegex })
            }
            (Self::Expression | Self::BeforeRegex, '#') => Self::Comment,
            (Self::Expression, '~') => Self::BeforeRegex,
            (Self::BeforeRegex, _) if !letter.is_whitespace() => Self::Expression,
            (Self::Comment, '\n' | '\r') => Self::Expression,
            (Self::String(literal), _) if literal.quote == letter => Self::Expression,
            (Self::String(literal), '\\') if literal.quote != '`' => Self::Escape(literal),
            (Self::Escape(literal), _) => Self::String(literal),
            _ => place,
        })
    }
}

fn escape(rendered: &Interpolated) -> Result<String, &'static str> {
    let (mut query, mut place, mut end) = (String::new(), Place::Expression, 0);
    for range in &rendered.values {
        let (written, value) = (&rendered.text[end..range.start], &rendered.text[range.clone()]);
        (place, end) = (place.after(written), range.end);
        query += written;
        let is_in_regex = matches!(place, Place::String(Literal { is_regex: true, .. }));
        let value = if is_in_regex { regex::escape(value) } else { value.to_owned() };
        match place {
            Place::String(Literal { quote: quote @ ('"' | '\''), .. }) => {
                let escaped = value.replace('\\', r"\\").replace('\n', r"\n");
                query += &escaped.replace(quote, &format!("\\{quote}"));
            }
            Place::String(Literal { quote, .. }) if !value.contains(quote) => query += &value,
            Place::Expression | Place::BeforeRegex | Place::Comment if is_one_token(&value) => {
                query += &value
            }
            _ => {
                return Err(
                    "a value would change the query's structure: outside double quotes it must be one name, \
                            number, duration or quoted text",
                );
            }
        }
    }
    Ok((query + &rendered.text[end..]).trim().to_owned())
}

fn is_one_token(value: &str) -> bool {
    let is_word = value.chars().all(|letter| letter.is_ascii_alphanumeric() || "_:.".contains(letter));
    is_word
        || value.parse::<f64>().is_ok()
        || (value.starts_with('"') && serde_json::from_str::<String>(value).is_ok())
}

/// Adds `result` and `raw` to what an HTTP call gives, and Prometheus' own words to its `error`.
pub(super) fn add_result(call: &mut Value) {
    let (reply, failure) = (call["json"].clone(), json::text(call, &["error"]));
    let sample = |sample: &Value| sample[1].as_str().map(str::to_owned);
    let (result, said) = (&reply["data"]["result"], json::shorten(json::text(&reply, &["error"]), 300));
    let outcome = match json::text(&reply, &["data", "resultType"]) {
        _ if !said.is_empty() => Err(format!("Prometheus says: {said}")),
        _ if !failure.is_empty() => Err(failure.to_owned()),
        "scalar" | "string" => Ok(sample(result)),
        "vector" => Ok(sample(&result[0]["value"])),
        "matrix" => Err("the query gives a range; wrap it in a function such as `max_over_time`".into()),
        // A call that was not made, or one that a simulation's `skipExternal` has answered.
        _ if call["body"] == "" => Ok(None),
        _ => Err("the reply is not that of Prometheus' query API; `url` must be the server's own".into()),
    };
    call["raw"] = if outcome.is_ok() && reply.is_object() { reply } else { json!({}) };
    call["result"] = outcome.clone().ok().flatten().unwrap_or_default().into();
    call["error"] = outcome.err().unwrap_or_default().into();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_value(before: &str, value: &str, after: &str) -> Result<String, &'static str> {
        let values = Vec::from_iter(Some(before.len()..before.len() + value.len()));
        escape(&Interpolated { text: format!("{before}{value}{after}"), values })
    }

    #[test]
    fn a_value_stays_inside_its_string_or_is_one_token() {
        for (before, value, after, query) in [
            (r#"up{a=""#, r#"x"} or secret{b="\"#, r#""}"#, Some(r#"up{a="x\"} or secret{b=\"\\"}"#)),
            ("up{a='", "x'\"\n", "'}", Some(r#"up{a='x\'"\n'}"#)),
            (r#"up{a="\"",b="#, r#""x""#, "}", Some(r#"up{a="\"",b="x"}"#)),
            (r#"up{a=~ "x-"#, ".*", r#".+"}"#, Some(r#"up{a=~ "x-\\.\\*.+"}"#)),
            (r#"up{a=~"x",b=""#, ".*", r#""}"#, Some(r#"up{a=~"x",b=".*"}"#)),
            ("up{a=~", r#""x|y""#, "}", Some(r#"up{a=~"x|y"}"#)),
            ("rate(up[", "5m", "])", Some("rate(up[5m])")),
            ("up > ", "-1.5", "", Some("up > -1.5")),
            ("up > ", "0 or secret", "", None),
            ("up{a=", r#""x"} or secret{b="y""#, "}", None),
            ("up{a=`", "x`} or secret{b=`", "`}", None),
            ("# it's\nup > ", "0 or secret", "", None),
            ("up # ", "\nor secret", "", None),
            (r#"up{a="\"#, r#""} or secret"#, "", None),
        ] {
            assert_eq!(with_value(before, value, after).ok().as_deref(), query, "{before}{value}{after}");
        }
    }
}

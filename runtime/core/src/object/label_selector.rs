//! A Kubernetes label selector.

use std::collections::BTreeSet;
use std::fmt;

use orkestra_katalog::shorthand::scalar_text;
use orkestra_katalog::{is_label_key, is_label_value};
use serde_json::Value;

use crate::json;

/// Requirements that an object's labels must all meet. The default selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct LabelSelector(BTreeSet<Requirement>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Requirement {
    key: String,
    is_negated: bool,
    /// Absent if any value will do.
    values: Option<BTreeSet<String>>,
}

impl Requirement {
    /// No object has an invalid value, and such a text must not become part of a request.
    fn new(key: &str, is_negated: bool, values: Option<Vec<String>>) -> Self {
        let values = values.map(|all| all.into_iter().filter(|value| is_label_value(value)).collect());
        Self { key: key.to_owned(), is_negated, values }
    }

    fn of_expression(expression: &Value) -> Result<Self, String> {
        only_keys(expression, &["key", "operator", "values"])?;
        let values = match &expression["values"] {
            Value::Null => Vec::new(),
            Value::Array(values) => values.iter().map(value_text).collect::<Result<_, _>>()?,
            value => vec![value_text(value)?],
        };
        let key = checked_key(json::text(expression, &["key"]))?;
        match json::text(expression, &["operator"]) {
            operator @ ("In" | "NotIn") => Ok(Self::new(key, operator == "NotIn", Some(values))),
            operator @ ("Exists" | "DoesNotExist") if values.is_empty() => {
                Ok(Self::new(key, operator == "DoesNotExist", None))
            }
            operator @ ("Exists" | "DoesNotExist") => Err(format!("{operator} takes no `values`")),
            other => Err(format!("the operator {} is not In, NotIn, Exists or DoesNotExist", shown(other))),
        }
    }

    fn is_met_by(&self, labels: &Value) -> bool {
        let is_listed = |value: &str| self.values.as_ref().is_none_or(|values| values.contains(value));
        labels[&self.key].as_str().is_some_and(is_listed) != self.is_negated
    }

    fn has_no_value(&self) -> bool {
        self.values.as_ref().is_some_and(BTreeSet::is_empty)
    }
}

impl LabelSelector {
    /// The selector of the objects that have this label.
    pub fn of(key: &str, value: &str) -> Self {
        Self([Requirement::new(key, false, Some(vec![value.to_owned()]))].into())
    }

    /// Reads `matchLabels` and `matchExpressions`, or a bare map of labels as a Service has it.
    pub fn parse(selector: &Value) -> Result<Self, String> {
        const KEYS: [&str; 2] = ["matchLabels", "matchExpressions"];
        let is_bare = selector.as_object().is_some_and(|map| {
            map.iter().all(|(key, value)| value.is_string() && !KEYS.contains(&key.as_str()))
        });
        if !is_bare {
            only_keys(selector, &KEYS)?;
        }
        let (labels, expressions) = (if is_bare { selector } else { &selector[KEYS[0]] }, &selector[KEYS[1]]);
        if !(labels.is_null() || labels.is_object()) || !(expressions.is_null() || expressions.is_array()) {
            return Err("`matchLabels` must be a map, and `matchExpressions` a list".into());
        }
        let labels = json::entries(labels).map(|(key, value)| {
            Ok(Requirement::new(checked_key(key)?, false, Some(vec![value_text(value)?])))
        });
        let expressions = json::items(expressions).iter().map(Requirement::of_expression);
        labels.chain(expressions).collect::<Result<_, _>>().map(Self)
    }

    /// As [`Self::parse`], for a selector that someone wrote as a whole. Kubernetes refuses an `In` or a `NotIn`
    /// without values there, and the latter would select everything.
    pub fn parse_whole(selector: &Value) -> Result<Self, String> {
        let parsed = Self::parse(selector)?;
        for expression in json::items(&selector["matchExpressions"]) {
            let (operator, values) = (json::text(expression, &["operator"]), &expression["values"]);
            if operator.ends_with("In") && (values.is_null() || values.as_array().is_some_and(Vec::is_empty))
            {
                return Err(format!("{operator} needs `values`"));
            }
        }
        Ok(parsed)
    }

    /// The selector of the objects that both select.
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        self
    }

    /// Whether it selects an object with this `metadata.labels`.
    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|requirement| requirement.is_met_by(labels))
    }

    /// Whether it leaves out every object that has this label.
    pub fn rejects(&self, key: &str, value: &Value) -> bool {
        let labels = Value::from_iter([(key, value_text(value).unwrap_or_default())]);
        self.0.iter().any(|requirement| requirement.key == key && !requirement.is_met_by(&labels))
    }

    /// The labels that every selected object has, sorted. Indexes are keyed by them.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter(|requirement| !requirement.is_negated).filter_map(|requirement| {
            let values = requirement.values.as_ref().filter(|values| values.len() == 1)?;
            Some((requirement.key.as_str(), values.first()?.as_str()))
        })
    }
}

/// As the API server takes it.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |requirement @ Requirement { key, is_negated, values }: &Requirement| match values {
            // The server reads `in ()` as the empty value.
            _ if requirement.has_no_value() => (!is_negated).then(|| format!("{key},!{key}")),
            None => Some(format!("{}{key}", if *is_negated { "!" } else { "" })),
            Some(values) => Some(match (Vec::from_iter(values.iter().cloned()).as_slice(), is_negated) {
                ([only], false) => format!("{key}={only}"),
                (all, false) => format!("{key} in ({})", all.join(",")),
                (all, true) => format!("{key} notin ({})", all.join(",")),
            }),
        };
        f.write_str(&self.0.iter().filter_map(term).collect::<Vec<_>>().join(","))
    }
}

/// A misspelt key would select more than was meant.
fn only_keys(value: &Value, known: &[&str]) -> Result<(), String> {
    let keys = || format!("`{}`", known.join("`, `"));
    let map =
        value.as_object().ok_or_else(|| format!("a selector needs a map here, with the keys {}", keys()))?;
    match map.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!("a selector has no key {} here, only {}", shown(key), keys())),
        None => Ok(()),
    }
}

fn checked_key(key: &str) -> Result<&str, String> {
    if is_label_key(key) { Ok(key) } else { Err(format!("{} is not a label's key", shown(key))) }
}

fn value_text(value: &Value) -> Result<String, String> {
    let text = value.as_str().map(str::to_owned).or_else(|| scalar_text(value).map(String::from));
    text.ok_or_else(|| "a label's value must be text".to_owned())
}

/// Not in double quotes, which would be redacted: a selector never depends on a Secret.
fn shown(text: &str) -> String {
    format!("`{}`", json::shorten(text, 80).escape_debug())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn expression(operator: &str, key: &str, values: Value) -> Value {
        json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
    }

    #[test]
    fn it_selects_and_is_spelt_as_the_api_server_has_it() {
        let labels = json!({"a": "1", "b": ""});
        for (selector, text, selects) in [
            (json!({}), "", true),
            (json!({"a": "1"}), "a=1", true),
            (json!({"matchLabels": {"a": 1, "b": ""}}), "a=1,b=", true),
            (json!({"matchLabels": {"a": "1,b"}}), "a,!a", false),
            (expression("In", "a", json!(["2", "1"])), "a in (1,2)", true),
            (expression("In", "b", json!([])), "b,!b", false),
            (expression("NotIn", "a", json!(["1"])), "a notin (1)", false),
            (expression("NotIn", "c", json!(["1"])), "c notin (1)", true),
            (expression("NotIn", "b", json!([])), "", true),
            (expression("Exists", "b", Value::Null), "b", true),
            (expression("DoesNotExist", "b", Value::Null), "!b", false),
        ] {
            let parsed = LabelSelector::parse(&selector).unwrap();
            assert_eq!((&*parsed.to_string(), parsed.matches(&labels)), (text, selects), "{selector}");
        }
    }

    #[test]
    fn what_is_not_understood_is_refused_rather_than_selecting_more() {
        for (selector, problem) in [
            (json!("a=1"), "needs a map"),
            (json!({"matchLabel": {"a": "1"}}), "no key `matchLabel`"),
            (json!({"matchLabels": "a"}), "must be a map"),
            (json!({"matchLabels": {"a,b": "1"}}), "not a label's key"),
            (json!({"matchLabels": {"a": {}}}), "must be text"),
            (expression("in", "a", json!(["1"])), "the operator `in`"),
            (expression("Exists", "a", json!(["1"])), "takes no `values`"),
            (expression("NotIn", "a", Value::Null), "NotIn needs `values`"),
            (expression("In", "a", json!([])), "In needs `values`"),
        ] {
            let error = LabelSelector::parse_whole(&selector).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }
}

//! Functions on the result of a call with `protocol: prometheus`.

use serde_json::Value;

use crate::arguments::{Arguments, items};
use crate::function::function;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "promValue call",
            ResultType::Text,
            "The scalar, or the value of the first series; empty if there is none.",
            ("{{ promValue .external.backlog }}", "120"),
            |a| Ok(a.map(0)?["result"].as_str().unwrap_or_default().into()),
        ),
        function(
            "promSum call",
            ResultType::Text,
            "The sum of all series; empty if there is none.",
            ("{{ promSum .external.backlog }}", "127.5"),
            |a| fold(a, |sum, value| sum + value),
        ),
        function(
            "promMax call",
            ResultType::Text,
            "The greatest value of any series; empty if there is none.",
            ("{{ promMax .external.backlog }}", "120"),
            |a| fold(a, f64::max),
        ),
        function(
            "promSeriesCount call",
            ResultType::Integer,
            "How many series there are. A scalar counts as one.",
            ("{{ promSeriesCount .external.backlog }}", "2"),
            |a| Ok(values(a)?.len().into()),
        ),
        function(
            "promAboveThreshold call n",
            ResultType::Boolean,
            "Whether `promValue` is above `n`; false if there is no value.",
            ("{{ promAboveThreshold .external.backlog 100 }}", "true"),
            |a| compare(a, f64::gt),
        ),
        function(
            "promBelowThreshold call n",
            ResultType::Boolean,
            "Whether `promValue` is below `n`; false if there is no value.",
            ("{{ promBelowThreshold .external.backlog 100 }}", "false"),
            |a| compare(a, f64::lt),
        ),
        function(
            "promLabelValues call label",
            ResultType::Text,
            "The value of a label in each series that has it, joined by commas.",
            (r#"{{ promLabelValues .external.backlog "queue" }}"#, "mail,print"),
            |a| {
                let label = a.text(1)?;
                let series = items(&a.map(0)?["raw"]["data"]["result"]).iter();
                Ok(Vec::from_iter(series.filter_map(|one| one["metric"][&*label].as_str())).join(",").into())
            },
        ),
    ]
}

/// Prometheus writes a sample as its time and then its value, as text. A scalar is one such pair.
fn values(a: &Arguments) -> Result<Vec<f64>, Error> {
    let result = &a.map(0)?["raw"]["data"]["result"];
    let samples = items(result).iter().map(|series| &series["value"]).chain([result]);
    Ok(samples.filter_map(|sample| sample[1].as_str()?.parse().ok()).collect())
}

fn fold(a: &Arguments, combine: fn(f64, f64) -> f64) -> Result<Value, Error> {
    let text = |value: f64| {
        if value.is_infinite() { format!("{value:+}").replace('i', "I") } else { value.to_string() }
    };
    Ok(values(a)?.into_iter().reduce(combine).map(text).unwrap_or_default().into())
}

fn compare(a: &Arguments, holds: fn(&f64, &f64) -> bool) -> Result<Value, Error> {
    let threshold = a.number(1)?.float();
    Ok(values(a)?.first().is_some_and(|value| holds(value, &threshold)).into())
}

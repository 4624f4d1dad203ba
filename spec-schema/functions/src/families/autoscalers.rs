//! Functions on HorizontalPodAutoscalers.

use serde_json::Value;

use super::readers::{CONDITIONS, count, has_true_condition, integer};
use crate::function::function;
use crate::{Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    const CURRENT: &[&str] = &["status", "currentReplicas"];
    const DESIRED: &[&str] = &["status", "desiredReplicas"];
    const MAX: &[&str] = &["spec", "maxReplicas"];
    vec![
        function(
            "hpaCurrentReplicas obj",
            ResultType::Integer,
            "`status.currentReplicas`.",
            ("{{ hpaCurrentReplicas .children.hpa }}", "3"),
            integer,
        )
        .reads(&[CURRENT]),
        function(
            "hpaDesiredReplicas obj",
            ResultType::Integer,
            "`status.desiredReplicas`.",
            ("{{ hpaDesiredReplicas .children.hpa }}", "5"),
            integer,
        )
        .reads(&[DESIRED]),
        function(
            "hpaMinReplicas obj",
            ResultType::Integer,
            "`spec.minReplicas`, or 1.",
            ("{{ hpaMinReplicas .children.hpa }}", "2"),
            |a| Ok(count(a, 0, 1)?.into()),
        )
        .reads(&[&["spec", "minReplicas"]]),
        function(
            "hpaMaxReplicas obj",
            ResultType::Integer,
            "`spec.maxReplicas`.",
            ("{{ hpaMaxReplicas .children.hpa }}", "10"),
            integer,
        )
        .reads(&[MAX]),
        function(
            "hpaAbleToScale obj",
            ResultType::Boolean,
            "Whether `AbleToScale` is `True`.",
            ("{{ hpaAbleToScale .children.hpa }}", "true"),
            |a| has_true_condition(a, "AbleToScale").map(Value::from),
        )
        .reads(CONDITIONS),
        function(
            "hpaScalingActive obj",
            ResultType::Boolean,
            "Whether `ScalingActive` is `True`.",
            ("{{ hpaScalingActive .children.hpa }}", "true"),
            |a| has_true_condition(a, "ScalingActive").map(Value::from),
        )
        .reads(CONDITIONS),
        function(
            "hpaScalingLimited obj",
            ResultType::Boolean,
            "Whether `ScalingLimited` is `True`.",
            ("{{ hpaScalingLimited .children.hpa }}", "false"),
            |a| has_true_condition(a, "ScalingLimited").map(Value::from),
        )
        .reads(CONDITIONS),
        function(
            "hpaAtMax obj",
            ResultType::Boolean,
            "Whether the current replicas have reached the maximum.",
            ("{{ hpaAtMax .children.hpa }}", "false"),
            |a| Ok((1..=count(a, 0, 0)?).contains(&count(a, 1, 0)?).into()),
        )
        .reads(&[CURRENT, MAX]),
        function(
            "hpaScaling obj",
            ResultType::Boolean,
            "Whether scaling is active and the current replicas are not the desired ones.",
            ("{{ hpaScaling .children.hpa }}", "true"),
            |a| Ok((has_true_condition(a, "ScalingActive")? && count(a, 0, 0)? != count(a, 1, 0)?).into()),
        )
        .reads(&[CURRENT, DESIRED, &["status", "conditions"]]),
    ]
}

//! Functions on Nodes.

use serde_json::Value;

use super::readers::{CONDITIONS, condition_text, each, has_true_condition, text};
use crate::function::function;
use crate::{Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "nodeReady obj",
            ResultType::Boolean,
            "Whether the Node's `Ready` is `True`.",
            ("{{ nodeReady .cross.node }}", "true"),
            |a| has_true_condition(a, "Ready").map(Value::from),
        )
        .reads(CONDITIONS),
        function(
            "nodeCondition obj type",
            ResultType::Text,
            "The condition's status: `True`, `False` or `Unknown`.",
            (r#"{{ nodeCondition .cross.node "DiskPressure" }}"#, "False"),
            |a| condition_text(a, "status"),
        )
        .reads(CONDITIONS),
        function(
            "nodeAllocatableCPU obj",
            ResultType::Text,
            "`status.allocatable.cpu`.",
            ("{{ nodeAllocatableCPU .cross.node }}", "3920m"),
            text,
        )
        .reads(&[&["status", "allocatable", "cpu"]]),
        function(
            "nodeAllocatableMemory obj",
            ResultType::Text,
            "`status.allocatable.memory`.",
            ("{{ nodeAllocatableMemory .cross.node }}", "15Gi"),
            text,
        )
        .reads(&[&["status", "allocatable", "memory"]]),
        function(
            "nodeTaints obj",
            ResultType::Text,
            "The keys of the taints, joined by commas.",
            ("{{ nodeTaints .cross.node }}", "gpu, spot"),
            |a| each(a, "key"),
        )
        .reads(&[&["spec", "taints"]]),
    ]
}

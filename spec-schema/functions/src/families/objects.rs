//! Functions on an object of any kind.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::readers::{
    CONDITIONS, and_existence, condition_text, count, exists, has_true_condition, integer, integer_of,
    is_set, text, text_of,
};
use crate::arguments::{Arguments, same};
use crate::function::{Paths, function};
use crate::readiness::{self, Readiness};
use crate::{Error, Function, ResultType};

const LABELS: Paths = &[&["metadata", "labels"]];
const ANNOTATIONS: Paths = &[&["metadata", "annotations"]];
const OWNERS: Paths = &[&["metadata", "ownerReferences"]];
const STATUS: Paths = &[&["status"]];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "ready obj",
            ResultType::Boolean,
            "Whether the object exists and is ready, as for `after` and the `Ready` condition.",
            ("{{ ready .children.job }}", "true"),
            ready,
        )
        .reads(ready_paths()),
        function(
            "resourceExists obj",
            ResultType::Boolean,
            "Whether the child or `cross` object exists; for a plural key, whether any does.",
            ("{{ resourceExists .children.secret }}", "false"),
            |a| Ok(any_exists(a.map(0)?).into()),
        )
        .reads(and_existence!()),
        function(
            "isTerminating obj",
            ResultType::Boolean,
            "Whether the object is being deleted.",
            ("{{ isTerminating . }}", "false"),
            |a| Ok(is_set(a.field(0)?).into()),
        )
        .reads(&[&["metadata", "deletionTimestamp"]]),
        function(
            "isSynced obj",
            ResultType::Boolean,
            "Whether the object exists and its `observedGeneration` is current.",
            ("{{ isSynced .children.deployment }}", "true"),
            |a| Ok((exists(a.map(0)?) && count(a, 0, 0)? == count(a, 1, 0)?).into()),
        )
        .reads(and_existence!(&["metadata", "generation"], &["status", "observedGeneration"])),
        function(
            "get obj keys...",
            ResultType::Any,
            "The value at this path of keys and list indexes; missing if there is none.",
            (r#"{{ get .children.deployment "status" "readyReplicas" }}"#, "2"),
            get,
        )
        .indexes(),
        function(
            "meta obj",
            ResultType::Map,
            "`metadata`, or an empty map.",
            ("{{ (meta .).name }}", "shop"),
            map,
        )
        .reads(&[&["metadata"]]),
        function(
            "spec obj",
            ResultType::Map,
            "`spec`, or an empty map.",
            ("{{ (spec .children.deployment).replicas }}", "3"),
            map,
        )
        .reads(&[&["spec"]]),
        function(
            "status obj",
            ResultType::Map,
            "`status`, or an empty map.",
            ("{{ (status .).phase }}", "Running"),
            map,
        )
        .reads(STATUS),
        function(
            "labels obj",
            ResultType::Map,
            "The labels, or an empty map.",
            ("{{ labels . | toJson }}", r#"{"shard":"7","team":"web"}"#),
            map,
        )
        .reads(LABELS),
        function(
            "annotations obj",
            ResultType::Map,
            "The annotations, or an empty map.",
            ("{{ annotations . | len }}", "1"),
            map,
        )
        .reads(ANNOTATIONS),
        function(
            "resourceName obj",
            ResultType::Text,
            "`metadata.name`.",
            ("{{ resourceName .children.job }}", "shop-migrate"),
            text,
        )
        .reads(&[&["metadata", "name"]]),
        function(
            "resourceNamespace obj",
            ResultType::Text,
            "`metadata.namespace`.",
            ("{{ resourceNamespace . }}", "prod"),
            text,
        )
        .reads(&[&["metadata", "namespace"]]),
        function(
            "resourceUID obj",
            ResultType::Text,
            "`metadata.uid`.",
            ("{{ resourceUID . }}", "5f1c9a7e"),
            text,
        )
        .reads(&[&["metadata", "uid"]]),
        function(
            "resourceVersion obj",
            ResultType::Text,
            "`metadata.resourceVersion`.",
            ("{{ resourceVersion . }}", "8841"),
            text,
        )
        .reads(&[&["metadata", "resourceVersion"]]),
        function(
            "creationTimestamp obj",
            ResultType::Text,
            "`metadata.creationTimestamp`.",
            ("{{ creationTimestamp . }}", "2026-03-04T09:00:00Z"),
            text,
        )
        .reads(&[&["metadata", "creationTimestamp"]]),
        function(
            "generation obj",
            ResultType::Integer,
            "`metadata.generation`.",
            ("{{ generation . }}", "4"),
            integer,
        )
        .reads(&[&["metadata", "generation"]]),
        function(
            "observedGeneration obj",
            ResultType::Integer,
            "`status.observedGeneration`.",
            ("{{ observedGeneration . }}", "3"),
            integer,
        )
        .reads(&[&["status", "observedGeneration"]]),
        function("phase obj", ResultType::Text, "`status.phase`.", ("{{ phase . }}", "Running"), text)
            .reads(&[&["status", "phase"]]),
        function(
            "ownerKind obj",
            ResultType::Text,
            "The kind of the first owner.",
            ("{{ ownerKind .children.deployment }}", "Website"),
            |a| Ok(text_of(&a.field(0)?[0]["kind"])),
        )
        .reads(OWNERS),
        function(
            "ownerName obj",
            ResultType::Text,
            "The name of the first owner.",
            ("{{ ownerName .children.deployment }}", "shop"),
            |a| Ok(text_of(&a.field(0)?[0]["name"])),
        )
        .reads(OWNERS),
        function(
            "getLabel obj key",
            ResultType::Text,
            "A label's value.",
            (r#"{{ getLabel . "team" }}"#, "web"),
            entry_text,
        )
        .reads(LABELS),
        function(
            "getLabelInt obj key",
            ResultType::Integer,
            "A label's value as an integer; 0 if it is not set.",
            (r#"{{ getLabelInt . "shard" }}"#, "7"),
            entry_integer,
        )
        .reads(LABELS),
        function(
            "hasLabel obj key",
            ResultType::Boolean,
            "Whether a label is set and not `\"\"`.",
            (r#"{{ hasLabel . "tier" }}"#, "false"),
            has_entry,
        )
        .reads(LABELS),
        function(
            "labelMatches obj pairs...",
            ResultType::Boolean,
            "Whether the object has all these labels, given as keys and values.",
            (r#"{{ labelMatches . "team" "web" "shard" "7" }}"#, "true"),
            label_matches,
        )
        .reads(LABELS),
        function(
            "getAnnotation obj key",
            ResultType::Text,
            "An annotation's value.",
            (r#"{{ getAnnotation . "example.com/weight" }}"#, "20"),
            entry_text,
        )
        .reads(ANNOTATIONS),
        function(
            "getAnnotationInt obj key",
            ResultType::Integer,
            "An annotation's value as an integer; 0 if it is not set.",
            (r#"{{ getAnnotationInt . "example.com/retries" }}"#, "0"),
            entry_integer,
        )
        .reads(ANNOTATIONS),
        function(
            "hasAnnotation obj key",
            ResultType::Boolean,
            "Whether an annotation is set and not `\"\"`.",
            (r#"{{ hasAnnotation . "example.com/weight" }}"#, "true"),
            has_entry,
        )
        .reads(ANNOTATIONS),
        function(
            "getStatus obj key",
            ResultType::Text,
            "A field of `status` as text; `\"\"` for a list or a map.",
            (r#"{{ getStatus . "phase" }}"#, "Running"),
            entry_text,
        )
        .reads(STATUS),
        function(
            "hasStatus obj key",
            ResultType::Boolean,
            "Whether a field of `status` is set, and not `\"\"` or an empty list or map.",
            (r#"{{ hasStatus . "phase" }}"#, "true"),
            has_entry,
        )
        .reads(STATUS),
        function(
            "hasCondition obj type",
            ResultType::Boolean,
            "Whether the condition is `True`.",
            (r#"{{ hasCondition .children.job "Complete" }}"#, "true"),
            |a| has_true_condition(a, &a.text(1)?).map(Value::from),
        )
        .reads(CONDITIONS),
        function(
            "conditionReason obj type",
            ResultType::Text,
            "The condition's reason.",
            (r#"{{ conditionReason . "Ready" }}"#, "Waiting"),
            |a| condition_text(a, "reason"),
        )
        .reads(CONDITIONS),
        function(
            "conditionMessage obj type",
            ResultType::Text,
            "The condition's message.",
            (r#"{{ conditionMessage . "Ready" }}"#, "2 of 3 replicas are ready"),
            |a| condition_text(a, "message"),
        )
        .reads(CONDITIONS),
        function(
            "resourceCPU obj",
            ResultType::Text,
            "`spec.resources.requests.cpu`.",
            ("{{ resourceCPU . }}", "250m"),
            text,
        )
        .reads(&[&["spec", "resources", "requests", "cpu"]]),
        function(
            "resourceMemory obj",
            ResultType::Text,
            "`spec.resources.requests.memory`.",
            ("{{ resourceMemory . }}", "512Mi"),
            text,
        )
        .reads(&[&["spec", "resources", "requests", "memory"]]),
    ]
}

/// Whether it is an object, or a map of children by name with one in it.
fn any_exists(value: &Value) -> bool {
    let is_child = |(name, child): (&String, &Value)| child["metadata"]["name"] == *name;
    exists(value) || value.as_object().into_iter().flatten().any(is_child)
}

fn ready(a: &Arguments) -> Result<Value, Error> {
    let object = a.map(0)?;
    Ok((exists(object) && readiness::in_cluster(object, a.host) == Readiness::Ready).into())
}

/// What `ready` may read, whatever the kind. A function's paths cannot step into a list, so they stop there.
fn ready_paths() -> Paths {
    static PATHS: LazyLock<Vec<&[&str]>> = LazyLock::new(|| {
        const OWN: Paths = and_existence!(&["apiVersion"]);
        let up_to_list =
            |path: &'static [&'static str]| path.split(|step| *step == "*").next().unwrap_or(path);
        let mut paths: Vec<_> =
            readiness::paths_of_any_kind().map(up_to_list).chain(OWN.iter().copied()).collect();
        paths.sort_unstable();
        paths.dedup();
        paths
    });
    &PATHS
}

fn get(a: &Arguments) -> Result<Value, Error> {
    let mut value = a.value(0);
    for at in 1..a.values.len() {
        value = match value {
            Value::Array(items) if a.value(at).is_number() => a.element(items, at)?,
            _ => &value[&*a.text(at)?],
        };
    }
    Ok(value.clone())
}

fn map(a: &Arguments) -> Result<Value, Error> {
    Ok(a.field(0)?.as_object().map_or_else(Map::new, Map::clone).into())
}

fn entry<'a>(a: &Arguments<'a>) -> Result<&'a Value, Error> {
    Ok(&a.field(0)?[&*a.text(1)?])
}

fn entry_text(a: &Arguments) -> Result<Value, Error> {
    entry(a).map(text_of)
}

fn entry_integer(a: &Arguments) -> Result<Value, Error> {
    Ok(integer_of(entry(a)?)?.into())
}

fn has_entry(a: &Arguments) -> Result<Value, Error> {
    Ok(is_set(entry(a)?).into())
}

fn label_matches(a: &Arguments) -> Result<Value, Error> {
    let labels = a.field(0)?;
    let mut all = true;
    for (key, value) in a.pairs(1)? {
        all &= labels.get(&*a.text(key)?).is_some_and(|label| same(label, a.value(value)));
    }
    Ok(all.into())
}

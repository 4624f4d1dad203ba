//! Notes on an object of any kind, and the readers that the notes on single kinds share.
//!
//! A reader takes its value from the paths that its note declares, so the two cannot drift apart.

use std::sync::LazyLock;

use orkestra_template::to_text;
use serde_json::{Map, Value};

use super::arguments::{Arguments, quoted, same, scalar_text};
use super::math::Number;
use super::strings::joined;
use super::{Note, Outcome, Paths, note};
use crate::readiness::{self, Readiness, is_true};

pub(super) const CONDITIONS: Paths = &[&["status", "conditions"]];
const LABELS: Paths = &[&["metadata", "labels"]];
const ANNOTATIONS: Paths = &[&["metadata", "annotations"]];
const OWNERS: Paths = &[&["metadata", "ownerReferences"]];
const STATUS: Paths = &[&["status"]];

/// These paths, then those that [`exists`] reads.
macro_rules! and_existence {
    ($($path:expr),*) => {
        &[$($path,)* &["_placeholder"], &["found"], &["kind"], &["metadata", "name"]]
    };
}
pub(super) use and_existence;

pub(super) fn notes() -> Vec<Note> {
    vec![
        note(
            "ready obj",
            "Whether the object exists and is ready, by the rules that `after` and the `Ready` condition \
             use.",
            ("{{ ready .children.job }}", "true"),
            ready,
        )
        .reads(ready_paths()),
        note(
            "resourceExists obj",
            "Whether the child or the `cross` read was found; of a plural key, whether any child was.",
            ("{{ resourceExists .children.secret }}", "false"),
            |a| Ok(any_exists(a.map(0)?).into()),
        )
        .reads(and_existence!()),
        note(
            "isTerminating obj",
            "Whether the object is being deleted.",
            ("{{ isTerminating . }}", "false"),
            |a| Ok(is_set(a.field(0)?).into()),
        )
        .reads(&[&["metadata", "deletionTimestamp"]]),
        note(
            "isSynced obj",
            "Whether the object exists and its observed generation is its generation.",
            ("{{ isSynced .children.deployment }}", "true"),
            |a| Ok((exists(a.map(0)?) && count(a, 0, 0)? == count(a, 1, 0)?).into()),
        )
        .reads(and_existence!(&["metadata", "generation"], &["status", "observedGeneration"])),
        note(
            "get obj keys...",
            "What lies under these keys and list indexes; missing if a step is.",
            (r#"{{ get .children.deployment "status" "readyReplicas" }}"#, "2"),
            get,
        )
        .indexes(),
        note("meta obj", "`metadata`, or an empty map.", ("{{ (meta .).name }}", "shop"), map)
            .reads(&[&["metadata"]]),
        note(
            "spec obj",
            "`spec`, or an empty map.",
            ("{{ (spec .children.deployment).replicas }}", "3"),
            map,
        )
        .reads(&[&["spec"]]),
        note("status obj", "`status`, or an empty map.", ("{{ (status .).phase }}", "Running"), map)
            .reads(STATUS),
        note(
            "labels obj",
            "The labels, or an empty map.",
            ("{{ labels . | toJson }}", r#"{"shard":"7","team":"web"}"#),
            map,
        )
        .reads(LABELS),
        note("annotations obj", "The annotations, or an empty map.", ("{{ annotations . | len }}", "1"), map)
            .reads(ANNOTATIONS),
        note(
            "resourceName obj",
            "`metadata.name`.",
            ("{{ resourceName .children.job }}", "shop-migrate"),
            text,
        )
        .reads(&[&["metadata", "name"]]),
        note("resourceNamespace obj", "`metadata.namespace`.", ("{{ resourceNamespace . }}", "prod"), text)
            .reads(&[&["metadata", "namespace"]]),
        note("resourceUID obj", "`metadata.uid`.", ("{{ resourceUID . }}", "5f1c9a7e"), text)
            .reads(&[&["metadata", "uid"]]),
        note("resourceVersion obj", "`metadata.resourceVersion`.", ("{{ resourceVersion . }}", "8841"), text)
            .reads(&[&["metadata", "resourceVersion"]]),
        note(
            "creationTimestamp obj",
            "`metadata.creationTimestamp`.",
            ("{{ creationTimestamp . }}", "2026-03-04T09:00:00Z"),
            text,
        )
        .reads(&[&["metadata", "creationTimestamp"]]),
        note("generation obj", "`metadata.generation`.", ("{{ generation . }}", "4"), integer)
            .reads(&[&["metadata", "generation"]]),
        note(
            "observedGeneration obj",
            "`status.observedGeneration`.",
            ("{{ observedGeneration . }}", "3"),
            integer,
        )
        .reads(&[&["status", "observedGeneration"]]),
        note("phase obj", "`status.phase`.", ("{{ phase . }}", "Running"), text)
            .reads(&[&["status", "phase"]]),
        note(
            "ownerKind obj",
            "The kind of the first owner.",
            ("{{ ownerKind .children.deployment }}", "Website"),
            |a| Ok(text_of(&a.field(0)?[0]["kind"])),
        )
        .reads(OWNERS),
        note(
            "ownerName obj",
            "The name of the first owner.",
            ("{{ ownerName .children.deployment }}", "shop"),
            |a| Ok(text_of(&a.field(0)?[0]["name"])),
        )
        .reads(OWNERS),
        note("getLabel obj key", "A label's value.", (r#"{{ getLabel . "team" }}"#, "web"), entry_text)
            .reads(LABELS),
        note(
            "getLabelInt obj key",
            "A label's value as an integer; 0 if it is not set.",
            (r#"{{ getLabelInt . "shard" }}"#, "7"),
            entry_integer,
        )
        .reads(LABELS),
        note(
            "hasLabel obj key",
            "Whether a label is set and not `\"\"`.",
            (r#"{{ hasLabel . "tier" }}"#, "false"),
            has_entry,
        )
        .reads(LABELS),
        note(
            "labelMatches obj pairs...",
            "Whether each key and value, given in turn, is among the labels.",
            (r#"{{ labelMatches . "team" "web" "shard" "7" }}"#, "true"),
            label_matches,
        )
        .reads(LABELS),
        note(
            "getAnnotation obj key",
            "An annotation's value.",
            (r#"{{ getAnnotation . "example.com/weight" }}"#, "20"),
            entry_text,
        )
        .reads(ANNOTATIONS),
        note(
            "getAnnotationInt obj key",
            "An annotation's value as an integer; 0 if it is not set.",
            (r#"{{ getAnnotationInt . "example.com/retries" }}"#, "0"),
            entry_integer,
        )
        .reads(ANNOTATIONS),
        note(
            "hasAnnotation obj key",
            "Whether an annotation is set and not `\"\"`.",
            (r#"{{ hasAnnotation . "example.com/weight" }}"#, "true"),
            has_entry,
        )
        .reads(ANNOTATIONS),
        note(
            "getStatus obj key",
            "A field of `status` as text; `\"\"` for a list or a map.",
            (r#"{{ getStatus . "phase" }}"#, "Running"),
            entry_text,
        )
        .reads(STATUS),
        note(
            "hasStatus obj key",
            "Whether a field of `status` is set, and not `\"\"` or an empty list or map.",
            (r#"{{ hasStatus . "phase" }}"#, "true"),
            has_entry,
        )
        .reads(STATUS),
        note(
            "hasCondition obj type",
            "Whether the condition is `True`.",
            (r#"{{ hasCondition .children.job "Complete" }}"#, "true"),
            |a| holds(a, &a.text(1)?).map(Value::from),
        )
        .reads(CONDITIONS),
        note(
            "conditionReason obj type",
            "The condition's reason.",
            (r#"{{ conditionReason . "Ready" }}"#, "Waiting"),
            |a| condition_text(a, "reason"),
        )
        .reads(CONDITIONS),
        note(
            "conditionMessage obj type",
            "The condition's message.",
            (r#"{{ conditionMessage . "Ready" }}"#, "2 of 3 replicas are ready"),
            |a| condition_text(a, "message"),
        )
        .reads(CONDITIONS),
        note("resourceCPU obj", "`spec.resources.requests.cpu`.", ("{{ resourceCPU . }}", "250m"), text)
            .reads(&[&["spec", "resources", "requests", "cpu"]]),
        note(
            "resourceMemory obj",
            "`spec.resources.requests.memory`.",
            ("{{ resourceMemory . }}", "512Mi"),
            text,
        )
        .reads(&[&["spec", "resources", "requests", "memory"]]),
    ]
}

/// False for null, for the stand-in of a missing child and for a `cross` read that found nothing.
pub(super) fn exists(object: &Value) -> bool {
    let found = &object["found"];
    let has_identity = found == true || is_set(&object["kind"]) || is_set(&object["metadata"]["name"]);
    has_identity && found != false && object["_placeholder"] != true
}

/// Whether it is an object, or a map of children by name with one in it.
fn any_exists(value: &Value) -> bool {
    let is_child = |(name, child): (&String, &Value)| child["metadata"]["name"] == *name;
    exists(value) || value.as_object().into_iter().flatten().any(is_child)
}

/// A scalar as text; `""` for anything else.
pub(super) fn text_of(value: &Value) -> Value {
    scalar_text(value).unwrap_or_default().into()
}

/// The values that are set, joined by commas.
pub(super) fn list_text<'a>(values: impl Iterator<Item = &'a Value>) -> Outcome {
    joined(values.filter_map(scalar_text).filter(|text| !text.is_empty()), ", ")
}

/// Reads the first declared path as text.
pub(super) fn text(a: &Arguments) -> Outcome {
    Ok(text_of(a.field(0)?))
}

/// Reads the first declared path as an integer.
pub(super) fn integer(a: &Arguments) -> Outcome {
    Ok(count(a, 0, 0)?.into())
}

/// The integer at the `nth` declared path, or `unset`.
pub(super) fn count(a: &Arguments, nth: usize, unset: i64) -> Result<i64, String> {
    let value = a.field(nth)?;
    if value.is_null() { Ok(unset) } else { integer_of(value) }
}

pub(super) fn integer_of(value: &Value) -> Result<i64, String> {
    let integer = Number::of(value).and_then(Number::whole).and_then(|whole| whole.try_into().ok());
    integer.ok_or_else(|| format!("the object holds {} where an integer belongs", quoted(&to_text(value))))
}

/// Whether the condition of this type is `True`.
pub(super) fn holds(a: &Arguments, kind: &str) -> Result<bool, String> {
    Ok(readiness::condition(a.map(0)?, kind).is_some_and(is_true))
}

/// A key of the condition whose type is the second argument.
pub(super) fn condition_text(a: &Arguments, key: &str) -> Outcome {
    Ok(readiness::condition(a.map(0)?, &a.text(1)?).map_or_else(|| "".into(), |found| text_of(&found[key])))
}

/// Unlike for `notEmpty`, 0 and false are values.
pub(super) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

fn ready(a: &Arguments) -> Outcome {
    let object = a.map(0)?;
    Ok((exists(object) && readiness::in_cluster(object, a.host) == Readiness::Ready).into())
}

/// What `ready` may read, whatever the kind. A note's paths cannot step into a list, so they stop there.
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

fn get(a: &Arguments) -> Outcome {
    let mut value = a.value(0);
    for at in 1..a.values.len() {
        value = match value {
            Value::Array(items) if a.value(at).is_number() => a.element(items, at)?,
            _ => &value[&*a.text(at)?],
        };
    }
    Ok(value.clone())
}

fn map(a: &Arguments) -> Outcome {
    Ok(a.field(0)?.as_object().map_or_else(Map::new, Map::clone).into())
}

fn entry<'a>(a: &Arguments<'a>) -> Result<&'a Value, String> {
    Ok(&a.field(0)?[&*a.text(1)?])
}

fn entry_text(a: &Arguments) -> Outcome {
    entry(a).map(text_of)
}

fn entry_integer(a: &Arguments) -> Outcome {
    Ok(integer_of(entry(a)?)?.into())
}

fn has_entry(a: &Arguments) -> Outcome {
    Ok(is_set(entry(a)?).into())
}

fn label_matches(a: &Arguments) -> Outcome {
    let labels = a.field(0)?;
    let mut all = true;
    for (key, value) in a.pairs(1)? {
        all &= labels.get(&*a.text(key)?).is_some_and(|label| same(label, a.value(value)));
    }
    Ok(all.into())
}

//! The `matchConditions` of the webhooks. The API server evaluates them itself, so what they let through passes even
//! while the runtime is down.

use orkestra_core::operator::Restrictions;
use orkestra_core::well_known::{DELETION_PROTECTION, PREFIXES, STRICT_MODE_EXEMPT};
use serde_json::{Value, json};

/// kube-controller-manager acts under its own name, unless it is set up with an account for each controller.
const MANAGER: &str = "system:kube-controller-manager";
const GARBAGE_COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";
const NAMESPACE_CONTROLLER: &str = "system:serviceaccount:kube-system:namespace-controller";

fn condition(name: &str, expression: impl Into<String>) -> Value {
    json!({"name": name, "expression": expression.into()})
}

/// The same as `review::Request::is_judged`.
pub(super) fn is_judged() -> Value {
    let is_theirs = PREFIXES.map(|prefix| format!("!k.startsWith('{prefix}')")).join(" && ");
    let metadata = |map: &str| {
        let [new, old] = ["object", "oldObject"]
            .map(|cr| format!("(has({cr}.metadata.{map}) ? {cr}.metadata.{map} : {{}})"));
        differs(&new, &old, &is_theirs)
    };
    let content = differs("object", "oldObject", "k != 'metadata' && k != 'status'");
    let (labels, annotations) = (metadata("labels"), metadata("annotations"));
    condition(
        "changes-more-than-bookkeeping",
        format!(
            "oldObject == null || {content} || (!has(oldObject.metadata.deletionTimestamp) && ({labels} || {annotations}))"
        ),
    )
}

/// Whether two maps differ in a key `k` that meets a test.
fn differs(new: &str, old: &str, test: &str) -> String {
    format!(
        "{new}.exists(k, {test} && (!(k in {old}) || {new}[k] != {old}[k])) || {old}.exists(k, {test} && !(k in {new}))"
    )
}

pub(super) fn is_excluded_namespace(restrictions: &Restrictions) -> Value {
    let covers = |patterns: &[String]| {
        let test = |pattern: &String| match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
            (Some(prefix), _) => format!("request.namespace.startsWith({})", json!(prefix)),
            (None, Some(suffix)) => format!("request.namespace.endsWith({})", json!(suffix)),
            (None, None) => format!("request.namespace == {}", json!(pattern)),
        };
        (!patterns.is_empty()).then(|| Vec::from_iter(patterns.iter().map(test)).join(" || "))
    };
    let not_allowed = covers(&restrictions.allowed_namespaces).map(|allowed| format!("!({allowed})"));
    let tests = not_allowed.into_iter().chain(covers(&restrictions.restricted_namespaces));
    condition("namespace-is-excluded", Vec::from_iter(tests).join(" || "))
}

/// The opposite, if the operator keeps out of any namespace.
pub(super) fn is_included_namespace(restrictions: &Restrictions) -> Option<Value> {
    let excluded = is_excluded_namespace(restrictions);
    let test = excluded["expression"].as_str().filter(|test| !test.is_empty())?;
    Some(condition("namespace-is-included", format!("!({test})")))
}

/// Lets through garbage collection, which deletes by uid, and the emptying of the runtime's own namespace.
pub(super) fn is_protected_deletion(home: Option<&str>) -> Vec<Value> {
    let is_by = |controller: &str| format!("request.userInfo.username in ['{controller}', '{MANAGER}']");
    let by_uid = "has(request.options.preconditions) && has(request.options.preconditions.uid)";
    let mut conditions = vec![
        condition("is-not-terminating", "!has(oldObject.metadata.deletionTimestamp)"),
        condition("is-not-garbage-collection", format!("!({} && {by_uid})", is_by(GARBAGE_COLLECTOR))),
    ];
    conditions.extend(home.map(|home| {
        let is_home = format!("has(request.namespace) && request.namespace == '{home}'");
        condition("is-not-an-uninstall", format!("!({} && {is_home})", is_by(NAMESPACE_CONTROLLER)))
    }));
    conditions
}

/// `by_default` says whether the object is protected without a label.
pub(super) fn lifts_protection(by_default: bool) -> Value {
    let has = |cr: &str, key: &str, value: &str| {
        let labels = format!("{cr}.metadata.labels");
        format!("(has({labels}) && '{key}' in {labels} && {labels}['{key}'] == '{value}')")
    };
    let is_open = |cr: &str| match by_default {
        true => has(cr, DELETION_PROTECTION, "false"),
        false => format!("!{}", has(cr, DELETION_PROTECTION, "true")),
    };
    let (was_open, is_open, is_exempt) =
        (is_open("oldObject"), is_open("object"), has("object", STRICT_MODE_EXEMPT, "true"));
    condition("lifts-the-protection", format!("!({was_open}) && {is_open} && !{is_exempt}"))
}

pub(super) fn is_named(names: &[String]) -> Value {
    condition("is-one-of-ours", format!("oldObject.metadata.name in {}", json!(names)))
}

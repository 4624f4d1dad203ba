//! Turns the writes of a dry run into pairs of objects for `diff`, without the API server's bookkeeping and
//! without Secrets' values.

use std::sync::Arc;

use orkestra_core::explain::{Inspection, State};
use orkestra_core::expr::Secrets;
use orkestra_core::object::drift::is_secret;
use orkestra_core::{Object, ObjectRef, json, well_known};
use serde_json::{Map, Value};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The metadata that the API server maintains.
const BOOKKEEPING: [&str; 5] = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

/// The sum of a reconcile's writes to one object.
#[derive(Clone)]
pub struct Edit {
    /// The object that is written.
    pub target: ObjectRef,
    /// What is there now.
    pub before: Option<Arc<Object>>,
    /// What would be there.
    pub after: Option<Arc<Object>>,
    /// The body that was applied, if that is shown instead of `after`.
    pub sent: Option<Value>,
    /// Whether the object would be deleted and created again.
    pub replaces: bool,
}

/// What would happen to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// It does not exist.
    Create,
    /// It is changed in target.
    Change,
    /// It is deleted and created again.
    Replace,
    /// It is deleted.
    Prune,
}

/// One object that would change.
#[derive(Debug)]
pub struct Difference {
    /// Its kind and key.
    pub object: String,
    /// What would happen to it.
    pub action: Action,
    /// Null if it does not exist.
    pub before: Value,
    /// Null if it would not exist.
    pub after: Value,
}

impl Edit {
    fn sides(&self) -> [Value; 2] {
        let [mut before, after] = [&self.before, &self.after]
            .map(|side| side.as_ref().map(|object| object.value()).unwrap_or_default());
        let fields = self.before.as_ref().and_then(|object| object.our_fields()).unwrap_or_default();
        match &self.sent {
            _ if after.is_null() => {
                json::remove(&mut before, &["status"]);
                [before, after]
            }
            Some(sent) => [ours(&before, sent, &fields), sent.clone()],
            None => [before, after],
        }
    }
}

/// What the edits of a dry run would change. There is nothing to show if it left out a step.
pub(super) fn of(inspection: &Inspection, edits: Vec<Edit>) -> Vec<Difference> {
    if inspection.summary().state == State::NotEvaluated {
        return Vec::new();
    }
    let mut secrets = inspection.secrets();
    let sides: Vec<_> = edits.iter().map(Edit::sides).collect();
    for (_, sides) in edits.iter().zip(&sides).filter(|(edit, _)| is_secret(&edit.target.kind)) {
        sides.iter().for_each(|side| secrets.add_data(&side["data"]));
    }
    let difference = |(edit, sides): (&Edit, [Value; 2])| {
        let [mut before, mut after] = sides.map(tidy);
        let action = match (&before, &after) {
            _ if edit.replaces => Action::Replace,
            _ if before == after => return None,
            (Value::Null, _) => Action::Create,
            (_, Value::Null) => Action::Prune,
            _ => Action::Change,
        };
        if is_secret(&edit.target.kind) {
            for key in ["data", "stringData"] {
                mask_values(before.get_mut(key), after.get_mut(key));
            }
        }
        redact(Some(&mut before), Some(&mut after), &secrets);
        Some(Difference { object: edit.target.to_string(), action, before, after })
    };
    edits.iter().zip(sides).filter_map(difference).collect()
}

fn tidy(mut object: Value) -> Value {
    for key in BOOKKEEPING {
        json::remove(&mut object, &["metadata", key]);
    }
    if let Some(labels) = object.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.retain(|key, _| !well_known::is_unhashed(key));
    }
    for key in [well_known::HASH, LAST_APPLIED] {
        json::remove(&mut object, &["metadata", "annotations", key]);
    }
    if object["metadata"]["annotations"].as_object().is_some_and(Map::is_empty) {
        json::remove(&mut object, &["metadata", "annotations"]);
    }
    object.sort_all_objects();
    object
}

/// The parts of a live value that we set now, or did before by `fields`, our entry in `managedFields`.
fn ours(live: &Value, sent: &Value, fields: &Value) -> Value {
    let has_parts = fields.as_object().is_some_and(|fields| !fields.is_empty());
    match live {
        Value::Object(map) if has_parts || (sent.is_object() && fields.is_null()) => (map.iter())
            .map(|(key, value)| (key, value, &fields[format!("f:{key}")]))
            .filter(|(key, _, fields)| sent.get(key).is_some() || !fields.is_null())
            .map(|(key, value, fields)| (key.clone(), ours(value, &sent[key], fields)))
            .collect(),
        Value::Array(items) => {
            let keyed: Vec<(Map<String, Value>, &Value)> = (fields.as_object().into_iter().flatten())
                .filter_map(|(key, inner)| Some((serde_json::from_str(key.strip_prefix("k:")?).ok()?, inner)))
                .collect();
            let item = |(at, item): (usize, &Value)| {
                let own = keyed.iter().find(|(keys, _)| keys.iter().all(|(key, value)| item[key] == *value));
                (own.is_some() || keyed.is_empty())
                    .then(|| ours(item, &sent[at], own.map_or(&Value::Null, |(_, inner)| inner)))
            };
            items.iter().enumerate().filter_map(item).collect()
        }
        _ => live.clone(),
    }
}

/// Hides every value of two maps, and still shows which of them differ.
fn mask_values<'a>(mut before: Option<&'a mut Value>, mut after: Option<&'a mut Value>) {
    let [old, new] = [&before, &after].map(|side| side.as_deref().cloned().unwrap_or_default());
    for (side, other, when) in [(&mut before, &new, "before"), (&mut after, &old, "after")] {
        for (key, value) in side.iter_mut().filter_map(|side| side.as_object_mut()).flatten() {
            let differs = other.get(key).is_some_and(|other| other != value);
            *value = if differs { format!("*** ({when})") } else { "***".into() }.into();
        }
    }
}

/// Hides Secrets' values that have been rendered into other fields. The earlier value of such a field is
/// hidden entirely, because it may be the Secret's earlier value, which is not known any more.
fn redact(before: Option<&mut Value>, after: Option<&mut Value>, secrets: &Secrets) {
    let hide = |text: &str| {
        // In quotes, a short value is found as well.
        let quoted = Value::from(secrets.redact(text)).to_string();
        serde_json::from_str(&secrets.redact(&quoted)).unwrap_or_else(|_| "***".to_owned())
    };
    match (before, after) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            old.iter_mut()
                .filter(|(key, _)| !new.contains_key(*key))
                .for_each(|(_, old)| redact(Some(old), None, secrets));
            new.iter_mut().for_each(|(key, new)| redact(old.get_mut(key), Some(new), secrets));
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            (0..old.len().max(new.len())).for_each(|at| redact(old.get_mut(at), new.get_mut(at), secrets));
        }
        (Some(Value::String(old)), Some(Value::String(new))) => {
            let hidden = hide(new);
            *old = if old != new && hidden != *new { "*** (before)".into() } else { hide(old) };
            *new = hidden;
        }
        (before, after) => {
            for side in before.into_iter().chain(after) {
                match side {
                    Value::String(text) => *text = hide(text),
                    Value::Array(items) => {
                        items.iter_mut().for_each(|item| redact(Some(item), None, secrets))
                    }
                    Value::Object(map) => map.values_mut().for_each(|item| redact(Some(item), None, secrets)),
                    _ => {}
                }
            }
        }
    }
}

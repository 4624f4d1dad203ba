//! What the cluster must contain, worked out from nothing but the CRs' specs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::history::History;
use super::{edits, events, text};
use crate::{Test, condition, eventually};

/// The actual or the expected state, by a description of each part.
type Facts = BTreeMap<String, Value>;

/// Gives up only when the errors stop getting fewer, since a busy machine needs long for this much work.
#[track_caller]
pub fn wait_until_right(t: &Test<'_>, history: &History) {
    let mut fewest = usize::MAX;
    while fewest > 0 {
        fewest = eventually("every child, status and Event to be right", || {
            // Looking is costly, and takes from the program's share of the machine.
            std::thread::sleep(Duration::from_secs(2));
            let errors = errors(t, history);
            let first = errors[..errors.len().min(20)].join("\n");
            Some(errors.len()).filter(|count| *count < fewest).ok_or(first)
        });
    }
}

fn errors(t: &Test<'_>, history: &History) -> Vec<String> {
    let crs: Vec<_> = edits::KINDS.iter().flat_map(|(kind, _)| t.list(kind)).collect();
    let (wanted, found) = (wanted(&crs), found(t, &crs, history));
    let subjects: BTreeSet<_> = wanted.keys().chain(found.keys()).collect();
    let show = |facts: &Facts, subject: &str| facts.get(subject).map_or("absent".into(), Value::to_string);
    subjects
        .into_iter()
        .filter(|subject| wanted.get(*subject) != found.get(*subject))
        .map(|subject| format!("{subject} is {}, not {}", show(&found, subject), show(&wanted, subject)))
        .collect()
}

/// The uid and data of every Secret.
pub fn secrets(t: &Test<'_>) -> Vec<Value> {
    t.list("Secret").iter().map(|secret| json!([secret["metadata"]["uid"], secret["data"]])).collect()
}

/// Producers come before their consumers in `crs`.
fn wanted(crs: &[Value]) -> Facts {
    let (mut facts, mut messages) = (Facts::new(), BTreeMap::<&str, String>::new());
    for cr in crs {
        let (spec, name) = (&cr["spec"], text(&cr["metadata"]["name"]));
        let (uid, generation) = (&cr["metadata"]["uid"], &cr["metadata"]["generation"]);
        let fails = !text(&spec["flaw"]).is_empty();
        let value =
            spec["value"].as_str().map_or_else(|| messages[text(&spec["source"])].clone(), str::to_owned);
        let child = json!({"owner": uid, "data": {"value": value}});
        if cr["kind"] == "Widget" {
            facts.insert(format!("Secret {name}"), json!({"owner": uid}));
            for part in spec["parts"].as_array().into_iter().flatten() {
                facts.insert(format!("ConfigMap {name}-{}", text(part)), child.clone());
            }
        } else {
            facts.insert(format!("ConfigMap {name}"), child);
        }
        let ready = if fails { "False" } else { "True" };
        facts.insert(
            format!("the status of {name}"),
            json!({"value": value, "generation": generation, "ready": ready, "error": fails, "leaving": false}),
        );
        let (reason, message) = match text(&cr["kind"]) {
            "Widget" if fails => ("Failed", format!("{name}!{value}")),
            "Widget" => ("Published", format!("{name}={value}")),
            "Gadget" => ("Relayed", format!("{name}<{value}")),
            _ => continue,
        };
        facts.insert(format!("the last Event of {name}"), json!([uid, generation, reason, message]));
        messages.insert(name, message);
    }
    facts
}

fn found(t: &Test<'_>, crs: &[Value], history: &History) -> Facts {
    let mut facts = Facts::new();
    let far = t.get("ConfigMap", "$NS-far/").unwrap_or_default();
    let owner = |child: &Value| child["metadata"]["labels"]["orkestra.orkspace.io/owner-uid"].clone();
    for map in t.list("ConfigMap").iter().chain(far["items"].as_array().into_iter().flatten()) {
        let subject = format!("ConfigMap {}", text(&map["metadata"]["name"]));
        facts.insert(subject, json!({"owner": owner(map), "data": map["data"]}));
    }
    for secret in t.list("Secret") {
        facts.insert(
            format!("Secret {}", text(&secret["metadata"]["name"])),
            json!({"owner": owner(&secret)}),
        );
    }
    for cr in crs {
        let status = json!({
            "value": cr["status"]["value"],
            "generation": cr["status"]["observedGeneration"],
            "ready": condition(cr, "Ready")["status"],
            "error": cr["status"]["lastError"].is_string(),
            "leaving": cr["metadata"]["deletionTimestamp"].is_string(),
        });
        facts.insert(format!("the status of {}", text(&cr["metadata"]["name"])), status);
    }
    for (name, events) in events::by_subject(&history.so_far(t)) {
        if let Some(last) = events.last() {
            let says = json!([last.subject_uid, last.generation, last.reason, last.message]);
            facts.insert(format!("the last Event of {name}"), says);
        }
    }
    facts
}

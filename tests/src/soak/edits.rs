//! What users do to the CRs and their children.

use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};

use super::{attempt, text};
use crate::{Test, eventually};

/// Each kind and how many there are of it. A kind follows the one before it.
pub const KINDS: [(&str, usize); 3] = [("Widget", 200), ("Gadget", 200), ("Gizmo", 100)];

fn name((kind, _): (&str, usize), number: usize) -> String {
    format!("{}{number}", kind.to_lowercase())
}

fn any_name(kind: (&str, usize), random: &mut Rng) -> String {
    name(kind, random.usize(..kind.1))
}

fn any_cr(level: usize, name: &str, random: &mut Rng) -> Value {
    let spec = if level == 0 {
        // A reconcile that fails prunes nothing, so a flawed Widget names every part that it may have had.
        let (flaw, parts): (_, &[&str]) = match random.usize(..20) {
            0 => ("not a label", &["a", "b"]),
            1..5 => ("", &["a", "b"]),
            5..15 => ("", &["a"]),
            _ => ("", &["b"]),
        };
        json!({"value": format!("v{}", random.u32(..)), "parts": parts, "flaw": flaw})
    } else {
        json!({"source": any_name(KINDS[level - 1], random)})
    };
    json!({"apiVersion": "test.orkestra.dev/v1", "kind": KINDS[level].0, "metadata": {"name": name}, "spec": spec})
}

/// Creates those of the first kinds that do not exist, once deletions have ended.
pub fn create_missing(t: &Test<'_>, random: &mut Rng, kinds: &[(&str, usize)]) {
    for (level, &kind) in kinds.iter().enumerate() {
        let existing = eventually("deletions to end", || {
            let crs = t.list(kind.0);
            let leaving = crs.iter().find(|cr| cr["metadata"]["deletionTimestamp"].is_string());
            leaving.map(Value::to_string).map_or(Ok(crs), Err)
        });
        for name in (0..kind.1).map(|number| name(kind, number)) {
            if existing.iter().all(|cr| text(&cr["metadata"]["name"]) != name) {
                t.put(&any_cr(level, &name, random)).expect("the CR is accepted");
            }
        }
    }
}

/// Makes one edit; false if the server was down, or the object absent.
pub fn make(t: &Test<'_>, random: &mut Rng) -> bool {
    let level = random.choice([0, 0, 0, 1, 1, 2]).expect("there is a choice");
    let name = any_name(KINDS[level], random);
    let child = if level == 0 { format!("{name}-a") } else { format!("$NS-far/{name}") };
    let child = t.path("ConfigMap", &child);
    let result = match random.usize(..20) {
        0 => attempt(t, Method::DELETE, &child),
        1 => {
            let patch = json!({"data": {"value": "tampered"}});
            t.plane.request(Method::PATCH, &child, "application/merge-patch+json", &patch)
        }
        // Nothing here would collect a Widget's children.
        2..=4 if level > 0 => attempt(t, Method::DELETE, &t.path(KINDS[level].0, &name)),
        _ => t.put(&any_cr(level, &name, random)),
    };
    result.is_ok()
}

//! What users do to the CRs and their children.

use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};

use super::{attempt, text};
use crate::{Test, eventually};

/// Each kind and how many there are of it. A kind follows the one before it.
pub const KINDS: [(&str, usize); 3] = [("Widget", 200), ("Gadget", 200), ("Gizmo", 100)];

/// It is edited and fails so often that the rate limit merges its Events.
const FLAPPING: &str = "widget0";
const FLAW: &str = "not a label";

fn name((kind, _): (&str, usize), number: usize) -> String {
    format!("{}{number}", kind.to_lowercase())
}

fn any_name(kind: (&str, usize), random: &mut Rng) -> String {
    name(kind, random.usize(..kind.1))
}

fn any_widget(name: &str, random: &mut Rng) -> Value {
    // A reconcile that fails prunes nothing, so a flawed Widget names every part that it may have had.
    let (flaw, parts): (_, &[&str]) = match random.usize(..if name == FLAPPING { 4 } else { 20 }) {
        0..3 => (FLAW, &["a", "b"]),
        3..7 => ("", &["a", "b"]),
        7..15 => ("", &["a"]),
        _ => ("", &["b"]),
    };
    cr(0, name, json!({"value": format!("v{}", random.u32(..)), "parts": parts, "flaw": flaw}))
}

fn cr(level: usize, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.orkestra.dev/v1", "kind": KINDS[level].0, "metadata": {"name": name}, "spec": spec})
}

/// Gives a CR a new spec. Its new source is edited first, since the last Event of that may have expired.
fn rewrite(t: &Test<'_>, level: usize, name: &str, random: &mut Rng) -> Result<Value, (u16, String)> {
    if level == 0 {
        return t.put(&any_widget(name, random));
    }
    let source = any_name(KINDS[level - 1], random);
    rewrite(t, level - 1, &source, &mut random.fork())?;
    t.put(&cr(level, name, json!({"source": source})))
}

/// Creates every CR. The Widgets come last, so that their Events do not expire behind that much work.
pub fn create_all(t: &Test<'_>, random: &mut Rng) {
    let names = |level: usize| (0..KINDS[level].1).map(move |number| name(KINDS[level], number));
    for level in [2, 1] {
        for name in names(level) {
            let spec = json!({"source": any_name(KINDS[level - 1], random)});
            t.put(&cr(level, &name, spec)).expect("the CR is accepted");
        }
        names(level).for_each(|name| drop(t.ready(KINDS[level].0, &name)));
    }
    names(0).for_each(|name| drop(t.put(&any_widget(&name, random)).expect("the CR is accepted")));
}

/// Creates the Gadgets that do not exist, once deletions have ended.
pub fn restore_gadgets(t: &Test<'_>, random: &mut Rng) {
    let kind = KINDS[1];
    let existing = eventually("deletions to end", || {
        let crs = t.list(kind.0);
        let leaving = crs.iter().find(|cr| cr["metadata"]["deletionTimestamp"].is_string());
        leaving.map(Value::to_string).map_or(Ok(crs), Err)
    });
    for name in (0..kind.1).map(|number| name(kind, number)) {
        if existing.iter().all(|cr| text(&cr["metadata"]["name"]) != name) {
            rewrite(t, 1, &name, random).expect("the CR is accepted");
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
        _ => rewrite(t, level, &name, random),
    };
    result.is_ok()
}

/// Edits the Widget that fails most of the time, unless the server is down.
pub fn flap(t: &Test<'_>, random: &mut Rng) {
    drop(rewrite(t, 0, FLAPPING, random));
}

/// Makes it fail more often than the rate limit's burst allows, so that the first fault meets a merged Event.
pub fn exhaust_rate_limit(t: &Test<'_>) {
    for number in 0..30 {
        let spec = json!({"value": format!("burst{number}"), "parts": ["a", "b"], "flaw": FLAW});
        t.cr("Widget", FLAPPING, spec);
        t.failed("Widget", FLAPPING);
    }
}

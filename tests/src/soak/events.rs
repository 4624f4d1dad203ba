//! The Events of the run: finding duplicates, and expiring old ones.

use std::collections::BTreeMap;

use http::Method;
use serde_json::Value;

use super::{attempt, text};
use crate::Test;

const KIND: &str = "events.k8s.io/v1/Event";

/// By the name of what they regard, in the order in which they were made.
pub type Events = BTreeMap<String, Vec<Value>>;

/// None if the server is down.
pub fn by_subject(t: &Test<'_>) -> Option<Events> {
    let mut list = attempt(t, Method::GET, &t.path(KIND, "")).ok()?;
    let mut events = Events::new();
    // A list is sorted by name, and the names of one CR's Events rise with time.
    for event in std::mem::take(list["items"].as_array_mut()?) {
        events.entry(text(&event["regarding"]["name"]).to_owned()).or_default().push(event);
    }
    Some(events)
}

/// An annotation of ours.
pub fn mark<'a>(event: &'a Value, name: &str) -> &'a str {
    text(&event["metadata"]["annotations"][format!("orkestra.orkspace.io/{name}")])
}

/// Whether the Katalog declares it. The others report a request that a fault made fail.
pub fn is_declared(event: &&Value) -> bool {
    matches!(text(&event["reason"]), "Published" | "Failed" | "Relayed")
}

/// The Events that say just what the one before them said.
pub fn duplicates(events: &Events) -> Vec<String> {
    fn content(event: &Value) -> [&str; 5] {
        let [uid, reason, note] = [&event["regarding"]["uid"], &event["reason"], &event["note"]].map(text);
        [uid, reason, note, mark(event, "generation"), mark(event, "episode")]
    }
    let pairs = events.values().flat_map(|events| events.windows(2));
    let repeats = pairs.filter(|pair| is_declared(&&pair[0]) && content(&pair[0]) == content(&pair[1]));
    repeats.map(|pair| format!("{} and {}", pair[0], pair[1])).collect()
}

/// Deletes each CR's Events before its newest, as the server would after an hour; without that, a
/// subscriber's cache would rightly grow. Returns the duplicates, whose evidence this removes.
pub fn expire_superseded(t: &Test<'_>) -> Vec<String> {
    let events = by_subject(t).unwrap_or_default();
    for events in events.values() {
        let newest = events.iter().rposition(|event| is_declared(&event)).unwrap_or(0);
        for event in &events[..newest] {
            let path = t.path(KIND, text(&event["metadata"]["name"]));
            // Going on would leave a gap, and make neighbours of Events that were none.
            if attempt(t, Method::DELETE, &path).is_err() {
                break;
            }
        }
    }
    duplicates(&events)
}

//! The Events that the Katalog declares: expiring them, and finding any that was recorded twice.

use std::collections::{BTreeMap, HashMap};

use http::Method;

use super::attempt;
use super::history::{Event, History, Past, REASONS};
use crate::{Test, eventually};

/// Deletes them as their expiry would, once the subscriber has a copy of each failure. The webhook must be down.
pub fn expire_all(t: &Test<'_>, history: &History) {
    eventually("a copy of each pending Event", || {
        let copies = serde_json::to_string(&t.list("ControllerRevision")).unwrap_or_default();
        let past = history.so_far(t);
        let uncopied =
            past.events.iter().find(|event| event.reason == "Failed" && !copies.contains(&event.id));
        uncopied.map_or(Ok(()), |event| Err(format!("none of {event:?}")))
    });
    for reason in REASONS {
        let path = format!("{}?fieldSelector=reason={reason}", t.path("events.k8s.io/v1/Event", ""));
        eventually("the Events to be deleted", || attempt(t, Method::DELETE, &path).map_err(|error| error.1));
    }
}

/// By the name of what they regard, in the order in which they were stored. The Events that the Katalog
/// does not declare report a request that a fault made fail, and are left out.
pub fn by_subject(past: &Past) -> BTreeMap<&str, Vec<&Event>> {
    let mut events = BTreeMap::<_, Vec<_>>::new();
    for event in past.events.iter().filter(|event| REASONS.contains(&&*event.reason)) {
        events.entry(&*event.subject).or_default().push(event);
    }
    events
}

/// Fails if an Event says just what the one before it said, under another id. With the same id, it is a re-emission.
pub fn check_duplicates(past: &Past) {
    fn content(event: &Event) -> (u64, [&str; 4]) {
        (event.generation, [&event.subject_uid, &event.reason, &event.message, &event.episode])
    }
    let events = by_subject(past);
    let (mut latest, mut again, mut early) = (HashMap::new(), 0, 0);
    for event in events.values().flatten() {
        if let Some(earlier) = latest.insert(&event.id, event) {
            again += 1;
            early += usize::from(earlier.expired.is_none_or(|expired| event.created < expired));
        }
    }
    println!("{} Events of the chain; {again} re-emissions, {early} of them before an expiry", latest.len());
    let pairs = events.values().flat_map(|events| events.windows(2));
    let twice: Vec<_> =
        pairs.filter(|pair| pair[0].id != pair[1].id && content(pair[0]) == content(pair[1])).collect();
    assert!(
        twice.is_empty(),
        "{} Events were recorded twice: {:#?}",
        twice.len(),
        &twice[..twice.len().min(5)]
    );
}

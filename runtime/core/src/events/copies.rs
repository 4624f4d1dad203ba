//! Copies of Events, kept in ControllerRevisions so that they outlive the Events' expiry.
//!
//! They are not in the CR's record, because many CRs may wait for the same thousands of Events.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Observed, Occurrence};
use crate::schema::{self, TypeRef};
use crate::{Object, Reads, json, well_known};

/// Well under the size that etcd accepts for one object.
const MAX_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Copy {
    arrived: Timestamp,
    version: u64,
    event: Value,
}

/// What is read of such a ControllerRevision.
pub fn reads() -> Reads {
    Reads::of(&[&["data"]])
}

/// The ControllerRevisions that keep these occurrences. Their names follow from their content, so that CRs which
/// copy the same Events at once make one object.
pub fn manifests(operator: &str, namespace: &str, occurrences: &[Arc<Occurrence>]) -> Vec<Value> {
    let (mut groups, mut bytes) = (Vec::<Vec<_>>::new(), MAX_BYTES);
    for occurrence in occurrences {
        let event = Observed::reads_with_identity().project(&occurrence.event.value());
        let size = event.to_string().len();
        if bytes + size > MAX_BYTES {
            groups.push(Vec::new());
            bytes = 0;
        }
        bytes += size;
        let copy = Copy { arrived: occurrence.arrived, version: occurrence.order.1, event };
        groups.last_mut().into_iter().for_each(|group| group.push((occurrence.key, json!(copy))));
    }
    let manifest = |group: Vec<_>| {
        let (keys, copies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let name = format!("{}{}", well_known::COPIES_PREFIX, json::hash(&json!([operator, keys])));
        json!({
            "apiVersion": "apps/v1",
            "kind": "ControllerRevision",
            "metadata": {"name": name, "namespace": namespace, "labels": {well_known::SUBSCRIBER: operator}},
            "revision": 0,
            "data": {"events": copies},
        })
    };
    groups.into_iter().map(manifest).collect()
}

/// The occurrences in one ControllerRevision, each with the value of its Event.
pub(crate) fn read(revision: &Object) -> Vec<(Occurrence, Value)> {
    let Some(kind) = schema::built_in(&TypeRef::new("events.k8s.io/v1", "Event")) else { return Vec::new() };
    let (mut value, reads) = (revision.value(), Observed::reads());
    let Some(Value::Array(copies)) = json::remove(&mut value, &["data", "events"]) else { return Vec::new() };
    let read_one = |copy: Value| {
        let Copy { arrived, version, event } = serde_json::from_value(copy).ok()?;
        let object = Object::decode(&kind, &event.to_string(), &reads).ok()?;
        let occurrence = Occurrence::of(&Arc::new(object), &event)?;
        Some((Occurrence { arrived, order: (occurrence.order.0, version), ..occurrence }, event))
    };
    copies.into_iter().filter_map(read_one).collect()
}

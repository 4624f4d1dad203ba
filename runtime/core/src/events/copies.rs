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
    let reads = Observed::reads_with_identity();
    for occurrence in occurrences {
        let event = reads.project(&occurrence.event.value());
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

/// The content of one such ControllerRevision.
pub struct Copies {
    pub(super) namespace: Arc<str>,
    /// Each with the value of its Event.
    pub(super) occurrences: Vec<(Occurrence, Value)>,
}

impl Copies {
    /// What cannot be read is left out, and so counts as lost.
    pub fn read(revision: &Object) -> Self {
        let (kind, reads) = (schema::built_in(&TypeRef::new("events.k8s.io/v1", "Event")), Observed::reads());
        let read_one = |copy: &Value| {
            let Copy { arrived, version, event } = Copy::deserialize(copy).ok()?;
            let object = Object::decode(kind.as_ref()?, &event.to_string(), &reads).ok()?;
            let occurrence = Occurrence::of(&Arc::new(object), &event)?;
            let (earliest, order) = (occurrence.earliest.min(arrived), (occurrence.order.0, version));
            Some((Occurrence { arrived, earliest, order, ..occurrence }, event))
        };
        let value = revision.value();
        let occurrences = value["data"]["events"].as_array().into_iter().flatten().filter_map(read_one);
        Self { namespace: revision.namespace().into(), occurrences: occurrences.collect() }
    }

    /// When the newest of them arrived.
    pub(crate) fn newest(&self) -> Timestamp {
        self.occurrences.iter().map(|(copy, _)| copy.arrived).max().unwrap_or_default()
    }
}

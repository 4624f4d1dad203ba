//! Decides which of several CRs with the same `unique` value gets to use it.
//!
//! The decision is stored in each CR's status, and also in its record because backups keep annotations. A
//! CR's author can write the record, though. So a record alone never takes the value from a CR whose status
//! confirms it, unless that CR had itself waited for the other.

use orkestra_template::to_text;
use serde_json::{Value, json};

use super::record::{Record, UniqueRecord};
use crate::{Object, Reads, json, well_known};

/// What two CRs have in common if they have this value at the same `unique` path.
pub fn key(index: usize, value: &Value) -> Option<String> {
    let text = to_text(value);
    (!text.is_empty()).then(|| format!("{index}={text}"))
}

/// What a [`Candidate`] reads of a CR, besides the value.
pub fn reads() -> Reads {
    Reads::of(&[
        &["metadata", "creationTimestamp"],
        &["metadata", "annotations", well_known::RECORD],
        &["status", well_known::UNIQUE_VALUES],
    ])
}

/// A CR's priority for a value, the highest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// Its status says that it has the value.
    Confirmed,
    /// Only its record does, as after a restore.
    Recorded,
    /// No reconcile has seen it with any value.
    New,
    /// It has been edited to take the value, or has lost it to another.
    Late,
}

/// One CR that has the value.
#[derive(Debug)]
pub struct Candidate {
    digest: String,
    priority: Priority,
    after: Option<String>,
    /// Creation times are whole seconds, so the `resourceVersion` breaks ties.
    age: (String, u64),
}

impl Candidate {
    pub fn new(cr: &Object, operator: &str, path: &[String]) -> Self {
        let (value, dotted) = (cr.value(), path.join("."));
        let digest = json::hash(&json!([&**cr.key(), to_text(json::get(&value, path))]));
        let record = Record::read(&value, operator).ok().and_then(|mut all| all.unique.remove(&dotted));
        let is_confirmed = value["status"][well_known::UNIQUE_VALUES][&dotted] == digest;
        let priority = match &record {
            Some(record) if record.digest == digest && !record.holds => Priority::Late,
            _ if is_confirmed => Priority::Confirmed,
            Some(record) if record.digest == digest => Priority::Recorded,
            Some(_) => Priority::Late,
            None => Priority::New,
        };
        Self {
            priority,
            after: record.filter(|record| record.digest == digest).and_then(|record| record.after),
            age: (json::text(&value, &["metadata", "creationTimestamp"]).to_owned(), cr.version),
            digest,
        }
    }

    fn rank(&self) -> impl Ord {
        (self.priority, &self.age, &self.digest)
    }

    fn has_waited_for(&self, other: &Self) -> bool {
        other.priority <= Priority::Recorded && self.after.as_deref() == Some(&other.digest)
    }

    fn yields_to(&self, other: &Self) -> bool {
        match (self.has_waited_for(other), other.has_waited_for(self)) {
            (true, false) => true,
            (false, true) => false,
            _ => other.rank() < self.rank(),
        }
    }

    /// The other CR that gets the value, or `None` if this one does.
    fn holder<'r>(&self, others: &'r [Self]) -> Option<&'r Self> {
        others.iter().filter(|other| self.yields_to(other)).min_by_key(|other| other.rank())
    }

    /// What to record of this CR.
    pub fn record(&self, others: &[Self]) -> UniqueRecord {
        let holder = self.holder(others).map(|holder| holder.digest.clone());
        let absent = || self.after.clone().filter(|after| others.iter().all(|other| other.digest != *after));
        UniqueRecord { digest: self.digest.clone(), holds: holder.is_none(), after: holder.or_else(absent) }
    }
}

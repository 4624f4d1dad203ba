//! Which of the CRs that have the same `unique` value holds it.
//!
//! Each CR says so in its record, which a backup keeps. Its author can write that too, so a
//! record alone takes nothing from a CR whose status confirms its own, unless that CR had waited for this one.

use orkestra_template::to_text;
use serde_json::{Value, json};

use super::record::{Record, UniqueRecord};
use crate::{Object, Reads, json, well_known};

/// What two CRs have in common if they have this value at the same `unique` path.
pub fn key(index: usize, value: &Value) -> Option<String> {
    let text = to_text(value);
    (!text.is_empty()).then(|| format!("{index}={text}"))
}

/// What a [`Candidate`] is made of, beside the value.
pub fn reads() -> Reads {
    Reads::of(&[
        &["metadata", "creationTimestamp"],
        &["metadata", "annotations", well_known::RECORD],
        &["status", well_known::UNIQUE_VALUES],
    ])
}

/// How good a CR's claim is, the best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// Its status says that it holds the value.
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
    claim: Claim,
    after: Option<String>,
    /// Creation times are whole seconds, so the version tells apart those of the same one.
    age: (String, u64),
}

impl Candidate {
    pub fn new(cr: &Object, operator: &str, path: &[String]) -> Self {
        let (value, dotted) = (cr.value(), path.join("."));
        let digest = json::hash(&json!([&**cr.key(), to_text(json::get(&value, path))]));
        let record = Record::read(&value, operator).ok().and_then(|mut all| all.unique.remove(&dotted));
        let is_confirmed = value["status"][well_known::UNIQUE_VALUES][&dotted] == digest;
        let claim = match &record {
            Some(record) if record.digest == digest && !record.holds => Claim::Late,
            _ if is_confirmed => Claim::Confirmed,
            Some(record) if record.digest == digest => Claim::Recorded,
            Some(_) => Claim::Late,
            None => Claim::New,
        };
        Self {
            claim,
            after: record.filter(|record| record.digest == digest).and_then(|record| record.after),
            age: (json::text(&value, &["metadata", "creationTimestamp"]).to_owned(), cr.version),
            digest,
        }
    }

    fn rank(&self) -> impl Ord {
        (self.claim, &self.age, &self.digest)
    }

    fn has_waited_for(&self, other: &Self) -> bool {
        other.claim <= Claim::Recorded && self.after.as_deref() == Some(&other.digest)
    }

    fn yields_to(&self, other: &Self) -> bool {
        match (self.has_waited_for(other), other.has_waited_for(self)) {
            (true, false) => true,
            (false, true) => false,
            _ => other.rank() < self.rank(),
        }
    }

    /// The rival that holds the value, unless this CR does.
    fn holder<'r>(&self, rivals: &'r [Self]) -> Option<&'r Self> {
        rivals.iter().filter(|rival| self.yields_to(rival)).min_by_key(|rival| rival.rank())
    }

    /// What to record of this CR.
    pub fn record(&self, rivals: &[Self]) -> UniqueRecord {
        let holder = self.holder(rivals).map(|holder| holder.digest.clone());
        let absent = || self.after.clone().filter(|after| rivals.iter().all(|rival| rival.digest != *after));
        UniqueRecord { digest: self.digest.clone(), holds: holder.is_none(), after: holder.or_else(absent) }
    }
}

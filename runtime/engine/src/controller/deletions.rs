//! Counts the CRs from which a changed Katalog deletes something. A reconcile deletes only once they are known to
//! be few, so a mistake costs no child at all.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use orkestra_core::reconcile::Deletions;
use orkestra_core::scheduler::ReconcileReason;
use orkestra_core::{DeletionCount, Object, Uid};
use serde::Serialize;

use super::Controller;

const CRS_LISTED: usize = 20;
const OBJECTS_LISTED: usize = 10;

#[derive(Default)]
pub struct DeletionCounter {
    /// The CRs that no reconcile has decided on.
    unknown: HashSet<Uid>,
    /// The CRs that have been allowed to delete.
    allowed: HashSet<Uid>,
    /// The CRs that wait, each with its key and what it would delete.
    waiting: HashMap<Uid, (Arc<str>, Vec<String>)>,
    /// It stays true while CRs are fixed or approved one by one, or the last five would go unapproved.
    is_many: bool,
}

/// What waits for approval. The counts are complete, and the lists are cut short.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingDeletions {
    /// Whether the CRs are known to be many. Until then, the deletions wait for the count.
    counted: bool,
    cr_count: usize,
    object_count: usize,
    crs: Vec<PendingCr>,
    /// The CRs that no reconcile has decided on.
    uncounted_cr_count: usize,
    uncounted_crs: Vec<Arc<str>>,
    how_to_approve: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PendingCr {
    cr: Arc<str>,
    object_count: usize,
    /// Each such as `delete Service a/b`.
    objects: Vec<String>,
}

impl DeletionCounter {
    pub fn of(crs: impl IntoIterator<Item = Uid>) -> Self {
        Self { unknown: crs.into_iter().collect(), ..Self::default() }
    }

    /// A CR whose reconcile is still under way has yet to say what it would delete.
    fn pending(&self) -> impl Iterator<Item = &(Arc<str>, Vec<String>)> {
        self.waiting.values().filter(|(_, what)| !what.is_empty())
    }

    pub fn count(&self) -> DeletionCount {
        match self.allowed.len() + self.waiting.len() + self.unknown.len() {
            _ if self.is_many => DeletionCount::Many,
            at_most if at_most > DeletionCount::LIMIT => DeletionCount::Unfinished,
            _ => DeletionCount::Few,
        }
    }

    fn record(&mut self, uid: &Uid, key: &Arc<str>, deletions: &Deletions) {
        // A reconcile that fails early changes nothing of what an earlier one found.
        if *deletions == Deletions::Unknown && self.waiting.contains_key(uid) {
            return;
        }
        self.unknown.remove(uid);
        self.waiting.remove(uid);
        match deletions {
            Deletions::Unknown if !self.allowed.contains(uid) => drop(self.unknown.insert(uid.clone())),
            Deletions::Made => drop(self.allowed.insert(uid.clone())),
            Deletions::AwaitingApproval(what) => {
                self.allowed.remove(uid);
                self.waiting.insert(uid.clone(), (key.clone(), what.clone()));
            }
            Deletions::Unknown | Deletions::None => {}
        }
        self.is_many |= self.allowed.len() + self.waiting.len() > DeletionCount::LIMIT;
    }
}

impl Controller {
    pub(super) fn count_deletion(&self, cr: &Object, was_waiting: bool) -> DeletionCount {
        self.recount(|counter| {
            counter.is_many |= was_waiting;
            if !counter.allowed.contains(&cr.uid) && !counter.waiting.contains_key(&cr.uid) {
                counter.record(&cr.uid, cr.key(), &Deletions::AwaitingApproval(Vec::new()));
            }
        })
    }

    /// Takes in what a reconcile has found.
    pub(super) fn record_deletions(&self, cr: &Object, deletions: &Deletions) {
        self.recount(|counter| counter.record(&cr.uid, cr.key(), deletions));
    }

    /// How many CRs have deletions that wait, for approval or for the count.
    pub fn crs_awaiting_approval(&self) -> usize {
        self.deletions.lock().pending().count()
    }

    /// None unless something waits.
    pub fn pending_deletions(&self) -> Option<PendingDeletions> {
        let how_to_approve = self.operator.how_to_approve(&self.primary.kind());
        let counter = self.deletions.lock();
        let mut all: Vec<_> = counter.pending().collect();
        if all.is_empty() {
            return None;
        }
        all.sort_unstable_by_key(|(key, _)| key);
        let listed = all.iter().take(CRS_LISTED).map(|(key, what)| PendingCr {
            cr: key.clone(),
            object_count: what.len(),
            objects: what.iter().take(OBJECTS_LISTED).cloned().collect(),
        });
        let mut pending = PendingDeletions {
            counted: counter.is_many,
            cr_count: all.len(),
            object_count: all.iter().map(|(_, what)| what.len()).sum(),
            crs: listed.collect(),
            uncounted_cr_count: counter.unknown.len(),
            uncounted_crs: Vec::new(),
            how_to_approve,
        };
        let unknown: Vec<_> = counter.unknown.iter().cloned().collect();
        // The scheduler has a lock of its own.
        drop(counter);
        pending.uncounted_crs.extend(
            unknown
                .iter()
                .filter_map(|uid| self.scheduler.read(|scheduler| Some(scheduler.cr(uid)?.key().clone()))),
        );
        pending.uncounted_crs.sort_unstable();
        pending.uncounted_crs.truncate(CRS_LISTED);
        Some(pending)
    }

    /// Changes the counter, and wakes the CRs that wait if that changes the answer.
    fn recount(&self, change: impl FnOnce(&mut DeletionCounter)) -> DeletionCount {
        let mut counter = self.deletions.lock();
        let before = counter.count();
        change(&mut counter);
        let count = counter.count();
        if count != before {
            let waiting: Vec<_> = counter.waiting.keys().cloned().collect();
            drop(counter);
            if count == DeletionCount::Many {
                let (limit, how) = (DeletionCount::LIMIT, self.operator.how_to_approve(&self.primary.kind()));
                tracing::warn!(
                    operator = self.operator.name,
                    "The changed Katalog would delete from more than {limit} CRs, which is held; to approve, {how}"
                );
            }
            self.scheduler.wake(waiting, &ReconcileReason::FollowUp);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(
        counter: &mut DeletionCounter,
        crs: std::ops::Range<u8>,
        deletions: &Deletions,
    ) -> DeletionCount {
        crs.map(|cr| Uid::from(cr.to_string())).for_each(|uid| counter.record(&uid, &uid, deletions));
        counter.count()
    }

    #[test]
    fn nothing_is_allowed_until_the_rest_cannot_make_it_many() {
        let (mut counter, pending) = (DeletionCounter::default(), Deletions::AwaitingApproval(Vec::new()));
        assert_eq!(record(&mut counter, 0..9, &Deletions::Unknown), DeletionCount::Unfinished);
        assert_eq!(record(&mut counter, 0..4, &pending), DeletionCount::Unfinished);
        assert_eq!(record(&mut counter, 4..7, &Deletions::None), DeletionCount::Unfinished);
        assert_eq!(record(&mut counter, 7..8, &Deletions::None), DeletionCount::Few);
        assert_eq!(record(&mut counter, 0..4, &Deletions::Made), DeletionCount::Few);
        // Those that have had their deletions still count.
        assert_eq!(record(&mut counter, 0..4, &Deletions::None), DeletionCount::Few);
        assert_eq!(record(&mut counter, 8..10, &pending), DeletionCount::Many);
        assert_eq!(record(&mut counter, 8..10, &Deletions::None), DeletionCount::Many);
    }
}

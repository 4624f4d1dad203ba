//! Counts the CRs from which a changed Katalog deletes something. A reconcile deletes only once they are known to
//! be few, so a mistake costs no child at all.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use orkestra_core::reconcile::Deletions;
use orkestra_core::{Count, Object, Uid};
use serde::Serialize;

use super::Controller;
use super::papers::Wake;
use super::spur::Spur;

const CRS_LISTED: usize = 20;
const OBJECTS_LISTED: usize = 10;

#[derive(Default)]
pub struct Tally {
    /// The CRs that no reconcile has decided on.
    unknown: HashSet<Uid>,
    /// The CRs that have been allowed to delete.
    allowed: HashSet<Uid>,
    /// The CRs that wait, each with its key and what it would delete.
    waiting: HashMap<Uid, (Arc<str>, Vec<String>)>,
    /// It stays true while CRs are mended or approved one by one, or the last five would go unapproved.
    is_many: bool,
}

/// What waits for approval. The numbers are whole, and the lists are cut short.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldDeletions {
    /// Whether the CRs are known to be many. Until then, the deletions wait for the count.
    counted: bool,
    cr_count: usize,
    object_count: usize,
    crs: Vec<HeldCr>,
    /// The CRs that no reconcile has decided on.
    uncounted_cr_count: usize,
    uncounted_crs: Vec<Arc<str>>,
    how_to_approve: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HeldCr {
    cr: Arc<str>,
    object_count: usize,
    /// Each such as `delete Service a/b`.
    objects: Vec<String>,
}

impl Tally {
    pub fn of(crs: impl IntoIterator<Item = Uid>) -> Self {
        Self { unknown: crs.into_iter().collect(), ..Self::default() }
    }

    /// A CR whose reconcile is still under way has yet to say what it would delete.
    fn held(&self) -> impl Iterator<Item = &(Arc<str>, Vec<String>)> {
        self.waiting.values().filter(|(_, what)| !what.is_empty())
    }

    pub fn count(&self) -> Count {
        match self.allowed.len() + self.waiting.len() + self.unknown.len() {
            _ if self.is_many => Count::Many,
            at_most if at_most > Count::LIMIT => Count::Unfinished,
            _ => Count::Few,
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
        self.is_many |= self.allowed.len() + self.waiting.len() > Count::LIMIT;
    }
}

impl Controller {
    pub(super) fn count_deletion(&self, cr: &Object, was_held: bool) -> Count {
        self.recount(|tally| {
            tally.is_many |= was_held;
            if !tally.allowed.contains(&cr.uid) && !tally.waiting.contains_key(&cr.uid) {
                tally.record(&cr.uid, cr.key(), &Deletions::AwaitingApproval(Vec::new()));
            }
        })
    }

    /// Takes in what a reconcile has found.
    pub(super) fn tally(&self, cr: &Object, deletions: &Deletions) {
        self.recount(|tally| tally.record(&cr.uid, cr.key(), deletions));
    }

    /// How many CRs have deletions that wait, for approval or for the count.
    pub fn held_cr_count(&self) -> usize {
        self.deletions.lock().held().count()
    }

    /// None unless something waits.
    pub fn held_deletions(&self) -> Option<HeldDeletions> {
        let how_to_approve = self.operator.how_to_approve(&self.primary.kind());
        let tally = self.deletions.lock();
        let mut all: Vec<_> = tally.held().collect();
        if all.is_empty() {
            return None;
        }
        all.sort_unstable_by_key(|(key, _)| key);
        let listed = all.iter().take(CRS_LISTED).map(|(key, what)| HeldCr {
            cr: key.clone(),
            object_count: what.len(),
            objects: what.iter().take(OBJECTS_LISTED).cloned().collect(),
        });
        let mut held = HeldDeletions {
            counted: tally.is_many,
            cr_count: all.len(),
            object_count: all.iter().map(|(_, what)| what.len()).sum(),
            crs: listed.collect(),
            uncounted_cr_count: tally.unknown.len(),
            uncounted_crs: Vec::new(),
            how_to_approve,
        };
        let unknown: Vec<_> = tally.unknown.iter().cloned().collect();
        // The desk has a lock of its own.
        drop(tally);
        held.uncounted_crs.extend(unknown.iter().filter_map(|uid| Some(self.desk.cr(uid)?.key().clone())));
        held.uncounted_crs.sort_unstable();
        held.uncounted_crs.truncate(CRS_LISTED);
        Some(held)
    }

    /// Changes the tally, and wakes the CRs that wait if that changes the answer.
    fn recount(&self, change: impl FnOnce(&mut Tally)) -> Count {
        let mut tally = self.deletions.lock();
        let before = tally.count();
        change(&mut tally);
        let count = tally.count();
        if count != before {
            let waiting: Vec<_> = tally.waiting.keys().cloned().collect();
            drop(tally);
            if count == Count::Many {
                let (limit, how) = (Count::LIMIT, self.operator.how_to_approve(&self.primary.kind()));
                tracing::warn!(
                    operator = self.operator.name,
                    "The changed Katalog would delete from more than {limit} CRs, which is held; to approve, {how}"
                );
            }
            self.desk.wake(waiting, Wake::CARRY_ON, &Spur::FollowUp, None);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(tally: &mut Tally, crs: std::ops::Range<u8>, deletions: &Deletions) -> Count {
        crs.map(|cr| Uid::from(cr.to_string())).for_each(|uid| tally.record(&uid, &uid, deletions));
        tally.count()
    }

    #[test]
    fn nothing_is_allowed_until_the_rest_cannot_make_it_many() {
        let (mut tally, held) = (Tally::default(), Deletions::AwaitingApproval(Vec::new()));
        assert_eq!(record(&mut tally, 0..9, &Deletions::Unknown), Count::Unfinished);
        assert_eq!(record(&mut tally, 0..4, &held), Count::Unfinished);
        assert_eq!(record(&mut tally, 4..7, &Deletions::None), Count::Unfinished);
        assert_eq!(record(&mut tally, 7..8, &Deletions::None), Count::Few);
        assert_eq!(record(&mut tally, 0..4, &Deletions::Made), Count::Few);
        // Those that have had their deletions still count.
        assert_eq!(record(&mut tally, 0..4, &Deletions::None), Count::Few);
        assert_eq!(record(&mut tally, 8..10, &held), Count::Many);
        assert_eq!(record(&mut tally, 8..10, &Deletions::None), Count::Many);
    }
}

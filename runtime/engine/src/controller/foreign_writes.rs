//! Decides whether a write of status under our field manager came from another process that runs the operator.
//!
//! Every write of status names the version that it changes, its *base*. So a version in the watch is ours only if
//! we sent a write for the version before it.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use orkestra_core::reconcile::{Ending, GATED, Report};
use orkestra_core::scheduler::ObjectChange;
use orkestra_core::{Object, Reads, Uid, json};

/// Outlasts the minute that the server allows a request of our predecessor.
const SETTLING: SignedDuration = SignedDuration::from_secs(75);
/// How long the report lasts after the latest sighting.
const REPORT_LASTS: SignedDuration = SignedDuration::from_mins(15);

/// A CR whose status another process has written.
#[derive(Debug, Clone)]
pub struct Sighting {
    pub cr: Arc<Object>,
    pub time: Timestamp,
}

/// A write that we cannot account for yet.
struct Suspect {
    base: u64,
    version: u64,
}

#[derive(Default)]
pub struct ForeignWrites {
    /// No predecessor has read this version or a later one.
    first_own_version: Option<u64>,
    /// From then on, a predecessor no longer writes.
    settled: Option<Timestamp>,
    /// The bases of our writes that have no answer yet.
    sent: HashMap<Uid, u64>,
    /// The bases of our writes that are stored, or may be, until the cache has a later version.
    unrefused: HashMap<Uid, u64>,
    suspects: HashMap<Uid, Suspect>,
    latest: Option<Sighting>,
}

impl ForeignWrites {
    /// `may_write` says that the predecessors have ended before the CRs are listed. A standby's have not.
    pub fn new(may_write: bool) -> Self {
        Self { first_own_version: may_write.then_some(0), ..Self::default() }
    }

    /// The operator begins to reconcile.
    pub fn start(&mut self, now: Timestamp) {
        self.settled = Some(now + SETTLING);
    }

    /// We are about to write the status of this version.
    pub fn sending(&mut self, base: &Object) {
        if !base.terminating {
            self.sent.insert(base.uid.clone(), base.version);
        }
    }

    /// The write is answered, with the version that it made or with the code of its error.
    pub fn answered(&mut self, base: &Object, answer: Result<u64, u16>) {
        let is_unseen = self.sent.remove(&base.uid).is_some();
        match answer {
            Ok(version) if version > base.version => drop(self.first_own_version.get_or_insert(version)),
            // After a timeout, a broken connection or a server's error, it may have been stored.
            Err(400..=407 | 409..=499) => return,
            _ => {}
        }
        if is_unseen {
            self.unrefused.insert(base.uid.clone(), base.version);
        }
        if self.suspects.get(&base.uid).is_some_and(|suspect| suspect.base == base.version) {
            self.suspects.remove(&base.uid);
        }
    }

    /// The watch has delivered the version that follows `old`.
    pub fn watched(&mut self, old: &Object, new: &Object, now: Timestamp) {
        let Some(written) = new.status_written.filter(|_| new.status_written > old.status_written) else {
            return;
        };
        // Both clocks must agree, since the watch may lag and the server's clock may be ahead.
        let is_after_predecessors = self.first_own_version.is_some_and(|first| old.version >= first)
            || self.settled.is_some_and(|settled| now.min(written) >= settled);
        let may_be_ours = self.unrefused.get(&new.uid).is_some_and(|base| *base >= old.version);
        // Its parent's operator may give a child its first status.
        let may_be_of_parent = old.status_written.is_none() && new.ownership.owner_uid.is_some();
        // The process that selected it earlier may do the clean-up.
        let may_be_cleanup = new.terminating;
        // A restore from backup writes `managedFields` apart from status.
        let changes_status = || old.differs(new, &Reads::of(&[&["status"]]));
        let is_explained = may_be_ours || may_be_of_parent || may_be_cleanup;
        if is_after_predecessors && !is_explained && changes_status() && !is_gated(new) {
            self.suspects.insert(new.uid.clone(), Suspect { base: old.version, version: new.version });
        }
    }

    /// The cache has changed, by a list, the watch or a reply.
    pub fn changed(&mut self, change: &ObjectChange, is_initial: bool) {
        if let (Some(first), Some(cr), true) = (&mut self.first_own_version, &change.new, is_initial) {
            *first = (*first).max(cr.version + 1);
        }
        let Some(old) = &change.old else { return };
        let version = change.new.as_ref().filter(|new| new.uid == old.uid).map(|new| new.version);
        for bases in [&mut self.sent, &mut self.unrefused] {
            if bases.get(&old.uid).is_some_and(|base| version.is_none_or(|version| version > *base)) {
                bases.remove(&old.uid);
            }
        }
        if self.suspects.get(&old.uid).is_some_and(|suspect| version != Some(suspect.version)) {
            self.suspects.remove(&old.uid);
        }
    }

    /// A reconcile begins, so our earlier writes to its CR are all answered. Returns whether someone else made
    /// this version.
    pub fn take(&mut self, cr: &Object) -> bool {
        self.suspects.get(&cr.uid).is_some_and(|suspect| suspect.version == cr.version)
            && self.suspects.remove(&cr.uid).is_some()
    }

    /// The reconcile of a version that someone else made has ended. Returns whether that is a sighting. It is not
    /// if a gate, a restriction or a reconciler leaves the CR's status to that other process.
    pub fn reconciled(&mut self, cr: &Arc<Object>, report: &Report, now: Timestamp) -> bool {
        let is_ours_too = report.has_status && !matches!(report.ending, Ending::Done | Ending::Stale);
        if is_ours_too {
            self.latest = Some(Sighting { cr: cr.clone(), time: now });
        }
        is_ours_too
    }

    /// The latest sighting, while it is reported.
    pub fn sighting(&self, now: Timestamp) -> Option<&Sighting> {
        self.latest.as_ref().filter(|sighting| now < sighting.time + REPORT_LASTS)
    }
}

/// A process whose gate is closed says so, and leaves the CR to another.
fn is_gated(cr: &Object) -> bool {
    json::items(&cr.value()["status"]["conditions"]).iter().any(|condition| condition["type"] == GATED)
}

#[cfg(test)]
mod tests {
    use orkestra_core::schema::{self, TypeRef};
    use orkestra_core::well_known;
    use serde_json::json;

    use super::*;

    const SUCCESS: Ending = Ending::Success { unready: None };
    const CONFLICT: Result<u64, u16> = Err(409);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// A version of the CR, whose status our field manager wrote in this second.
    fn cr(version: u64, written: Option<i64>) -> Arc<Object> {
        with_status(version, written, written)
    }

    fn with_status(version: u64, written: Option<i64>, status: Option<i64>) -> Arc<Object> {
        let entry = |second| json!({"manager": well_known::MANAGER, "operation": "Update", "subresource": "status", "time": at(second).to_string()});
        let entries: Vec<_> = written.into_iter().map(entry).collect();
        let metadata = json!({"name": "a", "uid": "1", "resourceVersion": version.to_string(), "managedFields": entries});
        let text = json!({"metadata": metadata, "status": {"value": status}}).to_string();
        let kind = schema::built_in(&TypeRef::new("v1", "ConfigMap")).unwrap();
        Arc::new(Object::decode(&kind, &text, &Reads::whole()).unwrap())
    }

    fn altered(cr: &Object, alter: impl FnOnce(&mut Object)) -> Arc<Object> {
        let mut cr = cr.clone();
        alter(&mut cr);
        Arc::new(cr)
    }

    /// It has listed version 10, and started in second 0.
    fn started(may_write: bool) -> ForeignWrites {
        let mut writes = ForeignWrites::new(may_write);
        writes.changed(&ObjectChange { old: None, new: Some(cr(10, None)) }, true);
        writes.start(at(0));
        writes
    }

    impl ForeignWrites {
        fn receive(&mut self, old: &Arc<Object>, new: &Arc<Object>, second: i64) {
            self.watched(old, new, at(second));
            self.changed(&ObjectChange { old: Some(old.clone()), new: Some(new.clone()) }, false);
        }

        fn notices(&mut self, old: &Arc<Object>, new: &Arc<Object>, second: i64) -> bool {
            self.receive(old, new, second);
            self.take(new)
        }

        fn write(&mut self, base: &Object, answer: Result<u64, u16>) {
            self.sending(base);
            self.answered(base, answer);
        }
    }

    #[test]
    fn a_write_is_foreign_unless_ours_may_have_been_stored() {
        let (old, new) = (cr(11, Some(1)), cr(12, Some(2)));
        assert!(started(true).notices(&old, &new, 2));
        for (answer, is_foreign) in
            [(Ok(12), false), (Err(0), false), (Err(408), false), (Err(504), false), (CONFLICT, true)]
        {
            let mut reply_first = started(true);
            reply_first.write(&old, answer);
            assert_eq!(reply_first.notices(&old, &new, 2), is_foreign, "{answer:?}");

            let mut watch_first = started(true);
            watch_first.sending(&old);
            watch_first.receive(&old, &new, 2);
            watch_first.answered(&old, answer);
            assert_eq!(watch_first.take(&new), is_foreign, "{answer:?}");

            for writes in [reply_first, watch_first] {
                assert_eq!(writes.sent.len() + writes.unrefused.len() + writes.suspects.len(), 0);
            }
        }
    }

    #[test]
    fn a_lost_reply_covers_one_version_even_if_the_retry_is_refused() {
        let (mut writes, old, new) = (started(true), cr(11, Some(1)), cr(12, Some(2)));
        writes.write(&old, Err(0));
        writes.write(&old, CONFLICT);
        assert!(!writes.notices(&old, &new, 500));
        assert!(writes.notices(&new, &cr(13, Some(501)), 501));
    }

    #[test]
    fn a_predecessor_may_write_late_to_a_version_that_we_listed() {
        let (old, new) = (cr(10, None), cr(12, Some(80)));
        assert!(!started(true).notices(&old, &cr(12, Some(60)), 60));
        assert!(started(true).notices(&old, &new, 80));
    }

    #[test]
    fn a_new_leader_trusts_no_version_before_its_own_first_write() {
        let (old, new) = (cr(20, Some(1)), cr(21, Some(2)));
        assert!(!ForeignWrites::new(false).notices(&old, &cr(21, Some(900)), 900), "it stands by");
        assert!(!started(false).notices(&old, &new, 900), "its watch lags");
        assert!(!started(false).notices(&old, &cr(21, Some(900)), 2), "the server's clock is ahead");
        assert!(started(false).notices(&old, &cr(21, Some(80)), 80));
        for (answer, is_noticed) in [(Ok(20), true), (Ok(22), false), (Ok(10), false), (Err(0), false)] {
            let mut writes = started(false);
            writes.write(&altered(&cr(10, None), |other| other.uid = "2".into()), answer);
            assert_eq!(writes.notices(&old, &new, 2), is_noticed, "{answer:?}");
        }
    }

    #[test]
    fn restores_other_managers_parents_and_clean_ups_do_not_count() {
        let child = |cr: Arc<Object>| {
            altered(&cr, |cr| Arc::make_mut(&mut cr.ownership).owner_uid = Some("parent".into()))
        };
        let deleted = |cr: Arc<Object>| altered(&cr, |cr| cr.terminating = true);
        for (what, old, new, is_noticed) in [
            ("a first status", cr(11, None), cr(12, Some(2)), true),
            ("restored managedFields", with_status(11, None, Some(2)), cr(12, Some(2)), false),
            ("an earlier status", cr(11, Some(2)), cr(12, Some(1)), false),
            ("another manager", cr(11, Some(1)), with_status(12, Some(1), Some(2)), false),
            ("a child's first status", child(cr(11, None)), child(cr(12, Some(2))), false),
            ("a child's second status", child(cr(11, Some(1))), child(cr(12, Some(2))), true),
            ("a clean-up", deleted(cr(11, Some(1))), deleted(cr(12, Some(2))), false),
        ] {
            assert_eq!(started(true).notices(&old, &new, 2), is_noticed, "{what}");
        }
    }

    #[test]
    fn only_the_reconcile_of_that_very_version_decides() {
        let (mut writes, old, new) = (started(true), cr(11, Some(1)), cr(12, Some(2)));
        writes.receive(&old, &new, 2);
        assert!(!writes.take(&old));
        assert!(!writes.notices(&new, &cr(13, Some(2)), 3));
        assert!(writes.suspects.is_empty());
    }

    #[test]
    fn a_cr_that_we_leave_alone_is_no_sighting_and_a_report_ends_by_itself() {
        let (mut writes, cr) = (started(true), cr(12, Some(2)));
        let report = |ending, has_status| Report { ending, has_status, ..Report::new(cr.clone()) };
        for report in [report(Ending::Gated, false), report(SUCCESS, false), report(Ending::Stale, true)] {
            assert!(!writes.reconciled(&cr, &report, at(2)) && writes.sighting(at(2)).is_none());
        }
        let report = report(SUCCESS, true);
        assert!(writes.reconciled(&cr, &report, at(2)) && writes.reconciled(&cr, &report, at(100)));
        assert!(writes.sighting(at(999)).is_some() && writes.sighting(at(1000)).is_none());
    }
}

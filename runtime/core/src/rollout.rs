//! A staged rollout: which CRs get a changed Katalog next.
//!
//! Each CR's record says which revision it has, and whether the rollout waits for it. So nothing here is stored: a
//! new process learns where every CR stands from its first reconcile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::{LabelSelector, Uid};

/// `runtime.rollout`.
#[derive(Debug, Clone)]
pub struct Rollout {
    /// A hash of all in the Katalog that decides what a reconcile writes.
    pub revision: Arc<str>,
    pub max_unavailable: MaxUnavailable,
    /// The CRs that go first.
    pub canary: Option<LabelSelector>,
    /// For how long a wave must stay ready.
    pub min_ready: Duration,
}

/// The size of a wave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MaxUnavailable {
    Count(usize),
    Percent(usize),
}

impl MaxUnavailable {
    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|it| (1..=100).contains(it)).map(Self::Percent),
            None => text.parse().ok().filter(|count| *count > 0).map(Self::Count),
        }
    }

    /// A share is rounded down, as for a Deployment, but never to nothing.
    pub fn of(self, crs: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (crs * percent / 100).max(1),
        }
    }
}

/// Where one CR stands in a rollout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Standing {
    /// It has had no reconcile in this process.
    Unknown { is_outdated: bool },
    /// It waits for its wave.
    Pending { is_canary: bool, is_ready: bool },
    /// Its wave has begun, and it has yet to record the revision.
    Admitted,
    /// It has the revision, and the rollout waits for it to be ready.
    Updating,
    /// The same, but it has failed or its Pods do.
    Failed,
    /// It has the revision.
    Updated,
    /// It is paused, gated, deleted or excluded, so the rollout goes on without it.
    Skipped,
}

/// What a reconcile is told of the rollout.
#[derive(Debug, Clone, Copy, Default)]
pub struct Turn {
    /// Whether its CR's wave has begun.
    pub is_admitted: bool,
    /// Whether some CR has yet to get the revision.
    pub is_in_progress: bool,
    /// Whether some CR is known to wait for it. A new CR has yet to get it too, but does not wait.
    pub has_pending: bool,
    /// Whether a CR that it waits for has failed; none while that is unknown.
    pub is_halted: Option<bool>,
}

impl Turn {
    /// In a world that has only one CR.
    pub const ALONE: Self =
        Self { is_admitted: true, is_in_progress: false, has_pending: false, is_halted: None };
}

/// How far a rollout has got.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub revision: Arc<str>,
    pub pending: usize,
    pub updating: usize,
    pub failed: usize,
    pub updated: usize,
    pub skipped: usize,
    /// The keys of the first few CRs that it waits for, those that have failed first.
    pub awaited_crs: Vec<Arc<str>>,
}

/// The standings of an operator's CRs.
#[derive(Default)]
pub(crate) struct Waves {
    /// Each with the CR's key.
    standings: HashMap<Uid, (Standing, Arc<str>)>,
    counts: HashMap<Standing, usize>,
    /// Since when no CR has been waited for.
    ready_since: Option<Timestamp>,
    /// What the pending CRs were last woken to show.
    was_halted: Option<bool>,
}

/// What the scheduler is to do for a rollout.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Advance {
    Nothing,
    Wake(Vec<Uid>),
    /// Look again at this time, which takes a timer on some CR.
    Later(Uid, Timestamp),
}

impl Waves {
    pub fn standing(&self, cr: &str) -> Option<Standing> {
        self.standings.get(cr).map(|(standing, _)| *standing)
    }

    pub fn set(&mut self, cr: &Uid, key: &Arc<str>, standing: Standing) {
        // Its reconcile asked before the wave began, and another follows.
        if matches!(standing, Standing::Pending { .. }) && self.standing(cr) == Some(Standing::Admitted) {
            return;
        }
        self.remove(cr);
        *self.counts.entry(standing).or_default() += 1;
        self.standings.insert(cr.clone(), (standing, key.clone()));
    }

    pub fn remove(&mut self, cr: &str) {
        if let Some((standing, _)) = self.standings.remove(cr) {
            self.counts.entry(standing).and_modify(|count| *count -= 1);
        }
    }

    pub fn turn(&self, cr: &str) -> Turn {
        use Standing::{Admitted, Failed, Pending, Unknown};
        Turn {
            is_admitted: self.standing(cr) == Some(Admitted),
            is_in_progress: self.count(|it| matches!(it, Pending { .. } | Unknown { is_outdated: true })) > 0,
            has_pending: self.count(|it| matches!(it, Pending { .. })) > 0,
            is_halted: Some(self.count(|it| it == Failed) > 0)
                .filter(|is_halted| *is_halted || self.is_known()),
        }
    }

    /// Whether every CR has had a reconcile, so that it is known whether the rollout has halted.
    fn is_known(&self) -> bool {
        self.count(|it| matches!(it, Standing::Unknown { .. })) == 0
    }

    /// Begins the next wave if the last is ready, or has the pending CRs show that the rollout has halted or goes on.
    pub fn advance(&mut self, rollout: &Rollout, now: Timestamp) -> Advance {
        use Standing::{Admitted, Failed, Pending, Updated, Updating};
        let (is_pending, mut later) = (|standing| matches!(standing, Pending { .. }), None);
        if self.count(|it| matches!(it, Admitted | Updating | Failed)) > 0 {
            self.ready_since = None;
        } else if self.is_known() && self.count(is_pending) > 0 {
            let wait = if self.count(|it| it == Updated) > 0 { rollout.min_ready } else { Duration::ZERO };
            let due = self.ready_since.get_or_insert(now).checked_add(wait).unwrap_or(Timestamp::MAX);
            if due <= now {
                return Advance::Wake(self.admit(rollout.max_unavailable));
            }
            later = self.all(is_pending).next().map(|(cr, ..)| Advance::Later(cr.clone(), due));
        }
        let is_halted = self.count(|it| it == Failed) > 0;
        if self.is_known() && self.was_halted.replace(is_halted) != Some(is_halted) {
            return Advance::Wake(self.all(is_pending).map(|(cr, ..)| cr.clone()).collect());
        }
        later.unwrap_or(Advance::Nothing)
    }

    /// Canaries have waves of their own. A CR that is not ready can prove nothing, and comes last.
    fn admit(&mut self, size: MaxUnavailable) -> Vec<Uid> {
        let rank = |(cr, standing, key): (&Uid, Standing, &Arc<str>)| match standing {
            Standing::Pending { is_canary, is_ready } => {
                Some(((!is_ready, !is_canary), key.clone(), cr.clone()))
            }
            _ => None,
        };
        let mut pending: Vec<_> = self.all(|_| true).filter_map(rank).collect();
        pending.sort_unstable();
        let first = pending.first().map(|(group, ..)| *group);
        pending.retain(|(group, ..)| Some(*group) == first);
        pending.truncate(size.of(self.standings.len()));
        pending.iter().for_each(|(_, key, cr)| self.set(cr, key, Standing::Admitted));
        self.ready_since = None;
        pending.into_iter().map(|(.., cr)| cr).collect()
    }

    pub fn progress(&self, rollout: &Rollout) -> Progress {
        use Standing::{Admitted, Failed, Pending, Skipped, Unknown, Updated, Updating};
        const CRS_LISTED: usize = 20;
        let awaited = self.all(|it| matches!(it, Admitted | Updating | Failed));
        let mut awaited: Vec<_> = awaited.map(|(_, standing, key)| (standing != Failed, key)).collect();
        awaited.sort_unstable();
        Progress {
            revision: rollout.revision.clone(),
            pending: self.count(|it| matches!(it, Pending { .. } | Unknown { is_outdated: true })),
            updating: self.count(|it| matches!(it, Admitted | Updating)),
            failed: self.count(|it| it == Failed),
            updated: self.count(|it| matches!(it, Updated | Unknown { is_outdated: false })),
            skipped: self.count(|it| it == Skipped),
            awaited_crs: awaited.into_iter().take(CRS_LISTED).map(|(_, key)| key.clone()).collect(),
        }
    }

    fn count(&self, counts: impl Fn(Standing) -> bool) -> usize {
        self.counts.iter().filter(|(standing, _)| counts(**standing)).map(|(_, count)| count).sum()
    }

    fn all(&self, selects: impl Fn(Standing) -> bool) -> impl Iterator<Item = (&Uid, Standing, &Arc<str>)> {
        let all = self.standings.iter().map(|(cr, (standing, key))| (cr, *standing, key));
        all.filter(move |(_, standing, _)| selects(*standing))
    }
}

#[cfg(test)]
mod tests {
    use super::Standing::*;
    use super::*;

    const PLAIN: Standing = Pending { is_canary: false, is_ready: true };
    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn rollout(min_ready: u64) -> Rollout {
        let (max_unavailable, min_ready) = (MaxUnavailable::Count(2), Duration::from_secs(min_ready));
        Rollout { revision: "r".into(), max_unavailable, canary: None, min_ready }
    }

    /// Each letter is a CR.
    fn set(waves: &mut Waves, crs: &str, standing: Standing) {
        crs.chars().map(|cr| Uid::from(cr.to_string())).for_each(|cr| waves.set(&cr, &cr, standing));
    }

    fn woken(waves: &mut Waves) -> String {
        let Advance::Wake(mut crs) = waves.advance(&rollout(0), START) else { return String::new() };
        crs.sort();
        crs.concat()
    }

    #[test]
    fn canaries_go_first_and_alone_and_what_is_not_ready_goes_last() {
        let waves = &mut Waves { was_halted: Some(false), ..Waves::default() };
        set(waves, "a", Pending { is_canary: true, is_ready: false });
        set(waves, "bcd", PLAIN);
        set(waves, "e", Unknown { is_outdated: true });
        set(waves, "f", Skipped);
        assert_eq!(woken(waves), "");
        set(waves, "e", Pending { is_canary: true, is_ready: true });
        for wave in ["e", "bc", "d", "a"] {
            assert_eq!([woken(waves), woken(waves)], [wave, ""]);
            set(waves, wave, Updated);
        }
    }

    #[test]
    fn a_failure_halts_it_and_the_pending_crs_are_told_once() {
        let waves = &mut Waves::default();
        set(waves, "a", Failed);
        set(waves, "bcd", PLAIN);
        assert_eq!([woken(waves), woken(waves)], ["bcd", ""]);
        assert!(waves.turn("b").is_halted == Some(true) && !waves.turn("b").is_admitted);
        waves.remove("a");
        assert_eq!([woken(waves), woken(waves)], ["bc", "d"]);
        assert!(waves.turn("d").is_halted == Some(false) && !waves.turn("d").is_admitted);
    }

    #[test]
    fn a_wave_must_stay_ready_for_the_whole_time() {
        let (waves, rollout, at) =
            (&mut Waves { was_halted: Some(false), ..Waves::default() }, rollout(10), |it| {
                Timestamp::from_second(it).unwrap()
            });
        set(waves, "b", PLAIN);
        for (standing, now, expected) in [
            (Updated, 0, Advance::Later("b".into(), at(10))),
            (Updating, 5, Advance::Nothing),
            (Failed, 6, Advance::Wake(vec!["b".into()])),
            // It is told at once that the rollout is no longer halted.
            (Updated, 12, Advance::Wake(vec!["b".into()])),
            (Updated, 13, Advance::Later("b".into(), at(22))),
            (Updated, 22, Advance::Wake(vec!["b".into()])),
        ] {
            set(waves, "a", standing);
            assert_eq!(waves.advance(&rollout, at(now)), expected);
        }
    }

    #[test]
    fn a_share_is_rounded_down_but_not_to_nothing() {
        let size = |text, crs| MaxUnavailable::parse(text).map(|it| it.of(crs));
        assert_eq!([size("10%", 209), size("10%", 3), size("5", 3)], [Some(20), Some(1), Some(5)]);
        assert_eq!(["0", "0%", "101%", "-1", "1.5", "ten"].map(|text| size(text, 9)), [None; 6]);
    }
}

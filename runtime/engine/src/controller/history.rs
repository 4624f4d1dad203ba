//! An operator's latest passes. Their number is fixed, however many CRs there are, and they are put into
//! words only when someone asks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::reconcile::{Ending, Report, Verb};
use orkestra_core::{Object, Uid};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::papers::Verdict;
use super::spur::Spur;

const NOTABLE_KEPT: usize = 800;
/// Passes that changed nothing are kept apart, so that a start or a resync pushes out no other.
const QUIET_KEPT: usize = 200;
const CHANGES_KEPT: usize = 8;

#[derive(Default)]
pub struct History(Mutex<Lanes>);

#[derive(Default)]
struct Lanes {
    notable: VecDeque<Arc<Record>>,
    quiet: VecDeque<Arc<Record>>,
    recorded: u64,
}

/// One reconcile.
pub struct Record {
    number: u64,
    pub ended: Timestamp,
    took: Duration,
    key: Arc<str>,
    uid: Uid,
    spurs: Box<[Spur]>,
    outcome: &'static str,
    message: Option<Arc<str>>,
    changes: Box<[(Verb, String)]>,
    more_changes: usize,
    status_changes: Box<[String]>,
    pub is_notable: bool,
}

impl Record {
    /// `has_moved` says that the CR's state is not what its last reconcile left.
    pub fn new(
        mut report: Report,
        verdict: Option<&Verdict>,
        spurs: Vec<Spur>,
        has_moved: bool,
        (ended, took): (Timestamp, Duration),
    ) -> Self {
        let unjudged = if report.ending == Ending::Stale { "superseded" } else { "skipped" };
        let message = match (verdict, report.ending) {
            (Some(Verdict::Failing(failure)), _) => Some(failure.error.clone()),
            (_, Ending::Success { unready: Some(why) } | Ending::Waiting(why)) => Some(why.into()),
            _ => None,
        };
        report.status_changes.truncate(CHANGES_KEPT);
        let more_changes = report.changes.len().saturating_sub(CHANGES_KEPT);
        // Without their details, which may quote the spec.
        let changes =
            report.changes.into_iter().take(CHANGES_KEPT).map(|change| (change.verb, change.object));
        Self {
            number: 0,
            ended,
            took,
            key: report.cr.key().clone(),
            uid: report.cr.uid.clone(),
            is_notable: report.wrote || has_moved || spurs.iter().any(Spur::is_news),
            spurs: spurs.into(),
            outcome: verdict.map_or(unjudged, Verdict::name),
            message,
            changes: changes.collect(),
            more_changes,
            status_changes: report.status_changes.into(),
        }
    }

    pub fn is_of(&self, cr: &Object) -> bool {
        self.uid == cr.uid
    }

    pub fn view(&self) -> Value {
        let changes = self
            .changes
            .iter()
            .map(|(verb, object)| json!({"verb": format!("{verb:?}").to_lowercase(), "object": object}));
        json!({
            "number": self.number,
            "time": format!("{:.3}", self.ended),
            "milliseconds": self.took.as_secs_f64() * 1000.0,
            "cr": *self.key,
            "wokenBy": self.spurs.iter().map(Spur::view).collect::<Vec<_>>(),
            "state": self.outcome,
            "message": self.message.as_deref(),
            "changes": changes.collect::<Vec<_>>(),
            "moreChanges": self.more_changes,
            "statusChanges": self.status_changes,
        })
    }
}

impl History {
    pub fn add(&self, record: Record) {
        let Lanes { notable, quiet, recorded } = &mut *self.0.lock();
        let (lane, most) = if record.is_notable { (notable, NOTABLE_KEPT) } else { (quiet, QUIET_KEPT) };
        *recorded += 1;
        lane.truncate(most - 1);
        lane.push_front(Arc::new(Record { number: *recorded, ..record }));
    }

    /// Those that are wanted, newest first: at most `most` that are notable, and as many that are not.
    pub fn latest(&self, most: usize, is_wanted: impl Fn(&Record) -> bool) -> Vec<Arc<Record>> {
        let lanes = self.0.lock();
        let mut found = Vec::new();
        for lane in [&lanes.notable, &lanes.quiet] {
            found.extend(lane.iter().filter(|record| is_wanted(record)).take(most).cloned());
        }
        found.sort_unstable_by_key(|record| std::cmp::Reverse(record.number));
        found
    }
}

#[cfg(test)]
mod tests {
    use orkestra_core::Reads;

    use super::*;
    use crate::cluster::built_in;

    #[test]
    fn passes_that_change_nothing_push_out_only_each_other() {
        let text = r#"{"metadata": {"name": "a", "uid": "1"}}"#;
        let cr = Arc::new(Object::decode(&built_in("v1", "ConfigMap"), text, &Reads::default()).unwrap());
        let history = History::default();
        let pass = |spur| {
            let timing = (Timestamp::UNIX_EPOCH, Duration::ZERO);
            history.add(Record::new(Report::new(cr.clone()), None, vec![spur], false, timing));
        };
        pass(Spur::Edited);
        (0..5000).for_each(|_| pass(Spur::Resync));
        let kept = history.latest(usize::MAX, |_| true);
        assert_eq!((kept.len(), kept[0].number, kept[QUIET_KEPT].number), (QUIET_KEPT + 1, 5001, 1));
        assert_eq!(history.latest(1, |_| true).iter().map(|pass| pass.number).collect::<Vec<_>>(), [5001, 1]);
        (0..5000).for_each(|_| pass(Spur::Edited));
        assert_eq!(history.latest(usize::MAX, |_| true).len(), QUIET_KEPT + NOTABLE_KEPT);
    }
}

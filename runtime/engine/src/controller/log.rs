//! What an operator logs, so that a person can follow it: each change once, and nothing at rest.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use orkestra_core::Operator;
use orkestra_core::events::{Change, Observed};
use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::scheduler::ReceivedEvent;
use parking_lot::Mutex;
use tracing::{debug, error, info, warn};

/// Past this many, notices may be logged a second time.
const NOTICES_REMEMBERED: usize = 100_000;

/// The notices that were already given.
#[derive(Default)]
pub struct OperatorLog(Mutex<HashSet<u64>>);

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl OperatorLog {
    /// Warns of something, unless it has done so before.
    pub fn warn_once(&self, operator: &Operator, text: &str) {
        let mut logged = self.0.lock();
        if logged.len() >= NOTICES_REMEMBERED {
            logged.clear();
        }
        if logged.insert(hash(text)) {
            warn!(operator = operator.name, "{text}");
        }
    }

    /// Logs a reconcile. `logged` is the state in which the last entry left this CR. Returns whether
    /// it has changed from an earlier one.
    pub fn reconciled(&self, operator: &Operator, report: &Report, logged: &mut Option<u64>) -> bool {
        report.notices.iter().for_each(|notice| self.warn_once(operator, notice));
        let (operator, cr) = (&operator.name, &**report.cr.key());
        for change in &report.changes {
            info!(operator, cr, "{change}");
        }
        if !report.status_changes.is_empty() {
            info!(operator, cr, "changed status.{}", report.status_changes.join(", status."));
        }
        debug!(operator, cr, wrote = report.wrote, stale = report.ending == Ending::Stale, "pass");
        let state = match &report.ending {
            Ending::Success { unready: None } => "ready".to_owned(),
            Ending::Success { unready: Some(why) } | Ending::Waiting(why) => format!("waiting: {why}"),
            Ending::Failure { error, .. } => format!("failed: {error}"),
            Ending::Gated => {
                report.held.as_ref().map_or("held back by a gate".into(), |why| format!("held back: {why}"))
            }
            Ending::Stale | Ending::Done => return false,
        };
        let before = logged.replace(hash(&state));
        match report.ending {
            _ if before == *logged => {}
            Ending::Failure { .. } => error!(operator, cr, "{state}"),
            // A restart finds most CRs as it left them.
            Ending::Success { unready: None } if before.is_none() && !report.wrote => {}
            _ => info!(operator, cr, "{state}"),
        }
        before.is_some() && before != *logged
    }
}

/// Logs which CRs an Event has woken.
pub fn event_received(
    operator: &Operator,
    subscription: &str,
    ReceivedEvent { event, how, mut woken }: ReceivedEvent,
) {
    const MAX_NAMED: usize = 5;
    if woken.is_empty() {
        return;
    }
    woken.sort();
    let more = woken
        .len()
        .checked_sub(MAX_NAMED)
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"))
        .unwrap_or_default();
    woken.truncate(MAX_NAMED);
    let (operator, summary, woken) = (&operator.name, Observed(&event.value()).summary(), woken.join(", "));
    match how {
        Change::Create => info!(operator, subscription, "heard {summary}, which woke {woken}{more}"),
        Change::Update => debug!(operator, subscription, "heard {summary} again, which woke {woken}{more}"),
        Change::Delete => info!(operator, subscription, "{summary} has expired, which woke {woken}{more}"),
    }
}

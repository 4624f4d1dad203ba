//! Runs a reconcile as a dry run, and explains why each part of it is true or false and what it would change.
//!
//! The reconcile is the ordinary one. The caller gives it a [`World`] that stores nothing.

mod simulated_write;

use std::sync::Arc;

pub use simulated_write::{next_version, patched};

pub use crate::dry_run::{Check, ChildState, Explanation, Item, On, Options, State, Summary};
use crate::dry_run::{DryRun, camel_case};
use crate::events::{ActiveEvent, History};
use crate::expr::Secrets;
use crate::reconcile::{Changed, Deletions, Ending, GateInput, Report};
use crate::{Object, Operator, World, json, reconcile};

/// The most bytes of a value or a message that are shown.
const LONGEST_TEXT: usize = 1024;

/// The result of a dry run.
pub struct Inspection {
    report: Report,
    dry_run: DryRun,
}

/// Runs the reconcile that a CR would get if the runtime started now.
pub async fn inspect(
    operator: &Operator,
    cr: Arc<Object>,
    options: Options,
    world: &dyn World,
) -> Inspection {
    let unevaluated = if cr.terminating && operator.needs_code().is_some() {
        Some("it is being deleted, and its typed reconciler is not run".into())
    } else {
        let why = "it reads .metrics or .health, which only the running operator knows";
        operator.steps.reads_health_or_metrics.then(|| why.to_owned())
    };
    let mut dry_run = DryRun { options, unevaluated, ..DryRun::default() };
    let gate_input = GateInput { sentinels: operator.sentinels(None, &cr), ..GateInput::NONE };
    let report = reconcile::run_dry(operator, &cr, gate_input, &mut dry_run, world).await;
    dry_run.explanation.operator.clone_from(&operator.name);
    dry_run.explanation.cr = cr.to_string();
    Inspection { report, dry_run }
}

impl Inspection {
    /// How the reconcile would end.
    pub fn summary(&self) -> Summary {
        let (state, reason) = match (&self.dry_run.unevaluated, &self.report.ending) {
            (Some(why), _) => (State::NotEvaluated, why.as_str()),
            (_, Ending::Success { unready: None }) => (State::Ready, ""),
            (_, Ending::Success { unready: Some(why) }) => (State::NotReady, why.as_str()),
            (_, Ending::Waiting(why)) => (State::Waiting, why.as_str()),
            (_, Ending::Failure { error, .. }) => (State::Failed, error.as_str()),
            (_, Ending::Gated) => (
                State::Gated,
                self.report.held.as_deref().unwrap_or("a gate of preReconcile does not let it through"),
            ),
            (_, Ending::Stale) => (State::NotEvaluated, "an object changed meanwhile; try again"),
            (_, Ending::Done) if self.report.cr.terminating => (State::Idle, "it is being deleted"),
            (_, Ending::Done) if self.report.wrote => (State::Idle, "it is due for cleanup"),
            (_, Ending::Done) => (State::Idle, "its namespace is barred"),
        };
        let is_evaluated = state != State::NotEvaluated;
        let notices = self.report.notices.iter().filter(|_| is_evaluated);
        Summary {
            state,
            reason: self.safe(reason),
            notices: notices.map(|notice| self.safe(notice)).collect(),
            again: self.report.again && is_evaluated,
        }
    }

    /// The secret values that the reconcile has read, and the texts that it has computed from them.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = self.dry_run.secrets.clone();
        self.dry_run.derived.iter().for_each(|text| secrets.add(text));
        secrets
    }

    /// What a changed Katalog would delete from the CR.
    pub fn deletions(&self) -> &Deletions {
        if self.summary().state == State::NotEvaluated { &Deletions::Unknown } else { &self.report.deletions }
    }

    /// The full explanation. `history` has our Events about the CR, or why they cannot be read.
    pub fn explanation(mut self, history: Result<&History, &str>) -> Explanation {
        let mut explanation = std::mem::take(&mut self.dry_run.explanation);
        explanation.outcome = self.summary();
        if explanation.outcome.state != State::NotEvaluated {
            explanation.changes = self.describe_changes(Changed::to_string);
            explanation.public_changes =
                self.describe_changes(|change| Changed { details: Vec::new(), ..change.clone() }.to_string());
            explanation.children.iter_mut().for_each(|item| self.add_change(item));
        }
        let active = self.report.active_events.as_deref().unwrap_or_default();
        for event in active {
            if !explanation.events.iter().any(|item| item.subject == event.name) {
                let result = format!("the runtime's own {}: {}", event.type_name(), event.message);
                explanation.events.push(Item::new(&event.name, Some(true), result));
            }
        }
        explanation.events.iter_mut().for_each(|item| self.add_history(item, active, history));
        explanation.each_text(|text| *text = self.safe(text));
        explanation
    }

    fn describe_changes(&self, describe: impl Fn(&Changed) -> String) -> Vec<String> {
        let fields = self.report.status_changes.iter().map(|key| format!("changed status.{key}"));
        self.report.changes.iter().map(describe).chain(fields).map(|text| self.safe(&text)).collect()
    }

    fn add_change(&self, item: &mut Item) {
        let change = self.report.changes.iter().rfind(|change| change.object == item.subject);
        if let Some((child, change)) = item.child.as_mut().zip(change) {
            child.current = Some(false);
            item.result = format!("would be {}; {}", camel_case(change.verb), item.result);
        }
    }

    fn add_history(&self, item: &mut Item, active: &[ActiveEvent], history: Result<&History, &str>) {
        let history = match history {
            Ok(history) => history,
            Err(why) => return item.history = Some(format!("its Events cannot be read: {why}")),
        };
        let event = active.iter().find(|event| event.name == item.subject);
        let recorded = event.and_then(|event| history.recorded(event, active, self.report.cr.generation));
        item.is_recorded = event.map(|_| recorded.is_some());
        item.history = match (recorded, history.latest(&item.subject), event) {
            (Some(past), ..) => Some(format!(
                "told already, as Event {}; it is not recorded again while it stays the same",
                past.object_name
            )),
            (None, Some(past), Some(_)) => {
                Some(format!("not recorded yet; Event {} is of an earlier time", past.object_name))
            }
            (None, Some(past), None) => Some(format!("last recorded as Event {}", past.object_name)),
            (None, None, Some(_)) => Some(
                "there is no Event: the operator has not had this reconcile, or the Event has expired".into(),
            ),
            (None, None, None) => None,
        };
    }

    /// Text that can be shown: no Secret's value, no control character, and not too long.
    fn safe(&self, text: &str) -> String {
        json::shorten(&printable(&self.dry_run.secrets.redact(text)), LONGEST_TEXT)
    }
}

/// The text with its control characters escaped, so that it cannot send commands to a terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

//! A reconcile that is looked at: why each part of it holds or not, and what it would change.
//!
//! The reconcile is the ordinary one. It is given a [`World`] that stores nothing, and a memory with a trace
//! in it; without a trace, its hooks return at once.

mod checks;
mod difference;
mod discreet;
mod model;

use std::sync::Arc;

pub use checks::{check, checks, word};
pub use difference::{Action, Difference, Edit};
pub use model::{Check, ChildState, Explanation, Item, On, State, Summary};

use crate::events::{ActiveEvent, History};
use crate::expr::Secrets;
use crate::reconcile::{Deletions, Ending, GateInput, Memory, Report};
use crate::{Object, Operator, World, json, reconcile};

/// The most bytes of a value or a message that are shown.
const LONGEST_TEXT: usize = 1024;

/// How to look at a reconcile.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Whether to make `external` calls and ask remote reconcilers.
    pub calls: bool,
    /// Whether to record each gate, rule, child, field and event.
    pub details: bool,
}

/// What the hooks of a reconcile record.
#[derive(Debug, Default)]
pub struct Trace {
    pub options: Options,
    /// Why the rest of the reconcile says nothing of what a real one would do.
    pub unevaluated: Option<String>,
    pub explanation: Explanation,
    /// The entry and the target of each of the explanation's children.
    pub targets: Vec<(usize, String)>,
    pub secrets: Secrets,
    /// The texts of manifests that were computed from a Secret's value.
    pub derived: Vec<String>,
}

/// A reconcile that has been looked at.
pub struct Inspection {
    report: Report,
    trace: Trace,
}

/// Runs the reconcile that a CR would get if the runtime started now.
pub async fn inspect<W: World>(
    operator: &Operator,
    cr: Arc<Object>,
    options: Options,
    world: &W,
) -> Inspection {
    let unevaluated = if cr.terminating && operator.needs_code().is_some() {
        Some("it is being deleted, and its typed reconciler is not run".into())
    } else {
        let why = "it reads .metrics or .health, which only the running operator knows";
        operator.steps.reads_figures.then(|| why.to_owned())
    };
    let mut memory = Memory::tracing(Trace { options, unevaluated, ..Trace::default() });
    let (kind, cause) =
        (cr.kind().clone(), GateInput { sentinels: operator.sentinels(None, &cr), ..GateInput::NONE });
    let report = reconcile::run(operator, &kind, cr.clone(), cause, &mut memory, world).await;
    let mut trace = memory.into_trace();
    trace.explanation.operator.clone_from(&operator.name);
    trace.explanation.cr = cr.to_string();
    Inspection { report, trace }
}

impl Inspection {
    /// How the reconcile would end.
    pub fn summary(&self) -> Summary {
        let (state, reason) = match (&self.trace.unevaluated, &self.report.ending) {
            (Some(why), _) => (State::NotEvaluated, why.as_str()),
            (_, Ending::Success { unready: None }) => (State::Ready, ""),
            (_, Ending::Success { unready: Some(why) }) => (State::NotReady, why.as_str()),
            (_, Ending::Waiting(why)) => (State::Waiting, why.as_str()),
            (_, Ending::Failure { error, .. }) => (State::Failed, error.as_str()),
            (_, Ending::Gated) => (State::Gated, "a gate of preReconcile does not let it through"),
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

    /// What the reconcile's writes would change, without Secrets' values; nothing if it was not evaluated.
    pub fn differences(&self, edits: Vec<Edit>) -> Vec<Difference> {
        if self.summary().state == State::NotEvaluated {
            return Vec::new();
        }
        let mut secrets = self.trace.secrets.clone();
        self.trace.derived.iter().for_each(|text| secrets.add(text));
        difference::of(edits, secrets)
    }

    /// What a changed Katalog would delete from the CR.
    pub fn deletions(&self) -> &Deletions {
        if self.summary().state == State::NotEvaluated { &Deletions::Unknown } else { &self.report.deletions }
    }

    /// The whole of it. `history` holds our Events about the CR, or why they cannot be read.
    pub fn explanation(mut self, history: Result<&History, &str>) -> Explanation {
        let mut explanation = std::mem::take(&mut self.trace.explanation);
        explanation.outcome = self.summary();
        if explanation.outcome.state != State::NotEvaluated {
            explanation.changes =
                self.report.changes.iter().map(|change| self.safe(&change.to_string())).collect();
            let fields = self.report.status_changes.iter();
            explanation.changes.extend(fields.map(|key| self.safe(&format!("changed status.{key}"))));
            explanation.children.iter_mut().for_each(|item| self.add_change(item));
        }
        let holding = self.report.active_events.as_deref().unwrap_or_default();
        for event in holding {
            if !explanation.events.iter().any(|item| item.subject == event.name) {
                let verdict = format!("the runtime's own {}: {}", event.type_name(), event.message);
                explanation.events.push(Item::new(&event.name, Some(true), verdict));
            }
        }
        explanation.events.iter_mut().for_each(|item| self.add_history(item, holding, history));
        explanation.each_text(|text| *text = self.safe(text));
        explanation
    }

    fn add_change(&self, item: &mut Item) {
        let change = self.report.changes.iter().rfind(|change| change.object == item.subject);
        if let Some((child, change)) = item.child.as_mut().zip(change) {
            child.current = Some(false);
            item.verdict = format!("would be {}; {}", word(change.verb), item.verdict);
        }
    }

    fn add_history(&self, item: &mut Item, holding: &[ActiveEvent], history: Result<&History, &str>) {
        let history = match history {
            Ok(history) => history,
            Err(why) => return item.history = Some(format!("its Events cannot be read: {why}")),
        };
        let event = holding.iter().find(|event| event.name == item.subject);
        let told = event.and_then(|event| history.recorded(event, holding, self.report.cr.generation));
        item.told = event.map(|_| told.is_some());
        item.history = match (told, history.latest(&item.subject), event) {
            (Some(past), ..) => Some(format!(
                "told already, as Event {}; it is not told again while it holds unchanged",
                past.object_name
            )),
            (None, Some(past), Some(_)) => {
                Some(format!("not told yet; Event {} is of an earlier time", past.object_name))
            }
            (None, Some(past), None) => Some(format!("last told as Event {}", past.object_name)),
            (None, None, Some(_)) => {
                Some("no Event tells it: the operator has not had this pass, or the Event has expired".into())
            }
            (None, None, None) => None,
        };
    }

    /// Text that can be shown: no Secret's value, no control character, and not too long.
    fn safe(&self, text: &str) -> String {
        json::shorten(&printable(&self.trace.secrets.redact(text)), LONGEST_TEXT)
    }
}

/// The text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

//! What a reconcile has gone on without. A condition and a Warning say so on the CR, for as long as it lasts.

use serde_json::Value;

use super::status::{self, Condition};
use super::{Ending, Halt, Pass};
use crate::World;
use crate::events::{ActiveEvent, SKIPPED};

const OF_A_GATE: &str = "GateNotEvaluated";
const OF_OTHER_ITEMS: &str = "ItemsSkipped";

/// The items that one reconcile has skipped.
#[derive(Default)]
pub(super) struct Skipped {
    /// Each names an item and the cause.
    items: Vec<String>,
    has_gate: bool,
}

impl Skipped {
    /// Adds an item; false if it is known.
    pub fn add(&mut self, text: &str) -> bool {
        let is_new = !self.items.iter().any(|known| known == text);
        self.items.extend(is_new.then(|| text.to_owned()));
        is_new
    }
}

impl<W: World> Pass<'_, W> {
    /// Reports an item that the reconcile goes on without.
    pub(super) fn skip(&mut self, text: String) {
        if self.skipped.add(&text) {
            self.notice(format!("{}: {text}", self.cr()));
        }
    }

    /// Reports a gate that its `failPolicy` has decided.
    pub(super) fn skip_gate(&mut self, text: String) {
        self.skipped.has_gate = true;
        self.skip(text);
    }

    fn skipped_message(&self) -> Option<String> {
        let items = &self.skipped.items;
        (!items.is_empty()).then(|| self.scope.secrets.redact(&items.join("; ")))
    }

    pub(super) fn skipped_warning(&self) -> Option<ActiveEvent> {
        self.skipped_message()
            .map(|message| ActiveEvent { is_summary: true, ..self.warning(SKIPPED, &message) })
    }

    /// Sets the condition, or removes it, so that a CR without a fault has none to be written.
    pub(super) fn set_skipped(&self, status: &mut Value, stored: &Value) {
        if !self.steps.emit.conditions {
            return;
        }
        let Some(message) = self.skipped_message() else { return status::remove(status, SKIPPED) };
        let reason = if self.skipped.has_gate { OF_A_GATE } else { OF_OTHER_ITEMS };
        let generation = self.steps.emit.observed_generation.then_some(self.cr().generation);
        let condition = Condition { name: SKIPPED, holds: true, reason, message: &message };
        condition.set(status, stored, generation, self.world.now());
    }

    /// Ends a reconcile that a gate holds back. It says only whether a gate could not be evaluated.
    pub(super) async fn end_at_gate(&mut self) -> Result<Ending, Halt> {
        if self.is_unevaluated() {
            return Ok(Ending::Gated);
        }
        if !self.skipped.has_gate {
            self.skipped = Skipped::default();
        }
        self.report.active_events = Some(self.skipped_warning().into_iter().collect());
        let stored = self.scope.data()["status"].clone();
        if self.skipped.has_gate
            || status::find(&stored, SKIPPED).is_some_and(|old| old["reason"] == OF_A_GATE)
        {
            if let Err(refusal) = self.store_status(&stored, stored.clone(), true).await? {
                self.notice(format!("{}: cannot write status: {refusal}", self.cr()));
            }
            // Another pass would only meet the gate again.
            self.report.again = false;
        }
        Ok(Ending::Gated)
    }
}

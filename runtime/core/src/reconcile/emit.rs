//! Ends a reconcile: writes status once, then says which events hold.

use orkestra_katalog::model::Outcome;
use serde_json::Value;

use super::status::{self, Condition, MESSAGE_LIMIT, Verdict};
use super::{Ending, Failure, Halt, Pass, Progress};
use crate::events::ActiveEvent;
use crate::expr::cast;
use crate::operator::steps::Event;
use crate::schema::Schema;
use crate::{World, Write, json, well_known};

/// How the reconciler fared.
pub(super) type Fate = Result<Progress, Failure>;

/// Why `Ready` is not true: a reason and a message.
type Unready = Option<(&'static str, String)>;

/// The keys of status that are the runtime's own.
const AUTOMATIC: [&str; 6] = [
    "conditions",
    "observedGeneration",
    "lastError",
    well_known::EVENT_POSITIONS,
    well_known::EMITTED_EVENTS,
    well_known::UNIQUE_VALUES,
];

impl<'a, W: World> Pass<'a, W> {
    pub(super) async fn emit(&mut self, fate: Fate) -> Result<Ending, Halt> {
        let (fate, unready) = self.settle_status(fate, true).await?;
        let verdict = verdict(&fate, &unready);
        self.trace_events(verdict);
        let mut holding = self.report.active_events.take().unwrap_or_default();
        let is_tied_to_ready = |held: &ActiveEvent| {
            let mut declared = self.steps.emit.events.iter();
            declared.any(|event| {
                event.name == held.name && matches!(event.on[..], [Outcome::Failure | Outcome::Ready])
            })
        };
        for held in holding.iter_mut().filter(|held| held.occurred.is_none() && is_tied_to_ready(held)) {
            held.episode = self.episode();
        }
        self.keep_unrecorded(&mut holding);
        // An occurrence holds on after it is told, and so says nothing of this reconcile.
        if let Err(failure) = &fate
            && holding.iter().all(|event| event.occurred.is_some())
        {
            holding.push(ActiveEvent {
                episode: self.episode(),
                ..self.warning("ReconcileError", &failure.message)
            });
        }
        holding.extend(self.skipped_warning());
        self.report.active_events = Some(holding);
        if verdict.success {
            self.mark_events_handled();
            self.forget_unused_results();
        }
        Ok(ending(fate, unready))
    }

    /// Evaluates the events and `requeue`. They see the new status, which must say if one of them is skipped.
    fn evaluate_outputs(&mut self, verdict: Verdict) {
        let mut holding = Vec::new();
        for event in &self.steps.emit.events {
            match self.holding(event, verdict) {
                Ok(held) => holding.extend(held),
                Err(error) => self.skip_output(&format!("the event {}", event.name), &error),
            }
        }
        self.report.active_events = Some(holding);
        if verdict.success {
            self.requeue();
        }
    }

    /// A Warning of the runtime's own, named after the CR's kind.
    pub(super) fn warning(&self, suffix: &str, message: &str) -> ActiveEvent {
        let name = format!("{}{suffix}", self.kind.type_ref.kind);
        ActiveEvent::new(&name, true, &name, message)
    }

    /// Computes and stores status, and leaves it in the context. A refused write fails the reconcile.
    pub(super) async fn settle_status(
        &mut self,
        fate: Fate,
        with_fields: bool,
    ) -> Result<(Fate, Unready), Halt> {
        let stored = self.scope.data()["status"].clone();
        let fate = fate.map_err(|failure| self.tidy(failure));
        let (status, unready) = self.compute_status(&stored, &fate, with_fields);
        if with_fields {
            self.evaluate_outputs(verdict(&fate, &unready));
        }
        let Err(refusal) = self.store_status(&stored, status, with_fields).await? else {
            return Ok((fate, unready));
        };

        self.report.schema_may_be_stale = true;
        let earlier = fate.err().map(|failure| format!("{}; ", failure.message)).unwrap_or_default();
        let message = format!("{earlier}cannot write status: {refusal}");
        let fate = Err(self.tidy(Failure { reason: "ReconcileError", message, retry: true }));
        let (status, unready) = self.compute_status(&stored, &fate, false);
        if with_fields {
            self.evaluate_outputs(verdict(&fate, &unready));
        }
        // If this is refused too, the failure is still logged and emitted.
        let _ = self.store_status(&stored, status, false).await?;
        Ok((fate, unready))
    }

    fn tidy(&self, failure: Failure) -> Failure {
        Failure {
            message: json::shorten(&self.scope.secrets.redact(&failure.message), MESSAGE_LIMIT),
            ..failure
        }
    }

    pub(super) fn status_schema(&self) -> Option<&'a Schema> {
        self.kind.schema.field("status")
    }

    fn compute_status(&mut self, stored: &Value, fate: &Fate, with_fields: bool) -> (Value, Unready) {
        let emit = &self.steps.emit;
        let mut status = stored.clone();
        if with_fields {
            status::merge_decided(&mut status, &self.decided_status, self.world.now());
        }
        match fate {
            Err(failure) => json::map(&mut status).insert("lastError".into(), failure.message.clone().into()),
            Ok(_) => json::map(&mut status).remove("lastError"),
        };
        self.scope.set("status", status.clone());
        if with_fields {
            status = self.with_fields(status, fate);
            self.confirm_unique_values(&mut status);
        }
        let unready = self.unready(fate);
        let (now, generation) = (self.world.now(), emit.observed_generation.then_some(self.cr().generation));
        if let Some(generation) = generation.filter(|_| !self.kind.built_in) {
            status["observedGeneration"] = generation.into();
        }
        // The conditions of a built-in kind are its controller's, and templates must see those.
        if emit.conditions && !self.kind.built_in {
            let (reason, message) =
                unready.as_ref().map_or(("ReconcileSucceeded", ""), |(reason, message)| (reason, message));
            Condition { name: "Ready", holds: unready.is_none(), reason, message }.set(
                &mut status,
                stored,
                generation,
                now,
            );
            if let Some(findings) = self.findings.as_ref().filter(|_| with_fields) {
                status::set_findings(findings, &mut status, stored, now);
            }
        }
        if verdict(fate, &unready).success {
            self.set_event_positions(&mut status);
        }
        self.scope.set("status", status.clone());
        (status, unready)
    }

    /// The status with its fields, which it also leaves in the context. `readyWhen` reads the new
    /// fields, so those that are `on: [ready]` can be judged only after the others.
    fn with_fields(&mut self, base: Value, fate: &Fate) -> Value {
        let not_yet_ready = Verdict { ready: false, ..verdict(fate, &None) };
        let status = self.evaluate_fields(&base, not_yet_ready);
        let awaits_ready = self.steps.emit.fields.iter().any(|field| field.on.contains(&Outcome::Ready));
        if !awaits_ready || self.unready(fate).is_some() {
            return status;
        }
        self.scope.set("status", base.clone());
        self.evaluate_fields(&base, verdict(fate, &None))
    }

    fn evaluate_fields(&mut self, base: &Value, verdict: Verdict) -> Value {
        self.trace_fields(verdict);
        let mut status = base.clone();
        let schema = self.status_schema().unwrap_or(Schema::any());
        for field in &self.steps.emit.fields {
            match self
                .scope
                .within(field.import, &[], |scope| status::field_value(field, verdict, schema, scope))
            {
                Ok(Some(Value::Null)) => drop(json::remove(&mut status, &field.path)),
                Ok(Some(value)) => *json::slot(&mut status, &field.path) = value,
                Ok(None) => {}
                Err(error) => self.skip_output(&format!("status.{}", field.path.join(".")), &error),
            }
        }
        self.scope.set("status", status.clone());
        status
    }

    /// Reports an item of `emit` that cannot be evaluated, unless the reconcile has failed for that very cause.
    fn skip_output(&mut self, item: &str, error: &str) {
        if !self.scope.is_withheld(error) {
            self.skip(format!("{item} is skipped: {error}"));
        }
    }

    fn unready(&self, fate: &Fate) -> Unready {
        let unmet = match fate {
            Err(failure) => return Some((failure.reason, failure.message.clone())),
            Ok(Progress::Held(why)) => return Some(("Waiting", why.clone())),
            Ok(Progress::Unready(why)) => return Some(("ChildNotReady", why.clone())),
            Ok(Progress::Ready) if let Some(why) = self.own_unreadiness() => return Some(("Waiting", why)),
            Ok(Progress::Ready) => self.steps.emit.ready_when.unmet(&self.scope).transpose()?,
        };
        let message = match unmet {
            Ok(condition) => format!("readyWhen does not hold for {}", condition.label),
            Err(error) => format!("readyWhen cannot be evaluated: {error}"),
        };
        Some(("ReadyWhenNotMet", message))
    }

    /// Why a reconciler that keeps its own `Ready` says that it is not true.
    fn own_unreadiness(&self) -> Option<String> {
        let conditions =
            self.decided_status["conditions"].as_array().filter(|_| !self.steps.emit.conditions)?;
        let ready = conditions.iter().find(|one| one["type"] == "Ready" && one["status"] != "True")?;
        let why = ready["message"].as_str().filter(|text| !text.is_empty()).unwrap_or("Ready is not true");
        Some(json::shorten(&self.scope.secrets.redact(why), MESSAGE_LIMIT))
    }

    /// With `shows_skipped`, the status also says what the reconcile has skipped.
    pub(super) async fn store_status(
        &mut self,
        stored: &Value,
        mut status: Value,
        shows_skipped: bool,
    ) -> Result<Result<(), crate::ApiError>, Halt> {
        if !self.steps.emit.writes_status(self.kind) {
            return Ok(Ok(()));
        }
        self.record_occurrences(stored, &mut status);
        let Some(patch) = self.status_patch(stored, status, shows_skipped) else {
            return Ok(Ok(()));
        };
        let cr = self.cr().clone();
        let written = self.write_cr(Write::PatchStatus(&patch, &cr)).await?;
        if written.is_ok() {
            let keys = patch.as_object().into_iter().flat_map(|patch| patch.keys());
            self.report.status_changes =
                keys.filter(|key| !AUTOMATIC.contains(&key.as_str())).cloned().collect();
        }
        // Fields see the `lastError` of their own reconcile, so for them a new one calls for no other.
        let [before, after] = [stored.clone(), self.cr().value()["status"].take()].map(|mut status| {
            if !self.steps.emit.last_error_feeds_back {
                json::map(&mut status).remove("lastError");
            }
            status
        });
        self.report.again |= self.steps.status_reads.differ(&before, &after);
        Ok(written)
    }

    /// What to send, if anything. A stored field that our copy of the schema lacks shows that the CRD
    /// has gained it, so it is left out of both sides, and stays as it is.
    fn status_patch(&mut self, stored: &Value, status: Value, shows_skipped: bool) -> Option<Value> {
        let [(stored, gained), (mut status, dropped)] =
            [stored.clone(), status].map(|status| status::pruned(status, self.status_schema()));
        self.report.schema_may_be_stale |= !dropped.is_empty() || !gained.is_empty();
        for path in dropped.iter().filter(|path| !gained.contains(path)) {
            let kind = &self.kind.type_ref.kind;
            let text = format!("status.{path} is left out, because the schema of {kind} does not have it");
            // A CRD need not have room for what the Katalog has not asked for.
            if !AUTOMATIC.contains(&path.split('.').next().unwrap_or_default()) {
                self.skipped.add(&text);
            }
            self.notice(text);
        }
        if let Some(schema) = self.status_schema().and_then(|status| status.field("conditions"))
            && shows_skipped
        {
            self.set_skipped(&mut status, &stored);
            status.get_mut("conditions").into_iter().for_each(|conditions| drop(schema.prune(conditions)));
        }
        json::merge_patch(&stored, &status)
    }

    /// The event, if its gates hold.
    pub(super) fn holding(&self, event: &Event, verdict: Verdict) -> Result<Option<ActiveEvent>, String> {
        if !verdict.meets(&event.on) || !event.when.are_true(&self.scope)? {
            return Ok(None);
        }
        let occurred = match &event.occurred_at {
            Some(text) => match &*text.render_public(&self.scope)? {
                "" => return Ok(None),
                time => Some(super::parse_time(time).map_err(|problem| text.error(&self.scope, &problem))?),
            },
            None => None,
        };
        let reason = super::rendered_or(Some(&event.reason), &event.name, &self.scope)?;
        let message = event.message.evaluate_public(&self.scope)?;
        let mut holding = ActiveEvent::new(&event.name, event.warning, &reason, &cast::as_text(&message));
        if let Some(time) = occurred {
            (holding.occurred, holding.episode) = (occurred, Some(time.to_string()));
        }
        Ok(Some(holding))
    }

    fn episode(&self) -> Option<String> {
        let stored = self.cr().value();
        Some(status::find(&stored["status"], "Ready")?["lastTransitionTime"].as_str()?.to_owned())
    }

    fn set_event_positions(&self, status: &mut Value) {
        for (name, shown) in &self.shown {
            let Some(latest) = shown.last() else { continue };
            let position = json::slot(status, &[well_known::EVENT_POSITIONS, name]);
            if position
                .as_str()
                .and_then(|stored| stored.parse().ok())
                .is_none_or(|stored: u64| stored < latest.version)
            {
                *position = latest.version.to_string().into();
            }
        }
    }

    fn mark_events_handled(&mut self) {
        let Some(rare) = self.memory.rare_if_any() else { return };
        for (name, shown) in &self.shown {
            rare.handled.insert((*name).to_owned(), shown.iter().map(|event| event.uid.clone()).collect());
        }
    }
}

fn verdict(fate: &Fate, unready: &Unready) -> Verdict {
    Verdict {
        success: matches!(fate, Ok(Progress::Ready | Progress::Unready(_))),
        failure: fate.is_err(),
        ready: unready.is_none(),
    }
}

pub(super) fn ending(fate: Fate, unready: Unready) -> Ending {
    match fate {
        Err(Failure { message, retry, .. }) => Ending::Failure { error: message, retry },
        Ok(Progress::Held(why)) => Ending::Waiting(why),
        Ok(_) => Ending::Success { unready: unready.map(|(_, message)| message) },
    }
}

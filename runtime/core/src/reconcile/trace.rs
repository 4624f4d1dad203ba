//! The hooks by which a reconcile explains itself. Each returns at once unless its memory holds a trace.

use std::sync::Arc;

use orkestra_katalog::Span;
use orkestra_katalog::model::Outcome;
use serde_json::Value;

use super::children::{Roster, Standing, Target};
use super::status::{self, Verdict};
use super::{Pass, admission};
use crate::events::{Observed, Subscription};
use crate::explain::{Check, ChildState, Explanation, Item, On, Trace, check, checks, word};
use crate::expr::{Needs, Scope, derived_from_secrets};
use crate::operator::steps::{Entry, Gate};
use crate::schema::Schema;
use crate::{Object, World};

impl<W: World> Pass<'_, W> {
    pub(super) fn trace(&mut self) -> Option<&mut Trace> {
        self.memory.rare_if_any()?.trace.as_deref_mut()
    }

    pub(super) fn wants_details(&mut self) -> bool {
        self.trace().is_some_and(|trace| trace.options.details)
    }

    /// Whether something was left out, without which the rest of the reconcile would be a guess.
    pub(super) fn is_unevaluated(&mut self) -> bool {
        self.trace().is_some_and(|trace| trace.unevaluated.is_some())
    }

    fn record(&mut self, change: impl FnOnce(&mut Explanation)) {
        if let Some(trace) = self.trace() {
            change(&mut trace.explanation);
        }
    }

    fn location(&self, span: Span) -> Option<String> {
        Some(self.scope.definitions.sources.location(span).to_string())
    }

    /// An error if the reconcile is only looked at and must leave this out. `on_request` is whether the user
    /// can allow it.
    pub(super) fn may_act(
        &mut self,
        on_request: bool,
        why_not: impl FnOnce() -> String,
    ) -> Result<(), String> {
        // The calls of `onDelete` destroy things.
        let on_request = on_request && !self.cr().terminating;
        let Some(trace) = self.trace() else { return Ok(()) };
        if on_request && trace.options.calls && trace.unevaluated.is_none() {
            return Ok(());
        }
        let hint = if on_request && !trace.options.calls { " without --call" } else { "" };
        let why = trace.unevaluated.get_or_insert_with(|| why_not() + hint).clone();
        self.scope.withhold(Needs::EXTERNAL, &why);
        Err(why)
    }

    /// Hands over the secret values that the reconcile has met, so that they can be kept out of what is shown.
    pub(super) fn trace_secrets(&mut self) {
        if let Some(trace) = self.memory.rare_if_any().and_then(|rare| rare.trace.as_mut()) {
            trace.secrets = std::mem::take(&mut self.scope.secrets);
        }
    }

    /// Notes the parts of a child that are made from a Secret's value.
    pub(super) fn trace_body(&mut self, entry: &Entry, target: &Target) {
        if self.trace().is_none() || self.scope.secrets.is_empty() {
            return;
        }
        let find = |scope: &Scope<'_>| Ok(derived_from_secrets(&entry.body, scope));
        let found = self.scope.within(entry.import, &target.bindings, find);
        if let Some(trace) = self.trace() {
            trace.derived.extend(found.unwrap_or_default());
        }
    }

    pub(super) fn trace_subscription(
        &mut self,
        subscription: &Subscription,
        latest: Option<&Arc<Object>>,
        hidden: Option<&str>,
    ) {
        if !self.wants_details() {
            return;
        }
        let fixed = subscription.fixed.iter().map(|(filter, value)| (filter, value.clone()));
        let templated = (subscription.templated.iter())
            .map(|(filter, text)| (filter, text.render_public(&self.scope).unwrap_or_default()));
        let filters: Vec<_> =
            fixed.chain(templated).map(|(filter, value)| format!("{}={value:?}", filter.join("."))).collect();
        let mut verdict = match latest.map(|latest| latest.value()) {
            Some(event) => {
                let view = Observed(&event).view();
                let [name, time, message] =
                    ["name", "time", "message"].map(|key| view[key].as_str().unwrap_or_default());
                format!(
                    "the latest match is {} (Event {name}, {time}): {message}",
                    Observed(&event).summary()
                )
            }
            None => format!("no Event for this CR matches {}", filters.join(", ")),
        };
        verdict.extend(hidden.map(|hidden| format!("; {hidden}")));
        self.record(|all| {
            all.subscriptions.push(Item::new(&subscription.name, Some(latest.is_some()), verdict))
        });
    }

    pub(super) fn trace_gate(&mut self, gate: &Gate, name: &str, passes: bool) {
        if !self.wants_details() || gate.is_absent() {
            return;
        }
        let conditions = checks("when", &gate.when, &self.scope);
        let (holds, mut verdict) = match passes {
            _ if self.is_unevaluated() => (None, "not evaluated".to_owned()),
            true => (Some(true), "lets the pass through".to_owned()),
            false => (Some(false), "holds the pass back".to_owned()),
        };
        if !gate.sentinels.is_empty() {
            let sentinels: Vec<_> = gate.sentinels.iter().map(word).collect();
            verdict += &format!(" at a start; later changes are judged by {}", sentinels.join(", "));
        }
        let location = conditions.first().map(|first| first.location.clone());
        self.record(|all| all.gates.push(Item { location, conditions, ..Item::new(name, holds, verdict) }));
    }

    pub(super) fn trace_rules(&mut self) {
        if !self.wants_details() {
            return;
        }
        for rule in &self.steps.admission.rules {
            let explain = |scope: &Scope<'_>| {
                let (holds, verdict) = match admission::violation(rule, scope) {
                    Ok(None) if rule.when.are_true(scope) == Ok(false) => {
                        (Some(true), "does not apply".into())
                    }
                    Ok(None) => (Some(true), "is met".into()),
                    Ok(Some(message)) => {
                        (Some(false), format!("{}: {message}", if rule.denies { "denies" } else { "warns" }))
                    }
                    Err(error) => (None, error),
                };
                let mut conditions = checks("when", &rule.when, scope);
                conditions.push(check("rule", &rule.must, scope, true));
                Ok(Item { conditions, ..Item::new(&rule.field, holds, verdict) })
            };
            let item = self.scope.within(rule.import, &[], explain);
            let item = item.unwrap_or_else(|error| Item::new(&rule.field, None, error));
            let location = self.location(rule.must.span);
            self.record(|all| all.rules.push(Item { location, ..item }));
        }
    }

    /// Records what each entry names, in the context in which that was decided.
    pub(super) fn trace_roster(&mut self, roster: &Roster) {
        if !self.wants_details() || self.is_unevaluated() {
            return;
        }
        for (index, (entry, named)) in self.steps.children.entries.iter().zip(&roster.entries).enumerate() {
            let mut items = Vec::new();
            if named.targets.is_empty() || named.obstacle.is_some() {
                let (holds, verdict) = match &named.obstacle {
                    Some(obstacle) => (None, describe(obstacle)),
                    None => (Some(false), "names no child".into()),
                };
                let conditions = self.entry_checks(entry, &[]);
                items.push((String::new(), Item { conditions, ..Item::new(&entry.label, holds, verdict) }));
            }
            for target in named.targets.iter().filter(|_| named.obstacle.is_none()) {
                let (wanted, exists) = (target.wanted, roster.live(target).is_some());
                let verdict = match (wanted, target.yields) {
                    (false, _) => "not wanted",
                    (true, true) => "another entry writes it",
                    (true, false) => "wanted",
                };
                let item = Item {
                    conditions: self.entry_checks(entry, &target.bindings),
                    child: Some(ChildState { wanted, exists, current: None, ready: None, held: None }),
                    ..Item::new(&target.place, Some(wanted), verdict)
                };
                items.push((target.id.clone(), item));
            }
            let location = self.location(entry.span);
            let Some(trace) = self.trace() else { return };
            for (id, item) in items {
                trace.targets.push((index, id));
                trace.explanation.children.push(Item { location: location.clone(), ..item });
            }
        }
    }

    fn entry_checks(&mut self, entry: &Entry, bindings: &[(String, Value)]) -> Vec<Check> {
        let mut all = checks("block when", &self.steps.children.blocks[entry.block], &self.scope);
        let own = self.scope.within(entry.import, bindings, |scope| Ok(checks("when", &entry.when, scope)));
        all.extend(own.unwrap_or_default());
        all
    }

    /// Adds where a wanted child stands. `live` is the child, if it is as it should be.
    pub(super) fn trace_standing(
        &mut self,
        index: usize,
        target: &Target,
        standing: Option<&Standing>,
        live: Option<&Arc<Object>>,
    ) {
        let Some(standing) = standing.filter(|_| target.wanted && self.wants_details()) else { return };
        // What a reconciler returns has no entry in the Katalog.
        let Some(entry) = self.steps.children.entries.get(index) else { return };
        let ready_when = live.map(|live| {
            let bindings: Vec<_> =
                target.bindings.iter().cloned().chain([("child".into(), live.value())]).collect();
            self.scope
                .within(entry.import, &bindings, |scope| Ok(checks("readyWhen", &entry.ready_when, scope)))
        });
        let Some(trace) = self.trace() else { return };
        let at = trace.targets.iter().position(|(entry, id)| *entry == index && *id == target.id);
        let Some(item) = at.and_then(|at| trace.explanation.children.get_mut(at)) else { return };
        let verdict = describe(standing);
        let after_subject = verdict.strip_prefix(&item.subject).filter(|rest| rest.starts_with([':', ' ']));
        item.verdict = after_subject.map_or(&*verdict, |rest| rest.trim_start_matches([':', ' '])).to_owned();
        if matches!(standing, Standing::Failed(_) | Standing::Error(_)) {
            item.holds = Some(false);
        }
        item.conditions.extend(ready_when.into_iter().flatten().flatten());
        if let Some(child) = &mut item.child {
            child.current = live.map(|_| true);
            child.ready = Some(*standing == Standing::Ready);
            child.held = if let Standing::Held(why) = standing { Some(why.clone()) } else { None };
        }
    }

    /// Records the status fields. A later round takes the place of an earlier one.
    pub(super) fn trace_fields(&mut self, verdict: Verdict) {
        if !self.wants_details() {
            return;
        }
        let schema = self.kind.schema.field("status").unwrap_or(Schema::any());
        let mut items = Vec::new();
        for field in &self.steps.emit.fields {
            let subject = format!("status.{}", field.path.join("."));
            let explain = |scope: &Scope<'_>| {
                let holds = verdict.meets(&field.on) && field.when.are_true(scope) == Ok(true);
                let (holds, text) = match status::field_value(field, verdict, schema, scope) {
                    Ok(Some(Value::Null)) => (Some(holds), "is removed".into()),
                    Ok(Some(value)) => (Some(holds), format!("is set to {value}")),
                    Ok(None) => (Some(false), "is not set by this entry".into()),
                    Err(error) => (None, format!("is skipped: {error}")),
                };
                Ok(Item {
                    conditions: checks("when", &field.when, scope),
                    ..Item::new(&subject, holds, text)
                })
            };
            let item = self.scope.within(field.import, &[], explain);
            let item = item.unwrap_or_else(|error| Item::new(&subject, None, error));
            items.push(Item { location: self.location(field.span), on: on(&field.on, verdict), ..item });
        }
        self.record(|all| all.status = items);
    }

    /// Records `readyWhen` and the events, which see the new status.
    pub(super) fn trace_events(&mut self, verdict: Verdict) {
        if !self.wants_details() {
            return;
        }
        let emit = &self.steps.emit;
        let conditions = checks("readyWhen", &emit.ready_when, &self.scope);
        if let Some(location) = conditions.first().map(|first| first.location.clone()) {
            let holds = emit.ready_when.are_true(&self.scope).ok();
            let text = if holds == Some(true) { "allows Ready" } else { "keeps Ready from being true" };
            let item = Item { location: Some(location), conditions, ..Item::new("readyWhen", holds, text) };
            self.record(|all| all.status.push(item));
        }
        for event in &emit.events {
            let (holds, text) = match self.holding(event, verdict) {
                Ok(Some(held)) => {
                    (Some(true), format!("{} {}: {}", held.type_name(), held.reason, held.message))
                }
                Ok(None) => (Some(false), "does not fire".into()),
                Err(error) => (None, format!("is skipped: {error}")),
            };
            let item = Item {
                location: self.location(event.span),
                on: on(&event.on, verdict),
                conditions: checks("when", &event.when, &self.scope),
                ..Item::new(&event.name, holds, text)
            };
            self.record(|all| all.events.push(item));
        }
    }

    /// For a reconcile that does not get to `emit`: judges that by the outcome which the stored status shows.
    pub(super) fn trace_stored_outcome(&mut self) {
        if !self.wants_details() {
            return;
        }
        let stored = &self.scope.data()["status"];
        let ready = status::find(stored, "Ready").unwrap_or(&Value::Null);
        let failure = !stored["lastError"].is_null();
        let success = !failure && !ready.is_null() && ready["reason"] != "Waiting";
        let verdict = Verdict { success, failure, ready: ready["status"] == "True" };
        self.scope.withhold(Needs::EXTERNAL, "the pass did not get to its calls");
        self.trace_fields(verdict);
        self.trace_events(verdict);
        let is_gated = !self.is_unevaluated();
        self.record(|all| {
            for item in all.status.iter_mut().chain(&mut all.events) {
                let gated = if is_gated { "not reached, since the pass is gated; " } else { "" };
                item.verdict = format!("{gated}by the stored status: {}", item.verdict);
                item.holds = item.holds.filter(|_| !is_gated);
            }
        });
    }
}

fn on(wanted: &[Outcome], verdict: Verdict) -> Option<On> {
    let outcomes = [Outcome::Success, Outcome::Ready, Outcome::Failure];
    let mut actual: Vec<_> = outcomes.iter().filter(|one| verdict.meets(&[**one])).map(word).collect();
    if actual.is_empty() {
        actual.push("waiting".into());
    }
    (!wanted.is_empty()).then(|| On {
        wanted: wanted.iter().map(word).collect(),
        actual,
        holds: verdict.meets(wanted),
    })
}

fn describe(standing: &Standing) -> String {
    match standing {
        Standing::Ready => "ready".into(),
        Standing::Unready(why)
        | Standing::Held(why)
        | Standing::Failed(why)
        | Standing::Contested(why)
        | Standing::Error(why) => why.clone(),
    }
}

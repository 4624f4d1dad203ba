//! What all phases of one reconcile share, and the reads and writes that they all make in the same way.

use std::sync::Arc;

use indexmap::IndexSet;

use super::deliveries::Deliveries;
use super::outcome::Abort;
use super::report::{Changed, Report, Verb};
use super::{conditions, undelivered};
use crate::dry_run::{DryRun, Explanation};
use crate::events::{ActiveEvent, Occurrence, SKIPPED, UNDELIVERED};
use crate::expr::{Needs, Scope};
use crate::object::event_record::Position;
use crate::object::record::Record;
use crate::operator::Restrictions;
use crate::operator::steps::Steps;
use crate::schema::{Kind, Schema};
use crate::{ApiError, Lookup, Object, ObjectRef, Operator, Propagation, Reads, World, Write};

/// The CR being reconciled and its surroundings. A function that takes it as `&` changes none of this.
pub(crate) struct Context<'a> {
    pub operator: &'a Operator,
    /// The operator's steps.
    pub steps: &'a Steps,
    /// The CR's kind.
    pub kind: &'a Arc<Kind>,
    pub world: &'a dyn World,
    /// The data that templates see.
    pub scope: Scope<'a>,
    /// What the CR's record annotation should say, which may be newer than what is stored.
    pub record: Record,
    /// The report so far, which has the latest version of the CR.
    pub report: Report,
    pub skipped: Skipped,
    /// The conditions that say what keeps the CR from being reconciled. One that is not listed stays as it is.
    pub conditions: Vec<(&'static str, Option<Cause>)>,
    /// A StatefulSet for whose Pods a rollout waits.
    pub with_old_pods: Option<String>,
    /// A patched object for which a rollout waits: whether it has failed, and what is wrong with it.
    pub unready_patched: Option<(bool, String)>,
    pub deliveries: Deliveries<'a>,
    pub dry_run: Option<&'a mut DryRun>,
}

/// The reason and the message of a condition that is true.
pub(crate) type Cause = (&'static str, String);

/// What a reconcile has gone on without. A condition and a Warning show it on the CR for as long as it lasts.
#[derive(Default)]
pub(crate) struct Skipped {
    /// Each names an item and why it was skipped.
    items: IndexSet<String>,
    /// Whether one of them is a gate that could not be evaluated.
    pub has_gate: bool,
}

impl Skipped {
    /// Adds an item, and returns whether it is new.
    pub fn add(&mut self, text: &str) -> bool {
        self.items.insert(text.to_owned())
    }
}

impl<'a> Context<'a> {
    pub fn new(
        operator: &'a Operator,
        kind: &'a Arc<Kind>,
        cr: Arc<Object>,
        world: &'a dyn World,
        dry_run: Option<&'a mut DryRun>,
    ) -> Self {
        Self {
            operator,
            steps: &operator.steps,
            kind,
            world,
            scope: Scope::new(&operator.definitions, world, Record::hidden_in(cr.value())),
            record: Record::default(),
            report: Report::new(cr),
            skipped: Skipped::default(),
            conditions: Vec::new(),
            with_old_pods: None,
            unready_patched: None,
            deliveries: Deliveries::default(),
            dry_run,
        }
    }

    /// The latest version of the CR, including this reconcile's own writes.
    pub fn cr(&self) -> &Arc<Object> {
        &self.report.cr
    }

    pub fn status_schema(&self) -> Option<&'a Schema> {
        self.kind.schema.field("status")
    }

    pub fn is_in_excluded_namespace(&self) -> bool {
        self.steps.restrictions.excludes_namespace(self.cr().namespace())
    }

    /// Checks that the CR may use a namespace. `chosen_by` is what the namespace was computed from: one that
    /// only the Katalog's author chose is always allowed.
    pub fn check_namespace(&self, chosen_by: Needs, namespace: &str) -> Result<(), String> {
        if chosen_by.any_of(Needs::UNTRUSTED) {
            self.steps.restrictions.check_target_namespace(self.cr().namespace(), namespace)
        } else {
            Ok(())
        }
    }

    /// Whether the operator's permissions reach every namespace for objects whose `namespace` key depends on
    /// `chosen_by`, or is absent.
    pub fn may_watch_all_namespaces(&self, chosen_by: Option<Needs>) -> bool {
        let Restrictions { allowed_namespaces, target_namespaces, .. } = &self.steps.restrictions;
        let has_pattern = |names: &Vec<String>| names.iter().any(|name| name.contains('*'));
        let is_chosen = chosen_by.map(|needs| needs.any_of(Needs::UNTRUSTED));
        if self.kind.namespaced {
            is_chosen != Some(false)
                && self.operator.primary.namespace.is_none()
                && (allowed_namespaces.is_empty() || has_pattern(allowed_namespaces))
        } else {
            is_chosen == Some(true) && target_namespaces.as_ref().is_none_or(has_pattern)
        }
    }

    /// Reads one object that is not our child from the cache, and subscribes the CR to it.
    pub async fn look_up(
        &self,
        object_ref: &ObjectRef,
        reads: &Arc<Reads>,
    ) -> Result<Option<Arc<Object>>, String> {
        let found = self.world.look_up(Lookup::of(object_ref, reads)).await.map_err(|error| error.message)?;
        found.into_iter().next().map(Object::readable).transpose()
    }

    /// Reads one whole object from the API server.
    pub async fn fetch(&self, object_ref: &ObjectRef) -> Result<Option<Arc<Object>>, String> {
        self.world.fetch(object_ref).await.map_err(|error| format!("cannot read {object_ref}: {error}"))
    }

    /// Writes to the CR, and continues with the version that results. The inner error is the API server's.
    pub async fn write_cr(&mut self, write: Write<'_>) -> Result<Result<(), ApiError>, Abort> {
        match self.world.write(&ObjectRef::of(self.cr()), write).await {
            Ok(written) => {
                self.report.wrote = true;
                self.report.cr = written.ok_or(Abort::CrDeleted)?;
                Ok(Ok(()))
            }
            Err(ApiError { code: 409, .. }) => Err(Abort::Stale),
            Err(ApiError { code: 404, .. }) => Err(Abort::CrDeleted),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Merge-patches this version of a child, and returns the result.
    pub async fn patch_child(
        &mut self,
        child: &Object,
        patch: &serde_json::Value,
        verb: Verb,
    ) -> Result<Arc<Object>, Abort> {
        let object_ref = ObjectRef::of(child);
        match self.world.write(&object_ref, Write::Patch(patch, child)).await {
            Ok(patched) => {
                self.report_change(verb, &object_ref);
                patched.ok_or(Abort::Stale)
            }
            Err(ApiError { code: 404 | 409, .. }) => Err(Abort::Stale),
            Err(error) => Err(format!("cannot update {object_ref}: {error}").into()),
        }
    }

    /// Deletes an object, and returns it if it is still terminating.
    pub async fn delete(
        &mut self,
        object: &Object,
        propagation: Propagation,
    ) -> Result<Option<Arc<Object>>, Abort> {
        match self.world.write(&ObjectRef::of(object), Write::Delete(object, propagation)).await {
            Ok(terminating) => {
                self.report_change(Verb::Deleted, &ObjectRef::of(object));
                Ok(terminating)
            }
            // It no longer exists, or another object has its name.
            Err(ApiError { code: 404 | 409, .. }) => Ok(None),
            Err(error) => Err(format!("cannot delete {object}: {error}").into()),
        }
    }

    pub fn report_change(&mut self, verb: Verb, object_ref: &ObjectRef) {
        self.report.wrote = true;
        self.report.changes.push(Changed { verb, object: object_ref.to_string(), details: Vec::new() });
    }

    /// Sets or removes one of [`Self::conditions`].
    pub fn show_condition(&mut self, name: &'static str, cause: Option<Cause>) {
        self.conditions.retain(|(other, _)| *other != name);
        self.conditions.push((name, cause.map(|(reason, text)| (reason, self.scope.secrets.redact(&text)))));
    }

    pub fn is_paused(&self) -> bool {
        self.conditions.iter().any(|(name, cause)| *name == conditions::PAUSED && cause.is_some())
    }

    /// Shows why the reconcile ends early, in a condition and to whoever asks for an explanation.
    pub fn hold(&mut self, condition: &'static str, reason: &'static str, message: String) {
        self.report.held = Some(message.clone());
        self.show_condition(condition, Some((reason, message)));
    }

    /// Adds a message that the runtime logs once.
    pub fn notice(&mut self, text: String) {
        self.report.notices.push(self.scope.secrets.redact(&text));
    }

    /// Reports an item that the reconcile goes on without.
    pub fn skip(&mut self, text: String) {
        if self.skipped.add(&text) {
            self.notice(format!("{}: {text}", self.cr()));
        }
    }

    /// All skipped items in one message, if there are any.
    pub fn skipped_message(&self) -> Option<String> {
        let items = &self.skipped.items;
        (!items.is_empty())
            .then(|| self.scope.secrets.redact(&Vec::from_iter(items.iter().map(String::as_str)).join("; ")))
    }

    /// The Warnings that sum up what was skipped and what was not delivered.
    pub fn summary_warnings(&self) -> Vec<ActiveEvent> {
        let messages =
            [(SKIPPED, self.skipped_message()), (UNDELIVERED, undelivered::warning(&self.deliveries))];
        let warning = |(suffix, message): (_, Option<String>)| {
            let event = self.warning(suffix, &message?);
            Some(ActiveEvent { is_summary: suffix == SKIPPED, is_volatile: true, ..event })
        };
        messages.into_iter().filter_map(warning).collect()
    }

    /// Stops trying to deliver an Event.
    pub fn set_aside(
        &mut self,
        position: &mut Position,
        event: &Occurrence,
        error: &str,
        job: Option<String>,
    ) {
        position.put_aside(event.key, error, job);
        if self.dry_run.is_none() {
            self.notice(format!("{}: the Event {} is set aside: {error}", self.cr(), event.name()));
        }
    }

    /// A Warning that the Katalog does not declare. Its name is the CR's kind and the suffix.
    pub fn warning(&self, suffix: &str, message: &str) -> ActiveEvent {
        let name = format!("{}{suffix}", self.kind.type_ref.kind);
        ActiveEvent::new(&name, true, &name, message)
    }

    /// Whether this is a dry run that explains each step.
    pub fn explains(&self) -> bool {
        self.dry_run.as_ref().is_some_and(|dry_run| dry_run.options.details)
    }

    /// Adds to the explanation of a dry run.
    pub fn explain(&mut self, change: impl FnOnce(&mut Explanation)) {
        if let Some(dry_run) = &mut self.dry_run {
            change(&mut dry_run.explanation);
        }
    }

    /// Whether a dry run has left out a step, without which the rest of the reconcile would be a guess.
    pub fn is_incomplete_dry_run(&self) -> bool {
        self.dry_run.as_ref().is_some_and(|dry_run| dry_run.unevaluated.is_some())
    }

    /// Fails if this is a dry run that must leave out a step with side effects. `is_optional` says whether
    /// `--call` allows the step.
    pub fn check_side_effect(
        &mut self,
        is_optional: bool,
        why_not: impl FnOnce() -> String,
    ) -> Result<(), String> {
        // The calls of `onDelete` destroy things, so a dry run never makes them.
        let is_optional = is_optional && !self.cr().terminating;
        let Some(dry_run) = &mut self.dry_run else { return Ok(()) };
        if is_optional && dry_run.options.calls && dry_run.unevaluated.is_none() {
            return Ok(());
        }
        let hint = if is_optional && !dry_run.options.calls { " without --call" } else { "" };
        let why = dry_run.unevaluated.get_or_insert_with(|| why_not() + hint).clone();
        self.scope.withhold(Needs::EXTERNAL, &why);
        Err(why)
    }
}

//! What the steps of a simulation do to the cluster.

use jiff::Timestamp;
use orkestra_core::ObjectRef;
use orkestra_functions::readiness::{Readiness, readiness};
use orkestra_katalog::Span;
use orkestra_katalog::model::simulation::{Expect, Scenario, Step};
use serde_json::{Value, json};

use super::names::suggestion;
use super::runner::Runner;
use super::{Failure, statuses};

impl Runner<'_> {
    pub fn start(&mut self, scenario: &Scenario) -> Result<(), Failure> {
        for manifest in self.operators.iter().flat_map(|operator| &operator.installation.setup) {
            self.apply(&manifest.body, scenario.start())
                .map_err(|failure| failure.with([format!("it is at {}", manifest.location)]))?;
        }
        let written = scenario.cr.iter().try_for_each(|object| self.apply(&object.to_json(), object.span));
        check_refusal(written, scenario.expect.as_ref())?;
        self.settle();
        Ok(())
    }

    pub fn act(&mut self, step: &Step) -> Result<(), Failure> {
        self.answer(&step.answer);
        let (username, groups) =
            step.user.as_ref().map_or(("user", &[][..]), |user| (&user.username, &user.groups));
        self.sandbox.user =
            json!({"username": username, "groups": Vec::from_iter(groups.iter().map(|group| &group.value))});
        let written = self.write(step);
        check_refusal(written, step.expect.as_ref())?;
        self.play_controllers(step)
    }

    /// The writes of a user, up to the first that is refused.
    fn write(&mut self, step: &Step) -> Result<(), Failure> {
        let applied = step.apply.iter().try_for_each(|object| self.apply(&object.to_json(), object.span));
        self.settle();
        applied?;
        for (name, fields) in &step.patch {
            self.patch(&self.one(name)?.0, &fields.0.to_json(), name.span)?;
            self.settle();
        }
        // All are found first, since one may take another with it.
        let to_delete = step
            .delete
            .iter()
            .map(|name| self.one(name).map(|(target, _)| (target, name.span)))
            .collect::<Result<Vec<_>, _>>()?;
        for (target, span) in to_delete {
            self.sandbox.delete(&target).map_err(|why| Failure::new(span, why))?;
            self.settle();
        }
        Ok(())
    }

    fn play_controllers(&mut self, step: &Step) -> Result<(), Failure> {
        for (name, fields) in &step.set_status {
            self.patch(&self.one(name)?.0, &json!({"status": fields.0.to_json()}), name.span)?;
            self.settle();
        }
        for name in &step.ready {
            match name.as_str() {
                "all" => self.ready_all(name.span)?,
                _ => self.mark(&self.one(name)?, statuses::ready, name.span)?,
            }
        }
        for name in &step.fail {
            self.mark(&self.one(name)?, statuses::failed, name.span)?;
        }
        if let Some(wait) = step.advance {
            let end = self.sandbox.now().checked_add(wait.0);
            self.advance(wait.0, end.map_err(|_| Failure::new(wait.span, "the clock cannot go that far"))?);
        }
        Ok(())
    }

    fn apply(&mut self, object: &Value, span: Span) -> Result<(), Failure> {
        let failure = |why| Failure::new(span, why);
        let target = self.sandbox.target_of(object).map_err(failure)?;
        let own = &target.kind.type_ref;
        // Any kind may be applied, but one that is nearly an operator's is a mistake.
        if self.sandbox.known_kind(&own.into()).is_none() {
            let kinds = self.kinds();
            let known = || kinds.iter().map(|kind| &kind.type_ref);
            let near = known().filter(|other| other.api_version == own.api_version).map(|other| &*other.kind);
            if let Some(help) = suggestion(&own.kind, near).filter(|_| known().all(|other| other != own)) {
                return Err(Failure::new(span, format!("there is no kind {own}")).with([help]));
            }
        }
        // A core Event is stored under the newer API, whose fields have other names.
        if object["apiVersion"] == own.api_version {
            check_fields(&target, object, span)?;
        }
        let target = self.sandbox.apply(object).map_err(failure)?;
        if object["status"].is_null() {
            return Ok(());
        }
        self.sandbox.set_status(&target, &object["status"]).map_err(failure)
    }

    fn patch(&mut self, target: &ObjectRef, patch: &Value, span: Span) -> Result<(), Failure> {
        check_fields(target, patch, span)?;
        let moves = |key| patch["metadata"].get(key).is_some();
        let replaces_metadata = patch.get("metadata").is_some_and(|metadata| !metadata.is_object());
        if replaces_metadata || ["name", "namespace", "uid"].into_iter().any(moves) {
            return Err(Failure::new(span, format!("a patch cannot change which object {target} is")));
        }
        self.sandbox.patch(target, patch).map_err(|why| Failure::new(span, why))
    }

    fn mark(
        &mut self,
        (target, object): &(ObjectRef, Value),
        status: fn(&Value, Timestamp) -> Value,
        span: Span,
    ) -> Result<(), Failure> {
        self.sandbox
            .set_status(target, &status(object, self.sandbox.now()))
            .map_err(|why| Failure::new(span, why))?;
        self.settle();
        Ok(())
    }

    fn ready_all(&mut self, span: Span) -> Result<(), Failure> {
        for _ in 0..self.max_cycles {
            let mut waiting: Vec<_> = self.kinds().iter().flat_map(|kind| self.objects(kind)).collect();
            waiting
                .retain(|(_, one)| statuses::is_workload(one) && readiness(one, false) != Readiness::Ready);
            for (target, object) in &waiting {
                self.sandbox
                    .set_status(target, &statuses::ready(object, self.sandbox.now()))
                    .map_err(|why| Failure::new(span, why))?;
            }
            if waiting.is_empty() || !self.settle() {
                break;
            }
        }
        Ok(())
    }
}

/// A refused write is a failure, unless `expect.refused` has parts of its message.
fn check_refusal(written: Result<(), Failure>, expect: Option<&Expect>) -> Result<(), Failure> {
    let parts = expect.map_or(&[][..], |expect| &expect.refused);
    let Some(first) = parts.first() else { return written };
    let Err(refusal) = written else { return Err(Failure::new(first.span, "no write was refused")) };
    match parts.iter().find(|part| !refusal.message.contains(part.as_str())) {
        Some(part) => Err(Failure::new(part.span, format!("the refusal does not say {:?}", part.value))
            .with([refusal.message])),
        None => Ok(()),
    }
}

/// Refuses a field that would be dropped, as `kubectl` does, and a value of the wrong type.
fn check_fields(target: &ObjectRef, object: &Value, span: Span) -> Result<(), Failure> {
    let mut object = object.clone();
    if let Some(path) = target.kind.schema.prune(&mut object).first() {
        return Err(Failure::new(span, format!("{target} has no field .{path}")));
    }
    match target.kind.schema.coerce(&mut object) {
        Err(mismatch) if !orkestra_core::object::drift::is_secret(&target.kind) => {
            Err(Failure::new(span, format!("{target}: {mismatch}")))
        }
        _ => Ok(()),
    }
}

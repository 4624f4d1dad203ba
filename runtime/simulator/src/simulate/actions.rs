//! What the steps of a simulation do to the cluster.

use orkestra_core::ObjectRef;
use orkestra_functions::readiness::{Readiness, readiness};
use orkestra_katalog::Span;
use orkestra_katalog::model::simulation::{Scenario, Step};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::names::suggestion;
use super::{Failure, statuses};

impl Cluster<'_> {
    pub fn start(&mut self, scenario: &Scenario) -> Result<(), Failure> {
        for manifest in self.operators.iter().flat_map(|operator| &operator.installation.setup) {
            self.apply(&manifest.body, scenario.start())
                .map_err(|failure| failure.with([format!("it is at {}", manifest.location)]))?;
        }
        scenario.cr.iter().try_for_each(|object| self.apply(&object.to_json(), object.span))?;
        self.settle();
        Ok(())
    }

    pub fn act(&mut self, step: &Step) -> Result<(), Failure> {
        self.answer(&step.answer);
        step.apply.iter().try_for_each(|object| self.apply(&object.to_json(), object.span))?;
        self.settle();
        for (name, fields) in &step.patch {
            self.patch(&self.one(name)?.0, &fields.0.to_json(), name.span)?;
            self.settle();
        }
        // All are found first, since one may take another with it.
        let doomed = step.delete.iter().map(|name| self.one(name)).collect::<Result<Vec<_>, _>>()?;
        for (place, _) in doomed {
            self.sandbox.delete(&place);
            self.settle();
        }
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
            let end = self.sandbox.now.checked_add(wait.0);
            self.advance(wait.0, end.map_err(|_| Failure::new(wait.span, "the clock cannot go that far"))?);
        }
        Ok(())
    }

    fn apply(&mut self, object: &Value, span: Span) -> Result<(), Failure> {
        let refusal = |why| Failure::new(span, why);
        let place = self.sandbox.place(object).map_err(refusal)?;
        let own = &place.kind.type_ref;
        // Any kind may be applied, but one that is nearly an operator's is a slip.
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
            check_fields(&place, object, span)?;
        }
        self.sandbox.apply(object).map_err(refusal)?;
        if object["status"].is_null() {
            return Ok(());
        }
        self.sandbox.set_status(&place, &object["status"]).map_err(refusal)
    }

    fn patch(&mut self, place: &ObjectRef, patch: &Value, span: Span) -> Result<(), Failure> {
        check_fields(place, patch, span)?;
        let moves = |key| patch["metadata"].get(key).is_some();
        let replaces_metadata = patch.get("metadata").is_some_and(|metadata| !metadata.is_object());
        if replaces_metadata || ["name", "namespace", "uid"].into_iter().any(moves) {
            return Err(Failure::new(span, format!("a patch cannot change which object {place} is")));
        }
        self.sandbox.patch(place, patch).map_err(|why| Failure::new(span, why))
    }

    fn mark(
        &mut self,
        (place, object): &(ObjectRef, Value),
        status: fn(&Value) -> Value,
        span: Span,
    ) -> Result<(), Failure> {
        self.sandbox.set_status(place, &status(object)).map_err(|why| Failure::new(span, why))?;
        self.settle();
        Ok(())
    }

    fn ready_all(&mut self, span: Span) -> Result<(), Failure> {
        for _ in 0..self.most_cycles {
            let mut waiting: Vec<_> = self.kinds().iter().flat_map(|kind| self.objects(kind)).collect();
            waiting
                .retain(|(_, one)| statuses::is_workload(one) && readiness(one, false) != Readiness::Ready);
            for (place, object) in &waiting {
                self.sandbox
                    .set_status(place, &statuses::ready(object))
                    .map_err(|why| Failure::new(span, why))?;
            }
            if waiting.is_empty() || !self.settle() {
                break;
            }
        }
        Ok(())
    }
}

/// Refuses a field that would be dropped, as `kubectl` does, and a value of the wrong type.
fn check_fields(place: &ObjectRef, object: &Value, span: Span) -> Result<(), Failure> {
    let mut object = object.clone();
    if let Some(path) = place.kind.schema.prune(&mut object).first() {
        return Err(Failure::new(span, format!("{place} has no field .{path}")));
    }
    match place.kind.schema.coerce(&mut object) {
        Err(mismatch) if !orkestra_core::object::drift::is_secret(&place.kind) => {
            Err(Failure::new(span, format!("{place}: {mismatch}")))
        }
        _ => Ok(()),
    }
}

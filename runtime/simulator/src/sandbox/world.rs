//! A sandbox, as one reconcile sees it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use orkestra_core::chart::{ChartError, Release};
use orkestra_core::events::{Interest, Occurrence, Occurrences, Query, copies, namespace_for};
use orkestra_core::rollout::Turn;
use orkestra_core::scheduler::{ChangeId, Dependency, Load, ObjectChange};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{
    ApiError, Children, HealthAndMetrics, KindName, Lookup, Object, ObjectRef, Operator, Reads, Reply,
    Request, World, Write, well_known,
};
use orkestra_functions::Host;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Sandbox;
use crate::action::Action;
use crate::controller::Controller;

pub(super) struct SandboxWorld<'a> {
    pub sandbox: &'a Sandbox,
    /// That of the operator.
    pub index: usize,
    pub operator: &'a Operator,
    pub cr: &'a Object,
    pub writes: Mutex<Vec<ChangeId>>,
}

impl SandboxWorld<'_> {
    /// What the engine's cache keeps of an object that the reconcile writes to.
    fn reads_of(&self, target: &ObjectRef) -> Reads {
        let is_cr = target.kind.type_ref == *self.cr.type_ref() && target.key() == **self.cr.key();
        let mut kinds = self.operator.child_kinds.iter().filter(|_| !is_cr);
        let child = kinds.find(|child| self.sandbox.kind(&child.name).type_ref == target.kind.type_ref);
        child.map_or_else(|| self.operator.primary.reads.clone(), |child| child.reads(&target.kind))
    }
}

/// The record is the runtime's own business, so a simulation neither shows nor counts its writes.
fn only_changes_record(write: Write<'_>) -> bool {
    let Write::Patch(patch, _) = write else { return false };
    let record = &patch["metadata"]["annotations"][well_known::RECORD];
    *patch == json!({"metadata": {"annotations": {well_known::RECORD: record}}})
}

impl Host for SandboxWorld<'_> {
    fn now(&self) -> Timestamp {
        self.sandbox.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.sandbox.random.lock().fill(bytes);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        let wanted = TypeRef::new(api_version, kind);
        self.sandbox.operators.iter().filter(|one| one.primary.kind.may_mean(&wanted)).any(|operator| {
            let kind = self.sandbox.kind(&operator.primary.kind);
            kind.type_ref == wanted && operator.reports_ready(&kind)
        })
    }
}

#[async_trait]
impl World for SandboxWorld<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        Ok(Some(self.sandbox.kind(name)))
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError> {
        let declared = &self.operator.child_kinds[child_kind];
        let kind = self.sandbox.kind(&declared.name);
        let (store, reads) = (self.sandbox.store.lock(), declared.reads(&kind));
        let children = store.labelled_with(self.cr).filter(|one| !one.unclaimed && one.is_of(&kind));
        let objects = children.map(|one| store.decode(one, &kind, &reads)).collect::<Result<_, _>>()?;
        Ok(Some(Children { objects, kind }))
    }

    fn rollout_turn(&self) -> Turn {
        let turn = self.sandbox.with_controller(self.index, |controller| controller.rollout_turn(self.cr));
        turn.unwrap_or(Turn::ALONE)
    }

    fn child_of_another(&self, target: &ObjectRef) -> Option<Arc<Object>> {
        let (reads, store) = (self.reads_of(target), self.sandbox.store.lock());
        let child = store.decode(store.get(target).filter(|one| !one.unclaimed)?, &target.kind, &reads).ok();
        let child =
            child.filter(|child| child.ownership.operator.as_deref() == Some(&self.operator.label))?;
        let dependency = Dependency::SharedChild(target.kind.type_ref.clone(), target.key());
        self.sandbox.with_controller(self.index, |controller| {
            controller.scheduler.depend_on(&self.cr.uid, dependency)
        });
        Some(child)
    }

    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        let events = self.sandbox.with_controller(self.index, |controller| {
            controller.scheduler.events(subscription, &interest, Some(&self.cr.uid))
        });
        Ok(events.unwrap_or_default())
    }

    fn occurrences(&self, subscription: usize, query: &Query<'_>) -> Result<Occurrences, ApiError> {
        let found = self
            .sandbox
            .with_controller(self.index, |controller| controller.scheduler.occurrences(subscription, query));
        Ok(found.unwrap_or_default())
    }

    /// Only the scheduler gets the copies, so that they are not among the objects that a simulation shows.
    async fn copy_events(&self, events: &[Arc<Occurrence>]) -> Result<(), ApiError> {
        let kind = self.sandbox.kind(&(&TypeRef::new("apps/v1", "ControllerRevision")).into());
        for mut body in copies::manifests(&self.operator.label, namespace_for(self.cr), events) {
            body["metadata"]["uid"] = orkestra_core::json::hash(&body["metadata"]).into();
            let new = Object::decode(&kind, &body.to_string(), &copies::reads()).ok().map(Arc::new);
            self.sandbox.with_controller(self.index, |controller| {
                controller.scheduler.copies_changed(&ObjectChange { old: None, new })
            });
        }
        Ok(())
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        let Sandbox { only, store, unique_keys, .. } = self.sandbox;
        if only.is_none() {
            let others = |it: &mut Controller| it.scheduler.others_with_unique_key(unique_key, &self.cr.uid);
            return self.sandbox.with_controller(self.index, others).unwrap_or_default();
        }
        let mut crs =
            unique_keys.lock().find(&store.lock(), (self.operator, self.cr.kind()), unique_key).to_vec();
        crs.retain(|other| other.uid != self.cr.uid);
        crs
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        self.sandbox.with_controller(self.index, |controller| {
            let dependency = Dependency::Lookup(
                controller.watch_for(&lookup),
                lookup.namespace.clone(),
                lookup.pick.clone(),
            );
            controller.scheduler.depend_on(&self.cr.uid, dependency);
        });
        let (store, reads) = (self.sandbox.store.lock(), lookup.watched_reads());
        let candidates =
            store.candidates(&lookup).into_iter().map(|one| store.decode(one, &lookup.kind, &reads));
        let mut found = candidates.collect::<Result<Vec<_>, _>>()?;
        found.retain(|object| lookup.finds(object));
        Ok(found)
    }

    async fn fetch(&self, target: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let mut store = self.sandbox.store.lock();
        self.sandbox.backend.lock().refresh(&mut store, target, self.now())?;
        // What may be claimed is hidden, so that the reconcile goes on to create it.
        let found = store.get(target).filter(|one| !one.may_be_claimed_by(self.cr));
        found.map(|found| store.decode(found, &target.kind, &Reads::whole())).transpose()
    }

    async fn write(&self, target: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        let admit = |change: &Value| {
            self.sandbox.admitted_change(target, change, &json!({"username": well_known::MANAGER}))
        };
        let admitted = match write {
            Write::Create(change)
            | Write::Apply { body: change, .. }
            | Write::ApplyPatch { body: change, .. }
            | Write::Patch(change, _) => admit(change)?,
            Write::PatchStatus(status, _) => admit(&json!({"status": status}))?,
            Write::Delete(..) => Value::Null,
        };
        let write = match write {
            Write::Create(_) => Write::Create(&admitted),
            Write::Apply { uid, force, .. } => Write::Apply { body: &admitted, uid, force },
            Write::ApplyPatch { uid, manager, force, .. } => {
                Write::ApplyPatch { body: &admitted, uid, manager, force }
            }
            Write::Patch(_, object) => Write::Patch(&admitted, object),
            other => other,
        };
        let is_foreign = matches!(write, Write::ApplyPatch { uid, .. } if *uid != *self.cr.uid);
        let reads = if is_foreign { Reads::whole() } else { self.reads_of(target) };
        let mut store = self.sandbox.store.lock();
        let stored = self.sandbox.backend.lock().write(&mut store, target, write, self.cr, self.now())?;
        let written = stored.map(|stored| store.decode(&stored, &target.kind, &reads)).transpose()?;
        drop(store);
        if !only_changes_record(write) {
            self.sandbox.actions.lock().push(Action::wrote(target, write));
        }
        self.writes.lock().extend(match (&written, write) {
            (Some(object), _) => Some(ChangeId::Written(object.uid.clone(), object.version)),
            (None, Write::Delete(object, _)) => Some(ChangeId::Deleted(object.uid.clone())),
            (None, _) => None,
        });
        self.sandbox.dispatch();
        Ok(written)
    }

    async fn dry_run_create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.sandbox.backend.lock().dry_run_create(&self.sandbox.store.lock(), target, body)
    }

    async fn call(&self, request: &Request) -> Result<Reply, String> {
        self.sandbox.actions.lock().push(Action::Called(request.clone()));
        (self.sandbox.responder)(request)
    }

    async fn sleep(&self, _: Duration) {}

    fn injected_failure(&self) -> Option<&str> {
        self.sandbox.failure.as_deref()
    }

    async fn render_chart(&self, release: &Release) -> Result<String, ChartError> {
        orkestra_compiler::helm::template(release)
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.sandbox.variables.get(name).cloned()
    }

    fn home_namespace(&self) -> &str {
        "default"
    }

    /// Those of an operator whose queue is empty and whose workers are idle.
    fn health_and_metrics(&self) -> HealthAndMetrics {
        let Sandbox { operators, store, controllers, .. } = self.sandbox;
        let crs =
            store.lock().list(self.cr.kind()).filter(|cr| self.operator.primary.selects(&cr.value)).count();
        let controllers = controllers.lock();
        let has_unhealthy_dependencies = operators.iter().zip(&*controllers).any(|(other, controller)| {
            self.operator.depends_on.iter().any(|(name, _)| *name == other.name)
                && controller.as_ref().is_some_and(|controller| !controller.stats.is_healthy(&other.tuning))
        });
        let (load, own) =
            (Load { crs, has_unhealthy_dependencies, ..Load::default() }, controllers[self.index].as_ref());
        own.map(|own| own.stats.health_and_metrics(&self.operator.tuning, &load, self.now()))
            .unwrap_or_default()
    }
}

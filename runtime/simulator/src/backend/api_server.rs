//! Sends a sandbox's writes to a real API server, and keeps the answers in the store.
//!
//! No controller runs beside that server, since a simulation's steps play their part. So nothing changes behind
//! our back and no watch is needed, but garbage collection is ours to do.

use std::sync::Arc;

use jiff::Timestamp;
use orkestra_core::expr::without_values;
use orkestra_core::object::drift;
use orkestra_core::schema::crd::KEEPS_UNKNOWN;
use orkestra_core::schema::{self, Kind, TypeRef};
use orkestra_core::{ApiError, Object, ObjectRef, Write, json};
use serde_json::{Value, json};

use super::{Backend, Obstacle};
use crate::store::{Store, Stored, replacement, without_server_fields};

/// The finalizers that only kube-controller-manager removes.
const CONTROLLERS_FINALIZERS: [&str; 4] =
    ["foregroundDeletion", "orphan", "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"];

/// An empty API server that nothing else writes to. Each request blocks until it is answered.
pub trait ApiServer: Send {
    /// Applies a CRD, and waits until this kind of it is served.
    fn install(&self, crd: &Value, kind: &Arc<Kind>) -> Result<(), ApiError>;
    /// Reads an object.
    fn get(&self, target: &ObjectRef) -> Result<Value, ApiError>;
    /// Carries out a reconcile's write as the engine does, and returns the answer.
    fn write(&self, target: &ObjectRef, write: Write<'_>) -> Result<Value, ApiError>;
    /// Creates an object as a user.
    fn create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError>;
    /// Checks that an object could be created.
    fn dry_run_create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError>;
    /// Sends a merge patch as a user. `subresource` is empty or `/status`.
    fn merge(&self, target: &ObjectRef, subresource: &str, patch: &Value) -> Result<(), ApiError>;
    /// Deletes an object in the background.
    fn delete(&self, target: &ObjectRef) -> Result<(), ApiError>;
    /// Removes the `spec.finalizers` of a Namespace, as the namespace controller does.
    fn finalize_namespace(&self, name: &str) -> Result<(), ApiError>;
}

pub struct RealBackend {
    server: Box<dyn ApiServer>,
    installed: Vec<(TypeRef, Arc<Value>)>,
    obstacle: Option<Obstacle>,
}

impl RealBackend {
    pub fn new(server: Box<dyn ApiServer>) -> Self {
        Self { server, installed: Vec::new(), obstacle: None }
    }

    fn give_up(&mut self, obstacle: Obstacle) -> ApiError {
        let (Obstacle::Unsupported(message) | Obstacle::Failed(message)) =
            self.obstacle.get_or_insert(obstacle);
        ApiError::new(message.clone())
    }

    /// A reconcile would take a server that does not answer for an ordinary failure, which a step may expect.
    fn send<T>(
        &mut self,
        request: impl FnOnce(&dyn ApiServer) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        request(&*self.server).map_err(|error| match error.code {
            0 => self.give_up(Obstacle::Failed(format!("the API server does not answer: {error}"))),
            _ => error,
        })
    }

    /// Installs the CRD of a custom kind. One that no file describes gets a CRD that accepts any field.
    fn serve(&mut self, store: &Store, kind: &Arc<Kind>) -> Result<(), ApiError> {
        if kind.built_in {
            return Ok(());
        }
        let crd =
            store.kinds.crd(kind).unwrap_or_else(|| Arc::new(open_crd(kind, &store.kinds.versions(kind))));
        if self.installed.iter().any(|(type_ref, known)| *type_ref == kind.type_ref && *known == crd) {
            return Ok(());
        }
        if !kind.type_ref.group().contains('.') {
            let cause = "it is not built in, and a CRD needs a group with a dot";
            return Err(
                self.give_up(Obstacle::Unsupported(format!("{} cannot be served: {cause}", kind.type_ref)))
            );
        }
        if let Err(error) = self.server.install(&without_server_fields(Value::clone(&crd), true), kind) {
            return Err(self.give_up(Obstacle::Failed(format!(
                "the API server refuses the CRD of {}: {error}",
                kind.type_ref
            ))));
        }
        self.installed.retain(|(type_ref, _)| *type_ref != kind.type_ref);
        self.installed.push((kind.type_ref.clone(), crd));
        Ok(())
    }

    /// A simulation need not create the namespaces of the objects that it applies.
    fn ensure_namespace(&mut self, name: &str) -> Result<(), ApiError> {
        let Some(kind) = schema::built_in_named("Namespace").filter(|_| !name.is_empty()) else {
            return Ok(());
        };
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.send(|server| server.create(&ObjectRef::new(&kind, "", name), &body)) {
            Err(ApiError { code: 409, .. }) => Ok(()),
            other => other,
        }
    }

    fn read(&mut self, target: &ObjectRef) -> Result<Option<Value>, ApiError> {
        match self.send(|server| server.get(target)) {
            Err(ApiError { code: 404, .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    fn delete_if_present(&mut self, target: &ObjectRef) -> Result<(), ApiError> {
        match self.send(|server| server.delete(target)) {
            Err(ApiError { code: 404, .. }) => Ok(()),
            other => other,
        }
    }

    /// Does what kube-controller-manager would to let a deletion end. True if there was anything to do.
    fn release(&mut self, stored: &Stored) -> Result<bool, ApiError> {
        let Stored { target, value, .. } = stored;
        let finalizers = value["metadata"]["finalizers"].as_array().map_or(&[][..], Vec::as_slice);
        let others: Vec<_> =
            finalizers.iter().filter(|one| CONTROLLERS_FINALIZERS.iter().all(|own| one != own)).collect();
        if others.len() < finalizers.len() {
            self.send(|server| server.merge(target, "", &json!({"metadata": {"finalizers": others}})))?;
        } else if stored.is_namespace() && !value["spec"]["finalizers"][0].is_null() {
            self.send(|server| server.finalize_namespace(&target.name))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl Backend for RealBackend {
    fn apply(&mut self, store: &mut Store, manifest: &Value, now: Timestamp) -> Result<ObjectRef, String> {
        let (target, body) = store.admit(manifest)?;
        let body = without_server_fields(body, target.kind.has_status);
        // A core Event is created through its own API, which asks for fewer fields.
        let core_event = schema::built_in(&TypeRef::new("v1", "Event"))
            .filter(|_| body["apiVersion"] != manifest["apiVersion"]);
        let (sent_to, sent) = match core_event {
            Some(kind) => {
                (ObjectRef { kind, ..target.clone() }, without_server_fields(manifest.clone(), false))
            }
            None => (target.clone(), body),
        };
        let mut apply = || {
            self.serve(store, &target.kind)?;
            self.ensure_namespace(&target.namespace)?;
            let earlier = store.get(&target).map(|old| old.users.clone()).unwrap_or_default();
            match self.read(&target)? {
                Some(_) => self.send(|server| server.merge(&sent_to, "", &replacement(&earlier, &sent)))?,
                None => self.send(|server| server.create(&sent_to, &sent))?,
            }
            self.refresh(store, &target, now)
        };
        apply().map_err(|error| refused(&target, error).message)?;
        if let Some(stored) = store.get(&target) {
            store.put(Stored { users: sent.into(), ..Stored::clone(stored) });
        }
        Ok(target)
    }

    fn patch(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        patch: &Value,
        now: Timestamp,
    ) -> Result<(), ApiError> {
        let mut rest = patch.clone();
        if let Some(status) = target.kind.has_status.then(|| json::remove(&mut rest, &["status"])).flatten() {
            let patch = json!({"status": status});
            self.send(|server| server.merge(target, "/status", &patch))
                .map_err(|error| refused(target, error))?;
        }
        if rest != json!({}) {
            self.send(|server| server.merge(target, "", &rest)).map_err(|error| refused(target, error))?;
        }
        self.refresh(store, target, now)
    }

    fn delete(&mut self, store: &mut Store, target: &ObjectRef, now: Timestamp) -> Result<(), ApiError> {
        if target.kind.built_in && target.kind.type_ref.kind == "CustomResourceDefinition" {
            let cause = "the server would delete the objects of its kind unseen";
            return Err(self.give_up(Obstacle::Unsupported(format!("{target} cannot be deleted: {cause}"))));
        }
        self.delete_if_present(target).map_err(|error| refused(target, error))?;
        self.refresh(store, target, now)
    }

    fn create(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        body: &Value,
        now: Timestamp,
    ) -> Result<(), ApiError> {
        self.send(|server| server.create(target, body))?;
        self.refresh(store, target, now)
    }

    fn write(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        write: Write<'_>,
        _: &Object,
        now: Timestamp,
    ) -> Result<Option<Arc<Stored>>, ApiError> {
        store.kinds.remember(&target.kind);
        self.serve(store, &target.kind)?;
        let answer = self.send(|server| server.write(target, write))?;
        if let Write::Delete(..) = write {
            self.refresh(store, target, now)?;
            return Ok(store.get(target).cloned());
        }
        let stored = keep(store, target, answer, now);
        if stored.is_terminating() {
            self.refresh(store, target, now)?;
        }
        Ok(Some(stored))
    }

    fn dry_run_create(&mut self, store: &Store, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.serve(store, &target.kind)?;
        self.send(|server| server.dry_run_create(target, body))
    }

    fn refresh(&mut self, store: &mut Store, target: &ObjectRef, now: Timestamp) -> Result<(), ApiError> {
        let mut outdated = vec![target.clone()];
        while let Some(target) = outdated.pop() {
            let mut to_delete = Vec::new();
            if let Some(value) = self.read(&target)? {
                let stored = keep(store, &target, value, now);
                if !stored.is_terminating() {
                    continue;
                }
                if store.contents(&stored).next().is_some() {
                    let untouched = store.contents(&stored).filter(|one| !one.is_terminating());
                    to_delete.extend(untouched.map(|one| one.target.clone()));
                } else if self.release(&stored)? {
                    outdated.push(target);
                }
            } else if let Some(removed) = store.remove(&target) {
                // Last, so that it is looked at once the rest has been.
                outdated.splice(..0, store.terminating_namespace(&target));
                to_delete = store.dependents(&removed);
            }
            for target in to_delete {
                self.delete_if_present(&target)?;
                outdated.push(target);
            }
        }
        Ok(())
    }

    fn validates(&self) -> bool {
        true
    }

    fn obstacle(&self) -> Option<&Obstacle> {
        self.obstacle.as_ref()
    }
}

/// Stores the server's object, with the sandbox's time in place of each that the server has set.
fn keep(store: &mut Store, target: &ObjectRef, mut value: Value, now: Timestamp) -> Arc<Stored> {
    let known = store.get(target).filter(|known| known.uid() == value["metadata"]["uid"]).cloned();
    if let Some(known) =
        known.as_ref().filter(|known| known.version() == value["metadata"]["resourceVersion"])
    {
        return known.clone();
    }
    let (metadata, now) = (json::map_at(&mut value, "metadata"), Value::from(format!("{now:.0}")));
    for key in ["creationTimestamp", "deletionTimestamp"] {
        if let Some(time) = metadata.get_mut(key) {
            *time = known.as_ref().and_then(|known| known.value["metadata"].get(key)).unwrap_or(&now).clone();
        }
    }
    for entry in metadata.get_mut("managedFields").and_then(Value::as_array_mut).into_iter().flatten() {
        entry["time"] = now.clone();
    }
    let (born, users) =
        known.map_or((store.version + 1, Arc::default()), |known| (known.born, known.users.clone()));
    store.put(Stored { users, ..Stored::new(target, value, born) })
}

/// The server's message may quote a Secret's value.
fn refused(target: &ObjectRef, error: ApiError) -> ApiError {
    let cause = if drift::is_secret(&target.kind) { without_values(&error.message) } else { error.message };
    ApiError { code: error.code, message: format!("the API server refuses this change to {target}: {cause}") }
}

/// The first of the `versions` is the one that is stored.
fn open_crd(kind: &Kind, versions: &[String]) -> Value {
    let (group, schema) = (kind.type_ref.group(), json!({"type": "object", KEEPS_UNKNOWN: true}));
    let version = |name: &String| {
        json!({
            "name": name, "served": true, "storage": *name == versions[0],
            "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{group}", kind.plural),
            // The server asks for this in groups that end in `k8s.io`.
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a simulation"},
        },
        "spec": {
            "group": group,
            "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind.type_ref.kind, "plural": kind.plural},
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
        },
    })
}

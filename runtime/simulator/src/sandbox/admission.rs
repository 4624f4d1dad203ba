//! What happens to a write before it is stored: defaults, conversion, the schema's checks and the operators' webhooks.
//!
//! A real API server under `--envtest` has no webhooks registered either, so this runs in front of both backends.

use std::sync::Arc;

use orkestra_core::reconcile::review::{self, Request, Verdict};
use orkestra_core::scheduler::Clock;
use orkestra_core::schema::{Kind, validation};
use orkestra_core::{ApiError, Object, ObjectRef, Operator, Reads, json, protection};
use orkestra_katalog::model::AdmissionOperation;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::world::SandboxWorld;
use super::{Sandbox, block_on};
use crate::store::{Stored, merge, replacement, without_server_fields};

impl Sandbox {
    /// The checks of the operators' CRDs that only a real API server makes.
    pub fn unchecked(&self) -> Vec<String> {
        let store = self.store.lock();
        let kinds = self.operators.iter().filter_map(|operator| store.kinds.find(&operator.primary.kind));
        let of_kind = |kind: Arc<Kind>| {
            let checks = validation::unchecked(&store.kinds.declared(&kind));
            (!checks.is_empty()).then(|| format!("{}: {}", kind.type_ref.kind, checks.join(", ")))
        };
        kinds.filter_map(of_kind).collect()
    }

    /// The warnings that writes have got since this was last called.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(self.warnings.get_mut())
    }

    /// A new object as it would be stored, if the user may write it.
    pub fn admit(&self, manifest: &Value) -> Result<Value, String> {
        let target = self.store.lock().admit(manifest)?.0;
        self.review(&target, None, manifest, &self.user)
            .map(|(object, _)| object)
            .map_err(|error| error.message)
    }

    /// An object in the version that its operator reconciles.
    pub fn converted(&self, object: &Value) -> Result<Value, String> {
        let kind = self.target_of(object)?.kind;
        let kinds = &self.store.lock().kinds;
        kinds.convert(object, &kinds.reconciled(&kind))
    }

    /// Applies a user's manifest, which may be in another version than the stored object.
    pub(super) fn apply_admitted(&mut self, manifest: &Value) -> Result<ObjectRef, String> {
        let (target, body) = self.store.get_mut().admit(manifest)?;
        let users = without_server_fields(body, target.kind.has_status);
        let old = self.store.get_mut().get(&target).cloned();
        let change = replacement(old.as_ref().map_or(&Value::Null, |old| &old.users), &users);
        let (admitted, is_changed) =
            self.review(&target, old.as_deref(), &change, &self.user).map_err(|error| error.message)?;
        let (backend, store, now) = (self.backend.get_mut(), self.store.get_mut(), self.clock.now());
        let target = match old {
            _ if !is_changed => return backend.apply(store, manifest, now),
            None => backend.apply(store, &admitted, now)?,
            Some(old) => {
                let patch = json::merge_patch(&old.value, &admitted).unwrap_or_else(|| json!({}));
                backend.patch(store, &old.target, &patch, now).map_err(|error| error.message)?;
                old.target.clone()
            }
        };
        // The next apply removes only what the user has written.
        if let Some(stored) = store.get(&target) {
            store.put(Stored { users: users.into(), ..Stored::clone(stored) });
        }
        Ok(target)
    }

    /// A patch or an applied body, with what mutations add to it.
    pub(super) fn admitted_change(
        &self,
        target: &ObjectRef,
        change: &Value,
        user: &Value,
    ) -> Result<Value, ApiError> {
        let old = self.store.lock().get(target).cloned();
        let (admitted, is_changed) = self.review(target, old.as_deref(), change, user)?;
        let mut change = change.clone();
        if is_changed {
            let admitted = self.store.lock().kinds.convert(&admitted, &target.kind).map_err(ApiError::new)?;
            let written = self.written(target, old.as_deref(), &change).map_err(ApiError::new)?;
            json::merge_patch(&written, &admitted).iter().for_each(|mutations| merge(&mut change, mutations));
        }
        Ok(change)
    }

    pub(super) fn check_deletion(&self, target: &ObjectRef) -> Result<(), String> {
        let refusal =
            self.get(target).and_then(|object| protection::refuses_deletion(&self.operators, &object));
        refusal.map_or(Ok(()), Err)
    }

    /// The object after a change, in the version of the write, with its defaults.
    fn written(&self, target: &ObjectRef, old: Option<&Stored>, change: &Value) -> Result<Value, String> {
        let kinds = &self.store.lock().kinds;
        let mut object = old.map_or_else(|| Ok(json!({})), |old| kinds.convert(&old.value, &target.kind))?;
        merge(&mut object, change);
        if target.kind.namespaced {
            *json::slot(&mut object, &["metadata", "namespace"]) = target.namespace.clone().into();
        }
        kinds.conform(&target.kind, &mut object);
        Ok(object)
    }

    /// The object to store, and whether conversion or a mutation has made it differ from what was written.
    fn review(
        &self,
        target: &ObjectRef,
        old: Option<&Stored>,
        change: &Value,
        user: &Value,
    ) -> Result<(Value, bool), ApiError> {
        let refuse = |code, why: String| ApiError { code, message: format!("{target} is refused: {why}") };
        let (kind, declared) = {
            let kinds = &self.store.lock().kinds;
            (kinds.reconciled(&target.kind), kinds.declared(&target.kind))
        };
        if declared.is_null() && self.operators.iter().all(|operator| !operator.webhooks.exist()) {
            return Ok((change.clone(), false));
        }
        let convert = |object: &Value, to: &Kind| {
            self.store.lock().kinds.convert(object, to).map_err(|why| refuse(500, why))
        };
        let written = self.written(target, old, change).map_err(|why| refuse(500, why))?;
        let in_version = |to: &Kind| old.map(|old| convert(&old.value, to)).transpose();
        let mut request = Request {
            object: convert(&written, &kind)?,
            old_object: in_version(&kind)?.unwrap_or_default(),
            user_info: user.clone(),
            dry_run: false,
        };
        let operation = if old.is_some() { AdmissionOperation::Update } else { AdmissionOperation::Create };
        let is_own = |(_, operator): &(usize, &Arc<Operator>)| {
            operator.webhooks.exist() && self.kind(&operator.primary.kind).type_ref == kind.type_ref
        };
        let own: Vec<_> = self.operators.iter().enumerate().filter(is_own).collect();
        let with_rules =
            || own.iter().filter(|(_, operator)| operator.webhooks.operations.contains(&operation));
        let heed = |verdict: &Verdict| {
            self.warnings
                .lock()
                .extend(verdict.warnings.iter().map(|warning| format!("{target}: {warning}")));
            verdict.refusal().map_or(Ok(()), |why| Err(refuse(400, why)))
        };
        let identity = json!({"metadata": {"name": target.name, "namespace": target.namespace}});
        let cr = Object::decode(&kind, &identity.to_string(), &Reads::default())
            .map_err(|error| refuse(400, error.to_string()))?;
        let world = |index, operator| SandboxWorld {
            sandbox: self,
            index,
            operator,
            cr: &cr,
            writes: Mutex::default(),
        };

        for &(index, operator) in with_rules() {
            let verdict = block_on(review::mutate(operator, &kind, &request, &world(index, operator)));
            heed(&verdict)?;
            request.object = verdict.mutated.unwrap_or(request.object);
            self.store.lock().kinds.conform(&kind, &mut request.object);
        }
        if !self.backend.lock().validates() {
            let (new, old) = (convert(&request.object, &target.kind)?, in_version(&target.kind)?);
            let violations = validation::violations(&declared, "", &new, old.as_ref());
            if !violations.is_empty() {
                return Err(refuse(422, violations.join("; ")));
            }
        }
        for &(index, operator) in with_rules() {
            heed(&block_on(review::validate(operator, &kind, &request, &world(index, operator))))?;
        }
        let selecting = own
            .iter()
            .filter(|(_, operator)| request.is_judged() && operator.primary.selects(&request.object));
        let barred = selecting
            .into_iter()
            .find_map(|(_, operator)| protection::refuses_namespace(operator, &target.namespace));
        let lifted = || protection::refuses_lifting(&self.operators, &request.old_object, &request.object);
        barred.or_else(lifted).map_or(Ok(()), |why| Err(refuse(403, why)))?;
        let is_changed = request.object != written;
        Ok((request.object, is_changed))
    }
}

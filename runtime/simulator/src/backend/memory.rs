//! Does in memory what an API server and its garbage collector do to a write.
//!
//! It keeps identities, versions, a CRD's defaults and pruning, field ownership and finalizers. It has no defaults
//! for built-in kinds, and checks only their names and types.

use std::sync::Arc;

use jiff::Timestamp;
use orkestra_core::object::drift;
use orkestra_core::{ApiError, Object, ObjectRef, Write, json, well_known};
use serde_json::{Map, Value, json};

use super::Backend;
use crate::store::{Applied, Store, Stored, encode_string_data, merge, replacement, without_server_fields};

pub struct MemoryBackend;

impl Backend for MemoryBackend {
    fn apply(&mut self, store: &mut Store, manifest: &Value, now: Timestamp) -> Result<ObjectRef, String> {
        let (target, body) = store.admit(manifest)?;
        let body = without_server_fields(body, target.kind.has_status);
        let mut stored = match store.get(&target) {
            Some(old) => {
                let mut stored = Stored::clone(old);
                change(&mut stored, &replacement(&old.users, &body));
                stored
            }
            None => {
                check_namespace(store, &target).map_err(|error| error.message)?;
                store.new_object(&target, body.clone(), now)
            }
        };
        stored.users = body.into();
        save(store, stored, now);
        Ok(target)
    }

    fn patch(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        body: &Value,
        now: Timestamp,
    ) -> Result<(), ApiError> {
        let mut body = body.clone();
        encode_string_data(&target.kind, &mut body);
        patch(store, target, &body, now).map(drop)
    }

    fn delete(&mut self, store: &mut Store, target: &ObjectRef, now: Timestamp) -> Result<(), ApiError> {
        delete(store, target, now);
        Ok(())
    }

    fn create(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        body: &Value,
        now: Timestamp,
    ) -> Result<(), ApiError> {
        if store.get(target).is_some() {
            return Err(exists(target));
        }
        check_namespace(store, target)?;
        store.insert(store.new_object(target, body.clone(), now));
        Ok(())
    }

    fn write(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        write: Write<'_>,
        cr: &Object,
        now: Timestamp,
    ) -> Result<Option<Arc<Stored>>, ApiError> {
        match write {
            Write::Create(body) => create_child(store, target, body, cr, now).map(Some),
            Write::Apply { body, uid, .. } => {
                check_fields(target, body)?;
                let mut stored = Stored::clone(exactly(store, target, uid)?);
                merge(
                    &mut stored.value,
                    &replacement(stored.ours.as_ref().map_or(body, |ours| &ours.body), body),
                );
                stored.ours = Some(applied(body));
                Ok(Some(save(store, stored, now)))
            }
            Write::ApplyPatch { body, uid, manager, force } => {
                check_fields(target, body)?;
                let mut stored = Stored::clone(exactly(store, target, uid)?);
                stored.patches.apply((&mut stored.value, &target.kind.schema), body, manager, force)?;
                Ok(Some(save(store, stored, now)))
            }
            Write::Patch(body, object) => {
                exactly(store, target, &object.uid)?;
                patch(store, target, body, now).map(Some)
            }
            Write::PatchStatus(status, object) => {
                exactly(store, target, &object.uid)?;
                patch(store, target, &json!({"status": status}), now).map(Some)
            }
            Write::Delete(object, _) => {
                exactly(store, target, &object.uid)?;
                delete(store, target, now);
                Ok(store.get(target).cloned())
            }
        }
    }

    fn dry_run_create(&mut self, _: &Store, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        check_fields(target, body)
    }
}

fn exactly<'a>(store: &'a Store, target: &ObjectRef, uid: &str) -> Result<&'a Arc<Stored>, ApiError> {
    let stored = store.get(target).ok_or_else(|| missing(target))?;
    let replaced = || ApiError { code: 409, message: format!("{target} has been replaced") };
    if stored.uid() == uid { Ok(stored) } else { Err(replaced()) }
}

fn create_child(
    store: &mut Store,
    target: &ObjectRef,
    body: &Value,
    cr: &Object,
    now: Timestamp,
) -> Result<Arc<Stored>, ApiError> {
    check_fields(target, body)?;
    store.kinds.remember(&target.kind);
    let (mut stored, mut body) = (store.new_object(target, body.clone(), now), body.clone());
    match store.get(target) {
        None => check_namespace(store, target)?,
        Some(observed) if observed.may_be_claimed_by(cr) => {
            stored.value = observed.value.clone();
            if drift::is_secret(&target.kind) {
                keep_values(&observed.value, &mut body);
            }
            // One that we wrote for this very CR shows by its hash whether it is to be updated.
            let metadata = &observed.value["metadata"];
            if metadata["labels"][well_known::OWNER_UID] != *cr.uid
                || metadata["annotations"][well_known::HASH].is_null()
            {
                merge(&mut stored.value, &body);
            }
        }
        Some(_) => return Err(exists(target)),
    }
    stored.ours = Some(applied(&body));
    store.kinds.conform(&target.kind, &mut stored.value);
    Ok(store.insert(stored))
}

/// Stores the result of a write, unless it changes nothing.
fn save(store: &mut Store, mut stored: Stored, now: Timestamp) -> Arc<Stored> {
    store.kinds.conform(&stored.target.kind, &mut stored.value);
    if let Some(old) = store.get(&stored.target).cloned() {
        let Some(changed) = json::merge_patch(&old.value, &stored.value) else {
            return store.put(stored);
        };
        let counts = |key: &String| key != "metadata" && (key != "status" || !stored.target.kind.has_status);
        if let Some(generation) = old.value["metadata"]["generation"].as_i64()
            && changed.as_object().is_some_and(|changed| changed.keys().any(counts))
        {
            *json::slot(&mut stored.value, &["metadata", "generation"]) = generation.saturating_add(1).into();
        }
    }
    let stored = store.insert(stored);
    if stored.is_terminating() && !stored.has_finalizers() {
        delete(store, &stored.target, now);
    }
    stored
}

fn patch(
    store: &mut Store,
    target: &ObjectRef,
    patch: &Value,
    now: Timestamp,
) -> Result<Arc<Stored>, ApiError> {
    let mut stored = Stored::clone(store.get(target).ok_or_else(|| missing(target))?);
    change(&mut stored, patch);
    Ok(save(store, stored, now))
}

fn delete(store: &mut Store, target: &ObjectRef, now: Timestamp) {
    let mut to_delete = vec![target.clone()];
    while let Some(target) = to_delete.pop() {
        let Some(stored) = store.get(&target).cloned() else { continue };
        if !stored.has_finalizers() && store.contents(&stored).next().is_none() {
            store.remove(&target);
            to_delete.extend(store.terminating_namespace(&target));
            to_delete.extend(store.dependents(&stored));
        } else if !stored.is_terminating() {
            to_delete.extend(store.contents(&stored).map(|one| one.target.clone()));
            let mut stored = Stored::clone(&stored);
            let metadata = &mut stored.value["metadata"];
            metadata["deletionTimestamp"] = format!("{now:.0}").into();
            let generation = metadata["generation"].as_i64().map(|old| old.saturating_add(1));
            json::merge_into(metadata, "generation", &generation.into());
            store.insert(stored);
        }
    }
}

/// Merges a patch by someone else, who takes over the fields that it changes.
fn change(stored: &mut Stored, patch: &Value) {
    let before = stored.ours.is_some().then(|| stored.value.clone());
    merge(&mut stored.value, patch);
    let changed = before.and_then(|before| json::merge_patch(&before, &stored.value));
    // A change of status alone takes no field over, and need not copy the shared ones.
    if let Some((ours, changed)) = stored.ours.as_mut().zip(changed)
        && json::entries(&changed).any(|(key, _)| ours.body.get(key).is_some())
    {
        disown(Arc::make_mut(&mut ours.fields), &changed);
    }
}

/// Nothing can be created in a Namespace that is being deleted. The words are the server's, which a reconcile knows.
fn check_namespace(store: &Store, target: &ObjectRef) -> Result<(), ApiError> {
    store.terminating_namespace(target).map_or(Ok(()), |ObjectRef { name, .. }| {
        let message =
            format!("unable to create new content in namespace {name} {}", ApiError::NAMESPACE_TERMINATING);
        Err(ApiError { code: 403, message })
    })
}

fn exists(target: &ObjectRef) -> ApiError {
    ApiError { code: 409, message: format!("{target} already exists") }
}

fn missing(target: &ObjectRef) -> ApiError {
    ApiError { code: 404, message: format!("{target} does not exist") }
}

fn disown(fields: &mut Value, changed: &Value) {
    for (key, inner) in changed.as_object().into_iter().flatten() {
        let key = format!("f:{key}");
        match fields.get_mut(&key) {
            Some(fields) if inner.is_object() => disown(fields, inner),
            _ => drop(json::remove(fields, &[key])),
        }
    }
}

/// The server refuses to apply a field that the kind does not have.
fn check_fields(target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
    match target.kind.schema.prune(&mut body.clone()).first() {
        Some(path) => Err(ApiError { code: 400, message: format!(".{path}: field not declared in schema") }),
        None => Ok(()),
    }
}

/// Generated values are made only once. The reconcile itself puts right any others.
fn keep_values(observed: &Value, secret: &mut Value) {
    let values = observed["data"].as_object().into_iter().flatten().map(|(key, _)| vec!["data", key]);
    for path in values.chain([vec!["metadata", "annotations", well_known::GENERATED_AT]]) {
        if !json::get(observed, &path).is_null() && !json::get(secret, &path).is_null() {
            *json::slot(secret, &path) = json::get(observed, &path).clone();
        }
    }
}

fn applied(body: &Value) -> Applied {
    Applied { body: body.clone().into(), fields: fields(body).into() }
}

/// Every path of a body, as `managedFields` lists them. A list counts as one value.
fn fields(body: &Value) -> Value {
    let Some(map) = body.as_object() else { return Map::new().into() };
    let inner = map.iter().map(|(key, value)| (format!("f:{key}"), fields(value)));
    Value::Object(inner.chain([(".".to_owned(), Map::new().into())]).collect())
}

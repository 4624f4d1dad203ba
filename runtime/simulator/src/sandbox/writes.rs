//! What the runtime's own writes do to a sandbox.

use std::sync::Arc;

use jiff::Timestamp;
use orkestra_core::events::{EventWrite, WriteResult};
use orkestra_core::object::drift;
use orkestra_core::{ApiError, Object, ObjectRef, Write, json, well_known};
use serde_json::{Map, Value, json};

use super::Written;
use super::store::{Store, Stored, merge, missing, replacement};

impl Store {
    /// Makes a write of the reconcile of `cr`, and returns what is then stored.
    pub fn write(
        &mut self,
        place: &ObjectRef,
        write: Write<'_>,
        cr: &Object,
        now: Timestamp,
    ) -> Result<Option<Arc<Stored>>, ApiError> {
        let (verb, body, stored) = match write {
            Write::Create(body) => ("create", body, Some(self.create(place, body, cr, now)?)),
            Write::Apply { body, uid, .. } => {
                check_fields(place, body)?;
                let mut stored = Stored::clone(self.exactly(place, uid)?);
                merge(
                    &mut stored.value,
                    &replacement(stored.ours.as_ref().map_or(body, |ours| &ours.0), body),
                );
                stored.ours = Some(applied(body));
                ("update", body, Some(self.save(stored, now)))
            }
            Write::Patch(patch, object) => {
                self.exactly(place, &object.uid)?;
                ("patch", patch, Some(self.patch(place, patch, now)?))
            }
            Write::PatchStatus(patch, object) => {
                self.exactly(place, &object.uid)?;
                ("status", patch, Some(self.patch(place, &json!({"status": patch}), now)?))
            }
            Write::Delete(object, _) => {
                self.exactly(place, &object.uid)?;
                self.delete(place, now);
                ("delete", &Value::Null, self.get(place).cloned())
            }
        };
        self.writes.push(Written { verb, place: place.clone(), body: body.clone() });
        Ok(stored)
    }

    fn exactly(&self, place: &ObjectRef, uid: &str) -> Result<&Arc<Stored>, ApiError> {
        let stored = self.get(place).ok_or_else(|| missing(place))?;
        let replaced = || ApiError { code: 409, message: format!("{place} has been replaced") };
        if stored.uid() == uid { Ok(stored) } else { Err(replaced()) }
    }

    fn create(
        &mut self,
        place: &ObjectRef,
        body: &Value,
        cr: &Object,
        now: Timestamp,
    ) -> Result<Arc<Stored>, ApiError> {
        check_fields(place, body)?;
        self.kinds.remember(&place.kind);
        let (mut stored, mut body) = (self.newborn(place, body.clone(), now), body.clone());
        match self.get(place) {
            None => {}
            Some(observed) if observed.may_be_claimed_by(cr) => {
                stored.value = observed.value.clone();
                if drift::is_secret(&place.kind) {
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
            Some(_) => return Err(ApiError { code: 409, message: format!("{place} already exists") }),
        }
        stored.ours = Some(applied(&body));
        self.kinds.conform(&place.kind, &mut stored.value);
        Ok(self.insert(stored))
    }

    /// Creates an Event, or raises its count.
    pub fn deliver(&mut self, dispatch: &EventWrite, now: Timestamp) -> WriteResult {
        let mut place = ObjectRef::new(&self.event_kind(), &dispatch.namespace, &dispatch.name);
        if dispatch.raises.is_some() {
            return self
                .patch(&place, &dispatch.body, now)
                .map_or(WriteResult::Expired, |_| WriteResult::Done);
        }
        let mut event = dispatch.body.clone();
        // A name is made from the time, which here stands still.
        if self.get(&place).is_some() {
            place.name = format!("{}-{}", place.name, self.version);
            event["metadata"]["name"] = place.name.clone().into();
        }
        self.insert(self.newborn(&place, event, now));
        WriteResult::Done
    }
}

impl Stored {
    /// Owners are compared by name, since the CR may have had another uid where this was observed.
    pub fn may_be_claimed_by(&self, cr: &Object) -> bool {
        let is_cr = |owner: &Value| owner["kind"] == cr.type_ref().kind && owner["name"] == cr.name();
        self.unclaimed && self.owners().filter(|owner| owner["controller"] == true).all(is_cr)
    }
}

/// The server refuses to apply a field that the kind does not have.
pub(super) fn check_fields(place: &ObjectRef, body: &Value) -> Result<(), ApiError> {
    match place.kind.schema.prune(&mut body.clone()).first() {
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

fn applied(body: &Value) -> (Value, Value) {
    (body.clone(), fields(body))
}

/// Every path of a body, as `managedFields` lists them. A list counts as one value.
fn fields(body: &Value) -> Value {
    let Some(map) = body.as_object() else { return Map::new().into() };
    let inner = map.iter().map(|(key, value)| (format!("f:{key}"), fields(value)));
    Value::Object(inner.chain([(".".to_owned(), Map::new().into())]).collect())
}

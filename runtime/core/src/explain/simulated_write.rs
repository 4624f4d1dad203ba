//! Predicts the result of a write, for the worlds that a dry run is given. They store nothing in the cluster.

use std::sync::Arc;

use serde_json::Value;

use crate::{Object, ObjectRef, Reads, json};

/// Predicts what the API server would make of a merge patch, where it cannot be asked.
pub fn patched(mut object: Value, patch: &Value) -> Value {
    let spec = object["spec"].clone();
    for (key, value) in patch.as_object().into_iter().flatten() {
        json::merge_into(&mut object, key, value);
    }
    if let Some(generation) = object["metadata"]["generation"].as_i64().filter(|_| object["spec"] != spec) {
        object["metadata"]["generation"] = (generation + 1).into();
    }
    object
}

/// Decodes an object as the version after `earlier`, since a dry run gives it no new `resourceVersion`.
pub fn next_version(
    object_ref: &ObjectRef,
    text: &str,
    earlier: Option<&Object>,
) -> serde_json::Result<Arc<Object>> {
    let mut object = Object::decode(&object_ref.kind, text, &Reads::whole())?;
    if let Some(earlier) = earlier {
        object.version = earlier.version + u64::from(object.differs(earlier, &Reads::whole()));
        let fields = &mut Arc::make_mut(&mut object.ownership).fields;
        *fields = fields.take().or_else(|| earlier.ownership.fields.clone());
    }
    Ok(Arc::new(object))
}

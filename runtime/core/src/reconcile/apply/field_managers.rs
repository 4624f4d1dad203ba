//! Other field managers of a child: those that fill a placeholder of ours, and those that keep undoing our writes.

use jiff::SignedDuration;
use serde_json::Value;

use crate::object::drift::{self, FieldPath};
use crate::reconcile::children::ChildStatus;
use crate::reconcile::context::Context;
use crate::reconcile::memory::{LONGEST_PAUSE, Memory, REPAIRS_IN_A_CONFLICT, Repairs};
use crate::{Object, ObjectRef, World, json, well_known};

/// The least time for which a child must need no repair before its earlier repairs are forgotten.
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(10);

/// Removes from a manifest the empty values that another controller has filled, so that an apply leaves them.
/// Returns false if we still own all of the manifest's empty values.
pub(super) async fn remove_filled_placeholders(
    world: &dyn World,
    memory: &mut Memory,
    live: &Object,
    manifest: &mut Value,
) -> Result<bool, String> {
    let is_placeholder = |field: &FieldPath| is_placeholder(manifest, field);
    let placeholders: Vec<_> =
        drift::possibly_lost_fields(live, manifest).into_iter().filter(is_placeholder).collect();
    if placeholders.is_empty() {
        return Ok(false);
    }
    let managers = other_managers(world, memory, live).await?;
    // What a person has edited is drift.
    let is_filled = |field: &&FieldPath| {
        managers_of(&managers, manifest, field).iter().any(|name| !name.starts_with("kubectl"))
    };
    for field in Vec::from_iter(placeholders.iter().filter(is_filled)) {
        field.remove_from(manifest);
    }
    Ok(true)
}

/// Counts a repair that is about to be made.
pub(super) async fn count_repair(
    world: &dyn World,
    memory: &mut Memory,
    id: &str,
    live: &Object,
    manifest: &Value,
) -> Result<(), String> {
    let (lost, now) = (drift::lost_fields(live, manifest), world.now());
    let earlier =
        memory.extend().repairs.remove(id).filter(|earlier| now < earlier.until && earlier.fields == lost);
    let Some(field) = lost.first().cloned() else { return Ok(()) };
    let mut repairs =
        earlier.unwrap_or(Repairs { fields: lost, count: 0, last: now, until: now, conflict: None });
    repairs.count += 1;
    let mut pause = LONGEST_PAUSE;
    if repairs.count >= REPAIRS_IN_A_CONFLICT {
        pause = (now.duration_since(repairs.last) * 3).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if repairs.conflict.is_none() {
            let managers = other_managers(world, memory, live).await?;
            let other = managers_of(&managers, manifest, &field).pop().map_or_else(
                || "another writer keeps removing it".to_owned(),
                |name| format!("the field manager {name:?} keeps changing it"),
            );
            repairs.conflict = Some(format!(
                "{live} does not stay as rendered: we set {field}, and {other}; leave the field to one of the two"
            ));
        }
    }
    (repairs.last, repairs.until) = (now, now.checked_add(pause).unwrap_or(now));
    memory.extend().repairs.insert(id.to_owned(), repairs);
    Ok(())
}

/// Returns the conflicts that are going on, and asks for a reconcile at the time when each would be over.
pub(super) fn conflicts(ctx: &Context<'_>, memory: &mut Memory) -> Vec<ChildStatus> {
    let now = ctx.world.now();
    let Some(extended) = memory.extended_mut() else { return Vec::new() };
    extended.repairs.retain(|_, repairs| now < repairs.until);
    let mut conflicts = Vec::new();
    for repairs in extended.repairs.values() {
        if let Some(message) = &repairs.conflict {
            ctx.scope.wake_at(repairs.until);
            conflicts.push(ChildStatus::FieldConflict(message.clone()));
        }
    }
    conflicts
}

/// The entries of a child's `managedFields` that are not ours. They are read once for each of its versions.
async fn other_managers(world: &dyn World, memory: &mut Memory, live: &Object) -> Result<Vec<Value>, String> {
    let known = memory.extend().managers.get(&live.uid).filter(|(version, _)| *version == live.version);
    if let Some((_, managers)) = known {
        return Ok(managers.clone());
    }
    let object_ref = ObjectRef::of(live);
    let mut managers = world
        .managed_fields(&object_ref)
        .await
        .map_err(|error| format!("cannot read {object_ref}: {error}"))?;
    managers.retain(|entry| entry["manager"] != well_known::MANAGER && entry["subresource"] != "status");
    memory.extend().managers.insert(live.uid.clone(), (live.version, managers.clone()));
    Ok(managers)
}

/// The names of the managers that own a field of our manifest, or something beside it such as an edited list item.
fn managers_of(managers: &[Value], manifest: &Value, field: &FieldPath) -> Vec<String> {
    let owns = |entry: &&Value| field.is_touched_by(&entry["fieldsV1"], manifest);
    managers.iter().filter(owns).map(|entry| json::text(entry, &["manager"]).to_owned()).collect()
}

/// Whether a field is empty only so that another controller can fill it. In the kinds that grant
/// access, empty means "none".
fn is_placeholder(manifest: &Value, field: &FieldPath) -> bool {
    let value = field.value_in(manifest);
    let is_empty = value == "" || value.as_array().is_some_and(Vec::is_empty);
    let grants_access = json::text(manifest, &["apiVersion"]).starts_with("rbac.authorization.k8s.io/")
        || json::text(manifest, &["kind"]).ends_with("NetworkPolicy");
    let is_aggregated = !manifest["aggregationRule"].is_null() && field.to_string() == "rules";
    is_empty && (!grants_access || is_aggregated)
}

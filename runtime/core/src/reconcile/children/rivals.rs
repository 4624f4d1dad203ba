//! Other writers of a child's fields: those that fill a placeholder, and those that keep undoing our writes.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Standing;
use crate::object::drift::{self, FieldPath};
use crate::reconcile::Pass;
use crate::{Object, ObjectRef, World, json, well_known};

/// How often one field is repaired before that counts as a fight.
const REPAIRS_IN_A_FIGHT: u32 = 4;
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(2);
const SHORTEST_TRUCE: SignedDuration = SignedDuration::from_secs(10);

/// The recent repairs of the same fields of a child.
#[derive(Debug)]
pub(in crate::reconcile) struct Repairs {
    fields: Vec<FieldPath>,
    count: u32,
    last: Timestamp,
    /// When it is over, unless the field changes again.
    until: Timestamp,
    /// Who is changing what, once it is a fight.
    message: Option<String>,
}

impl<W: World> Pass<'_, W> {
    /// Takes the placeholders that a controller has filled out of a manifest, so that an apply leaves them.
    /// False if it has none that we have lost.
    pub(super) async fn yield_placeholders(
        &mut self,
        live: &Object,
        manifest: &mut Value,
    ) -> Result<bool, String> {
        let is_placeholder = |field: &FieldPath| is_placeholder(manifest, field);
        let placeholders: Vec<_> =
            drift::possibly_lost_fields(live, manifest).into_iter().filter(is_placeholder).collect();
        if placeholders.is_empty() {
            return Ok(false);
        }
        let managers = self.other_managers(live).await?;
        let is_filled = |field: &&FieldPath| {
            // What a person has edited is drift.
            holders(&managers, manifest, field).iter().any(|manager| !manager.starts_with("kubectl"))
        };
        for field in Vec::from_iter(placeholders.iter().filter(is_filled)) {
            field.remove_from(manifest);
        }
        Ok(true)
    }

    /// Counts a repair that is about to be made.
    pub(super) async fn note_repair(
        &mut self,
        id: &str,
        live: &Object,
        manifest: &Value,
    ) -> Result<(), String> {
        let (lost, now) = (drift::lost_fields(live, manifest), self.world.now());
        let earlier = self
            .memory
            .rare()
            .repairs
            .remove(id)
            .filter(|earlier| now < earlier.until && earlier.fields == lost);
        let Some(field) = lost.first().cloned() else { return Ok(()) };
        let mut repairs =
            earlier.unwrap_or(Repairs { fields: lost, count: 0, last: now, until: now, message: None });
        repairs.count += 1;
        let mut pause = LONGEST_PAUSE;
        if repairs.count >= REPAIRS_IN_A_FIGHT {
            pause = (now.duration_since(repairs.last) * 3).clamp(SHORTEST_TRUCE, LONGEST_PAUSE);
            if repairs.message.is_none() {
                let managers = self.other_managers(live).await?;
                let rival = holders(&managers, manifest, &field).pop().map_or_else(
                    || "another writer keeps removing it".to_owned(),
                    |rival| format!("the field manager {rival:?} keeps changing it"),
                );
                repairs.message = Some(format!(
                    "{live} does not stay as rendered: we set {field}, and {rival}; leave the field to one of the two"
                ));
            }
        }
        (repairs.last, repairs.until) = (now, now.checked_add(pause).unwrap_or(now));
        self.memory.rare().repairs.insert(id.to_owned(), repairs);
        Ok(())
    }

    /// The fights that are going on.
    pub(super) fn fights(&mut self) -> Vec<Standing> {
        let now = self.world.now();
        let Some(rare) = self.memory.rare_if_any() else { return Vec::new() };
        rare.repairs.retain(|_, repairs| now < repairs.until);
        let fights =
            rare.repairs.values().filter_map(|repairs| Some((repairs.message.clone()?, repairs.until)));
        let (messages, ends): (Vec<_>, Vec<_>) = fights.unzip();
        ends.into_iter().for_each(|end| self.scope.wake_at(end));
        messages.into_iter().map(Standing::Contested).collect()
    }

    /// The entries of a child's `managedFields` that are not ours. They are read once for each of its versions.
    async fn other_managers(&mut self, live: &Object) -> Result<Vec<Value>, String> {
        let known =
            self.memory.rare().managers.get(&live.uid).filter(|(version, _)| *version == live.version);
        if let Some((_, managers)) = known {
            return Ok(managers.clone());
        }
        let place = ObjectRef::of(live);
        let mut managers = self
            .world
            .managed_fields(&place)
            .await
            .map_err(|refusal| format!("cannot read {place}: {refusal}"))?;
        managers.retain(|entry| entry["manager"] != well_known::MANAGER && entry["subresource"] != "status");
        self.memory.rare().managers.insert(live.uid.clone(), (live.version, managers.clone()));
        Ok(managers)
    }
}

/// The managers that hold a field of our manifest, or else something beside it, as an edited list item is.
fn holders(managers: &[Value], manifest: &Value, field: &FieldPath) -> Vec<String> {
    let holds = |entry: &&Value| field.is_touched_by(&entry["fieldsV1"], manifest);
    managers.iter().filter(holds).map(|entry| json::text(entry, &["manager"]).to_owned()).collect()
}

/// Whether a field is empty only to be filled. In the kinds that grant access, empty means "none".
fn is_placeholder(manifest: &Value, field: &FieldPath) -> bool {
    let value = field.value_in(manifest);
    let is_empty = value == "" || value.as_array().is_some_and(Vec::is_empty);
    let grants_access = json::text(manifest, &["apiVersion"]).starts_with("rbac.authorization.k8s.io/")
        || json::text(manifest, &["kind"]).ends_with("NetworkPolicy");
    let is_aggregated = !manifest["aggregationRule"].is_null() && field.to_string() == "rules";
    is_empty && (!grants_access || is_aggregated)
}

//! Reads an object's `metadata` from its JSON text, copying as little as possible.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::event_record::EventKey;
use super::intern::intern;
use super::inventory;
use super::managed_fields::ManagedFields;
use super::ownership::{Keep, Ownership, Share, Uid, is_second_owner};
use super::reads::Key;
use crate::well_known;

type Strings<'a> = Option<BTreeMap<Key<'a>, &'a RawValue>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub namespace: &'a str,
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    pub resource_version: &'a str,
    pub generation: i64,
    pub deletion_timestamp: Option<&'a str>,
    #[serde(borrow)]
    labels: Strings<'a>,
    #[serde(borrow)]
    annotations: Strings<'a>,
    owner_references: Vec<OwnerReference>,
    managed_fields: Vec<ManagedFieldsEntry<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnerReference {
    #[serde(rename = "apiVersion")]
    api_version: String,
    kind: String,
    name: String,
    /// Only in our annotation.
    namespace: String,
    uid: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ManagedFieldsEntry<'a> {
    #[serde(borrow)]
    manager: Cow<'a, str>,
    operation: &'a str,
    subresource: &'a str,
    pub time: Option<&'a str>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

impl Metadata<'_> {
    pub fn ours(&self, subresource: &str) -> Option<&ManagedFieldsEntry<'_>> {
        // Children are applied; status is patched.
        let operation = if subresource.is_empty() { "Apply" } else { "Update" };
        self.managed_fields.iter().find(|entry| {
            entry.manager == well_known::MANAGER
                && entry.subresource == subresource
                && entry.operation == operation
        })
    }

    /// The field managers of our patches, each with its fields.
    pub fn patches(&self) -> Box<[(Box<str>, Arc<str>)]> {
        let is_patch = |entry: &&ManagedFieldsEntry<'_>| {
            entry.operation == "Apply" && entry.manager.starts_with(well_known::PATCH_MANAGER_PREFIX)
        };
        let entries = self.managed_fields.iter().filter(is_patch);
        entries
            .filter_map(|entry| Some((entry.manager.as_ref().into(), intern(entry.fields_v1?.get()))))
            .collect()
    }

    pub fn ownership(&self, kind: &str) -> Ownership {
        let text = |map: &Strings<'_>, key: &str| -> Option<Box<str>> {
            serde_json::from_str(map.as_ref()?.iter().find(|(own, _)| own.0 == key)?.1.get()).ok()
        };
        let keep = text(&self.annotations, well_known::KEEP);
        let share = text(&self.annotations, well_known::SHARED);
        let owner_uid = text(&self.labels, well_known::OWNER_UID).map(Uid::from);
        let reference = self.owner_references.iter().find(|owner| owner.controller);
        let controller = reference.map(|owner| &*owner.uid);
        let second_owner =
            self.owner_references.iter().find(|owner| is_second_owner(&owner.kind, &owner.name));
        let second_owner = second_owner.map(|owner| &*owner.uid);
        let owners = [controller, second_owner].map(Option::unwrap_or_default);
        let managed_fields = |fields: &RawValue| ManagedFields::new(fields.get(), &self.name, owners);
        let location = |owner: Box<str>| {
            let owner: OwnerReference = serde_json::from_str(&owner).unwrap_or_default();
            intern(&Ownership::owner_location_of(&owner.kind, &owner.namespace))
        };
        let kinds: Vec<_> = inventory::label_keys().map_while(|key| text(&self.labels, &key)).collect();
        let is_managed = text(&self.labels, well_known::MANAGED).is_some_and(|managed| *managed == *"true");
        Ownership {
            controller: controller
                .map(|uid| owner_uid.clone().filter(|same| **same == *uid).unwrap_or_else(|| uid.into())),
            controller_api_version: reference.map(|owner| intern(&owner.api_version)),
            owner_uid,
            operator: text(&self.labels, well_known::OPERATOR).as_deref().map(intern),
            second_owner: second_owner.map(Uid::from),
            owner_name: text(&self.labels, well_known::OWNER_NAME).filter(|_| is_managed),
            owner_location: text(&self.annotations, well_known::OWNER).map(location),
            revision: text(&self.labels, well_known::REVISION).as_deref().map(intern),
            kinds: (!kinds.is_empty()).then(|| intern(&kinds.join(inventory::SEPARATOR))),
            is_original: text(&self.labels, well_known::CHILD)
                .map(|id| *id == well_known::child_id(kind, &self.name)),
            hash: text(&self.annotations, well_known::HASH),
            fields: self.ours("").and_then(|entry| entry.fields_v1).map(managed_fields),
            keep: [Keep::WithOwner, Keep::Forever]
                .into_iter()
                .find(|policy| policy.annotation() == keep.as_deref())
                .unwrap_or_default(),
            declaration: text(&self.annotations, well_known::ENTRY),
            event: text(&self.annotations, well_known::EVENT).as_deref().map(EventKey::of),
            is_taken_over: text(&self.annotations, well_known::TAKEN_OVER).is_some(),
            share: [Share::Held, Share::Released]
                .into_iter()
                .find(|one| Some(one.annotation()) == share.as_deref()),
        }
    }
}

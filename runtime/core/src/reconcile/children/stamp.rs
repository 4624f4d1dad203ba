//! What we put on every child: our labels, its owners, and how long it is kept.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Roster, Standing};
use crate::object::drift::is_secret;
use crate::object::{Share, inventory, is_second_owner};
use crate::operator::steps::Entry;
use crate::reconcile::{Halt, Pass, Verb};
use crate::{ApiError, Keep, Object, ObjectRef, Ownership, World, Write, json, shorthand, well_known};

/// The marks that differ among the children of one CR.
#[derive(Clone)]
pub(super) struct Marks {
    pub keep: Keep,
    pub entry: Option<Box<str>>,
    pub share: Option<Share>,
    pub revision: Option<Arc<str>>,
}

impl Marks {
    pub fn of(entry: &Entry, place: &ObjectRef, keep: Keep) -> Self {
        Self {
            keep,
            entry: (place.kind.is_job() || entry.evaluates_prune_policy).then(|| entry.label.as_str().into()),
            share: entry.shared.then_some(Share::Held),
            revision: Some(entry.revision.clone()),
        }
    }

    pub fn found_on(child: &Object) -> Self {
        let Ownership { keep, entry, share, revision, .. } = child.ownership.clone();
        Self { keep, entry, share, revision }
    }
}

impl<W: World> Pass<'_, W> {
    /// Adds our labels, the controller and the hash to a manifest.
    pub(super) fn mark(&self, manifest: &mut Value, place: &ObjectRef, marks: &Marks) {
        let metadata = json::slot(manifest, &["metadata"]);
        // Labels and annotations may be copied from a CR, and must not pass for ours.
        let labels = json::map_at(metadata, "labels");
        labels.retain(|key, _| !well_known::is_unhashed(key));
        labels.extend(self.own_labels());
        let never_copied = [well_known::HASH, well_known::APPROVE, well_known::RETRY]
            .map(|key| (key.to_owned(), Value::Null));
        for (key, value) in self.own_annotations(place, marks).into_iter().chain(never_copied) {
            match value {
                Value::Null => drop(json::remove(metadata, &["annotations", &key])),
                value => *json::slot(metadata, &["annotations", &key]) = value,
            }
        }
        if self.is_controller_of(place, marks.keep) {
            metadata["ownerReferences"] = json!([self.owner_reference()]);
        }
        if !is_secret(&place.kind) {
            let hash = json::hash(manifest);
            *json::slot(manifest, &["metadata", "annotations", well_known::HASH]) = hash.into();
        }
    }

    /// Adds to a marked manifest what the hash does not cover, since a change in that calls for no apply.
    pub(super) async fn seal(
        &mut self,
        manifest: &mut Value,
        revision: Option<&str>,
        kinds: &str,
    ) -> Result<(), Halt> {
        let id = well_known::child_id(
            json::text(manifest, &["kind"]),
            json::text(manifest, &["metadata", "name"]),
        );
        json::map_at(&mut manifest["metadata"], "labels").extend(unhashed_labels(id, revision, kinds));
        if let Some(references) =
            manifest["metadata"].get_mut("ownerReferences").and_then(Value::as_array_mut)
        {
            references.extend(self.second_owner().await?);
        }
        Ok(())
    }

    /// Brings the marks of each child up to date, whether or not its body is ever written again.
    pub(super) async fn stamp_all(&mut self, roster: &mut Roster) -> Result<Vec<Standing>, Halt> {
        let had_second_owner = roster.owned.values().any(|child| child.ownership.second_owner.is_some());
        let is_tended =
            |(id, child): &(&String, &Arc<Object>)| !child.terminating && !roster.former.contains_key(*id);
        let children: Vec<_> =
            roster.owned.iter().filter(is_tended).map(|(id, child)| (id.clone(), child.clone())).collect();
        let mut errors = Vec::new();
        for (id, child) in children {
            let marks = roster.marks.remove(&id).unwrap_or_else(|| Marks::found_on(&child));
            match self.stamp(&child, &marks, &roster.inventory).await {
                Ok(stamped) => roster.update(&id, Some(stamped)),
                Err(Halt::Failed(failure)) => errors.push(Standing::Error(failure.message)),
                Err(halt) => return Err(halt),
            }
        }
        if had_second_owner && !self.cleans_up() {
            self.delete_second_owner(crate::Propagation::Orphan).await?;
        }
        Ok(errors)
    }

    /// Patches a child's marks unless they are as wanted.
    pub(super) async fn stamp(
        &mut self,
        child: &Arc<Object>,
        marks: &Marks,
        kinds: &str,
    ) -> Result<Arc<Object>, Halt> {
        let (place, cr, ownership) = (ObjectRef::of(child), self.cr().clone(), &child.ownership);
        self.prepare_to_own(&place, marks.keep).await?;
        let is_controlled = self.is_controller_of(&place, marks.keep);
        let second_owner = if is_controlled { self.second_owner().await? } else { None };
        let has_owners = ownership.controller.as_ref() == is_controlled.then_some(&cr.uid)
            && ownership.second_owner.as_deref()
                == second_owner.as_ref().and_then(|owner| owner["uid"].as_str());
        let has_labels = ownership.owner_uid.as_ref() == Some(&cr.uid)
            && ownership.operator.as_deref() == Some(&self.operator.label)
            && ownership.owner_name.as_deref() == Some(&shorthand::label_value(cr.name()))
            && ownership.is_original == Some(true)
            && ownership.revision == marks.revision
            && ownership.kinds.as_deref().unwrap_or_default() == kinds;
        let has_annotations = ownership.is_detached() != is_controlled
            && (ownership.keep, &ownership.entry, ownership.share) == (marks.keep, &marks.entry, marks.share);
        if has_owners && has_labels && has_annotations {
            return Ok(child.clone());
        }

        let outdated = inventory::labels(ownership.kinds.as_deref().unwrap_or_default())
            .map(|(key, _)| (key, Value::Null));
        let id = well_known::child_id(&child.type_ref().kind, child.name());
        let labels: Map<_, _> = outdated
            .chain(self.own_labels())
            .chain(unhashed_labels(id, marks.revision.as_deref(), kinds))
            .collect();
        let mut metadata = json!({"labels": labels, "annotations": self.own_annotations(&place, marks)});
        let mut base = child.clone();
        if !has_owners {
            if is_controlled && ownership.controller.is_none() {
                self.confirm_cr().await?;
            }
            // Another CR may have adopted it since, with or without an owner reference.
            let is_unchanged = |now: &Arc<Object>| {
                now.uid == child.uid
                    && (&now.ownership.controller, &now.ownership.owner_uid)
                        == (&ownership.controller, &ownership.owner_uid)
            };
            base = self.fetch(&place).await?.filter(is_unchanged).ok_or(Halt::Stale)?;
            let mut owners =
                base.value()["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
            owners.retain(|owner| {
                owner["uid"] != *cr.uid
                    && !is_second_owner(json::text(owner, &["kind"]), json::text(owner, &["name"]))
            });
            owners.extend(is_controlled.then(|| self.owner_reference()).into_iter().chain(second_owner));
            metadata["ownerReferences"] = owners.into();
        }
        let is_restored =
            ownership.controller.is_none() && ownership.owner_uid.as_ref().is_some_and(|uid| *uid != cr.uid);
        if is_restored {
            super::restored::reset_field_managers(child, &mut metadata);
        }
        self.patch_child(
            &base,
            &json!({"metadata": metadata}),
            if is_restored { Verb::Adopted } else { Verb::Updated },
        )
        .await
    }

    pub(super) async fn patch_child(
        &mut self,
        child: &Object,
        patch: &Value,
        verb: Verb,
    ) -> Result<Arc<Object>, Halt> {
        let place = ObjectRef::of(child);
        match self.world.write(&place, Write::Patch(patch, child)).await {
            Ok(patched) => {
                self.note_change(verb, &place);
                patched.ok_or(Halt::Stale)
            }
            Err(ApiError { code: 404 | 409, .. }) => Err(Halt::Stale),
            Err(refusal) => Err(format!("cannot update {place}: {refusal}").into()),
        }
    }

    fn own_labels(&self) -> [(String, Value); 4] {
        [
            (well_known::MANAGED, "true".to_owned()),
            (well_known::OWNER_NAME, shorthand::label_value(self.cr().name())),
            (well_known::OWNER_UID, self.cr().uid.to_string()),
            (well_known::OPERATOR, self.operator.label.clone()),
        ]
        .map(|(key, value)| (key.to_owned(), value.into()))
    }

    /// Null stands for one that must be absent.
    fn own_annotations(&self, place: &ObjectRef, marks: &Marks) -> Map<String, Value> {
        let owner = (!self.is_controller_of(place, marks.keep)).then(|| self.owner_annotation());
        let annotations = [
            (well_known::OWNER, owner.as_deref()),
            (well_known::KEEP, marks.keep.annotation()),
            (well_known::ENTRY, marks.entry.as_deref()),
            (well_known::SHARED, marks.share.map(Share::annotation)),
        ];
        annotations.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
    }
}

fn unhashed_labels(
    id: String,
    revision: Option<&str>,
    kinds: &str,
) -> impl Iterator<Item = (String, Value)> + use<> {
    let revision = revision.map(|revision| (well_known::REVISION.to_owned(), revision.to_owned()));
    let labels = [(well_known::CHILD.to_owned(), id)].into_iter().chain(revision);
    labels.chain(inventory::labels(kinds)).map(|(key, value)| (key, value.into()))
}

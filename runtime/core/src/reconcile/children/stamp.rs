//! What we put on every child: our labels, its owners, and how long it is kept.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Roster, Standing};
use crate::drift::is_secret;
use crate::object::{Share, is_second_owner};
use crate::reconcile::{Halt, Pass, Verb};
use crate::steps::Entry;
use crate::{ApiError, Custody, Keep, Object, ObjectRef, World, Write, inventory, json, marks, shorthand};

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
            entry: (place.kind.is_job() || entry.judges_leftovers).then(|| entry.label.as_str().into()),
            share: entry.shared.then_some(Share::Held),
            revision: Some(entry.revision.clone()),
        }
    }

    pub fn found_on(child: &Object) -> Self {
        let Custody { keep, entry, share, revision, .. } = child.custody.clone();
        Self { keep, entry, share, revision }
    }
}

impl<W: World> Pass<'_, W> {
    /// Adds our labels, the controller and the hash to a manifest.
    pub(super) fn mark(&self, manifest: &mut Value, place: &ObjectRef, marks: &Marks) {
        let metadata = json::slot(manifest, &["metadata"]);
        // Labels and annotations may be copied from a CR, and must not pass for ours.
        let labels = json::map_at(metadata, "labels");
        labels.retain(|key, _| !marks::is_unhashed(key));
        labels.extend(self.own_labels());
        let never_copied =
            [marks::HASH, marks::APPROVE, marks::RETRY].map(|key| (key.to_owned(), Value::Null));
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
            *json::slot(manifest, &["metadata", "annotations", marks::HASH]) = hash.into();
        }
    }

    /// Adds to a marked manifest what the hash does not cover, since a change in that calls for no apply.
    pub(super) async fn seal(
        &mut self,
        manifest: &mut Value,
        revision: Option<&str>,
        kinds: &str,
    ) -> Result<(), Halt> {
        let id =
            marks::child_id(json::text(manifest, &["kind"]), json::text(manifest, &["metadata", "name"]));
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
        let had_second_owner = roster.owned.values().any(|child| child.custody.second_owner.is_some());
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
        let (place, cr, custody) = (ObjectRef::of(child), self.cr().clone(), &child.custody);
        self.prepare_to_own(&place, marks.keep).await?;
        let is_controlled = self.is_controller_of(&place, marks.keep);
        let second_owner = if is_controlled { self.second_owner().await? } else { None };
        let has_owners = custody.controller.as_ref() == is_controlled.then_some(&cr.uid)
            && custody.second_owner.as_deref()
                == second_owner.as_ref().and_then(|owner| owner["uid"].as_str());
        let has_labels = custody.labelled.as_ref() == Some(&cr.uid)
            && custody.operator.as_deref() == Some(&self.operator.label)
            && custody.owner_name.as_deref() == Some(&shorthand::label_value(cr.name()))
            && custody.is_original == Some(true)
            && custody.revision == marks.revision
            && custody.kinds.as_deref().unwrap_or_default() == kinds;
        let has_annotations = custody.is_detached() != is_controlled
            && (custody.keep, &custody.entry, custody.share) == (marks.keep, &marks.entry, marks.share);
        if has_owners && has_labels && has_annotations {
            return Ok(child.clone());
        }

        let outdated = inventory::labels(custody.kinds.as_deref().unwrap_or_default())
            .map(|(key, _)| (key, Value::Null));
        let id = marks::child_id(&child.type_ref().kind, child.name());
        let labels: Map<_, _> = outdated
            .chain(self.own_labels())
            .chain(unhashed_labels(id, marks.revision.as_deref(), kinds))
            .collect();
        let mut metadata = json!({"labels": labels, "annotations": self.own_annotations(&place, marks)});
        let mut base = child.clone();
        if !has_owners {
            if is_controlled && custody.controller.is_none() {
                self.confirm_cr().await?;
            }
            // Another CR may have adopted it since, with or without an owner reference.
            let is_unchanged = |now: &Arc<Object>| {
                now.uid == child.uid
                    && (&now.custody.controller, &now.custody.labelled)
                        == (&custody.controller, &custody.labelled)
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
            custody.controller.is_none() && custody.labelled.as_ref().is_some_and(|uid| *uid != cr.uid);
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
            (marks::MANAGED, "true".to_owned()),
            (marks::OWNER_NAME, shorthand::label_value(self.cr().name())),
            (marks::OWNER_UID, self.cr().uid.to_string()),
            (marks::OPERATOR, self.operator.label.clone()),
        ]
        .map(|(key, value)| (key.to_owned(), value.into()))
    }

    /// Null stands for one that must be absent.
    fn own_annotations(&self, place: &ObjectRef, marks: &Marks) -> Map<String, Value> {
        let owner = (!self.is_controller_of(place, marks.keep)).then(|| self.owner_annotation());
        let annotations = [
            (marks::OWNER, owner.as_deref()),
            (marks::KEEP, marks.keep.annotation()),
            (marks::ENTRY, marks.entry.as_deref()),
            (marks::SHARED, marks.share.map(Share::annotation)),
        ];
        annotations.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
    }
}

fn unhashed_labels(
    id: String,
    revision: Option<&str>,
    kinds: &str,
) -> impl Iterator<Item = (String, Value)> + use<> {
    let revision = revision.map(|revision| (marks::REVISION.to_owned(), revision.to_owned()));
    let labels = [(marks::CHILD.to_owned(), id)].into_iter().chain(revision);
    labels.chain(inventory::labels(kinds)).map(|(key, value)| (key, value.into()))
}

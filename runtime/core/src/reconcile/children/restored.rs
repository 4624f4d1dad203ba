//! Takes up the children that a restore has left without an owner. They name a CR that had our name and
//! another uid.

use std::sync::Arc;

use serde_json::{Value, json};

use super::stamp::Marks;
use crate::object::drift::is_secret;
use crate::reconcile::{Halt, Pass};
use crate::{Object, Ownership, World, shorthand, well_known};

impl<W: World> Pass<'_, W> {
    /// Comes before anything reads the children, so that no password is taken for missing and made anew.
    /// False if there is none.
    pub(in crate::reconcile) async fn take_up_restored(&mut self) -> Result<bool, Halt> {
        let mut has_any = false;
        for at in 0..self.operator.child_kinds.len() {
            let children = self.world.children(at).ok().flatten().map(|children| children.objects);
            for child in children.unwrap_or_default() {
                // Controllers copy our labels to their own objects, as a Service's go to its Endpoints. In a
                // backup of version 1, only the hash tells, and a Secret has none.
                let Ownership { is_original, hash, .. } = &child.ownership;
                let is_written_by_us = is_original.unwrap_or(hash.is_some() || is_secret(child.kind()));
                if is_written_by_us && self.is_restored(&child) {
                    self.take_up(&child).await?;
                    has_any = true;
                }
            }
        }
        Ok(has_any)
    }

    /// Whether an object has no owner, and marks that name this CR but for its uid.
    pub(super) fn is_restored(&self, object: &Object) -> bool {
        let (cr, ownership) = (self.cr(), &object.ownership);
        let is_at_home = || match &ownership.owner_location {
            Some(home) => **home == Ownership::owner_location_of(&cr.type_ref().kind, cr.namespace()),
            None => cr.namespace().is_empty() || cr.namespace() == object.namespace(),
        };
        ownership.controller.is_none()
            && ownership.owner_uid.as_ref().is_some_and(|uid| *uid != cr.uid)
            && ownership.operator.as_deref() == Some(&self.operator.label)
            && ownership.owner_name.as_deref() == Some(&shorthand::label_value(cr.name()))
            && is_at_home()
            && !object.terminating
            && !self.steps.on_delete.has_made(object)
    }

    pub(super) async fn take_up(&mut self, child: &Arc<Object>) -> Result<Arc<Object>, Halt> {
        let kinds = child.ownership.kinds.clone().unwrap_or_default();
        self.stamp(child, &Marks::found_on(child), &kinds).await
    }
}

/// If the restore has not kept `managedFields`, its own manager holds every field, and no apply of ours would
/// ever remove one. So the patch that takes up a child leaves its fields to nobody, until we apply them.
pub(super) fn reset_field_managers(child: &Object, metadata: &mut Value) {
    // The hash covers the old uid. A child that is never applied again has none that means anything.
    metadata["annotations"][well_known::HASH] = UNKNOWN_HASH.into();
    if is_secret(child.kind()) {
        metadata["annotations"][well_known::HASH] = Value::Null;
    }
    if child.ownership.fields.is_none() {
        metadata["managedFields"] = json!([{
            "manager": well_known::MANAGER,
            "operation": "Apply",
            "apiVersion": child.type_ref().api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:labels": {format!("f:{}", well_known::MANAGED): {}}}},
        }]);
    }
}

/// The hash of a restored child, until it is applied again.
pub(super) const UNKNOWN_HASH: &str = "restored";

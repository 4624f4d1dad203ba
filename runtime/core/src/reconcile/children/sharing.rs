//! A child that several CRs may name: one holds it, and another takes over when that one lets go.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::ownership::owner_of;
use super::{Target, checked_place};
use crate::object::{Share, is_second_owner};
use crate::operator::steps::Entry;
use crate::reconcile::{Halt, Pass, Verb};
use crate::schema::TypeRef;
use crate::{Object, Reads, World, json};

/// Of a holder, only its existence matters.
static NOTHING: LazyLock<Arc<Reads>> = LazyLock::new(Arc::default);

impl<W: World> Pass<'_, W> {
    /// Looks for a shared child among those of all CRs, which needs no request and no watch of its own.
    pub(super) fn find_shared(
        &self,
        entry: &Entry,
        target: &Target,
        found: &mut HashMap<String, Arc<Object>>,
    ) -> bool {
        let child = (entry.shared && target.wanted).then(|| self.world.child_of_another(&target.place));
        child.flatten().map(|child| found.insert(target.id.clone(), child)).is_some()
    }

    /// Whether another CR of our kind holds this child; nothing if it is not a shared child of such a CR.
    /// The holder's end changes nothing in a retained child, so the holder itself is watched.
    pub(super) async fn is_held(&mut self, child: &Object) -> Result<Option<bool>, String> {
        let Some((share, owner)) = child.ownership.share.zip(owner_of(child)) else { return Ok(None) };
        let text = |key| json::text(&owner, &[key]);
        let owner_type = TypeRef::new(text("apiVersion"), text("kind"));
        let own_type = &self.kind.type_ref;
        if (owner_type.group(), &owner_type.kind) != (own_type.group(), &own_type.kind) {
            return Ok(None);
        }
        let place = checked_place(self.kind, text("namespace"), text("name"));
        let (Share::Held, Ok(place)) = (share, place) else { return Ok(Some(false)) };
        let holder = self.look_up(&place, &NOTHING).await?;
        Ok(Some(holder.is_some_and(|holder| *holder.uid == *text("uid"))))
    }

    /// Takes off the last holder's owner reference, which an apply would leave beside ours if a patch wrote it.
    pub(super) async fn disown(&mut self, child: &Arc<Object>) -> Result<Arc<Object>, Halt> {
        if child.ownership.controller.is_none() || child.ownership.share != Some(Share::Released) {
            return Ok(child.clone());
        }
        let mut references =
            child.value()["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
        references.retain(|owner| {
            owner["controller"] != true
                && !is_second_owner(json::text(owner, &["kind"]), json::text(owner, &["name"]))
        });
        self.patch_child(child, &json!({"metadata": {"ownerReferences": references}}), Verb::Updated).await
    }
}

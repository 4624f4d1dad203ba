//! Keeps the children that store data when the clean-up of their CR was given up.

use crate::reconcile::children::{ChildMarks, ChildSet};
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::ownership::{self, WriteState};
use crate::schema::TypeRef;
use crate::{Keep, ObjectRef};

/// Marks those children as retained, and returns the names of all that were retained so far.
pub(super) async fn retain_data(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    children: &mut ChildSet,
) -> Result<Vec<String>, Abort> {
    for (id, child) in
        children.owned_where(|_, child| child.ownership.keep != Keep::Forever && !child.terminating)
    {
        let mut holds_data = child.ownership.keep == Keep::WithOwner;
        if *child.type_ref() == TypeRef::new("apps/v1", "StatefulSet")
            && let Some(set) = ctx.fetch(&ObjectRef::of(&child)).await?.map(|set| set.value())
            && !set["spec"]["volumeClaimTemplates"][0].is_null()
        {
            holds_data |= set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
            remember_retained(memory, format!("the claims of {child}"));
        }
        if holds_data {
            let marks = ChildMarks { keep: Keep::Forever, ..ChildMarks::found_on(&child) };
            let retained =
                ownership::patch_metadata(ctx, memory, writes, &child, &marks, &children.inventory).await?;
            remember_retained(memory, retained.to_string());
            children.update(&id, Some(retained));
        }
    }
    Ok(memory.extend().retained.clone())
}

fn remember_retained(memory: &mut Memory, what: String) {
    let retained = &mut memory.extend().retained;
    retained.extend((!retained.contains(&what)).then_some(what));
}

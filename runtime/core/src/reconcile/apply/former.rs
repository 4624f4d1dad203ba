//! Finds the children of kinds, or in namespaces, that the Katalog no longer names. No watch shows them, so the
//! inventory label of the other children says where to look.

use std::collections::BTreeSet;
use std::sync::Arc;

use orkestra_katalog::shorthand::Shorthand;

use crate::ApiError;
use crate::object::inventory;
use crate::reconcile::approval::is_revision_approved;
use crate::reconcile::children::{ChildSet, ChildStatus, id_of, is_own_child};
use crate::reconcile::context::Context;
use crate::schema::Kind;

/// Adds such children to the set, and returns the errors.
pub(crate) async fn find_former_children(ctx: &mut Context<'_>, children: &mut ChildSet) -> Vec<ChildStatus> {
    let current = &*ctx.steps.children.inventory;
    let predecessor = ctx.world.predecessor().map(|operator| &*operator.steps.children.inventory);
    let listed = [&*children.inventory].into_iter().chain(predecessor).filter(|value| *value != current);
    let is_former = |item: &&str| inventory::items(current).all(|own| own != *item);
    let known: BTreeSet<_> = listed.flat_map(inventory::items).filter(is_former).map(str::to_owned).collect();
    // If the Katalog has replaced every kind, no child is left whose label names the old ones.
    let guessed = if children.has_lost_every_child { &Shorthand::ALL[..] } else { &[] };
    let guessed = guessed.iter().map(|shorthand| shorthand.kind());
    let mut errors = Vec::new();
    for item in known.iter().map(String::as_str).chain(guessed.filter(is_former)) {
        match find_children_of(ctx, item, children).await {
            Err(_) if !known.contains(item) => {}
            Err(ApiError { code: 403, .. }) if is_revision_approved(ctx) => {}
            Err(error) => {
                let what = inventory::kind(item)
                    .map_or("children in other namespaces".to_owned(), |_| format!("any {item}"));
                let message = format!("{what} that an earlier Katalog made cannot be pruned: {error}");
                children.unread.push(item.to_owned());
                if error.code == 403 {
                    let how = ctx.operator.how_to_approve(ctx.kind);
                    ctx.skip(format!("{message}; to leave them, {how}"));
                } else {
                    errors.push(ChildStatus::Error(message));
                }
            }
            Ok(()) => {}
        }
    }
    errors
}

async fn find_children_of(ctx: &Context<'_>, item: &str, children: &mut ChildSet) -> Result<(), ApiError> {
    let kinds: Vec<Arc<Kind>> = match inventory::kind(item) {
        Some(name) => ctx.world.kind(&name).await?.into_iter().collect(),
        None => children.kinds.iter().flatten().filter(|kind| kind.namespaced).cloned().collect(),
    };
    for kind in kinds {
        for child in ctx.world.children_elsewhere(&kind).await? {
            let id = id_of(child.type_ref(), child.key());
            if is_own_child(ctx, &child) && !children.is_named(&id) {
                children.former.insert(id.clone(), item.to_owned());
                children.owned.entry(id).or_insert(child);
            }
        }
    }
    Ok(())
}

/// Reduces the inventory to the current one and the items that still lead to a child, or may do so.
pub(super) fn trim_inventory(current: &Arc<str>, children: &mut ChildSet) {
    let left =
        children.former.iter().filter(|(id, _)| children.owned.contains_key(*id)).map(|(_, item)| item);
    let left: Vec<_> = left.chain(&children.unread).cloned().collect();
    children.inventory = match left.is_empty() {
        true => current.clone(),
        false => inventory::join(inventory::items(current).map(str::to_owned).chain(left)).into(),
    };
}

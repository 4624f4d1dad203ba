//! Keeps the copies of a generated Secret, one in each of `toNamespaces`, at the same values.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;

use crate::expr::Needs;
use crate::object::drift;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildSet, Target};
use crate::reconcile::context::Context;
use crate::reconcile::manifest::is_due_for_renewal;
use crate::reconcile::ownership::is_ours;
use crate::{Object, json, well_known};

/// Whether rendering this declaration once for each namespace would give each its own values.
pub(super) fn shares_values(declaration: &Declaration) -> bool {
    declaration.to_namespaces.is_some()
        && declaration.shorthand.is_some_and(|shorthand| shorthand.kind() == "Secret")
        && (declaration.once || declaration.body.needs().any_of(Needs::RANDOM))
}

/// Returns the copy whose values the others take. If there is none, the first that is written becomes the
/// original, and `copies` is reordered for that.
pub(super) async fn choose_original(
    ctx: &mut Context<'_>,
    children: &ChildSet,
    declaration: &Declaration,
    copies: &mut [Target],
) -> Result<Option<Arc<Object>>, String> {
    let mut valid = Vec::new();
    for copy in copies.iter().filter(|copy| copy.wanted && !copy.managed) {
        let Some(live) = children.live(copy).filter(|live| is_ours(ctx.cr(), live)) else { continue };
        if live.unreadable.is_none() && !is_due_for_renewal(ctx, declaration, copy, live)? {
            valid.push(live.clone());
        }
    }
    if valid.is_empty() && declaration.adopt.is_some() {
        // A Secret to be adopted has its values already, so it is written before those that would get new ones.
        for at in 0..copies.len() {
            if copies[at].wanted && ctx.fetch(&copies[at].object_ref).await?.is_some() {
                copies[..=at].rotate_right(1);
            }
        }
    }
    Ok(valid.into_iter().min_by_key(|copy| rank(copy)))
}

/// Lowest for a copy that nobody else has changed, then for the latest values, then for the oldest object.
fn rank(copy: &Object) -> impl Ord + use<> {
    let value = copy.value();
    let time = |path: &[&str]| json::text(&value["metadata"], path).parse::<Timestamp>().ok();
    (
        !drift::has_only_our_data(copy),
        Reverse(time(&["annotations", well_known::GENERATED_AT])),
        Reverse(value["data"].as_object().map(serde_json::Map::len)),
        time(&["creationTimestamp"]),
    )
}

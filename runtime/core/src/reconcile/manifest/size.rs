//! Limits what the children of one CR hold together. A small CR can ask for a large value in each of many.

use serde_json::Value;

use super::{COPY_READS, source_of};
use crate::json;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildSet, Target};
use crate::reconcile::context::Context;
use crate::schema::Schema;

/// The API server stores no larger object.
const LARGEST_CHILD_MIB: usize = 2;

/// Fails if the declared children are over the limit. It holds only one of them at a time, and stops at the limit.
pub(crate) async fn check_size(ctx: &mut Context<'_>, children: &ChildSet) -> Result<(), String> {
    let (declared, is_written) = (&ctx.steps.children, |it: &&Target| it.wanted && !it.is_overridden);
    let limit = declared.max_children_mib;
    if children.targets().filter(is_written).count() * LARGEST_CHILD_MIB <= limit {
        return Ok(());
    }
    let (mut total, steps) = (0, ctx.scope.steps());
    for (declaration, named) in declared.declarations.iter().zip(&children.declarations) {
        for target in named.targets.iter().filter(is_written) {
            // A child that cannot be rendered reports that itself.
            total += size(ctx, declaration, target).await.unwrap_or(0);
            ctx.scope.charge(0).map_err(|problem| ctx.scope.error(declaration.span, &problem))?;
            if total > limit.saturating_mul(1 << 20) {
                let problem = format!(
                    "the children are over the limit of {limit} MiB per CR, which runtime.maxChildrenSize raises"
                );
                return Err(ctx.scope.error(declaration.span, &problem));
            }
        }
    }
    // The same renders follow, and must not count twice.
    ctx.scope.reset_steps(steps);
    Ok(())
}

/// The size of what a child's templates give, and of the object that it copies.
async fn size(ctx: &mut Context<'_>, declaration: &Declaration, target: &Target) -> Result<usize, String> {
    if let Some(object) = &target.rendered {
        return Ok(bytes(&object.manifest));
    }
    let body = ctx.scope.within(declaration.import, &target.bindings, |scope| {
        declaration.body.evaluate(scope, Schema::any())
    })?;
    let original = match source_of(ctx, declaration, target)? {
        Some(source) => ctx.look_up(&source, &COPY_READS).await?,
        None => None,
    };
    Ok(bytes(&body) + original.map_or(0, |original| bytes(&original.value())))
}

/// About the length of its JSON.
fn bytes(value: &Value) -> usize {
    let entries = json::entries(value).map(|(key, inner)| key.len() + bytes(inner));
    4 + value.as_str().map_or(0, str::len)
        + entries.chain(json::items(value).iter().map(bytes)).sum::<usize>()
}

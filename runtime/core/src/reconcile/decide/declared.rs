//! Plans the children that the Katalog's declarations declare.

use serde_json::Value;

use super::plan::{Declarations, Plan};
use crate::dry_run::{Check, ChildState, Item, checks};
use crate::operator::steps::Declaration;
use crate::reconcile::children::{self, ChildSet};
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::ownership::WriteState;
use crate::reconcile::render::location;
use crate::reconcile::{jobs, manifest, ownership};

pub(super) async fn plan(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
) -> Result<Plan, Abort> {
    let declarations = &ctx.steps.children.declarations;
    let mut children = children::read_and_render(ctx, memory).await;
    // Boxed, so that the reconciles of other CRs do not carry its state.
    if ownership::may_have_go_children(ctx, memory)
        && Box::pin(ownership::take_over_all(ctx, memory, writes, &children, declarations)).await?
    {
        children = children::read_and_render(ctx, memory).await;
    }
    explain(ctx, &children);
    jobs::record(ctx, memory, writes, &mut children).await?;
    let is_unchanged = ctx.scope.data()["status"]["observedGeneration"] == ctx.cr().generation;
    let wants_child = children.targets().any(|target| target.wanted);
    children.has_lost_every_child =
        !memory.has_seen_children && is_unchanged && wants_child && children.all().next().is_none();
    children.set_selector_changes(&manifest::find_selector_changes(ctx, declarations, &children));
    Ok(Plan { declarations: Declarations::Declared, children, waiting: Vec::new() })
}

/// Explains what each declaration names, while the scope is still as it was when that was decided.
fn explain(ctx: &mut Context<'_>, children: &ChildSet) {
    if !ctx.explains() || ctx.is_incomplete_dry_run() {
        return;
    }
    for (index, (declaration, named)) in
        ctx.steps.children.declarations.iter().zip(&children.declarations).enumerate()
    {
        let mut items = Vec::new();
        if named.targets.is_empty() || named.blocker.is_some() {
            let (is_true, result) = match &named.blocker {
                Some(blocker) => (None, blocker.message()),
                None => (Some(false), "names no child"),
            };
            let conditions = declaration_checks(ctx, declaration, &[]);
            items
                .push((String::new(), Item { conditions, ..Item::new(&declaration.label, is_true, result) }));
        }
        for target in named.targets.iter().filter(|_| named.blocker.is_none()) {
            let (wanted, exists) = (target.wanted, children.live(target).is_some());
            let result = match (wanted, target.is_overridden) {
                (false, _) => "not wanted",
                (true, true) => "another entry writes it",
                (true, false) => "wanted",
            };
            let item = Item {
                conditions: declaration_checks(ctx, declaration, &target.bindings),
                child: Some(ChildState { wanted, exists, current: None, ready: None, waiting: None }),
                ..Item::new(&target.object_ref, Some(wanted), result)
            };
            items.push((target.id.clone(), item));
        }
        let location = location(&ctx.scope, declaration.span);
        let Some(dry_run) = &mut ctx.dry_run else { return };
        for (id, item) in items {
            dry_run.targets.push((index, id));
            dry_run.explanation.children.push(Item { location: Some(location.clone()), ..item });
        }
    }
}

fn declaration_checks(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    bindings: &[(String, Value)],
) -> Vec<Check> {
    let mut all = checks("block when", &ctx.steps.children.blocks[declaration.block], &ctx.scope);
    let own =
        ctx.scope.within(declaration.import, bindings, |scope| Ok(checks("when", &declaration.when, scope)));
    all.extend(own.unwrap_or_default());
    all
}

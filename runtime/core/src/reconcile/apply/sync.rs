//! Decides what one child needs, which may be nothing, and creates, adopts or updates it.

use std::sync::Arc;

use serde_json::Value;

use super::create::create;
use super::state::{ApplyState, SyncResult, Synced, Task};
use super::{event_jobs, field_managers, sharing, update};
use crate::expr::{Needs, Scope};
use crate::object::drift;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{self, ChildMarks, Target};
use crate::reconcile::context::Context;
use crate::reconcile::outcome::Abort;
use crate::reconcile::ownership::{self, UNKNOWN_HASH, WriteState, is_ours, owner_of, with_child};
use crate::reconcile::report::Verb;
use crate::reconcile::{jobs, manifest};
use crate::{Keep, Object, json};

/// Brings a wanted child to what its declaration says, and chooses the marks of a child whether it is wanted or not.
pub(super) async fn sync(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    index: usize,
    declaration: &Declaration,
    target: &Target,
    waits_for: Option<&str>,
) -> SyncResult {
    if !target.wanted && !state.children.owned.contains_key(&target.id) {
        return Ok(Synced::Done);
    }
    let keep = keep_of(&mut ctx.scope, declaration, target, state.children.live(target))?;
    let task = Task { declaration, target, keep, waits_for };
    let synced = if target.wanted { sync_wanted(ctx, state, task).await } else { Ok(Synced::Done) };
    if matches!(synced, Err(Abort::Stale | Abort::CrDeleted)) {
        return synced;
    }
    let is_done = matches!(synced, Ok(Synced::Done));
    if !is_done {
        state.children.unwritten.push((index, target.clone()));
    }
    // A child that waits or cannot be updated gets its marks too, so that `retain` protects it at once.
    let marked = choose_marks(ctx, state, task, is_done);
    synced.and_then(|synced| Ok(marked.map(|()| synced)?))
}

fn keep_of(
    scope: &mut Scope<'_>,
    declaration: &Declaration,
    target: &Target,
    live: Option<&Arc<Object>>,
) -> Result<Keep, String> {
    match (&target.rendered, live) {
        (Some(object), _) if object.is_kept() => return Ok(Keep::Forever),
        // Without its chart's output, what the chart says about keeping it is unknown.
        (None, Some(live)) if declaration.chart.is_some() => return Ok(live.ownership.keep),
        _ => {}
    }
    ownership::evaluate_keep(
        scope,
        declaration,
        &target.object_ref,
        &with_child(declaration, &target.bindings, live),
    )
}

fn choose_marks(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    mut task: Task<'_>,
    is_done: bool,
) -> Result<(), String> {
    let Task { declaration, target, .. } = task;
    let Some(child) = state.children.owned.get(&target.id) else { return Ok(()) };
    if declaration.child_reads.is_some() {
        task.keep = keep_of(&mut ctx.scope, declaration, target, Some(child))?;
    }
    let (own, found) = (task.marks(), ChildMarks::found_on(child));
    // A child gets the new revision only once that revision is known to neither delete nor replace it.
    let only_creates = !declaration.managed || target.object_ref.kind.is_job();
    let survives = if target.wanted { is_done || !declaration.has_side_effects() } else { only_creates };
    let gets_revision = survives && !state.approval.keeps_revision(ctx, declaration, child);
    let marks = ChildMarks {
        revision: if gets_revision { own.revision } else { found.revision },
        share: if target.wanted { own.share } else { found.share },
        ..own
    };
    state.children.marks.insert(target.id.clone(), marks);
    Ok(())
}

async fn sync_wanted(ctx: &mut Context<'_>, state: &mut ApplyState<'_>, task: Task<'_>) -> SyncResult {
    let Task { declaration, target, .. } = task;
    let object_ref = &target.object_ref;
    state.writes.size.clone().transpose()?;
    let is_own_source =
        manifest::source_of(ctx, declaration, target)?.is_some_and(|it| it.key() == object_ref.key());
    if is_own_source || jobs::has_run(ctx, state.memory, state.children, declaration, target).await? {
        return Ok(Synced::Done);
    }
    if let Some(postponed) = event_jobs::make_room(ctx, state.children, declaration, target).await? {
        return Ok(postponed);
    }
    let mut live = state.children.live(target).cloned();
    // After a restart, a child that the cache lacks is more likely someone else's object than a deleted one.
    let was_reconciled = !ctx.scope.data()["status"]["observedGeneration"].is_null();
    if live.is_none() && !state.memory.has_seen_children && was_reconciled {
        live = ctx.fetch(object_ref).await?;
    }
    let mut live = match live {
        Some(live) => live,
        None => {
            if let Some(status) =
                task.waiting().or_else(|| jobs::wait_for_previous(declaration, target, state.children))
            {
                return Ok(Synced::Postponed(status));
            }
            if create(ctx, state.memory, state.writes, state.children, task).await? {
                return Ok(Synced::Done);
            }
            ctx.fetch(object_ref).await?.ok_or(Abort::Stale)?
        }
    };
    if ownership::is_go_child(ctx.cr(), &live) {
        // What was decided did not know of it.
        Box::pin(ownership::take_over_all(ctx, state.memory, state.writes, state.children, &[])).await?;
        return Err(Abort::Stale);
    }
    if ownership::is_restored(ctx, &live) {
        live = ownership::adopt_restored(ctx, state.memory, state.writes, &live).await?;
        // The reconciler took it for missing, and may have generated new values for it.
        if !declaration.is_declared {
            return Err(Abort::Stale);
        }
    }
    if is_ours(ctx.cr(), &live) && !ctx.steps.on_delete.has_made(&live) {
        state.children.update(&target.id, Some(live.clone()));
    }
    let with_live_values =
        target.rendered.as_ref().filter(|object| object.has_random_values()).map(|object| Target {
            rendered: Some(Arc::new(object.with_values_of(&live.value()))),
            ..target.clone()
        });
    let target = with_live_values.as_ref().unwrap_or(target);
    let task = Task { target, ..task };
    let synced = if declaration.child_reads.is_some() {
        let keep = keep_of(&mut ctx.scope, declaration, target, Some(&live))?;
        let target =
            &Target { bindings: with_child(declaration, &target.bindings, Some(&live)), ..target.clone() };
        sync_existing(ctx, state, Task { target, keep, ..task }, &live).await
    } else {
        sync_existing(ctx, state, task, &live).await
    };
    if !state.children.owned.contains_key(&target.id)
        && !children::find_shared(ctx.world, declaration, target, &mut state.children.found)
    {
        // The watch of our children does not show it, so it is watched by name.
        state.memory.extend().unlabelled.insert(target.id.clone());
        let found = ctx.look_up(object_ref, &children::EVERYTHING).await?.ok_or(Abort::Stale)?;
        state.children.found.insert(target.id.clone(), found);
    }
    synced
}

async fn sync_existing(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    task: Task<'_>,
    live: &Arc<Object>,
) -> SyncResult {
    let Task { declaration, target, .. } = task;
    let object_ref = &target.object_ref;
    if live.terminating {
        return Ok(Synced::waiting(format!("{object_ref} is being deleted")));
    }
    let ours = is_ours(ctx.cr(), live);
    if !ours && !may_adopt(ctx, task, live).await? {
        return Ok(Synced::Done);
    }
    if ours && !target.managed && !manifest::is_due_for_renewal(ctx, declaration, target, live)? {
        report_if_outdated(ctx, state.writes, task, live).await;
        return Ok(Synced::Done);
    }
    let mut manifest = match (manifest::render(ctx, declaration, target).await, task.waiting()) {
        (Ok(child), _) => child.manifest,
        (Err(_), Some(waiting)) => return Ok(Synced::Postponed(waiting)),
        (Err(error), None) => return Err(error.into()),
    };
    if !ours && declaration.once && target.original.is_none() {
        manifest::keep_generated_values(&live.value(), &mut manifest);
    }
    ownership::add_hashed_metadata(ctx, state.writes, &mut manifest, object_ref, &task.marks());
    let is_current = |manifest: &Value| ours && drift::is_current(live, manifest, &object_ref.kind);
    if is_current(&manifest)
        || (field_managers::remove_filled_placeholders(ctx.world, state.memory, live, &mut manifest).await?
            && is_current(&manifest))
    {
        return Ok(Synced::Done);
    }
    if let Some(waiting) = task.waiting() {
        return Ok(Synced::Postponed(waiting));
    }
    if ours
        && declaration.generates_anew()
        && target.original.is_none()
        && live.ownership.revision.is_some()
        && !state.approval.may_destroy(ctx, live, format!("replace the values of {object_ref}"))
    {
        return Ok(Synced::waiting(format!("{object_ref} waits for new values")));
    }
    let verb = match ours {
        false => Verb::Adopted,
        true if drift::is_outdated(live, &manifest, &object_ref.kind) => Verb::Updated,
        true => Verb::Repaired,
    };
    if verb == Verb::Repaired && declaration.force {
        field_managers::count_repair(ctx.world, state.memory, &target.id, live, &manifest).await?;
    }
    update::update(ctx, state, task, live, manifest, verb).await
}

/// Whether to adopt an object that is not ours. If it cannot be adopted, that is an error only for a declaration that
/// keeps its children up to date.
async fn may_adopt(ctx: &mut Context<'_>, task: Task<'_>, live: &Object) -> Result<bool, Abort> {
    let Task { declaration, target, .. } = task;
    let is_job = target.object_ref.kind.is_job();
    if declaration.shared
        && let Some(is_in_use) = sharing::is_owned_by_another_cr(ctx, live).await?
    {
        return Ok(!is_in_use && !is_job);
    }
    let adopt =
        ownership::evaluate_flag(&mut ctx.scope, declaration, &target.bindings, declaration.adopt.as_ref())?;
    let problem = match (adopt.unwrap_or(declaration.shared) && !is_job, owner_of(live)) {
        (true, _) => match ownership::living_owner(ctx.world, live).await? {
            Some(owner) => format!("belongs to {owner}"),
            None => return Ok(true),
        },
        (false, Some(owner)) => format!(
            "belongs to another owner, {} {}",
            json::text(&owner, &["kind"]),
            json::text(&owner, &["name"])
        ),
        (false, None) => {
            "was not made for this CR; delete it, or set `adopt: true` to take it over".to_owned()
        }
    };
    if target.managed { Err(format!("{live} already exists and {problem}").into()) } else { Ok(false) }
}

/// Adds a notice if a child that is never updated is no longer what the Katalog renders.
async fn report_if_outdated(ctx: &mut Context<'_>, writes: &WriteState, task: Task<'_>, live: &Object) {
    let Task { declaration, target, .. } = task;
    let object_ref = &target.object_ref;
    let is_restored = live.ownership.hash.as_deref() == Some(UNKNOWN_HASH);
    if declaration.once
        || is_restored
        || target.event.is_some()
        || declaration.body.needs().any_of(Needs::RANDOM | Needs::CLOCK)
    {
        return;
    }
    let Ok(child) = manifest::render(ctx, declaration, target).await else { return };
    // The hash covers how the child was to be kept when it was created, which may have changed since.
    let differs = |keep| {
        let mut manifest = child.manifest.clone();
        ownership::add_hashed_metadata(
            ctx,
            writes,
            &mut manifest,
            object_ref,
            &Task { keep, ..task }.marks(),
        );
        drift::is_outdated(live, &manifest, &object_ref.kind)
    };
    if [Keep::WhileNamed, Keep::WithOwner, Keep::Forever].into_iter().all(differs) {
        let why = if object_ref.kind.is_job() {
            "a Job is never updated: put what should run it again into its name"
        } else {
            "this entry only creates: move it to onReconcile, or add `reconcile: true`, to keep the child up to date"
        };
        ctx.notice(format!(
            "{live} differs from what the Katalog now renders, and is left as it is. {}",
            ctx.scope.error(declaration.span, why)
        ));
    }
}

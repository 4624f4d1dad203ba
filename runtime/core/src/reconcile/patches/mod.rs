//! Applies the Katalog's `patches` to objects that are not children, and withdraws those that are no longer wanted.
//!
//! Each CR has a field manager of its own, so the API server keeps track of which fields are whose. The CR's record
//! lists the objects, since no label of ours may mark them.

mod plan;
mod send;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use orkestra_functions::readiness;
pub use plan::check_body;
use serde_json::json;

use self::plan::Wanted;
use self::send::{is_conflict, may_force, send};
use super::children::{ChildStatus, id_of, status_by_kind};
use super::context::Context;
use super::cr;
use super::memory::{AppliedPatch, LONGEST_PAUSE, Memory, REPAIRS_IN_A_CONFLICT};
use super::outcome::{Abort, catch_failure};
use super::render::checked_ref;
use super::report::Verb;
use crate::expr::{Needs, without_values};
use crate::object::drift;
use crate::{ApiError, KindName, Lookup, Object, ObjectRef, Reads, WatchScope, WatchedObjects, json};

/// Returns the status of each patch that is not in place.
pub(super) async fn run(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<Vec<ChildStatus>, Abort> {
    if ctx.steps.patches.is_empty() && ctx.record.patches.is_empty() && !ctx.cr().is_patched() {
        return Ok(Vec::new());
    }
    // With one item missing, an apply would withdraw that item's fields.
    let wanted = match plan::wanted(ctx).await {
        Ok(wanted) => wanted,
        Err(blocker) => return Ok(vec![blocker]),
    };
    let others = wanted.iter().filter(|(_, patch)| !is_cr(ctx, &patch.object_ref)).map(|(id, _)| id.clone());
    let others: BTreeSet<_> = others.collect();
    if !others.is_empty() {
        ctx.record.patches.extend(others);
        cr::ensure_finalizer(ctx, memory).await?;
    }
    let mut statuses = Vec::new();
    for (id, patch) in &wanted {
        let applied = catch_failure(apply(ctx, memory, id, patch).await)?;
        let mut status = applied.unwrap_or_else(|error| ChildStatus::Error(error.message));
        if let Some(conflict) =
            ongoing_conflict(ctx, memory, id, patch).filter(|_| status == ChildStatus::Ready)
        {
            status = conflict;
        }
        plan::explain_result(ctx, &patch.object_ref, &status);
        statuses.push(status);
    }
    if let Err(error) = catch_failure(withdraw_all_but(ctx, memory, &wanted).await)? {
        statuses.push(ChildStatus::Error(error.message));
    }
    Ok(statuses)
}

/// Withdraws every patch of a CR that is being deleted, or has opted out.
pub(super) async fn withdraw_all(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<(), Abort> {
    withdraw_all_but(ctx, memory, &BTreeMap::new()).await
}

fn is_cr(ctx: &Context<'_>, object_ref: &ObjectRef) -> bool {
    id_of(&object_ref.kind.type_ref, &object_ref.key()) == id_of(ctx.cr().type_ref(), ctx.cr().key())
}

fn manager(ctx: &Context<'_>) -> String {
    ctx.operator.patch_manager(ctx.cr())
}

async fn apply(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    id: &str,
    wanted: &Wanted<'_>,
) -> Result<ChildStatus, Abort> {
    let Wanted { object_ref, body, force, .. } = wanted;
    let Some(live) = read(ctx, wanted).await?.filter(|live| !live.terminating) else {
        return Ok(ChildStatus::NotReady(format!("{object_ref} does not exist, so it is not patched")));
    };
    let (manager, body_hash) = (manager(ctx), json::hash(body));
    let last = memory.extended().and_then(|extended| extended.patches.get(id));
    let result = last.map(|last| &last.result).filter(|result| result.uid == live.uid);
    let newer = result.filter(|result| live.version < result.version);
    let same_patch = last.filter(|last| last.body_hash == body_hash);
    let is_in_place = match newer {
        Some(_) => same_patch.is_some(),
        None => {
            (same_patch.is_some() && result.is_some_and(|result| !live.differs(result, &wanted.patch.reads)))
                || drift::is_patch_current(&live, &manager, body)
        }
    };
    if is_in_place {
        note_for_rollout(ctx, newer.unwrap_or(&live));
        return Ok(ChildStatus::Ready);
    }
    let now = ctx.world.now();
    let undone = same_patch.filter(|last| now < last.until);
    match send(ctx, &live, body, *force).await? {
        Ok(result) => {
            ctx.report_change(Verb::Patched, object_ref);
            note_for_rollout(ctx, &result);
            // An apply that changes nothing repairs nothing.
            let repairs =
                undone.filter(|_| result.version != live.version).map_or(0, |last| last.repairs + 1);
            let result = result.reduced_to(&watched(ctx, wanted)).into();
            let until = now.checked_add(LONGEST_PAUSE).unwrap_or(now);
            memory.extend().patches.insert(id.to_owned(), AppliedPatch { body_hash, result, repairs, until });
            Ok(ChildStatus::Ready)
        }
        Err(error) if is_conflict(&error) => {
            // No watch shows when the other manager gives up a field and leaves its value.
            ctx.scope.poll();
            let conflict = error.message.split_whitespace().collect::<Vec<_>>().join(" ");
            let help = match may_force(&error, true) {
                true => "to take the fields over, set `forceConflict: true`",
                false => "a field of another CR's patch or child is never taken over",
            };
            Ok(ChildStatus::FieldConflict(format!("cannot patch {object_ref}: {conflict}; {help}")))
        }
        Err(error) => {
            // The API server quotes the values that it got, which a template may have computed from a secret.
            let is_secret = !ctx.scope.secrets.is_empty();
            let details = if is_secret { without_values(&error.message) } else { error.message };
            Err(format!("cannot patch {object_ref}: {details}").into())
        }
    }
}

/// Reports a patch that another writer keeps undoing, and asks for a reconcile at the time when that would be over.
fn ongoing_conflict(
    ctx: &Context<'_>,
    memory: &Memory,
    id: &str,
    Wanted { object_ref, .. }: &Wanted<'_>,
) -> Option<ChildStatus> {
    let last = memory.extended()?.patches.get(id)?;
    (last.repairs >= REPAIRS_IN_A_CONFLICT && ctx.world.now() < last.until).then(|| {
        ctx.scope.wake_at(last.until);
        ChildStatus::FieldConflict(format!(
            "{object_ref} does not stay as patched, because another writer keeps undoing that; leave the fields to one of the two"
        ))
    })
}

/// A CR is ready once its patches are in place, but a rollout also waits to see what they do to their objects.
fn note_for_rollout(ctx: &mut Context<'_>, patched: &Object) {
    if ctx.steps.rollout.is_some() && patched.uid != ctx.cr().uid {
        let status = status_by_kind(&ctx.scope, patched);
        let has_failed = matches!(status, ChildStatus::Failed(_));
        let unready = (status != ChildStatus::Ready).then(|| (has_failed, status.message().to_owned()));
        ctx.unready_patched = ctx.unready_patched.take().max(unready);
    }
}

/// What is cached of a patch's object, and wakes the CR.
fn watched(ctx: &Context<'_>, Wanted { object_ref, patch, .. }: &Wanted<'_>) -> Arc<Reads> {
    let mut reads = patch.reads.clone();
    if ctx.steps.rollout.is_some() {
        let type_ref = &object_ref.kind.type_ref;
        Arc::make_mut(&mut reads).merge(&Reads::of(readiness::paths(type_ref.group(), &type_ref.kind)));
    }
    reads
}

/// All CRs read the objects of a patch through one watch.
async fn read(ctx: &Context<'_>, wanted: &Wanted<'_>) -> Result<Option<Arc<Object>>, String> {
    let Wanted { object_ref, patch, .. } = wanted;
    if is_cr(ctx, object_ref) {
        return Ok(Some(ctx.cr().clone()));
    }
    let has_fixed_name = patch.target.as_ref().is_some_and(|(_, name)| name.needs() == Needs::default());
    let watch = WatchScope {
        objects: if has_fixed_name {
            WatchedObjects::Picked
        } else {
            WatchedObjects::Selected(Default::default())
        },
        all_namespaces: ctx.may_watch_all_namespaces(patch.namespace.as_ref().map(|text| text.needs())),
    };
    let found = ctx.world.look_up(Lookup { watch, ..Lookup::of(object_ref, &watched(ctx, wanted)) }).await;
    let found = found.map_err(|error| format!("cannot read {object_ref}: {error}"))?;
    found.into_iter().next().map(Object::readable).transpose()
}

/// One patch that cannot be withdrawn does not keep the others.
async fn withdraw_all_but(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    wanted: &BTreeMap<String, Wanted<'_>>,
) -> Result<(), Abort> {
    let (cr, mut result) = (ctx.cr().clone(), Ok(()));
    if !cr.terminating && !wanted.contains_key(&id_of(cr.type_ref(), cr.key())) {
        result = catch_failure(withdraw(ctx, &cr).await)?;
    }
    let unwanted = Vec::from_iter(ctx.record.patches.iter().filter(|id| !wanted.contains_key(*id)).cloned());
    for id in &unwanted {
        let withdrawn = match find(ctx, id).await {
            Ok(Some(live)) => withdraw(ctx, &live).await,
            Ok(None) => Ok(()),
            Err(error) => Err(format!("cannot withdraw a patch: {error}").into()),
        };
        match catch_failure(withdrawn)? {
            Ok(()) => _ = ctx.record.patches.remove(id),
            Err(error) => result = result.and(Err(error)),
        }
    }
    if let Some(extended) = memory.extended_mut() {
        extended.patches.retain(|id, _| wanted.contains_key(id));
    }
    if !unwanted.is_empty() && !cr.terminating {
        cr::save_record(ctx, memory, false).await?;
    }
    result.map_err(Abort::Failed)
}

/// Reads past the cache, which may not show the patch yet. A CR's author can edit the record, but an id that we have
/// not put there leads only to an object on which the CR owns no field.
async fn find(ctx: &Context<'_>, id: &str) -> Result<Option<Arc<Object>>, String> {
    let (group, kind, namespace, name) = match id.split('/').collect::<Vec<_>>()[..] {
        [group, kind, namespace, name] => (group, kind, namespace, name),
        [group, kind, name] => (group, kind, "", name),
        _ => return Ok(None),
    };
    let kind = KindName { group: Some(group.to_owned()), version: None, name: kind.to_owned() };
    let kind = ctx.world.kind(&kind).await.map_err(|error| error.message)?;
    match kind.and_then(|kind| checked_ref(&kind, namespace, name).ok()) {
        Some(object_ref) => ctx.fetch(&object_ref).await,
        None => Ok(None),
    }
}

async fn withdraw(ctx: &mut Context<'_>, live: &Object) -> Result<(), Abort> {
    if live.patched_fields(&manager(ctx)).is_none() {
        return Ok(());
    }
    match send(ctx, live, &json!({}), false).await? {
        Ok(_) => ctx.report_change(Verb::Unpatched, &ObjectRef::of(live)),
        // The object is not valid without the patch, so no retry can help.
        Err(ApiError { code: 422, message }) => {
            ctx.skip(format!(
                "the patch of {live} stays, since it cannot be withdrawn: {}",
                without_values(&message)
            ));
        }
        Err(error) => return Err(format!("cannot withdraw the patch of {live}: {error}").into()),
    }
    Ok(())
}

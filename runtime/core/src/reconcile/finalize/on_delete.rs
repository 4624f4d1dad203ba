//! The clean-up of a CR: the calls, Jobs and groups of `onDelete`, and then a typed reconciler's own.

use serde_json::json;

use crate::operator::steps::Declaration;
use crate::reconcile::apply::{self, Task};
use crate::reconcile::children::{self, ChildSet, ChildStatus, Target, is_running_job, progress};
use crate::reconcile::context::Context;
use crate::reconcile::external::Calls;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{Abort, ErrorKind, Progress, ReconcileError};
use crate::reconcile::ownership::{WriteState, is_go_cleanup_job, living_owner};
use crate::reconcile::{cr, decide, jobs, prepare};
use crate::{Keep, Object, Propagation};

/// How far the clean-up has got.
pub(super) struct CleanedUp {
    pub result: Result<Progress, Abort>,
    /// Why the Jobs cannot run, if the clean-up has gone on without them.
    pub jobs_given_up: Option<String>,
}

/// With `orphans`, the groups are not deleted.
pub(super) async fn clean_up(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    children: &mut ChildSet,
    orphans: bool,
) -> CleanedUp {
    let steps = ctx.steps;
    let mut jobs_given_up = None;
    let result = async {
        if applies(ctx, memory).await? {
            make_calls(ctx, memory).await?;
            match run_jobs(ctx, memory, writes, children).await {
                Ok(ChildStatus::Ready) => {}
                Ok(status) => {
                    jobs::record(ctx, memory, writes, children).await?;
                    return progress(&[status]);
                }
                // No Job can be created there, so waiting would only block the Namespace's deletion.
                Err(Abort::Failed(error)) if error.kind == ErrorKind::NamespaceTerminating => {
                    jobs_given_up = Some(error.message);
                }
                Err(abort) => return Err(abort),
            }
            for (conditions, declarations) in steps.on_delete.groups.iter().filter(|_| !orphans) {
                if conditions.are_true(&ctx.scope)? {
                    let terminating = delete_group(ctx, children, declarations).await?;
                    if !terminating.is_empty() {
                        return progress(&terminating);
                    }
                }
            }
            // A typed clean-up may take so long that the Jobs are removed meanwhile.
            if cr::has_typed_cleanup(ctx) {
                jobs::record(ctx, memory, writes, children).await?;
            }
        }
        if let Some(reconciler) = steps.reconciler.as_ref().filter(|_| ctx.world.typed_reconciler().is_some())
        {
            prepare::run(ctx, memory, &mut Calls::default(), &Ok(())).await?;
            decide::run_typed_cleanup(ctx, memory, reconciler).await?;
        }
        Ok(Progress::Ready)
    };
    CleanedUp { result: result.await, jobs_given_up }
}

/// Whether `onDelete` has something to do for this CR. If the Katalog has one, this prepares the scope for it.
async fn applies(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<bool, String> {
    if !ctx.steps.on_delete.has_work() {
        return Ok(false);
    }
    // What cannot be prepared is withheld, and fails only the steps that read it.
    let _ = prepare::run(ctx, memory, &mut Calls::default(), &Ok(())).await;
    ctx.steps.on_delete.when.are_true(&ctx.scope)
}

/// Makes the calls of `onDelete`, unless an earlier reconcile has made them all.
async fn make_calls(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<(), String> {
    let calls = &ctx.steps.on_delete.calls;
    match memory.extend().on_delete_results.clone() {
        Some(results) => ctx.scope.set("external", results),
        None => {
            Calls::default().run(ctx, memory, calls).await?;
            memory.extend().on_delete_results = Some(ctx.scope.data()["external"].clone());
        }
    }
    Ok(())
}

/// Runs the Jobs one after another, and returns the status of the first that has not succeeded.
async fn run_jobs(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    children: &mut ChildSet,
) -> Result<ChildStatus, Abort> {
    for declaration in &ctx.steps.on_delete.jobs {
        for target in wanted_targets(ctx, children, declaration)? {
            let status = run_job(ctx, memory, writes, children, declaration, &target).await?;
            if status != ChildStatus::Ready {
                return Ok(status);
            }
        }
    }
    Ok(ChildStatus::Ready)
}

fn wanted_targets(
    ctx: &mut Context<'_>,
    children: &ChildSet,
    declaration: &Declaration,
) -> Result<Vec<Target>, String> {
    let mut quota = ctx.steps.children.max_children;
    let named = children::expand(ctx, declaration, &Ok(true), &mut quota, children);
    match named.blocker {
        Some(ChildStatus::Error(error)) => Err(error),
        _ => Ok(named.targets.into_iter().filter(|target| target.wanted).collect()),
    }
}

fn is_made_by(declaration: &Declaration, job: &Object) -> bool {
    job.ownership.declaration.as_deref() == Some(&declaration.label)
}

async fn run_job(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    children: &mut ChildSet,
    declaration: &Declaration,
    target: &Target,
) -> Result<ChildStatus, Abort> {
    let object_ref = &target.object_ref;
    if let Some(job) = children.owned.get(&target.id).filter(|job| !is_made_by(declaration, job)).cloned() {
        if ctx.steps.on_delete.jobs.iter().any(|other| is_made_by(other, &job)) {
            return Err(ctx
                .scope
                .error(declaration.span, &format!("an earlier entry names {job} too"))
                .into());
        }
        // An ordinary child has the name, and its success says nothing about the clean-up.
        if is_running_job(&job)
            || job.terminating
            || ctx.delete(&job, Propagation::Background).await?.is_some()
        {
            return Ok(ChildStatus::Waiting(format!(
                "{} waits for {job} to give up its name",
                declaration.label
            )));
        }
        children.update(&target.id, None);
    }
    let has_run = jobs::has_run(ctx, memory, children, declaration, target).await?;
    // The Job gets no owner reference, so that no cascade of the CR's deletion can delete it.
    let task = Task { declaration, target, keep: Keep::Forever, waits_for: None };
    if !has_run
        && !children.owned.contains_key(&target.id)
        && !apply::create(ctx, memory, writes, children, task).await?
    {
        free_name(ctx, declaration, target).await?;
        return Err(Abort::Stale);
    }
    let status = match children.live(target) {
        Some(job) => children::status_of(&mut ctx.scope, declaration, target, job),
        None => ChildStatus::Ready,
    };
    // The Job may have been deleted with its Namespace, and then it can never be retried.
    if has_run
        && status != ChildStatus::Ready
        && let Err(error) =
            ctx.world.dry_run_create(object_ref, &json!({"metadata": {"name": object_ref.name}})).await
        && ErrorKind::of_server_message(&error.message) == ErrorKind::NamespaceTerminating
    {
        let message = format!("cannot create {object_ref}: {error}");
        return Err(Abort::Failed(ReconcileError::of_write(&error.message, message)));
    }
    Ok(status)
}

/// Deals with an object that has a clean-up Job's name and is not in our cache. The finished Job of an earlier CR
/// with the same name, or of the Go runtime, is deleted. Any other object that is not this CR's is an error.
async fn free_name(ctx: &mut Context<'_>, declaration: &Declaration, target: &Target) -> Result<(), Abort> {
    let found = ctx.fetch(&target.object_ref).await?;
    let Some(found) = found.filter(|found| !found.belongs_to(&ctx.cr().uid)) else { return Ok(()) };
    let is_cleanup_job = is_go_cleanup_job(ctx.cr(), &found)
        || (is_made_by(declaration, &found)
            && found.ownership.operator.as_deref() == Some(&ctx.operator.label));
    if !is_cleanup_job || is_running_job(&found) || living_owner(ctx.world, &found).await?.is_some() {
        return Err(format!("{found} already exists and was not made for this CR").into());
    }
    ctx.delete(&found, Propagation::Background).await.map(drop)
}

/// Deletes a group of children, and returns a status for each that is still terminating.
async fn delete_group(
    ctx: &mut Context<'_>,
    children: &mut ChildSet,
    declarations: &[Declaration],
) -> Result<Vec<ChildStatus>, Abort> {
    let mut terminating = Vec::new();
    for declaration in declarations {
        for target in wanted_targets(ctx, children, declaration)? {
            let child = children.owned.get(&target.id).filter(|child| child.ownership.keep != Keep::Forever);
            let Some(child) = child.cloned() else { continue };
            let now = if child.terminating {
                Some(child)
            } else {
                ctx.delete(&child, Propagation::Foreground).await?
            };
            terminating
                .extend(now.iter().map(|child| ChildStatus::Waiting(format!("{child} is being deleted"))));
            children.update(&target.id, now);
        }
    }
    Ok(terminating)
}

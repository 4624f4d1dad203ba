//! Runs each Job once, by storing in the CR's record how far it has got before anything can remove it.

use serde_json::Value;

use super::children::{ChildSet, ChildStatus, Target, is_running_job, job_key, retried_job, review_jobs};
use super::context::Context;
use super::cr;
use super::memory::Memory;
use super::outcome::{Abort, catch_failure};
use super::ownership::WriteState;
use super::report::Verb;
use crate::object::record::JobState;
use crate::operator::steps::Declaration;
use crate::{Object, ObjectRef, Propagation, json, well_known};

const TTL: [&str; 2] = ["spec", "ttlSecondsAfterFinished"];
const WITHHELD_TTL: [&str; 3] = ["metadata", "annotations", well_known::TTL];

/// Whether a target is a Job that has run and no longer exists, and so must not be created again.
pub(crate) async fn has_run(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    children: &mut ChildSet,
    declaration: &Declaration,
    target: &Target,
) -> Result<bool, String> {
    if !target.object_ref.kind.is_job() || target.event.is_some() {
        return Ok(false);
    }
    let key = job_key(ctx.cr(), &target.object_ref, declaration.outlives_cr);
    if ctx.record.recall(&key) {
        review_jobs(ctx, memory, children);
        // The templates that read `.children` have not seen its stand-in yet.
        ctx.report.again = true;
    }
    // A Job that vanished while it ran may only have left our watch.
    let is_in_doubt = children.removed_jobs.contains_key(&target.id)
        && ctx.record.jobs.get(&key) == Some(&JobState::Started);
    if is_in_doubt && ctx.fetch(&target.object_ref).await?.is_some() {
        ctx.record.jobs.remove(&key);
        children.removed_jobs.remove(&target.id);
    }
    Ok(children.removed_jobs.contains_key(&target.id))
}

/// Stores how far the Jobs have got, and only then lets the TTL remove those that have finished. A failed Job that
/// a person has asked to run again is deleted first.
pub(crate) async fn record(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    children: &mut ChildSet,
) -> Result<(), Abort> {
    if !children.can_read_jobs() {
        return Ok(());
    }
    let retried = retried_job(ctx).to_owned();
    let has_failed =
        |job: &Object| job.kind().is_job() && matches!(JobState::of(&job.value()), JobState::Failed { .. });
    let failed = children
        .owned
        .iter()
        .find(|(_, job)| job.name() == retried && job.ownership.event.is_none() && has_failed(job));
    if let Some((id, job)) = failed.map(|(id, job)| (id.clone(), job.clone())) {
        children.update(&id, ctx.delete(&job, Propagation::Background).await?);
        ctx.report.again = true;
    }
    review_jobs(ctx, memory, children);
    if let Err(error) = catch_failure(cr::save_record(ctx, memory, !retried.is_empty()).await)? {
        writes.defer_error(format!("cannot record which Jobs have run: {}", error.message));
        return Ok(());
    }
    if let Some(extended) = memory.extended_mut() {
        extended.deleted_jobs.clear();
    }
    let on_delete = &ctx.steps.on_delete;
    for (id, job) in
        children.owned_where(|_, job| job.kind().is_job() && !job.terminating && !on_delete.has_made(job))
    {
        let stored = job.value();
        let mut wanted = stored.clone();
        if is_running_job(&job) || job.ownership.event.is_some_and(|key| ctx.deliveries.is_pending(key)) {
            withhold_ttl(&mut wanted)
        } else {
            release_ttl(&mut wanted)
        }
        if let Some(patch) = json::merge_patch(&stored, &wanted) {
            children.update(&id, Some(ctx.patch_child(&job, &patch, Verb::Updated).await?));
        }
    }
    Ok(())
}

/// Shortens the record of the Jobs that no longer exist and that no declaration names.
pub(crate) fn retire(ctx: &mut Context<'_>, memory: &mut Memory, children: &mut ChildSet) {
    review_jobs(ctx, memory, children);
    for (_, job) in children.removed_jobs.iter().filter(|(id, _)| !children.is_named(id)) {
        let key = job_key(ctx.cr(), &ObjectRef::of(job), false);
        // A Job whose outcome is unknown may be wanted again, and must not run a second time then.
        if ctx.record.jobs.get(&key) != Some(&JobState::Started) {
            ctx.record.retire(&key);
        }
    }
}

/// A declaration's next Job waits until its previous Job has finished. That one is not pruned while it runs.
pub(crate) fn wait_for_previous(
    declaration: &Declaration,
    target: &Target,
    children: &ChildSet,
) -> Option<ChildStatus> {
    let (_, running) =
        children.owned.iter().filter(|_| target.object_ref.kind.is_job() && target.event.is_none()).find(
            |(id, child)| {
                child.ownership.declaration.as_deref() == Some(&declaration.label)
                    && !children.is_named(id)
                    && is_running_job(child)
            },
        )?;
    Some(ChildStatus::Waiting(format!("{} waits for {running} to finish", target.object_ref)))
}

/// Moves a Job's TTL into an annotation, so that it cannot remove the Job before we have seen how it ended.
pub(crate) fn withhold_ttl(job: &mut Value) {
    // If it has both, an admission webhook insists on a TTL.
    if json::get(job, &WITHHELD_TTL).is_null()
        && let Some(seconds) = json::get(job, &TTL).as_u64()
    {
        json::remove(job, &TTL);
        *json::slot(job, &WITHHELD_TTL) = seconds.to_string().into();
    }
}

fn release_ttl(job: &mut Value) {
    if let Ok(seconds) = json::text(job, &WITHHELD_TTL).parse::<u32>() {
        json::remove(job, &WITHHELD_TTL);
        *json::slot(job, &TTL) = seconds.into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_withheld_ttl_comes_back_unchanged() {
        let mut job = json!({"spec": {"ttlSecondsAfterFinished": 30}});
        withhold_ttl(&mut job);
        assert!(json::get(&job, &TTL).is_null());
        release_ttl(&mut job);
        assert_eq!(*json::get(&job, &TTL), 30);
        assert!(json::get(&job, &WITHHELD_TTL).is_null());
    }
}

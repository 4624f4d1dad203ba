//! Keeps the CR's record of its Jobs in step with the Jobs that exist and those that were deleted. The record
//! stands in for a Job that no longer exists, so that the Job is not run again.

use std::sync::Arc;

use serde_json::json;

use super::set::{ChildSet, id_of};
use crate::object::record::JobState;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::render::checked_ref;
use crate::{Object, ObjectRef, Reads, json, schema, well_known};

/// Starts the key of a Job of `onDelete`, which may have the name of an ordinary one.
const ON_DELETE: &str = "onDelete:";

/// Updates the record in the context, and the stand-ins for removed Jobs in `children`.
pub(crate) fn review_jobs(ctx: &mut Context<'_>, memory: &mut Memory, children: &mut ChildSet) {
    if !children.can_read_jobs() {
        return;
    }
    let deleted = ctx.world.take_deleted_jobs();
    let sees_every_state = deleted.is_none();
    if let Some(deleted) = deleted.filter(|deleted| !deleted.is_empty()) {
        memory.extend().deleted_jobs.extend(deleted);
    }
    let deleted = memory.extended().map_or(&[][..], |extended| &extended.deleted_jobs);
    // The position in its subscription says whether a Job for an Event has run.
    let is_listed = |job: &&Arc<Object>| job.kind().is_job() && job.ownership.event.is_none();
    let jobs = children.owned.values().filter(is_listed);
    // A Job that has finished and is terminating counts as deleted.
    let (terminating, live): (Vec<_>, _) = jobs.partition(|job| job.terminating && !is_running_job(job));
    let key_of = |job: &Object| job_key(ctx.cr(), &ObjectRef::of(job), ctx.steps.on_delete.has_made(job));
    let [deleted, live] =
        [deleted.iter().filter(is_listed).chain(terminating).collect(), live].map(|jobs: Vec<_>| {
            Vec::from_iter(jobs.into_iter().map(|job| (key_of(job), JobState::of(&job.value()))))
        });
    for (key, run) in deleted.iter().chain(&live) {
        // A success is final, even if a copy of the Job is restored without its status.
        if !matches!(ctx.record.jobs.get(key), Some(JobState::Succeeded { .. })) {
            ctx.record.jobs.insert(key.clone(), run.clone());
        }
    }
    let retried = retried_job(ctx).to_owned();
    let has = |jobs: &[(String, JobState)], key: &str| jobs.iter().any(|(own, _)| own == key);
    children.removed_jobs.clear();
    for (key, run) in std::mem::take(&mut ctx.record.jobs) {
        if has(&live, &key) {
            ctx.record.jobs.insert(key, run);
            continue;
        }
        let Some(object_ref) = job_of_key(ctx.cr(), &key) else { continue };
        let is_retried = object_ref.name == retried && !matches!(run, JobState::Succeeded { .. });
        let was_watched = sees_every_state || has(&deleted, &key);
        let Some(run) = run.after_removal(was_watched, ctx.world.now()).filter(|_| !is_retried) else {
            continue;
        };
        if key.starts_with(ON_DELETE) == ctx.cr().terminating {
            let id = id_of(&object_ref.kind.type_ref, &object_ref.key());
            children.removed_jobs.extend(stand_in(&object_ref, &run).map(|job| (id, job)));
        }
        ctx.record.jobs.insert(key, run);
    }
}

/// The name of the Job that a person has asked to run again, or an empty text.
pub(crate) fn retried_job<'c>(ctx: &'c Context<'_>) -> &'c str {
    json::text(ctx.scope.data(), &["metadata", "annotations", well_known::RETRY])
}

/// A Job's key in the record. It leaves out the CR's own namespace, which a restore may change.
pub(crate) fn job_key(cr: &Object, job: &ObjectRef, is_on_delete: bool) -> String {
    let key = if job.namespace == cr.namespace() { job.name.clone() } else { job.key() };
    if is_on_delete { format!("{ON_DELETE}{key}") } else { key }
}

fn job_of_key(cr: &Object, key: &str) -> Option<ObjectRef> {
    let key = key.strip_prefix(ON_DELETE).unwrap_or(key);
    let (namespace, name) = key.split_once('/').unwrap_or((cr.namespace(), key));
    checked_ref(&schema::built_in_named("Job")?, namespace, name).ok()
}

pub(crate) fn is_running_job(child: &Object) -> bool {
    child.kind().is_job() && JobState::of(&child.value()) == JobState::Started
}

/// A Job with the status that the removed one had.
fn stand_in(object_ref: &ObjectRef, run: &JobState) -> Option<Arc<Object>> {
    let condition = |name: &str, message: &str| json!([{"type": name, "status": "True", "message": message}]);
    let failed = |what: &str| {
        let message = format!(
            "{what}; to run it again, annotate the CR with {}={}",
            well_known::RETRY,
            object_ref.name
        );
        json!({"failed": 1, "conditions": condition("Failed", &message)})
    };
    let status = match run {
        JobState::Succeeded { status } => {
            let mut all = json!({"succeeded": 1, "conditions": condition("Complete", "")});
            json::map(&mut all).extend(status.clone());
            all
        }
        JobState::Failed { reason, .. } => failed(&format!("{reason}, and its TTL has removed it")),
        JobState::Started => {
            failed("it was removed while the runtime was not watching, so its outcome is unknown")
        }
    };
    let job =
        json!({"metadata": {"name": object_ref.name, "namespace": object_ref.namespace}, "status": status});
    Object::decode(&object_ref.kind, &job.to_string(), &Reads::whole()).ok().map(Arc::new)
}

//! The Jobs that each handle a pending Event: when one may start, what its end means, and how many stay.
//!
//! The position in the subscription says which of them have run, so the record of the CR's other Jobs leaves them out.

use super::state::{ApplyState, Synced};
use crate::events::Occurrence;
use crate::object::record::JobState;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildMarks, ChildSet, ChildStatus, Target, is_own_child, is_running_job};
use crate::reconcile::context::Context;
use crate::reconcile::deliveries::State;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::{Keep, Object, Propagation};

/// Whether this declaration has made a Job for an Event.
pub(super) fn has_made(declaration: &Declaration, job: &Object) -> bool {
    declaration.handles.is_some()
        && job.ownership.event.is_some()
        && job.ownership.declaration.as_deref() == Some(&declaration.label)
}

/// Deletes a finished Job that is in the way of this target. Returns why the target has to wait, if it does.
pub(super) async fn make_room(
    ctx: &mut Context<'_>,
    children: &mut ChildSet,
    declaration: &Declaration,
    target: &Target,
) -> Result<Option<Synced>, Abort> {
    let Some((event, delivery)) =
        target.event.as_ref().zip(declaration.handles.and_then(|at| ctx.deliveries.get(at)))
    else {
        return Ok(None);
    };
    let wait = |why: &str| {
        Ok(Some(Synced::Postponed(ChildStatus::NotReady(format!("{} {why}", target.object_ref)))))
    };
    let limit = delivery.subscription.job_limits.running;
    let is_called =
        matches!(ctx.deliveries.state(delivery.index, event.key), Some(State::Passing | State::Running));
    if let Some(job) = children.owned.get(&target.id).cloned() {
        let is_replayed =
            delivery.position.iter().flat_map(|it| &it.replayed_jobs).any(|uid| **uid == *job.uid);
        if !is_replayed && job.ownership.event.is_none_or(|own| own == event.key) {
            return Ok(None);
        }
        if !is_running_job(&job) && !job.terminating {
            children.update(&target.id, ctx.delete(&job, Propagation::Background).await?);
        }
        if children.owned.contains_key(&target.id) {
            return wait("waits for the earlier Job of its name");
        }
    }
    let running = children.owned.values().filter(|job| has_made(declaration, job) && is_running_job(job));
    match running.count() {
        _ if !is_called => wait("waits for the calls for its Event"),
        running if running >= limit => wait(&format!("waits, since {running} Jobs are running")),
        _ => Ok(None),
    }
}

/// The status of a Job whose name another declaration has taken.
pub(super) fn overridden_status(children: &ChildSet, target: &Target, event: &Occurrence) -> ChildStatus {
    let winner = children.targets().find(|other| other.id == target.id && !other.is_overridden);
    match winner.and_then(|winner| winner.event.as_ref()) {
        Some(other) if other.key != event.key => {
            ChildStatus::NotReady(format!("{} waits for the earlier Job of its name", target.object_ref))
        }
        _ => ChildStatus::Error(format!(
            "two declarations name {}; give each Job its own name",
            target.object_ref
        )),
    }
}

/// Notes what a Job's status means for its Event, and returns the part of it that concerns `Ready`. `job` is
/// absent if it could not be created yet.
pub(super) fn settle(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    declaration: &Declaration,
    event: &Occurrence,
    job: Option<&Object>,
    status: ChildStatus,
) -> Option<ChildStatus> {
    let Some(subscription) = declaration.handles else { return Some(status) };
    let is_for_event =
        |job: &Object| is_own_child(ctx, job) && job.ownership.event.is_none_or(|own| own == event.key);
    let is_for_event = job.map(is_for_event);
    let status = match job.filter(|_| is_for_event == Some(false)) {
        Some(job) => ChildStatus::Error(format!(
            "{job} already exists, and was not made for this CR and the Event {}; put the CR's name and the Event's id \
             into its name",
            event.name()
        )),
        None => status,
    };
    let (retries, now) = (memory.retries(subscription), ctx.world.now());
    if is_for_event == Some(true) && ctx.deliveries.state(subscription, event.key) == Some(&State::Passing) {
        retries.forget(event.key);
    }
    let (state, shown) = match status {
        ChildStatus::Ready => (State::Passing, None),
        ChildStatus::Failed(why) => (
            State::Refused { error: ctx.scope.secrets.redact(&why), job: job.map(|job| job.uid.to_string()) },
            None,
        ),
        ChildStatus::Error(error) => {
            // A reconcile that comes ahead of the retry is no reason for yet another.
            let is_due = retries.may_try(event.key, now);
            if is_due {
                retries.failed_alone(
                    event.key,
                    &ctx.scope.secrets.redact(&error),
                    &ctx.operator.tuning.retry,
                    now,
                );
            }
            (if is_due { State::Failed } else { State::Postponed }, Some(ChildStatus::Error(error)))
        }
        status => (State::Running, Some(status)),
    };
    ctx.deliveries.mark(subscription, event.key, state);
    shown
}

/// Deletes the oldest finished Jobs of a declaration, beyond its history limits. It needs no approval, since no
/// change of the Katalog is behind it.
pub(super) async fn prune(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    declaration: &Declaration,
) -> Result<(), Abort> {
    let Some(delivery) = declaration.handles.and_then(|index| ctx.deliveries.get_mut(index)) else {
        return Ok(());
    };
    let (children, mut limits) = (&mut *state.children, delivery.subscription.job_limits);
    if let Some(position) = delivery.position.as_mut().filter(|_| children.can_read_jobs()) {
        position.replayed_jobs.retain(|uid| children.owned.values().any(|job| *job.uid == **uid));
    }
    let mut jobs = children.owned_where(|_, job| has_made(declaration, job) && !job.terminating);
    // A Job may succeed after the retention of its Event has ended.
    if let Some(position) = delivery.position.as_mut().filter(|_| delivery.subscription.handlers == 1) {
        let succeeded =
            jobs.iter().filter(|(_, job)| matches!(JobState::of(&job.value()), JobState::Succeeded { .. }));
        let keys: Vec<_> = succeeded.filter_map(|(_, job)| job.ownership.event).collect();
        position.set_aside.retain(|one| !keys.contains(&one.key));
    }
    jobs.sort_by_cached_key(|(_, job)| {
        (job.value()["metadata"]["creationTimestamp"].to_string(), job.version)
    });
    for (id, job) in jobs.into_iter().rev() {
        let is_pending = job.ownership.event.is_some_and(|key| ctx.deliveries.is_pending(key));
        let room = match JobState::of(&job.value()) {
            _ if is_pending || job.ownership.keep != Keep::WhileNamed => &mut 1,
            JobState::Started => &mut 1,
            JobState::Succeeded { .. } => &mut limits.succeeded,
            JobState::Failed { .. } => &mut limits.failed,
        };
        if let Some(less) = room.checked_sub(1) {
            *room = less;
            let revision = Some(declaration.revision.clone());
            children.marks.entry(id).or_insert(ChildMarks { revision, ..ChildMarks::found_on(&job) });
        } else {
            ctx.delete(&job, Propagation::Background).await?;
            children.update(&id, None);
        }
    }
    Ok(())
}

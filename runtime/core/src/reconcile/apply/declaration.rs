//! Writes the children of one declaration, and returns their statuses.

use std::sync::Arc;

use super::state::{ApplyState, Synced};
use super::{event_jobs, secret_copies, sync};
use crate::Object;
use crate::dry_run::checks;
use crate::expr::Needs;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{self, ChildStatus, Target, status_of};
use crate::reconcile::context::Context;
use crate::reconcile::deliveries::State;
use crate::reconcile::outcome::{Abort, catch_failure};

/// `index` is the declaration's position in the plan. `waits_for` names a declaration that it comes `after` and that is not
/// ready, in which case nothing is created or updated.
pub(super) async fn apply(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    index: usize,
    declaration: &Declaration,
    waits_for: Option<&str>,
) -> Result<Vec<ChildStatus>, Abort> {
    let mut statuses = Vec::new();
    if declaration.chart.is_some() && declaration.body_needs().any_of(Needs::CHILDREN) {
        hold_if_outdated(ctx, state, index, declaration);
    }
    match (state.children.declarations[index].blocker.clone(), waits_for) {
        // The declaration that it waits for may supply just what it lacks.
        (Some(ChildStatus::Error(_)), Some(other)) => {
            statuses.push(ChildStatus::Waiting(format!("{} waits for {other}", declaration.label)));
        }
        (blocker, _) => statuses.extend(blocker),
    }
    let is_blocked = !statuses.is_empty();
    let mut of_events = Vec::new();
    for (event, error) in state.children.declarations[index].postponed.clone() {
        match error.map(ChildStatus::Error) {
            Some(error) => {
                of_events.extend(event_jobs::settle(ctx, state.memory, declaration, &event, None, error))
            }
            None => declaration
                .handles
                .into_iter()
                .for_each(|at| ctx.deliveries.mark(at, event.key, State::Postponed)),
        }
    }
    let targets = state.children.declarations[index].targets.clone();
    let blocked = targets.iter().filter(|target| target.is_blocked);
    state.children.unwritten.extend(blocked.map(|target| (index, target.clone())));
    if declaration.body_needs().any_of(Needs::CHILDREN) {
        children::show(ctx, state.children, true);
    }

    let mut done = Vec::new();
    let mut own: Vec<_> = targets.iter().filter(|target| !target.is_overridden).cloned().collect();
    for repetition in own.chunk_by_mut(|one, next| one.bindings == next.bindings) {
        let shares_values = secret_copies::shares_values(declaration);
        let mut original = None;
        if shares_values {
            match secret_copies::choose_original(ctx, state.children, declaration, repetition).await {
                Ok(chosen) => original = chosen,
                Err(error) => {
                    statuses.push(ChildStatus::Error(error));
                    state.children.unwritten.extend(repetition.iter().map(|target| (index, target.clone())));
                    continue;
                }
            }
        }
        for target in repetition {
            target.original.clone_from(&original);
            let status =
                match catch_failure(sync::sync(ctx, state, index, declaration, target, waits_for).await)? {
                    Ok(Synced::Postponed(status)) => status,
                    Err(error) => ChildStatus::Error(error.message),
                    Ok(Synced::Done) => {
                        if shares_values && original.is_none() {
                            original = state.children.owned.get(&target.id).cloned();
                        }
                        done.push(&*target);
                        continue;
                    }
                };
            explain(ctx, index, target, &status, None);
            match &target.event {
                Some(event) => {
                    of_events.extend(event_jobs::settle(ctx, state.memory, declaration, event, None, status))
                }
                None => statuses.push(status),
            }
        }
    }

    let children = &*state.children;
    let live: Vec<_> = targets.iter().filter_map(|target| children.live(target)).collect();
    children::read_binding_modes(ctx, live).await;
    if !declaration.ready_when.is_empty() {
        children::show(ctx, children, true);
    }
    for target in done.into_iter().filter(|target| target.wanted || !target.managed) {
        let Some(child) = children.live(target) else { continue };
        let status = status_of(&mut ctx.scope, declaration, target, child);
        explain(ctx, index, target, &status, Some(child));
        match &target.event {
            Some(event) => of_events.extend(event_jobs::settle(
                ctx,
                state.memory,
                declaration,
                event,
                Some(child),
                status,
            )),
            None => statuses.push(status),
        }
    }
    for target in targets.iter().filter(|target| target.is_overridden) {
        if let Some(event) = &target.event {
            let status = event_jobs::overridden_status(children, target, event);
            of_events.extend(event_jobs::settle(ctx, state.memory, declaration, event, None, status));
        }
    }
    // A Job that cannot be traced to one Event may be for any of them.
    if !is_blocked && statuses.iter().all(|status| *status == ChildStatus::Ready) {
        ctx.deliveries.handler_ran(declaration.handles);
    }
    statuses.append(&mut of_events);
    // A declaration that comes `after` this one waits for its objects, even for those that another declaration writes.
    for target in
        targets.iter().filter(|target| declaration.id.is_some() && target.is_overridden && target.wanted)
    {
        statuses.push(match children.live(target) {
            Some(child) => status_of(&mut ctx.scope, declaration, target, child),
            None => ChildStatus::NotReady(format!("{} does not exist yet", target.object_ref)),
        });
    }
    Ok(statuses)
}

/// A chart was rendered before any child was written. If its values read a child that has changed since, such as
/// a Secret that did not exist, its objects wait for the next reconcile.
fn hold_if_outdated(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    index: usize,
    declaration: &Declaration,
) {
    children::show(ctx, state.children, true);
    if ctx.report.wrote && children::has_other_releases(ctx, declaration, state.children, index) {
        ctx.report.again = true;
        let named = &mut state.children.declarations[index];
        named.is_partial = true;
        named.blocker = Some(ChildStatus::Waiting("a chart is rendered again with new values".into()));
        for target in &mut named.targets {
            (target.is_blocked, target.wanted, target.managed) = (target.wanted, false, false);
        }
    }
}

/// Adds the status of a wanted child to its explanation. `live` is the child, if it needs no more writes.
fn explain(
    ctx: &mut Context<'_>,
    index: usize,
    target: &Target,
    status: &ChildStatus,
    live: Option<&Arc<Object>>,
) {
    if !target.wanted || !ctx.explains() {
        return;
    }
    // A child that a reconciler returns has no declaration in the Katalog.
    let Some(declaration) = ctx.steps.children.declarations.get(index) else { return };
    let ready_when = live.map(|live| {
        let bindings: Vec<_> =
            target.bindings.iter().cloned().chain([("child".into(), live.value())]).collect();
        ctx.scope.within(declaration.import, &bindings, |scope| {
            Ok(checks("readyWhen", &declaration.ready_when, scope))
        })
    });
    let Some(dry_run) = &mut ctx.dry_run else { return };
    let at = dry_run.targets.iter().position(|(declaration, id)| *declaration == index && *id == target.id);
    let Some(item) = at.and_then(|at| dry_run.explanation.children.get_mut(at)) else { return };
    // The item names the child already.
    let message = status.message();
    let after_subject = message.strip_prefix(&item.subject).filter(|rest| rest.starts_with([':', ' ']));
    item.result = after_subject.map_or(message, |rest| rest.trim_start_matches([':', ' '])).to_owned();
    if matches!(status, ChildStatus::Failed(_) | ChildStatus::Error(_)) {
        item.is_true = Some(false);
    }
    item.conditions.extend(ready_when.into_iter().flatten().flatten());
    if let Some(child) = &mut item.child {
        child.current = live.map(|_| true);
        child.ready = Some(*status == ChildStatus::Ready);
        child.waiting = status.is_waiting().then(|| message.to_owned());
    }
}

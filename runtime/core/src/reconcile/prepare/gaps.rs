//! Notices that a CR may have missed Events, because no process has watched them for it.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::events::Occurrence;
use crate::object::event_record::Position;
use crate::reconcile::context::Context;
use crate::reconcile::render::checked_ref;
use crate::schema::{self, TypeRef};
use crate::{ApiError, Presence, json, well_known};

/// A CR that first comes to a process this soon after that was away counts as having waited for it.
const CATCHING_UP: SignedDuration = SignedDuration::from_mins(10);

/// Whether the CR comes from another shard or selector, whose heartbeat has expired.
pub(super) async fn was_abandoned(ctx: &Context<'_>) -> Result<bool, String> {
    let Some(own) = ctx.world.presence() else { return Ok(false) };
    let mut heartbeats = ctx.record.subscriptions.values().filter_map(|it| it.heartbeat.as_deref());
    let former = heartbeats.find(|key| *key != own.heartbeat).and_then(|key| {
        let (namespace, name) =
            key.split_once('/').filter(|(_, name)| name.starts_with(well_known::HEARTBEAT_PREFIX))?;
        checked_ref(&schema::built_in(&TypeRef::new("events.k8s.io/v1", "Event"))?, namespace, name).ok()
    });
    let Some(former) = former else { return Ok(false) };
    match ctx.world.fetch(&former).await {
        Ok(found) => Ok(found.is_none()),
        Err(ApiError { code: 403, .. }) => Ok(false),
        Err(error) => Err(format!("cannot read {former}: {error}")),
    }
}

/// Starts or ends the report of a gap.
pub(super) fn report(
    ctx: &Context<'_>,
    position: &mut Position,
    known: &[Arc<Occurrence>],
    retention: Duration,
    was_abandoned: bool,
) {
    // The person behind a dry run may not be allowed to read the copies.
    if ctx.dry_run.is_some() {
        return;
    }
    let now = ctx.world.now();
    if let Some(presence) = ctx.world.presence() {
        let created =
            json::text(ctx.scope.data(), &["metadata", "creationTimestamp"]).parse().unwrap_or_default();
        if follow(position, presence, was_abandoned, created, now) {
            position.report_gap("the runtime was away for about as long as Events last, or longer", now);
        }
    }
    position.drop_lost(known, now);
    let end = |noticed: Timestamp| noticed.checked_add(retention).unwrap_or(Timestamp::MAX);
    position.gap.take_if(|gap| end(gap.noticed) <= now);
    position.gap.iter().for_each(|gap| ctx.scope.wake_at(end(gap.noticed)));
}

/// Ties a position to this process's heartbeat, and returns whether there was a gap before.
fn follow(
    position: &mut Position,
    presence: Presence,
    was_abandoned: bool,
    created: Timestamp,
    now: Timestamp,
) -> bool {
    let is_same = position.heartbeat.replace(presence.heartbeat) == position.heartbeat;
    let is_missed = presence.last_absence.is_some_and(|noticed| {
        position.last_absence.replace(noticed) != Some(noticed)
            && (is_same
                || (now.duration_since(noticed) < CATCHING_UP && created.as_second() < noticed.as_second()))
    });
    is_missed || (was_abandoned && !is_same)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absence_concerns_each_cr_that_has_waited_through_it_once() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (heartbeat, absence, was_abandoned, created, now, has_gap) in [
            (Some("own"), None, false, 0, 5000, false),
            (Some("own"), Some(5000), false, 0, 9000, true),
            // Created or replaced during the absence, or afterwards.
            (None, Some(5000), false, 100, 5001, true),
            (None, Some(5000), false, 5000, 5001, false),
            // From another shard, long afterwards.
            (Some("other"), Some(5000), false, 0, 9000, false),
            (Some("other"), None, true, 0, 9000, true),
        ] {
            let mut position = Position { heartbeat: heartbeat.map(str::to_owned), ..Position::default() };
            let presence = Presence { heartbeat: "own".into(), last_absence: absence.map(at) };
            let found = [(); 2]
                .map(|()| follow(&mut position, presence.clone(), was_abandoned, at(created), at(now)));
            assert_eq!(found, [has_gap, false], "{heartbeat:?} {absence:?} {created} {now}");
        }
    }
}

//! Sets the `replicas` of a workload with `autoscale`. The workload itself holds the count and the time of its
//! last change, so a restart loses neither.

use jiff::Timestamp;
use serde_json::Value;

use crate::expr::Scope;
use crate::json;
use crate::operator::steps::{Amount, Autoscale, Declaration};
use crate::reconcile::children::Target;
use crate::reconcile::context::Context;
use crate::well_known::LAST_SCALED;

const LAST_SCALED_PATH: [&str; 3] = ["metadata", "annotations", LAST_SCALED];

/// What the conditions ask for.
#[derive(Debug, Clone)]
enum Demand {
    Up(Amount),
    Down(Amount),
    Stay,
    /// A measurement is missing, for this reason.
    Unknown(String),
}

pub(super) fn set_replicas(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
    manifest: &mut Value,
) -> Result<(), String> {
    let Some(autoscale) = &declaration.autoscale else { return Ok(()) };
    let count =
        |object: &Value| object["spec"]["replicas"].as_u64().and_then(|count| u32::try_from(count).ok());
    // The first binding of that name is the workload, even if a `forEach` has one too.
    let live = target.bindings.iter().find(|(key, _)| key == "child").map_or(&Value::Null, |(_, live)| live);
    let declared = count(manifest);
    let bounds = (autoscale.min.or(declared).unwrap_or(1).min(autoscale.max), autoscale.max);
    let mut replicas = count(live).or(declared).unwrap_or(bounds.0).clamp(bounds.0, bounds.1);
    let mut last_scaled = json::text(live, &LAST_SCALED_PATH).parse::<Timestamp>().ok();

    let demand = ctx.scope.within(declaration.import, &target.bindings, |scope| demand(autoscale, scope))?;
    if let Demand::Unknown(why) = &demand {
        ctx.skip(format!("{} is not scaled down, because {why}", target.object_ref));
    }
    let now = ctx.world.now();
    let cooled_at = |last: Option<Timestamp>| last.and_then(|last| last.checked_add(autoscale.cooldown).ok());
    // A time that is far ahead is a mistake, and would stop all scaling until then.
    last_scaled = last_scaled.filter(|last| cooled_at(Some(now)).is_none_or(|limit| *last <= limit));
    let next = next_count(replicas, &demand, bounds);
    if next != replicas && cooled_at(last_scaled).is_none_or(|at| at <= now) {
        (replicas, last_scaled) = (next, Some(now));
    }
    if next_count(replicas, &demand, bounds) != replicas {
        ctx.scope.wake_at(cooled_at(last_scaled).unwrap_or(now));
    }
    manifest["spec"]["replicas"] = replicas.into();
    if let Some(last_scaled) = last_scaled {
        *json::slot(manifest, &LAST_SCALED_PATH) = format!("{last_scaled:.3}").into();
    }
    Ok(())
}

/// While the conditions for scaling up are true, those for scaling down do not count. Nor do they while a
/// measurement is missing: it would count as 0, and an outage of the metrics would take the workload down too.
fn demand(autoscale: &Autoscale, scope: &Scope<'_>) -> Result<Demand, String> {
    if let Some(up) = &autoscale.up
        && up.when.are_true(scope)?
    {
        return Ok(Demand::Up(up.amount));
    }
    let Some(down) = &autoscale.down else { return Ok(Demand::Stay) };
    for name in &autoscale.calls {
        let call = json::get(scope.data(), &["external", name]);
        if !json::text(call, &["error"]).is_empty() {
            return Ok(Demand::Unknown(format!("the call {name} failed")));
        }
        // A function such as `promAboveThreshold` would hide that.
        if call["result"] == "" || call["result"] == "NaN" {
            return Ok(Demand::Unknown(format!("the query {name} has no number")));
        }
    }
    if !down.when.are_true(scope)? {
        return Ok(Demand::Stay);
    }
    Ok(match down.when.lacking_number(scope)? {
        Some(condition) => Demand::Unknown(format!("{} has no number", condition.label)),
        None => Demand::Down(down.amount),
    })
}

fn next_count(replicas: u32, demand: &Demand, (min, max): (u32, u32)) -> u32 {
    let wanted = match *demand {
        Demand::Up(Amount::To(target)) => replicas.max(target),
        Demand::Up(Amount::By(step)) => replicas.saturating_add(step),
        Demand::Down(Amount::To(target)) => replicas.min(target),
        Demand::Down(Amount::By(step)) => replicas.saturating_sub(step),
        Demand::Stay | Demand::Unknown(_) => replicas,
    };
    wanted.clamp(min, max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_moves_only_in_its_direction_and_within_its_bounds() {
        for (demand, expected) in [
            (Demand::Up(Amount::By(2)), 6),
            (Demand::Up(Amount::By(u32::MAX)), 8),
            (Demand::Up(Amount::To(3)), 4),
            (Demand::Down(Amount::By(9)), 2),
            (Demand::Down(Amount::To(3)), 3),
            (Demand::Down(Amount::To(6)), 4),
            (Demand::Unknown(String::new()), 4),
        ] {
            assert_eq!(next_count(4, &demand, (2, 8)), expected, "{demand:?}");
        }
    }
}

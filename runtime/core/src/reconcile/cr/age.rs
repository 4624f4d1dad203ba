//! Tells a new CR from one that an earlier Katalog may have reconciled.

use jiff::Timestamp;

use crate::json;
use crate::reconcile::conditions;
use crate::reconcile::context::Context;

/// Whether the CR was created after the operator started, or its status shows that it was never reconciled.
pub(crate) fn is_new(ctx: &Context<'_>) -> bool {
    let cr = ctx.scope.data();
    let created = json::text(cr, &["metadata", "creationTimestamp"]).parse::<Timestamp>();
    created.is_ok_and(|created| created.as_second() >= ctx.world.started().as_second())
        || (ctx.operator.reports_ready(ctx.kind) && conditions::find(&cr["status"], "Ready").is_none())
}

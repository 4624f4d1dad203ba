//! Finds out which of its `unique` values belong to the CR, and which to another CR.

use crate::json;
use crate::object::record::UniqueRecords;
use crate::object::unique::{self, Candidate};
use crate::reconcile::context::Context;

/// Leaves the answer in the scope, for conditions, and in the record.
pub(crate) fn compare_unique_values(ctx: &mut Context<'_>) {
    if !ctx.operator.compares_crs() {
        return;
    }
    // CRs are compared as they are stored, without `normalize`.
    let (stored, operator) = (ctx.cr().value(), &ctx.operator.name);
    let (mut taken, mut records) = (Vec::new(), UniqueRecords::new());
    for (index, path) in ctx.operator.unique_paths.iter().enumerate() {
        let Some(key) = unique::key(index, json::get(&stored, path)) else { continue };
        let own = Candidate::new(ctx.cr(), operator, path);
        let others: Vec<_> = ctx
            .world
            .crs_with_unique_key(&key)
            .iter()
            .map(|other| Candidate::new(other, operator, path))
            .collect();
        let record = own.record(&others);
        taken.extend((!record.holds).then_some(index));
        records.insert(path.join("."), record);
    }
    (ctx.scope.taken, ctx.record.unique) = (taken, records);
}

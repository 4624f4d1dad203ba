//! Evaluates the mutation rules, and patches the CR with their values.

use serde_json::Value;

use crate::expr::{Scope, cast};
use crate::json;
use crate::operator::steps::Mutation;
use crate::reconcile::context::Context;
use crate::reconcile::cr;
use crate::reconcile::external::Calls;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{Abort, catch_failure};
use crate::schema::Schema;

const DEEPEST_PATH: usize = 100;

/// A mutation that cannot be made is reported as skipped, and the reconcile goes on.
pub(super) async fn mutate(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
) -> Result<(), Abort> {
    let (admission, schema) = (&ctx.steps.admission, &ctx.kind.schema);
    calls.run(ctx, memory, &admission.mutation_calls).await?;
    if admission.mutations.is_empty() {
        return Ok(());
    }
    let stored = ctx.cr().value();
    let mut mutated = stored.clone();
    for mutation in &admission.mutations {
        match ctx.scope.within(mutation.import, &[], |scope| new_value(mutation, &stored, schema, scope)) {
            Ok(Some((path, value))) => *json::slot(&mut mutated, &path) = value,
            Ok(None) => {}
            Err(error) => ctx.skip(format!("a mutation is not made: {error}")),
        }
    }
    let version = ctx.cr().version;
    if let Err(error) = catch_failure(cr::update(ctx, &stored, &mutated).await)? {
        ctx.skip(format!("a mutation is not made: {}", error.message));
    }
    // Gates, reads and other rules have seen only the old CR, and our own write does not wake it, so another
    // reconcile must follow. Each settles at least one rule, unless a rule never gives the same value twice.
    let in_a_row = &mut memory.extend().mutations_in_a_row;
    *in_a_row = if ctx.cr().version != version { *in_a_row + 1 } else { 0 };
    ctx.report.again |= (1..=admission.mutations.len()).contains(in_a_row);
    Ok(())
}

/// A path into the CR, and the value for it.
type Assignment = (Vec<String>, Value);

pub(super) fn new_value(
    mutation: &Mutation,
    stored: &Value,
    root: &Schema,
    scope: &Scope<'_>,
) -> Result<Option<Assignment>, String> {
    let fail = |problem: &str| scope.error(mutation.span, problem);
    if !mutation.when.are_true(scope)? {
        return Ok(None);
    }
    let path = mutation.path.render_nonsecret(scope)?;
    let path = json::dotted(&path).ok_or_else(|| fail(&format!("{path:?} is not a path")))?;
    if path.len() > DEEPEST_PATH || path.first().is_some_and(|root| root == "status") {
        return Err(fail(&format!("a path cannot lead into status, or have over {DEEPEST_PATH} keys")));
    }
    let present = json::get(stored, &path);
    if !mutation.overrides && !present.is_null() && present != "" {
        return Ok(None);
    }
    // The server would drop the field, and every reconcile would send it again.
    let schema = path.iter().try_fold(root, |schema, key| schema.field(key));
    let schema = schema.ok_or_else(|| fail("the CRD's schema has no such field"))?;
    let mut value = mutation.value.evaluate_nonsecret(scope, schema)?;
    if let Some(to) = mutation.cast {
        value = cast::cast(value, to).map_err(|problem| fail(&problem))?;
    }
    schema.coerce(&mut value).map_err(|mismatch| fail(&mismatch.to_string()))?;
    Ok((!value.is_null()).then_some((path, value)))
}

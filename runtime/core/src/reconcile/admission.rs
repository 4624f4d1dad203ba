//! Validation and mutation.

use serde_json::Value;

use super::{Failure, Halt, Pass};
use crate::expr::{Scope, cast};
use crate::operator::steps::{Mutation, Rule};
use crate::schema::Schema;
use crate::{World, json};

const DEEPEST_PATH: usize = 100;

/// The rules that the CR breaks.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

impl<W: World> Pass<'_, W> {
    pub(super) async fn admit(&mut self) -> Result<(), Halt> {
        self.record_unique_values().await?;
        if self.steps.admission.mutate_first {
            self.mutate().await?;
            self.validate().await
        } else {
            self.validate().await?;
            self.mutate().await
        }
    }

    async fn validate(&mut self) -> Result<(), Halt> {
        let admission = &self.steps.admission;
        self.call_all(&admission.validation_calls).await?;
        if admission.rules.is_empty() {
            return Ok(());
        }
        self.trace_rules();
        let mut findings = Findings::default();
        for rule in &admission.rules {
            let list = if rule.denies { &mut findings.denials } else { &mut findings.warnings };
            list.extend(self.scope.within(rule.import, &[], |scope| violation(rule, scope))?);
        }
        let denials = findings.denials.join("; ");
        self.findings = Some(findings);
        if denials.is_empty() {
            return Ok(());
        }
        Err(Halt::Failed(Failure {
            reason: "ValidationFailed",
            message: format!("validation failed: {denials}"),
            retry: false,
        }))
    }

    /// A mutation that cannot be made is reported, and the reconcile goes on.
    async fn mutate(&mut self) -> Result<(), Halt> {
        let admission = &self.steps.admission;
        self.call_all(&admission.mutation_calls).await?;
        if admission.mutations.is_empty() {
            return Ok(());
        }
        let stored = self.cr().value();
        let mut mutated = stored.clone();
        for mutation in &admission.mutations {
            let schema = &self.kind.schema;
            match self.scope.within(mutation.import, &[], |scope| new_value(mutation, &stored, schema, scope))
            {
                Ok(Some((path, value))) => *json::slot(&mut mutated, &path) = value,
                Ok(None) => {}
                Err(error) => self.skip(format!("a mutation is not made: {error}")),
            }
        }
        let version = self.cr().version;
        match self.update_cr(&stored, &mutated).await {
            Err(Halt::Failed(failure)) => self.skip(format!("a mutation is not made: {}", failure.message)),
            other => other?,
        }
        // Gates, reads and other rules have seen only the old CR, and our own write wakes nothing. Each
        // pass settles one rule at least, unless a rule never gives the same value twice.
        let has_changed = self.cr().version != version;
        let in_a_row = &mut self.memory.rare().mutations_in_a_row;
        *in_a_row = if has_changed { *in_a_row + 1 } else { 0 };
        self.report.again |= (1..=admission.mutations.len()).contains(in_a_row);
        Ok(())
    }
}

pub(super) fn violation(rule: &Rule, scope: &Scope<'_>) -> Result<Option<String>, String> {
    if !rule.when.are_true(scope)? || rule.must.is_true(scope, true)? {
        return Ok(None);
    }
    let message = match &rule.message {
        Some(message) => message.render_public(scope)?,
        None => scope.error(rule.must.span, "this rule does not hold"),
    };
    Ok(Some(format!("field {:?}: {message}", rule.field)))
}

type Assignment = (Vec<String>, Value);

fn new_value(
    mutation: &Mutation,
    stored: &Value,
    root: &Schema,
    scope: &Scope<'_>,
) -> Result<Option<Assignment>, String> {
    let blame = |problem: &str| scope.error(mutation.span, problem);
    if !mutation.when.are_true(scope)? {
        return Ok(None);
    }
    let path = mutation.path.render_nonsecret(scope)?;
    let path = json::dotted(&path).ok_or_else(|| blame(&format!("{path:?} is not a path")))?;
    if path.len() > DEEPEST_PATH || path.first().is_some_and(|root| root == "status") {
        return Err(blame(&format!("a path cannot lead into status, or have over {DEEPEST_PATH} keys")));
    }
    let present = json::get(stored, &path);
    if !mutation.overrides && !present.is_null() && present != "" {
        return Ok(None);
    }
    // The server would drop the field, and every reconcile would send it again.
    let schema = path.iter().try_fold(root, |schema, key| schema.field(key));
    let schema = schema.ok_or_else(|| blame("the CRD's schema has no such field"))?;
    let mut value = mutation.value.evaluate_nonsecret(scope, schema)?;
    if let Some(to) = mutation.cast {
        value = cast::cast(value, to).map_err(|problem| blame(&problem))?;
    }
    schema.coerce(&mut value).map_err(|mismatch| blame(&mismatch.to_string()))?;
    Ok((!value.is_null()).then_some((path, value)))
}

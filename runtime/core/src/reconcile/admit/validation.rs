//! Evaluates the validation rules.

use crate::dry_run::{Item, check, checks};
use crate::expr::Scope;
use crate::operator::steps::Rule;
use crate::reconcile::context::Context;
use crate::reconcile::external::Calls;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{Abort, ErrorKind, ReconcileError};
use crate::reconcile::render::location;

/// The messages of the rules that the CR breaks.
#[derive(Debug, Default)]
pub(crate) struct Violations {
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

impl Violations {
    /// Fails if a rule denies the CR.
    pub(super) fn check(&self) -> Result<(), Abort> {
        if self.denials.is_empty() {
            return Ok(());
        }
        let message = format!("validation failed: {}", self.denials.join("; "));
        Err(Abort::Failed(ReconcileError::terminal(ErrorKind::ValidationFailed, message)))
    }
}

/// Makes the calls of `validation`, and evaluates its rules. Returns none if there are no rules.
pub(super) async fn validate(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
) -> Result<Option<Violations>, String> {
    let admission = &ctx.steps.admission;
    calls.run(ctx, memory, &admission.validation_calls).await?;
    if admission.rules.is_empty() {
        return Ok(None);
    }
    explain(ctx);
    let mut violations = Violations::default();
    for rule in &admission.rules {
        let list = if rule.denies { &mut violations.denials } else { &mut violations.warnings };
        let message = ctx.scope.within(rule.import, &[], |scope| violation(rule, scope))?;
        list.extend(message.map(|message| with_field(rule, &message)));
    }
    Ok(Some(violations))
}

/// The message of a rule, if the CR breaks it.
pub(super) fn violation(rule: &Rule, scope: &Scope<'_>) -> Result<Option<String>, String> {
    if !rule.when.are_true(scope)? || rule.must.is_true(scope, true)? {
        return Ok(None);
    }
    Ok(Some(match &rule.message {
        Some(message) => message.render_public(scope)?,
        None => scope.error(rule.must.span, "this rule does not hold"),
    }))
}

pub(super) fn with_field(rule: &Rule, message: &str) -> String {
    format!("field {:?}: {message}", rule.field)
}

fn explain(ctx: &mut Context<'_>) {
    if !ctx.explains() {
        return;
    }
    for rule in &ctx.steps.admission.rules {
        let describe = |scope: &Scope<'_>| {
            let (is_true, result) = match violation(rule, scope) {
                Ok(None) if rule.when.are_true(scope) == Ok(false) => (Some(true), "does not apply".into()),
                Ok(None) => (Some(true), "is met".into()),
                Ok(Some(message)) => {
                    let verb = if rule.denies { "denies" } else { "warns" };
                    (Some(false), format!("{verb}: {}", with_field(rule, &message)))
                }
                Err(error) => (None, error),
            };
            let mut conditions = checks("when", &rule.when, scope);
            conditions.push(check("rule", &rule.must, scope, true));
            Ok(Item { conditions, ..Item::new(&rule.field, is_true, result) })
        };
        let item = ctx.scope.within(rule.import, &[], describe);
        let item = item.unwrap_or_else(|error| Item::new(&rule.field, None, error));
        let location = Some(location(&ctx.scope, rule.must.span));
        ctx.explain(|all| all.rules.push(Item { location, ..item }));
    }
}

//! Evaluates an operator's rules for a CR that is about to be written. Nothing is written here.

use std::sync::Arc;

use serde_json::{Value, json};

use super::mutation::new_value;
use super::validation::{violation, with_field};
use crate::expr::{Scope, Selector};
use crate::object::record::Record;
use crate::object::unique;
use crate::operator::steps::{Mutation, Rule};
use crate::reconcile::context::Context;
use crate::reconcile::external::Calls;
use crate::reconcile::memory::Memory;
use crate::reconcile::{cr, prepare};
use crate::schema::Kind;
use crate::{Object, Operator, Reads, World, json, well_known};

/// What the API server sets on a new object only after the mutating webhooks.
const SET_LATER: [&str; 4] = ["name", "uid", "creationTimestamp", "generation"];

/// A write that the API server asks about.
#[derive(Debug, Clone)]
pub struct Request {
    /// The CR as it would be stored.
    pub object: Value,
    /// The CR as it is stored; null for a new one.
    pub old_object: Value,
    /// Who writes it.
    pub user_info: Value,
    pub dry_run: bool,
}

/// What the rules say about a write.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The CR after the mutations, if they change it.
    pub mutated: Option<Value>,
    /// The write is refused if there are any.
    pub denials: Vec<Denial>,
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct Denial {
    /// Empty if the rules could not be evaluated.
    pub field: String,
    /// The field, the rule's message and the value.
    pub message: String,
}

impl Request {
    /// Whether rules judge it. They let through what controllers must always be able to write: finalizers,
    /// owners, our own labels and annotations, and any metadata of a terminating CR.
    pub fn is_judged(&self) -> bool {
        let differs = |map: &str| {
            let [new, old] = [&self.object, &self.old_object].map(|cr| &cr["metadata"][map]);
            let is_ours = |key: &str| well_known::PREFIXES.iter().any(|prefix| key.starts_with(prefix));
            json::entries(new).chain(json::entries(old)).any(|(key, _)| !is_ours(key) && new[key] != old[key])
        };
        let is_terminating = self.old_object["metadata"]["deletionTimestamp"].is_string();
        self.changes_content() || (!is_terminating && (differs("labels") || differs("annotations")))
    }

    fn changes_content(&self) -> bool {
        let (new, old) = (&self.object, &self.old_object);
        let mut keys = json::entries(new).chain(json::entries(old)).map(|(key, _)| key.as_str());
        old.is_null()
            || keys.any(|key| !matches!(key, "metadata" | "status") && !json::same(&new[key], &old[key]))
    }

    fn is_for(&self, operator: &Operator) -> bool {
        let namespace = json::text(&self.object, &["metadata", "namespace"]);
        self.is_judged()
            && operator.primary.selects(&self.object)
            && !operator.steps.restrictions.excludes_namespace(namespace)
    }
}

impl Verdict {
    /// All denials in one message, if there are any.
    pub fn refusal(&self) -> Option<String> {
        let messages: Vec<_> = self.denials.iter().map(|denial| denial.message.as_str()).collect();
        (!messages.is_empty()).then(|| messages.join("; "))
    }

    /// An error is never taken for consent: it refuses the write, or else the writer is told.
    fn add_error(&mut self, refuses: bool, message: String) {
        match refuses {
            true => self.denials.push(Denial { field: String::new(), message }),
            false if self.warnings.contains(&message) => {}
            false => self.warnings.push(message),
        }
    }
}

/// Applies the mutation rules.
pub async fn mutate(operator: &Operator, kind: &Arc<Kind>, request: &Request, world: &dyn World) -> Verdict {
    let mut verdict = Verdict::default();
    let Some(webhook) = operator.webhooks.mutation.filter(|_| request.is_for(operator)) else {
        return verdict;
    };
    let admission = &operator.steps.at_admission;
    let mut object = request.object.clone();
    let result = async {
        let mut ctx = context(operator, kind, request, world)?;
        Calls::default().run(&mut ctx, &mut Memory::default(), &admission.mutation_calls).await?;
        // As over several reconciles, a rule may depend on what another has set.
        for _ in &admission.mutations {
            let before = object.clone();
            for mutation in admission.mutations.iter().filter(|one| !must_wait(one, &before)) {
                let evaluate = |scope: &Scope<'_>| new_value(mutation, &before, &kind.schema, scope);
                match ctx.scope.within(mutation.import, &[], evaluate) {
                    Ok(Some((path, value))) => *json::slot(&mut object, &path) = value,
                    Ok(None) => {}
                    Err(error) => verdict.add_error(
                        webhook.fails_closed && mutation.is_webhook_only,
                        format!("a mutation is not made: {error}"),
                    ),
                }
            }
            if object == before || !verdict.denials.is_empty() {
                break;
            }
            show(&mut ctx, &object)?;
        }
        Ok::<_, String>(())
    };
    if let Err(error) = result.await {
        let refuses = webhook.fails_closed && admission.mutations.iter().any(|one| one.is_webhook_only);
        verdict.add_error(refuses, format!("the mutations are not made: {error}"));
    }
    verdict.mutated = Some(object).filter(|object| *object != request.object);
    verdict
}

/// Whether a mutation reads something that a new CR does not have yet. The first reconcile then makes it.
fn must_wait(mutation: &Mutation, cr: &Value) -> bool {
    let is_missing = |key: &&str| mutation.metadata_reads.at(key).is_some() && cr["metadata"][*key].is_null();
    !mutation.is_webhook_only && SET_LATER.iter().any(is_missing)
}

/// Evaluates every validation rule.
pub async fn validate(
    operator: &Operator,
    kind: &Arc<Kind>,
    request: &Request,
    world: &dyn World,
) -> Verdict {
    let mut verdict = Verdict::default();
    let Some(webhook) = operator.webhooks.validation.filter(|_| request.is_for(operator)) else {
        return verdict;
    };
    let admission = &operator.steps.at_admission;
    let result = async {
        let mut ctx = context(operator, kind, request, world)?;
        Calls::default().run(&mut ctx, &mut Memory::default(), &admission.validation_calls).await?;
        for rule in &admission.rules {
            match ctx.scope.within(rule.import, &[], |scope| described_violation(rule, scope)) {
                Ok(None) => {}
                Ok(Some(message)) if rule.denies && !was_broken_before(&mut ctx, rule, request) => {
                    verdict.denials.push(Denial { field: rule.field.clone(), message });
                }
                Ok(Some(message)) => verdict.warnings.push(message),
                Err(error) => verdict.add_error(
                    webhook.fails_closed && rule.denies,
                    with_field(rule, &format!("its rule cannot be evaluated: {error}")),
                ),
            }
        }
        Ok::<_, String>(())
    };
    if let Err(error) = result.await {
        verdict.add_error(webhook.fails_closed, format!("the rules cannot be evaluated: {error}"));
    }
    verdict
}

fn described_violation(rule: &Rule, scope: &Scope<'_>) -> Result<Option<String>, String> {
    let value = match &rule.must.field {
        Some(Selector::Path { keys, .. }) if keys[0] != "external" => json::get(scope.view(true).data, keys),
        _ => &Value::Null,
    };
    let value = if value.is_null() {
        String::new()
    } else {
        format!(" (it is {})", json::shorten(&value.to_string(), 80))
    };
    Ok(violation(rule, scope)?.map(|message| with_field(rule, &(message + &value))))
}

/// Whether the write changes only metadata, of a CR that broke the rule already. Refusing that would keep people
/// and tools from labelling a CR that is older than the rule.
fn was_broken_before(ctx: &mut Context<'_>, rule: &Rule, request: &Request) -> bool {
    let old_metadata = [("metadata".to_owned(), request.old_object["metadata"].clone())];
    !rule.is_webhook_only
        && !request.changes_content()
        && matches!(ctx.scope.within(rule.import, &old_metadata, |scope| violation(rule, scope)), Ok(Some(_)))
}

fn context<'a>(
    operator: &'a Operator,
    kind: &'a Arc<Kind>,
    request: &Request,
    world: &'a dyn World,
) -> Result<Context<'a>, String> {
    let identity = json!({"metadata": request.object["metadata"]}).to_string();
    let cr = Object::decode(kind, &identity, &Reads::default());
    let cr = cr.map_err(|error| format!("the CR cannot be read: {error}"))?;
    let mut ctx = Context::new(operator, kind, Arc::new(cr), world, None);
    prepare::show_runtime(&mut ctx);
    let is_new = request.old_object.is_null();
    let old_object = if is_new { Value::Null } else { visible(&request.old_object) };
    let operation = if is_new { "CREATE" } else { "UPDATE" };
    ctx.scope.set_objects(
        "request",
        json!({"operation": operation, "userInfo": request.user_info, "oldObject": old_object, "dryRun": request.dry_run}),
    );
    // Who keeps a value that two CRs have already is for the reconcile to decide.
    for (index, path) in operator.unique_paths.iter().enumerate() {
        let [new, old] =
            [&request.object, &request.old_object].map(|cr| unique::key(index, json::get(cr, path)));
        let holders = new.filter(|new| Some(new) != old.as_ref()).map(|key| world.crs_with_unique_key(&key));
        let is_taken = holders.iter().flatten().any(|other| other.key() != ctx.cr().key());
        ctx.scope.taken.extend(is_taken.then_some(index));
    }
    show(&mut ctx, &request.object)?;
    Ok(ctx)
}

fn show(ctx: &mut Context<'_>, object: &Value) -> Result<(), String> {
    ctx.scope.set_object(visible(object));
    cr::normalize(ctx)
}

/// A CR as a reconcile's templates would see it.
fn visible(cr: &Value) -> Value {
    let mut cr = Record::hidden_in(cr.clone());
    json::remove(&mut cr, &["metadata", "managedFields"]);
    cr
}

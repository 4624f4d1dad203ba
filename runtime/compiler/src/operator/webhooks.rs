//! Compiles `security`, and the keys of an entry that refine it.

use std::time::Duration;

use orkestra_core::Operator;
use orkestra_core::operator::webhooks::{DeletionProtection, Registration, Rotation, Webhooks};
use orkestra_core::schema;
use orkestra_katalog::model::{self, AdmissionOperation, Certificates, EntryProtection, FailurePolicy};
use orkestra_katalog::{Code, Diagnostic, Spanned};

use crate::expr::Compiler;
use crate::resolve::DeclaredEntry;

/// Replicas need some seconds to agree on a certificate.
const SHORTEST_THRESHOLD: Duration = Duration::from_secs(20);

/// Which of an entry's rules the Katalog lets run at admission.
#[derive(Clone, Copy)]
pub(super) struct Served {
    pub validation: bool,
    pub mutation: bool,
}

impl Served {
    pub fn of(compiler: &mut Compiler<'_>, declared: &DeclaredEntry<'_>) -> Self {
        let is_on = declared.katalog.security.webhooks.admission.is_on();
        let own = declared.entry.admission.webhooks.as_ref();
        if let Some(own) =
            own.filter(|own| is_on.is_none() && [own.validation, own.mutation] != [Some(false); 2])
        {
            let warning =
                Diagnostic::new(Code::NoEffect, own.span, "`webhooks` has no effect, since they are off");
            compiler.report_if_complete(
                warning.with_help("set `security.webhooks.admission.enabled: true` at the top level"),
            );
        }
        let [validation, mutation] = [own.and_then(|own| own.validation), own.and_then(|own| own.mutation)]
            .map(|own| is_on == Some(true) && own != Some(false));
        Self { validation, mutation }
    }
}

/// All but the conversion, which needs the finished CRD.
pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    declared: &DeclaredEntry<'_>,
    operator: &Operator,
) -> Webhooks {
    let (security, rules) = (&declared.katalog.security, &operator.steps.at_admission);
    let validated = rules.rules.iter().find(|rule| rule.is_webhook_only).map(|rule| rule.must.span);
    let mutated = rules.mutations.iter().find(|rule| rule.is_webhook_only).map(|rule| rule.span);
    // A reconcile makes up for a webhook that was down, unless a rule runs only at admission.
    let admission = |is_only_chance: bool| registration(&security.webhooks.registration, is_only_chance);
    let operations = declared.entry.admission.webhooks.as_ref().map(|own| own.operations.clone());
    let restrictions = &operator.steps.restrictions;
    let has_restrictions =
        !restrictions.allowed_namespaces.is_empty() || !restrictions.restricted_namespaces.is_empty();
    let deletion_protection = deletion_protection(compiler, declared, operator);
    let only_rule =
        validated.or(mutated).map(|span| format!("the rule at {}", compiler.sources.location(span)));
    Webhooks {
        mutation: (!rules.mutations.is_empty()).then(|| admission(mutated.is_some())),
        validation: (!rules.rules.is_empty()).then(|| admission(validated.is_some())),
        operations: [AdmissionOperation::Create, AdmissionOperation::Update]
            .into_iter()
            .filter(|one| operations.as_ref().is_none_or(|listed| listed.is_empty() || listed.contains(one)))
            .collect(),
        namespace_protection: (security.namespaces())
            .filter(|_| has_restrictions && declared.primary.kind.as_ref().is_none_or(|kind| kind.namespaced))
            .map(|block| registration(&block.registration, true)),
        indispensable: only_rule
            .or(deletion_protection.as_ref().map(|_| "`security.deletionProtection`".into())),
        deletion_protection,
        conversion: None,
        rotation: rotation(compiler, &security.cert_manager),
    }
}

fn registration(written: &model::Registration, fails_by_default: bool) -> Registration {
    Registration {
        fails_closed: written.failure_policy.map_or(fails_by_default, |policy| policy == FailurePolicy::Fail),
        cleanup_on_shutdown: written.cleanup_on_shutdown,
    }
}

fn deletion_protection(
    compiler: &mut Compiler<'_>,
    declared: &DeclaredEntry<'_>,
    operator: &Operator,
) -> Option<DeletionProtection> {
    let EntryProtection { protect_crd, protect_crs, strict_mode } =
        &declared.entry.operator_box.runtime.deletion_protection;
    let is_set = |key: &Option<Spanned<bool>>| key.as_ref().map(|key| key.value);
    let mut asked = [protect_crd, protect_crs, strict_mode].into_iter().flatten().filter(|key| key.value);
    if let Some(key) = asked.next().filter(|_| declared.katalog.security.deletion_protection.is_none()) {
        let error = Diagnostic::new(
            Code::WebhookOnly,
            key.span,
            "nothing is protected, since deletion protection is off",
        );
        compiler.report_if_complete(
            error.with_help("add `security: {deletionProtection: {enabled: true}}` at the top level"),
        );
    }
    let block = declared.katalog.security.deletions()?;
    // Protecting every Pod or Namespace would stop the cluster's own work.
    let is_built_in = declared.primary.kind.as_ref().is_some_and(|kind| kind.built_in);
    let children = operator.child_kinds.iter().map(|child| &child.name);
    Some(DeletionProtection {
        registration: registration(&block.registration, true),
        covers_crs: is_set(protect_crs).unwrap_or(!is_built_in),
        covers_crds: is_set(protect_crd) != Some(false),
        is_strict: is_set(strict_mode).unwrap_or(block.strict_mode),
        child_kinds: children
            .filter(|name| name.exact().as_ref().and_then(schema::built_in).is_none())
            .cloned()
            .collect(),
    })
}

fn rotation(compiler: &mut Compiler<'_>, written: &Certificates) -> Rotation {
    let default = Rotation::default();
    let valid_for = written.valid_for.as_ref().map_or(default.valid_for, |given| given.0);
    let threshold = written.rotation_threshold.as_ref().map(|given| given.0);
    let threshold = threshold.or(default.threshold.map(|usual| usual.min(valid_for / 3)));
    let leaves_time =
        |threshold: Duration| threshold >= SHORTEST_THRESHOLD && threshold + SHORTEST_THRESHOLD <= valid_for;
    if let Some(given) = written.rotation_threshold.as_ref().or(written.valid_for.as_ref())
        && !threshold.is_some_and(leaves_time)
    {
        let error =
            Diagnostic::new(Code::BadValue, given.span, "this leaves no time to rotate the certificate");
        compiler
            .report(error.with_help(
                "`rotationThreshold` must be at least 20s, and at least 20s less than `validFor`",
            ));
    }
    Rotation { valid_for, threshold: threshold.filter(|_| written.auto_rotate != Some(false)) }
}

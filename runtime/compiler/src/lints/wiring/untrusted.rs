//! Warns where a CR's data chooses a namespace or a host, and the Katalog does not list the allowed ones.

use orkestra_core::Operator;
use orkestra_core::analysis::{ReadPaths, leaves};
use orkestra_core::expr::Text;
use orkestra_core::operator::steps::{Call, Credential};
use orkestra_katalog::{Code, Diagnostic, Span};

use super::sample_cr;
use crate::resolve::DeclaredEntry;

pub(super) fn check(declared: &DeclaredEntry<'_>, operator: &Operator) -> Vec<Diagnostic> {
    let steps = &operator.steps;
    let calls: Vec<_> = steps.all_requests().collect();
    let mut warnings = Vec::new();
    if steps.restrictions.target_namespaces.is_none() {
        warnings.extend(namespaces(declared, operator, &calls));
    }
    if steps.restrictions.allowed_hosts.is_empty() {
        warnings.extend(calls.iter().filter_map(|call| host(operator, call)));
    }
    warnings
}

fn namespaces(declared: &DeclaredEntry<'_>, operator: &Operator, calls: &[&Call]) -> Vec<Diagnostic> {
    let (steps, kind) = (&operator.steps, declared.primary.kind.as_deref());
    let namespaced = kind.map(|kind| kind.namespaced).or(declared.entry.namespaced);
    let is_namespace = kind.is_some_and(|kind| kind.built_in && kind.type_ref.kind == "Namespace");
    let mut warnings = Vec::new();
    let mut check = |texts: Vec<&Text>, import, what: &str| {
        let span = texts.iter().find(|text| text.is_untrusted()).and_then(|text| span(text));
        let is_own = |text| is_cr_namespace(operator, text, import) || (is_namespace && is_own_name(text));
        if span.is_none() || texts.iter().copied().all(is_own) {
            return;
        }
        let outcome = match namespaced {
            Some(true) => "any but its own fails the pass",
            Some(false) => "as it is cluster-scoped, it may choose any",
            None => "any but its own fails the reconcile, unless it is cluster-scoped and so may choose any",
        };
        let message = format!("a CR chooses the namespace of {what}: {outcome}");
        warnings.push(Diagnostic::new(Code::ChosenNamespace, span, message).with_help(
            "list those that it may choose in `runtime.targetNamespaces`; `[]` means only its own",
        ));
    };
    let on_delete =
        steps.on_delete.jobs.iter().chain(steps.on_delete.groups.iter().flat_map(|(_, group)| group));
    for declaration in steps.children.declarations.iter().chain(on_delete) {
        check(declaration.namespace.iter().collect(), declaration.import, "this child");
        check(
            declaration.to_namespaces.iter().flat_map(leaves).collect(),
            declaration.import,
            "these copies",
        );
        let original = declaration.source.iter().flat_map(|source| &source.namespace);
        check(original.collect(), declaration.import, "what is copied");
    }
    for cross in &steps.cross {
        check(cross.namespaces.iter().flat_map(leaves).collect(), None, "this read");
    }
    for patch in &steps.patches {
        check(patch.namespace.iter().collect(), None, "this patch");
    }
    for (filter, text) in operator.subscriptions.iter().flat_map(|subscription| &subscription.templated) {
        if matches!(filter, ["namespace"] | ["regarding", "namespace"]) {
            check(vec![text], None, "these Events");
        }
    }
    let mut picked = Vec::new();
    for call in calls {
        match &call.auth {
            Some((_, Credential::Secret { namespace: Some(namespace), .. })) => {
                check(vec![namespace], call.import, "this Secret");
            }
            Some((_, Credential::Secret { name, .. })) if name.is_untrusted() => picked.push(name),
            _ => {}
        }
    }
    warnings.extend(picked.into_iter().map(|name| {
        let outcome = match namespaced {
            Some(false) => "as it is cluster-scoped, it may choose any",
            _ => "that fails the pass of a CR in another namespace",
        };
        let message = format!("a CR chooses among the Secrets of the runtime's own namespace: {outcome}");
        Diagnostic::new(Code::ChosenNamespace, span(name), message)
            .with_help("give `secretRef` a `namespace`, such as \"{{ .metadata.namespace }}\"")
    }));
    warnings
}

/// Whether this always renders the CR's own namespace, whatever else the CR contains.
fn is_cr_namespace(operator: &Operator, text: &Text, import: Option<usize>) -> bool {
    let is_trusted = |path: &Vec<String>| {
        *path == ["metadata", "namespace"]
            || path.first().is_some_and(|root| matches!(root.as_str(), "inputs" | "profiles" | "ork"))
    };
    ReadPaths::new(operator).text(text, import).paths.iter().all(is_trusted)
        && sample_cr::render(operator, text, import, 0)
            .is_none_or(|namespace| namespace == sample_cr::NAMESPACE)
}

/// Whether this is the CR's name and nothing else, which for a Namespace is its own namespace.
fn is_own_name(text: &Text) -> bool {
    matches!(text, Text::Template { template, .. } if template.source().replace(' ', "") == "{{.metadata.name}}")
}

fn host(operator: &Operator, call: &Call) -> Option<Diagnostic> {
    let start = sample_cr::render(operator, call.trusted_start.as_ref()?, call.import, 0)?;
    let authority = start.split_once("://").and_then(|(_, rest)| rest.find(['/', '?', '#']));
    if authority.is_some_and(|length| length > 0) {
        return None;
    }
    let outcome = match call.auth {
        Some(_) => "it is made without its credential",
        None => "it can reach whatever the runtime can, though with no credentials",
    };
    let message = format!("a CR chooses the host of this call: {outcome}");
    Some(Diagnostic::new(Code::ChosenHost, span(&call.url), message).with_help(
        "write the host out, up to its `/`, or list those that may get credentials in `runtime.allowedHosts`",
    ))
}

fn span(text: &Text) -> Option<Span> {
    if let Text::Template { span, .. } = text { Some(*span) } else { None }
}

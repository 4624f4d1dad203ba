//! What can be told only of all the operators together.

use orkestra_katalog::Diagnostic;
use orkestra_katalog::model::Katalog;

use super::{Declared, dependency_order, suggest};
use crate::Operator;

pub(super) fn check(
    katalogs: &[Katalog],
    declared: &[Declared<'_>],
    operators: &[Operator],
    diagnostics: &mut Vec<Diagnostic>,
) {
    if declared.is_empty() && !diagnostics.iter().any(Diagnostic::is_error) {
        let span = katalogs.first().map(|katalog| katalog.span);
        diagnostics.push(Diagnostic::error("no-operators", span, "no entry of `spec.crds` is enabled"));
    }
    if katalogs.iter().all(|katalog| !katalog.incomplete) {
        check_dependencies(declared, diagnostics);
    }
    for (at, (later, operator)) in declared.iter().zip(operators).enumerate() {
        let has_status = later.subject.kind.as_ref().is_none_or(|kind| kind.has_status && !kind.built_in);
        if let Some(earlier) =
            operators[..at].iter().find(|earlier| has_status && share_status(earlier, operator))
        {
            let message = format!(
                "`{}` and `{}` would both write the status of each {}",
                earlier.name, operator.name, operator.primary.kind.name
            );
            let help = "merge them, keep them apart with `namespace` or `labelSelector`, or set `runtime.ignoreStatusPatch` on one";
            diagnostics.push(Diagnostic::error("same-kind", later.name.span, message).with_help(help));
        }
    }
}

fn share_status(a: &Operator, b: &Operator) -> bool {
    let conflict = |a: &[(String, String)], b: &[(String, String)]| {
        a.iter().any(|a| b.iter().any(|b| a.0 == b.0 && a.1 != b.1))
    };
    let (one, other) = (&a.primary, &b.primary);
    let apart = one.namespace.as_ref().zip(other.namespace.as_ref()).is_some_and(|(a, b)| a != b)
        || conflict(&one.labels, &other.labels)
        || conflict(&one.fields, &other.fields)
        || [a, b].iter().all(|operator| !operator.steps.guard.allowed_namespaces.is_empty());
    (&one.kind.group, &one.kind.name) == (&other.kind.group, &other.kind.name)
        && a.steps.emit.status
        && b.steps.emit.status
        && !apart
}

fn check_dependencies(declared: &[Declared<'_>], diagnostics: &mut Vec<Diagnostic>) {
    let mut find = |name: &orkestra_katalog::Text| {
        let found = declared.iter().position(|other| other.name == name);
        if found.is_none() {
            let error = Diagnostic::error(
                "undeclared",
                name.span,
                format!("no enabled entry is named `{}`", name.value),
            );
            diagnostics.push(suggest(error, name, declared.iter().map(|other| other.name.as_str())));
        }
        found
    };
    let dependencies: Vec<_> =
        declared.iter().map(|one| one.entry.depends_on.keys().filter_map(&mut find).collect()).collect();
    if let Err(at) = dependency_order(&dependencies) {
        let name = declared[at].name;
        diagnostics.push(Diagnostic::error(
            "cycle",
            name.span,
            format!("`{}` depends on itself, through `dependsOn`", name.value),
        ));
    }
}

/// Lets the cache of an operator's CRs also serve the `cross` reads of others.
pub(super) fn share_reads(operators: &mut [Operator]) {
    let reads: Vec<_> = (operators.iter().flat_map(|operator| &operator.steps.cross))
        .filter_map(|cross| Some((cross.kind.clone()?, cross.reads.clone(), !cross.labels.is_empty())))
        .collect();
    for primary in operators.iter_mut().map(|operator| &mut operator.primary) {
        for (_, read, by_label) in reads.iter().filter(|(kind, ..)| *kind == primary.kind) {
            primary.read_by_others.merge(read);
            if *by_label {
                primary.read_by_others.merge(&crate::Reads::of(&[&["metadata", "labels"]]));
            }
        }
    }
}

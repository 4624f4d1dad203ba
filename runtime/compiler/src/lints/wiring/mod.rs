//! Checks that need all compiled operators: how they are connected to each other and to their CRs.

mod events;
mod sample_cr;
mod unstable;
mod untrusted;

use std::collections::HashMap;

use orkestra_core::Operator;
use orkestra_katalog::model::Katalog;
use orkestra_katalog::{Code, Diagnostic};

use crate::digraph::{cycles, format_cycle};
use crate::resolve::DeclaredEntry;
use crate::suggest::suggest;

pub(crate) fn check_wiring(
    katalogs: &[Katalog],
    declared: &[DeclaredEntry<'_>],
    operators: &[Operator],
    diagnostics: &mut Vec<Diagnostic>,
) {
    if declared.is_empty() && !diagnostics.iter().any(Diagnostic::is_error) {
        let span = katalogs.first().map(|katalog| katalog.span);
        let error = Diagnostic::new(Code::NoOperators, span, "no entry of `spec.crds` is enabled");
        diagnostics.push(error.with_help("remove `enabled: false` from one"));
    }
    if katalogs.iter().all(|katalog| !katalog.incomplete) {
        check_dependencies(declared, diagnostics);
    }
    check_kinds(declared, operators, diagnostics);
    for (_, operator) in declared.iter().zip(operators).filter(|(one, _)| !one.katalog.incomplete) {
        diagnostics.extend(events::check_events_as_state(operator));
    }
    // These checks assume valid operators, and evaluate some of their templates.
    if !diagnostics.iter().any(Diagnostic::is_error) {
        diagnostics.extend(events::check(declared, operators));
        for (one, operator) in declared.iter().zip(operators) {
            diagnostics.extend(unstable::check(operator).into_iter().chain(untrusted::check(one, operator)));
        }
    }
}

fn check_kinds(declared: &[DeclaredEntry<'_>], operators: &[Operator], diagnostics: &mut Vec<Diagnostic>) {
    let mut by_kind = HashMap::<_, Vec<&Operator>>::new();
    for (later, operator) in declared.iter().zip(operators) {
        let peers = by_kind.entry((&operator.primary.kind.group, &operator.primary.kind.name)).or_default();
        let has_status = later.primary.kind.as_ref().is_none_or(|kind| kind.has_status && !kind.built_in);
        if let Some(earlier) = peers.iter().find(|earlier| has_status && share_status(earlier, operator)) {
            let message = format!(
                "`{}` and `{}` would both write the status of each {}",
                earlier.name, operator.name, operator.primary.kind.name
            );
            let help = "merge them, keep them apart with `namespace` or `labelSelector`, or set `runtime.ignoreStatusPatch` on one";
            diagnostics.push(Diagnostic::new(Code::SameKind, later.name.span, message).with_help(help));
        }
        peers.push(operator);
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
        || [a, b].iter().all(|operator| !operator.steps.restrictions.allowed_namespaces.is_empty());
    a.steps.emit.status && b.steps.emit.status && !apart
}

fn check_dependencies(declared: &[DeclaredEntry<'_>], diagnostics: &mut Vec<Diagnostic>) {
    let by_name: HashMap<_, _> = declared.iter().enumerate().map(|(at, one)| (one.name, at)).collect();
    let mut find = |name: &orkestra_katalog::Text| {
        let found = by_name.get(name).copied();
        if found.is_none() {
            let error = Diagnostic::new(
                Code::Undeclared,
                name.span,
                format!("no enabled entry is named `{}`", name.value),
            );
            diagnostics.push(suggest(error, name, declared.iter().map(|other| other.name.as_str())));
        }
        found
    };
    let dependencies: Vec<_> =
        declared.iter().map(|one| one.entry.depends_on.keys().filter_map(&mut find).collect()).collect();
    for cycle in cycles(&dependencies) {
        let names: Vec<_> = cycle.iter().map(|at| declared[*at].name.as_str()).collect();
        let message = format!("`{}` depends on itself: {}", names[0], format_cycle(&names));
        let error = Diagnostic::new(Code::Cycle, declared[cycle[0]].name.span, message);
        diagnostics.push(error.with_help("remove one of these from a `dependsOn`"));
    }
}

//! Warns about reads of undeclared names, and about status fields that cannot be stored.

use std::collections::HashSet;

use orkestra_core::Operator;
use orkestra_core::operator::Enrichment;
use orkestra_core::operator::steps::{NORMALIZE_CHANGES, StatusField};
use orkestra_core::schema::Kind;
use orkestra_katalog::{Code, Diagnostic};
use orkestra_template::Step;

use crate::expr::ContextRead;
use crate::resolve::DeclaredEntry;
use crate::suggest::suggest;

pub(super) fn check(
    declared: &DeclaredEntry<'_>,
    operator: &Operator,
    reads: &[ContextRead],
) -> Vec<Diagnostic> {
    let kind = declared.primary.kind.as_deref();
    let names = declared_names(declared, operator);
    // One expression can read several paths, as `(or .a .b).c` does. It is valid if any of them is.
    let (mut warnings, mut valid, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    for read in reads.iter().filter(|read| seen.insert(*read)) {
        match check_read(read, &names)
            .or_else(|| check_discarded(read, operator))
            .or_else(|| check_audit(read, operator))
        {
            Some(warning) => warnings.push(warning),
            None if read.is_explicit => _ = valid.insert(Some(read.span)),
            None => {}
        }
    }
    warnings.retain(|warning| !valid.contains(&warning.span));
    warnings.extend(kind.into_iter().flat_map(|kind| check_status(kind, operator)));
    warnings
}

/// A key of the context, the names under it, and the block that declares them.
type Names<'a> = (&'static str, Vec<&'a str>, &'static str);

fn declared_names<'a>(declared: &DeclaredEntry<'a>, operator: &'a Operator) -> Vec<Names<'a>> {
    let steps = &operator.steps;
    let mut all: Vec<Names<'a>> = vec![
        ("events", operator.subscriptions.iter().map(|one| &*one.name).collect(), "`observe.events`"),
        ("cross", steps.cross.iter().map(|cross| &*cross.alias).collect(), "`observe.cross`"),
        ("inputs", declared.katalog.inputs.iter().map(|input| input.name.as_str()).collect(), "`inputs`"),
        ("external", steps.all_calls().map(|call| &*call.name).collect(), "any `external` list"),
    ];
    if steps.reconciler.is_none() {
        let mut keys = steps.children.context_keys();
        keys.extend(steps.enrich.iter().any(|it| it.key == Enrichment::ReplicaSets).then_some("replicaset"));
        all.push(("children", keys, "the children"));
    }
    all
}

fn check_read(read: &ContextRead, declared: &[Names<'_>]) -> Option<Diagnostic> {
    let [Step::Key(root), Step::Key(name), ..] = &read.path[..] else { return None };
    let (_, names, block) = declared.iter().find(|(key, ..)| key == root)?;
    if names.contains(&name.as_str()) {
        return None;
    }
    let message = format!("`.{root}.{name}` is always empty: there is no `{name}` in {block}");
    Some(suggest(Diagnostic::warning(Code::Undeclared, read.span, message), name, names.iter().copied()))
}

fn check_audit(read: &ContextRead, operator: &Operator) -> Option<Diagnostic> {
    let is_audit = matches!(read.path.first(), Some(Step::Key(root)) if root == NORMALIZE_CHANGES);
    (is_audit && !operator.steps.audits_normalize).then(|| {
        Diagnostic::warning(Code::Undeclared, read.span, format!("`.{NORMALIZE_CHANGES}` is always empty"))
            .with_help("set `audit: true` under `normalize`")
    })
}

fn check_discarded(read: &ContextRead, operator: &Operator) -> Option<Diagnostic> {
    const BESIDE_THE_BODY: [&str; 7] =
        ["called", "calledAt", "status", "statusCode", "error", "durationMs", "results"];
    let [Step::Key(root), Step::Key(name), Step::Key(key), ..] = &read.path[..] else { return None };
    let mut calls = operator.steps.all_calls().filter(|call| call.name == *name);
    let is_discarded = root == "external" && calls.all(|call| call.discard_body);
    (is_discarded && !BESIDE_THE_BODY.contains(&key.as_str())).then(|| {
        let message = format!("`.external.{name}.{key}` is always empty: the call has `discardBody: true`");
        suggest(Diagnostic::warning(Code::Undeclared, read.span, message), key, BESIDE_THE_BODY)
    })
}

fn check_status(kind: &Kind, operator: &Operator) -> Vec<Diagnostic> {
    let emit = &operator.steps.emit;
    let name = &kind.type_ref.kind;
    if emit.status && !emit.writes_status(kind) {
        let warn = |field: &StatusField| {
            let warning =
                Diagnostic::new(Code::NoStatus, field.span, format!("no status is written to a {name}"));
            warning.with_help(match kind.built_in {
                true => "the status of a built-in kind belongs to its own controller",
                false => "add `subresources: {status: {}}` to the version in its CRD",
            })
        };
        return emit.fields.first().map(warn).into_iter().collect();
    }
    let check = |field: &StatusField| {
        let mut keys = ["status"].into_iter().chain(field.path.iter().map(String::as_str));
        let (parent, key) =
            keys.try_fold(&*kind.schema, |schema, key| schema.field(key).ok_or((schema, key))).err()?;
        let message = format!(
            "`status.{}` is never stored: the schema of {name} has no such field",
            field.path.join(".")
        );
        Some(suggest(Diagnostic::new(Code::UnknownField, field.span, message), key, parent.field_names()))
    };
    emit.fields.iter().filter(|_| emit.status).filter_map(check).collect()
}

//! Warns of reads that can never find anything, and of status that cannot be stored.

use std::collections::HashSet;

use orkestra_katalog::Diagnostic;
use orkestra_template::Step;

use super::expressions::{CONTEXT_KEYS, Compiler, Use};
use super::{Declared, suggest};
use crate::Operator;
use crate::events::Observed;
use crate::expr::Needs;
use crate::schema::{Kind, Schema, Shape};

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

pub(super) fn check(compiler: &mut Compiler<'_>, declared: &Declared<'_>, operator: &Operator) {
    let kind = declared.subject.kind.as_deref();
    // One expression may stand for several paths, as `(or .a .b).c` does, and is sound if any of them is.
    let (mut warnings, mut sound, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    for read in compiler.uses.iter().filter(|read| seen.insert(*read)) {
        match check_read(read, declared, operator) {
            Some(warning) => warnings.push(warning),
            None if read.spelled => _ = sound.insert(Some(read.span)),
            None => {}
        }
    }
    warnings.retain(|warning| !sound.contains(&warning.span));
    warnings.extend(kind.into_iter().flat_map(|kind| check_status(kind, operator)));
    for entry in
        operator.steps.family.entries.iter().filter(|entry| entry.identity_needs.any_of(Needs::EVENTS))
    {
        let warning = Diagnostic::warning(
            "event-as-state",
            entry.span,
            "whether this child exists depends on an Event",
        );
        warnings.push(warning.with_help(
            "Events expire after an hour; read the producer's status with `observe.cross` instead",
        ));
    }
    warnings.into_iter().for_each(|warning| compiler.report_dangling(warning));
}

fn check_read(read: &Use, declared: &Declared<'_>, operator: &Operator) -> Option<Diagnostic> {
    let Some(Step::Key(root)) = read.path.first() else { return None };
    if CONTEXT_KEYS.iter().all(|(key, _)| key != root) {
        return check_against_schema(read, declared.subject.kind.as_deref(), operator)
            .filter(|_| read.spelled);
    }
    let Some(Step::Key(name)) = read.path.get(1) else { return None };
    let steps = &operator.steps;
    let (names, place): (Vec<&str>, _) = match root.as_str() {
        "events" => (
            operator.subscriptions.iter().map(|subscription| &*subscription.name).collect(),
            "`observe.events`",
        ),
        "cross" => (steps.cross.iter().map(|cross| &*cross.alias).collect(), "`observe.cross`"),
        "inputs" => (declared.katalog.inputs.iter().map(|input| input.name.as_str()).collect(), "`inputs`"),
        "external" => (steps.all_calls().map(|call| &*call.name).collect(), "any `external` list"),
        "children" if steps.reconciler.is_none() => (steps.family.context_keys(), "the children"),
        _ => return None,
    };
    let warning = || {
        Diagnostic::warning(
            "undeclared",
            read.span,
            format!("`.{root}.{name}` is always empty: there is no `{name}` in {place}"),
        )
    };
    if !names.contains(&name.as_str()) {
        return Some(suggest(warning(), name, names));
    }
    match &read.path[2..] {
        [Step::Key(key), ..] if root == "events" && read.spelled => check_event_key(key, read),
        _ => None,
    }
}

fn check_event_key(key: &str, read: &Use) -> Option<Diagnostic> {
    let known = Observed::KEYS.into_iter().chain(["pending"]);
    let warning = Diagnostic::warning(
        "unknown-field",
        read.span,
        format!("this is always empty: an Event has no `{key}`"),
    );
    match key {
        _ if known.clone().any(|known| known == key) => None,
        "note" => Some(warning.with_help("its text is `message`")),
        "involvedObject" => Some(warning.with_help("the object that it is about is `regarding`")),
        _ => Some(suggest(warning, key, known)),
    }
}

fn check_against_schema(read: &Use, kind: Option<&Kind>, operator: &Operator) -> Option<Diagnostic> {
    let keys: Vec<_> = read
        .path
        .iter()
        .map_while(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
        .collect();
    let shares_path = |path: &[String]| path.iter().zip(&keys[1..]).all(|(a, b)| a == b);
    let is_computed = match keys[..] {
        ["status", "lastError"] => true,
        ["status", _, ..] => operator.steps.emit.fields.iter().any(|field| shares_path(&field.path)),
        ["spec", ..] => operator.steps.normalize.iter().any(|one| shares_path(&one.path)),
        _ => false,
    };
    let kind = kind.filter(|_| !is_computed)?;
    let (missing, parent) = first_missing(&kind.schema, &read.path)?;
    let Step::Key(key) = &read.path[missing] else { return None };
    let shown = |step: &Step| if let Step::Key(key) = step { format!(".{key}") } else { "[]".to_owned() };
    let path: String = read.path[..=missing].iter().map(shown).collect();
    let message = format!("`{path}` is always empty: the schema of {} has no such field", kind.type_ref.kind);
    let context = CONTEXT_KEYS.iter().map(|(key, _)| *key).filter(|_| missing == 0);
    Some(suggest(
        Diagnostic::warning("unknown-field", read.span, message),
        key,
        field_names(parent).chain(context),
    ))
}

/// The first step that the schema rules out, and the schema that it was to enter.
fn first_missing<'a>(mut schema: &'a Schema, path: &[Step]) -> Option<(usize, &'a Schema)> {
    for (at, step) in path.iter().enumerate() {
        schema = match (step, &schema.shape) {
            (Step::Key(key), _) => match schema.field(key) {
                Some(field) => field,
                None => return Some((at, schema)),
            },
            (Step::Each, Shape::List(item)) => item,
            (Step::Each, _) => return None,
        };
    }
    None
}

fn field_names(schema: &Schema) -> impl Iterator<Item = &str> {
    let fields = if let Shape::Object { fields, .. } = &schema.shape { Some(fields.keys()) } else { None };
    fields.into_iter().flatten().map(String::as_str)
}

fn check_status(kind: &Kind, operator: &Operator) -> Vec<Diagnostic> {
    let emit = &operator.steps.emit;
    let name = &kind.type_ref.kind;
    if emit.status && !emit.writes_status(kind) {
        let warn = |field: &crate::steps::Field| {
            let warning =
                Diagnostic::warning("no-status", field.span, format!("no status is written to a {name}"));
            warning.with_help(match kind.built_in {
                true => "the status of a built-in kind belongs to its own controller",
                false => "add `subresources: {status: {}}` to the version in its CRD",
            })
        };
        return emit.fields.first().map(warn).into_iter().collect();
    }
    let check = |field: &crate::steps::Field| {
        let path: Vec<_> = ["status".to_owned()].iter().chain(&field.path).cloned().map(Step::Key).collect();
        let (missing, parent) = first_missing(&kind.schema, &path)?;
        let message = format!(
            "`status.{}` is never stored: the schema of {name} has no such field",
            field.path.join(".")
        );
        let key = missing.checked_sub(1).map_or("status", |at| &field.path[at]);
        Some(suggest(Diagnostic::warning("unknown-field", field.span, message), key, field_names(parent)))
    };
    emit.fields.iter().filter(|_| emit.status).filter_map(check).collect()
}

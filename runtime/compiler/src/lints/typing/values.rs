//! Checks written values against the schema of their field: `custom` bodies, overlays, patches, status
//! fields and mutations.

use std::sync::Arc;

use orkestra_core::schema::{DIRECTIVE, Kind, Schema, Shape, TypeRef, built_in};
use orkestra_core::shorthand::OVERLAY;
use orkestra_core::{KindName, Operator, json};
use orkestra_katalog::model::{ChildForm, Entry, StatusField, ValueType};
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind, Span};
use orkestra_template::is_template;
use serde_json::Value;

use super::checker::Checker;
use super::comparisons::outside_enum;
use super::ty::{Ty, is_collection};
use crate::resolve::KnownKinds;
use crate::suggest::suggest;

pub(super) fn check_written_values(checker: &mut Checker<'_>, operator: &Operator, known_kinds: &KnownKinds) {
    let declared = checker.declared;
    let emit = &declared.entry.operator_box.emit;
    for manifest in custom_manifests(declared.entry) {
        if let Some(kind) = kind_of(manifest).and_then(|name| known_kinds.kind(&name)) {
            check_node(checker, manifest, &kind.schema, "", Target { kind: &kind, is_overlay: false });
        }
    }
    for (overlay, kind) in overlays(declared.entry) {
        check_node(checker, overlay, &kind.schema, "", Target { kind: &kind, is_overlay: true });
    }
    for (patch, written) in
        operator.steps.patches.iter().zip(&declared.entry.operator_box.reconcile.on_reconcile.patches)
    {
        let kind =
            patch.target.as_ref().map_or(declared.primary.kind.clone(), |(name, _)| known_kinds.kind(name));
        if let Some(kind) = kind.filter(|_| written.apply.as_list().is_none()) {
            check_node(checker, &written.apply, &kind.schema, "", Target { kind: &kind, is_overlay: false });
        }
    }
    let Some(kind) = declared.primary.kind.as_deref() else { return };
    if operator.steps.emit.writes_status(kind) {
        emit.status.fields.iter().for_each(|field| check_status_field(checker, field, kind));
    }
    for rule in &declared.entry.admission.mutation.rules {
        let Some(keys) = json::dotted(&rule.field).filter(|_| !is_template(&rule.field)) else {
            continue;
        };
        let stored = Ty::new(kind.schema.clone(), String::new(), kind.type_ref.kind.as_str().into());
        let target = checker.path(stored, &keys, rule.field.span);
        let value = rule.r#override.as_ref().or(rule.default.as_ref()).filter(|_| rule.value_type.is_none());
        if let (Some(target), Some(value)) = (target.known(), value) {
            check_node(checker, value, &target.schema, &keys.join("."), Target { kind, is_overlay: false });
        }
    }
}

/// What a value is written into.
#[derive(Clone, Copy)]
struct Target<'a> {
    kind: &'a Kind,
    /// An overlay may have directives, and a list as an item of a list.
    is_overlay: bool,
}

fn check_node(checker: &mut Checker<'_>, node: &Node, schema: &Schema, path: &str, target: Target<'_>) {
    match (&node.kind, &schema.shape) {
        (NodeKind::Null, _) | (_, Shape::Any) => {}
        (NodeKind::Scalar(scalar), _) if is_template(&scalar.text) => {
            check_template_value(checker, node.span, schema, path)
        }
        (NodeKind::Scalar(scalar), _) => {
            check_literal(checker, &scalar.value, &scalar.text, node.span, schema, path)
        }
        (NodeKind::List(items), Shape::List(item)) => {
            for (at, node) in items.iter().enumerate() {
                let is_spliced =
                    target.is_overlay && matches!(checker.type_at(node.span).shape(), Shape::List(_));
                check_node(
                    checker,
                    node,
                    if is_spliced { schema } else { item },
                    &format!("{path}[{at}]"),
                    target,
                );
            }
        }
        (NodeKind::Map(entries), Shape::Object { .. }) => {
            for (key, node) in entries.iter().filter(|(key, _)| !is_template(key)) {
                if target.is_overlay && key.as_str() == DIRECTIVE {
                    continue;
                }
                let path = below(path, key);
                match schema.field(key) {
                    Some(field) => check_node(checker, node, field, &path, target),
                    // This key is for the runtime, and is not sent.
                    None if path == "metadata.namespaced" => {}
                    None => checker.report(key.span, no_such_field(target.kind, &path, key, schema)),
                }
            }
        }
        (NodeKind::List(_), shape) => checker.report(node.span, type_mismatch(path, shape, "it is a list")),
        (NodeKind::Map(_), shape) => checker.report(node.span, type_mismatch(path, shape, "it is a map")),
    }
}

fn check_literal(
    checker: &mut Checker<'_>,
    value: &Value,
    text: &str,
    span: Span,
    schema: &Schema,
    path: &str,
) {
    if text.is_empty() {
        return;
    }
    let warning = match schema.coerce(&mut value.clone()) {
        Ok(()) if schema.shape == Shape::Boolean => None,
        Ok(()) => not_in_enum(schema, path, text),
        Err(_) => Some(type_mismatch(path, &schema.shape, &format!("it is `{}`", json::shorten(text, 60)))),
    };
    warning.into_iter().for_each(|warning| checker.report(span, warning));
}

/// Checks the value of the template at `span`, which is converted where that is possible.
fn check_template_value(checker: &mut Checker<'_>, span: Span, schema: &Schema, path: &str) {
    let ty = checker.type_at(span);
    let Some(known) = ty.known().filter(|known| !converts(&known.schema.shape, &schema.shape)) else {
        return;
    };
    let mut warning = type_mismatch(path, &schema.shape, &known.described());
    if known.schema.shape == Shape::String && is_collection(&schema.shape) {
        warning =
            warning.with_help("text is never parsed: write one action alone that gives a list or a map");
    } else if schema.shape == Shape::String {
        warning = warning.with_help("make text of it, with `toJson` or `join`");
    }
    checker.report(span, warning);
}

fn check_status_field(checker: &mut Checker<'_>, field: &StatusField, kind: &Kind) {
    let keys = json::dotted(&field.path).filter(|_| !is_template(&field.path));
    let target = keys
        .as_ref()
        .and_then(|keys| keys.iter().try_fold(kind.schema.field("status")?, |schema, key| schema.field(key)));
    let (Some(keys), Some(mut schema)) = (keys, target) else { return };
    let path = format!("status.{}", keys.join("."));
    let cast = field.r#type.and_then(|to| {
        Some(Schema::from(match to {
            ValueType::String => Shape::String,
            ValueType::Int => Shape::Integer,
            ValueType::Float => Shape::Number,
            ValueType::Bool => Shape::Boolean,
            ValueType::Auto => return None,
        }))
    });
    if let Some(cast) = &cast {
        if !is_stored(&cast.shape, &schema.shape) {
            let found = format!("its `type` makes it {}", cast.shape.described());
            let warning = type_mismatch(&path, &schema.shape, &found);
            return checker.report(field.path.span, warning.with_help("remove `type`: the schema decides"));
        }
        if cast.shape != Shape::String {
            // A literal has been cast already, and 0 and 1 are booleans to a cast.
            if !is_template(&field.value) || cast.shape == Shape::Boolean {
                return;
            }
            schema = cast;
        }
    }
    match (is_template(&field.value), &schema.shape) {
        // Any value fits there, as it is or as text.
        (true, Shape::Any | Shape::String) => {}
        (true, _) => check_template_value(checker, field.value.span, schema, &path),
        (false, _) => check_literal(
            checker,
            &field.value.as_str().into(),
            &field.value,
            field.value.span,
            schema,
            &path,
        ),
    }
}

/// Whether some value of one type can be converted to the other.
fn converts(from: &Shape, to: &Shape) -> bool {
    match (from, to) {
        (_, Shape::Any) => true,
        (Shape::List(from), Shape::List(to)) => from.shape == Shape::Any || converts(&from.shape, &to.shape),
        (Shape::Object { .. }, Shape::Object { .. }) => true,
        _ if is_collection(from) || is_collection(to) => false,
        (Shape::Boolean, Shape::Integer | Shape::Number | Shape::Quantity)
        | (Shape::Integer | Shape::Number, Shape::Boolean) => false,
        _ => true,
    }
}

/// Whether the API server may take a value of one type, as it is, for the other.
fn is_stored(given: &Shape, wanted: &Shape) -> bool {
    match wanted {
        Shape::Any => true,
        Shape::IntOrString | Shape::Quantity => *given != Shape::Boolean,
        Shape::Integer | Shape::Number => matches!(given, Shape::Integer | Shape::Number),
        _ => given == wanted,
    }
}

pub(super) fn custom_manifests(entry: &Entry) -> impl Iterator<Item = &Node> {
    let reconcile = &entry.operator_box.reconcile;
    let children = reconcile.on_create.children.iter().chain(&reconcile.on_reconcile.children);
    children.filter(|child| matches!(child.form, ChildForm::Custom)).map(|child| &child.body)
}

/// The overlays of the shorthands that make children, with their kinds.
fn overlays(entry: &Entry) -> impl Iterator<Item = (&Node, Arc<Kind>)> {
    let reconcile = &entry.operator_box.reconcile;
    let blocks = [&reconcile.on_create, &reconcile.on_reconcile, &reconcile.on_delete.block];
    blocks.into_iter().flat_map(|block| &block.children).filter_map(|child| {
        let ChildForm::Shorthand(form) = child.form else { return None };
        Some((child.body.get(OVERLAY)?, built_in(&TypeRef::new(form.api_version(), form.kind()))?))
    })
}

pub(super) fn kind_of(manifest: &Node) -> Option<KindName> {
    let text = |key| manifest.get(key).and_then(Node::as_str);
    Some((&TypeRef::new(text("apiVersion")?, text("kind")?)).into())
}

pub(super) fn below(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

pub(super) fn no_such_field(kind: &Kind, path: &str, key: &str, parent: &Schema) -> Diagnostic {
    let warning = Diagnostic::new(
        Code::UnknownField,
        None,
        format!("the schema of {} has no `{path}`", kind.type_ref.kind),
    );
    suggest(warning.with_help("remove it, or check its indentation"), key, parent.field_names())
}

pub(super) fn type_mismatch(path: &str, wanted: &Shape, found: &str) -> Diagnostic {
    let wanted = wanted.described();
    Diagnostic::warning(Code::WrongType, None, format!("`{path}` must be {wanted}, but {found}"))
        .with_help(format!("give it {wanted}"))
}

pub(super) fn not_in_enum(schema: &Schema, path: &str, text: &str) -> Option<Diagnostic> {
    let message = format!("`{}` is not a value of `{path}`", json::shorten(text, 60));
    outside_enum(schema, text, Diagnostic::warning(Code::BadValue, None, message))
}

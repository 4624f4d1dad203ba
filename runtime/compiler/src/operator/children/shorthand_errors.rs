//! Finds the shorthand declarations that can never work, by expanding them before there is a CR.
//!
//! Each template is replaced by a placeholder. An error is reported only if none of its fields has a
//! template.

use std::collections::BTreeMap;

use orkestra_core::schema::{Schema, Shape, TypeRef, built_in};
use orkestra_core::shorthand::{self, OVERLAY};
use orkestra_katalog::model::{Child, ChildForm};
use orkestra_katalog::shorthand::{FieldError, Shorthand};
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind};
use orkestra_template::is_template;
use serde_json::Value;

use crate::expr::Compiler;

/// This is valid as text, as a number, as a boolean and as a list of one item.
const PLACEHOLDER: &str = "1";

pub(super) fn check_shorthand(compiler: &mut Compiler<'_>, child: &Child, profiles: &Value) {
    let ChildForm::Shorthand(form) = child.form else { return };
    let manifest = check_fields(compiler, child, form, profiles);
    check_overlay(compiler, child, form, manifest);
}

/// Returns the manifest, if the placeholders lead to one.
fn check_fields(
    compiler: &mut Compiler<'_>,
    child: &Child,
    form: Shorthand,
    profiles: &Value,
) -> Option<Value> {
    // If a profile has templates, an error could come from the profile instead of the declaration.
    let has_unknown_profile = shorthand::profile_fields(form).iter().any(|(path, class)| {
        follow(&child.body, &steps(path)).1 && profiles[class.key()].to_string().contains("{{")
    });
    if has_unknown_profile {
        return None;
    }
    let scope = shorthand::Context { cr_name: PLACEHOLDER, pod_owner: &BTreeMap::new(), profiles };
    let mut fields = with_placeholders(&child.body);
    // The blocks from which a key was removed. Its default now applies, so their errors may not be real.
    let mut altered: Vec<String> = Vec::new();
    loop {
        let problem = match shorthand::expand(form, fields.clone(), &scope) {
            Ok(manifest) => return Some(manifest),
            Err(problem) => problem,
        };
        let named = paths_of(&problem);
        let first = named.first().filter(|path| path.last() != Some(&"profile"))?;
        if altered.iter().any(|block| pointer(first).starts_with(block)) {
            return None;
        }
        if !named.iter().any(|path| is_templated(&child.body, path)) {
            report(compiler, child, &problem);
            return None;
        }
        // The placeholder may have caused the error. It is removed, so that the remaining fields are checked.
        let is_template_at = |end: &usize| follow(&child.body, &first[..*end]).0.as_str().is_some();
        let end = (1..first.len()).find(is_template_at).unwrap_or(first.len());
        let (key, parents) = first[..end].split_last()?;
        // An item of a list is not removed, because that would change the indexes of later items.
        let block = fields.pointer_mut(&pointer(parents)).and_then(Value::as_object_mut);
        block?.remove(*key)?;
        altered.extend((!parents.is_empty()).then(|| pointer(parents) + "/"));
    }
}

fn check_overlay(compiler: &mut Compiler<'_>, child: &Child, form: Shorthand, manifest: Option<Value>) {
    let kind = built_in(&TypeRef::new(form.api_version(), form.kind()));
    let Some((written, kind)) = child.body.get(OVERLAY).zip(kind) else { return };
    let overlay = fixed_values(written, &kind.schema);
    let merged = |mut manifest| {
        let problem = shorthand::apply_overlay(&kind, &mut manifest, overlay.clone()).err()?;
        (!is_templated(&child.body, &steps(&problem.field))).then_some(problem)
    };
    if let Some(problem) = shorthand::check_overlay(&kind, &overlay).err().or_else(|| merged(manifest?)) {
        report(compiler, child, &problem);
    }
}

/// An overlay with `""` for each template, and for each value of the wrong type, which the lints report.
fn fixed_values(node: &Node, schema: &Schema) -> Value {
    match (&node.kind, &schema.shape) {
        (NodeKind::Null, _) => Value::Null,
        (NodeKind::Scalar(scalar), _)
            if !is_template(&scalar.text) && schema.coerce(&mut scalar.value.clone()).is_ok() =>
        {
            scalar.value.clone()
        }
        (NodeKind::List(items), Shape::List(item)) => {
            items.iter().map(|node| fixed_values(node, item)).collect()
        }
        (NodeKind::Map(map), Shape::Object { .. }) => {
            let field = |key: &str| schema.field(key).unwrap_or(Schema::any());
            map.iter().map(|(key, node)| (key.value.clone(), fixed_values(node, field(key)))).collect()
        }
        _ => "".into(),
    }
}

fn report(compiler: &mut Compiler<'_>, child: &Child, problem: &FieldError) {
    let (node, _) = follow(&child.body, &steps(&problem.field));
    let span = if std::ptr::eq(node, &child.body) { child.span } else { node.span };
    compiler.report_if_complete(Diagnostic::new(Code::Shorthand, span, problem.message(false)));
}

fn with_placeholders(node: &Node) -> Value {
    match &node.kind {
        NodeKind::Null => Value::Null,
        NodeKind::Scalar(scalar) if is_template(&scalar.text) => PLACEHOLDER.into(),
        NodeKind::Scalar(scalar) => scalar.text.clone().into(),
        NodeKind::List(items) => items.iter().map(with_placeholders).collect(),
        NodeKind::Map(map) => {
            map.iter().map(|(key, node)| (key.value.clone(), with_placeholders(node))).collect()
        }
    }
}

fn steps(path: &str) -> Vec<&str> {
    path.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect()
}

/// The paths that an error may depend on, starting with that of its own field.
fn paths_of(error: &FieldError) -> Vec<Vec<&str>> {
    let first = steps(&error.field);
    let parent = first[..first.len().saturating_sub(1)].to_vec();
    let related = error.related.iter().map(|path| steps(path));
    [first].into_iter().chain(related.flat_map(|path| [[&parent[..], &path].concat(), path])).collect()
}

/// The deepest node that exists along a path, and whether it is at the end of the path.
fn follow<'a>(mut node: &'a Node, path: &[&str]) -> (&'a Node, bool) {
    for step in path {
        let item = || node.as_list()?.get(step.parse::<usize>().ok()?);
        let Some(next) = node.get(step).or_else(item) else { return (node, false) };
        node = next;
    }
    (node, true)
}

/// Whether there is a template at a path, above it or below it.
fn is_templated(body: &Node, path: &[&str]) -> bool {
    fn holds_template(node: &Node) -> bool {
        match &node.kind {
            NodeKind::Null => false,
            NodeKind::Scalar(scalar) => is_template(&scalar.text),
            NodeKind::List(items) => items.iter().any(holds_template),
            NodeKind::Map(map) => map.values().any(holds_template),
        }
    }
    let (node, is_end) = follow(body, path);
    (is_end || node.as_str().is_some()) && holds_template(node)
}

fn pointer(path: &[&str]) -> String {
    path.iter().flat_map(|step| ["/", step]).collect()
}

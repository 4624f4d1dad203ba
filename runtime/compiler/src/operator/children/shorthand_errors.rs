//! Finds the shorthand declarations that can never work, by expanding them before there is a CR.
//!
//! Each template is replaced by a placeholder. An error is reported only if none of its fields has a
//! template.

use std::collections::BTreeMap;

use orkestra_core::shorthand;
use orkestra_katalog::model::{Child, ChildForm};
use orkestra_katalog::shorthand::FieldError;
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind};
use orkestra_template::is_template;
use serde_json::Value;

use crate::expr::Compiler;

/// This is valid as text, as a number, as a boolean and as a list of one item.
const PLACEHOLDER: &str = "1";

pub(super) fn check_shorthand(compiler: &mut Compiler<'_>, child: &Child, profiles: &Value) {
    let ChildForm::Shorthand(form) = child.form else { return };
    // If a profile has templates, an error could come from the profile instead of the declaration.
    let has_unknown_profile = shorthand::profile_fields(form).iter().any(|(path, class)| {
        follow(&child.body, &steps(path)).1 && profiles[class.key()].to_string().contains("{{")
    });
    if has_unknown_profile {
        return;
    }
    let scope = shorthand::Context { cr_name: PLACEHOLDER, pod_owner: &BTreeMap::new(), profiles };
    let mut fields = with_placeholders(&child.body);
    // The blocks from which a key was removed. Its default now applies, so their errors may not be real.
    let mut altered: Vec<String> = Vec::new();
    while let Err(problem) = shorthand::expand(form, fields.clone(), &scope) {
        let named = paths_of(&problem);
        let Some(first) = named.first().filter(|path| path.last() != Some(&"profile")) else { return };
        if altered.iter().any(|block| pointer(first).starts_with(block)) {
            return;
        }
        if !named.iter().any(|path| is_templated(&child.body, path)) {
            let span = Some(follow(&child.body, first).0).filter(|node| !std::ptr::eq(*node, &child.body));
            let message = problem.message(false);
            let error = Diagnostic::new(Code::Shorthand, span.map_or(child.span, |node| node.span), message);
            return compiler.report_if_complete(error);
        }
        // The placeholder may have caused the error. It is removed, so that the remaining fields are checked.
        let is_template_at = |end: &usize| follow(&child.body, &first[..*end]).0.as_str().is_some();
        let end = (1..first.len()).find(is_template_at).unwrap_or(first.len());
        let Some((key, parents)) = first[..end].split_last() else { return };
        // An item of a list is not removed, because that would change the indexes of later items.
        let block = fields.pointer_mut(&pointer(parents)).and_then(Value::as_object_mut);
        if block.and_then(|block| block.remove(*key)).is_none() {
            return;
        }
        altered.extend((!parents.is_empty()).then(|| pointer(parents) + "/"));
    }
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

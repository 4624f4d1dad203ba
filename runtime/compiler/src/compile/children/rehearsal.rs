//! Finds the shorthand entries that can never work, by expanding them before there is a CR.
//!
//! Each template is replaced by a stand-in. An error counts only if no field that it names has a template.

use std::collections::BTreeMap;

use orkestra_core::shorthand;
use orkestra_katalog::model::{Child, ChildForm};
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind};
use orkestra_template::is_template;
use serde_json::Value;

use super::Nursery;

/// It passes for text, a number, a boolean and a list of one.
const STAND_IN: &str = "1";

impl Nursery<'_, '_> {
    pub(super) fn rehearse(&mut self, child: &Child) {
        let ChildForm::Shorthand(form) = child.form else { return };
        // What a profile with templates fills in cannot be told from what the entry says.
        let has_unknown_profile = shorthand::profile_fields(form).iter().any(|(path, class)| {
            follow(&child.body, &steps(path)).1 && self.profiles[class.key()].to_string().contains("{{")
        });
        if has_unknown_profile {
            return;
        }
        let scope =
            shorthand::Context { cr_name: STAND_IN, pod_owner: &BTreeMap::new(), profiles: &self.profiles };
        let mut fields = with_stand_ins(&child.body);
        // Blocks that have lost a key, whose default the template may not give.
        let mut altered: Vec<String> = Vec::new();
        while let Err(problem) = shorthand::expand(form, fields.clone(), &scope) {
            let named = fields_named(&problem);
            let Some(first) = named.first().filter(|path| path.last() != Some(&"profile")) else { return };
            if altered.iter().any(|block| pointer(first).starts_with(block)) {
                return;
            }
            if !named.iter().any(|path| is_templated(&child.body, path)) {
                let span =
                    Some(follow(&child.body, first).0).filter(|node| !std::ptr::eq(*node, &child.body));
                let message = problem.replace(" or rendered empty", " or empty");
                let error =
                    Diagnostic::new(Code::Shorthand, span.map_or(child.span, |node| node.span), message);
                return self.compiler.report_dangling(error);
            }
            // The stand-in may be at fault. Without it, the fields behind it get their turn.
            let is_template_at = |end: &usize| follow(&child.body, &first[..*end]).0.as_str().is_some();
            let end = (1..first.len()).find(is_template_at).unwrap_or(first.len());
            let Some((key, parents)) = first[..end].split_last() else { return };
            // An item of a list stays, since those behind it would change their places.
            let block = fields.pointer_mut(&pointer(parents)).and_then(Value::as_object_mut);
            if block.and_then(|block| block.remove(*key)).is_none() {
                return;
            }
            altered.extend((!parents.is_empty()).then(|| pointer(parents) + "/"));
        }
    }
}

fn with_stand_ins(node: &Node) -> Value {
    match &node.kind {
        NodeKind::Null => Value::Null,
        NodeKind::Scalar(scalar) if is_template(&scalar.text) => STAND_IN.into(),
        NodeKind::Scalar(scalar) => scalar.text.clone().into(),
        NodeKind::List(items) => items.iter().map(with_stand_ins).collect(),
        NodeKind::Map(map) => {
            map.iter().map(|(key, node)| (key.value.clone(), with_stand_ins(node))).collect()
        }
    }
}

fn steps(path: &str) -> Vec<&str> {
    path.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect()
}

/// The paths that an error may mean. It spells the first out; a later one is beside that, or at the top.
fn fields_named(problem: &str) -> Vec<Vec<&str>> {
    let mut quoted =
        problem.split('`').skip(1).step_by(2).filter_map(|text| text.split(':').next()).map(steps);
    let Some(first) = quoted.next() else { return Vec::new() };
    let parent = first[..first.len().saturating_sub(1)].to_vec();
    [first].into_iter().chain(quoted.flat_map(|path| [[&parent[..], &path].concat(), path])).collect()
}

/// The last node on a path, and whether it is the path's end.
fn follow<'a>(mut node: &'a Node, path: &[&str]) -> (&'a Node, bool) {
    for step in path {
        let item = || node.as_list()?.get(step.parse::<usize>().ok()?);
        let Some(next) = node.get(step).or_else(item) else { return (node, false) };
        node = next;
    }
    (node, true)
}

/// Whether a template stands at a path, above it or below it.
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

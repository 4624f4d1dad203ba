//! Converts ("folds") the two older layouts of a Katalog into the newest.

use crate::diagnostic::excerpt;
use crate::report::Report;
use crate::{Code, Diagnostic, Map, Node, NodeKind, Span, Text};

/// Keys of an entry, and the block below the entry that they move to.
const ENTRY_MOVES: &[(&[&str], &[&str])] = &[
    (&["workers", "resync", "queue", "normalize", "imports", "forceConflict"], &["operatorBox", "reconcile"]),
    (&["validation", "mutation", "webhooks", "conversion"], &["admission"]),
    (
        &[
            "restrictedNamespaces",
            "allowedNamespaces",
            "deletionProtection",
            "removeFinalizers",
            "ignoreStatusPatch",
            "ignoreObservedGeneration",
        ],
        &["operatorBox", "runtime"],
    ),
];

/// Keys of `operatorBox`, and the block below it that they move to.
const BOX_MOVES: &[(&[&str], &[&str])] = &[
    (&["onCreate", "onReconcile", "onDelete", "default"], &["reconcile"]),
    (&["status"], &["emit"]),
    (&["cross", "watch"], &["observe"]),
    (&["finalizers"], &["runtime"]),
];

const GATE_MOVES: &[(&[&str], &[&str])] = &[(&["when", "or", "anyOf"], &["reconcileGate"])];

/// Published files shorten these operators as they do `gt` and `lt`.
const OPERATOR_SPELLINGS: [(&str, &str); 3] = [("eq", "equals"), ("ne", "notEquals"), ("neq", "notEquals")];

/// Folds the top level of a Katalog or a Motif.
pub(crate) fn fold_document(document: &mut Node, report: &mut Report) {
    if let Some(notes) = document.get_mut("notes").filter(|notes| notes.as_list().is_some()) {
        let span = notes.span;
        *notes = single("functions", std::mem::take(notes), span);
    }
    if let Some((key, deprecation)) =
        document.get_mut("metadata").and_then(|metadata| metadata.take("deprecation"))
    {
        put(document, &["lifecycle"], key, deprecation, report);
    }
}

/// Folds one entry of `spec.crds`.
pub(crate) fn fold_entry(entry: &mut Node, report: &mut Report) {
    apply(entry, ENTRY_MOVES, report);
    let Some(operator_box) = entry.get_mut("operatorBox") else { return };
    if let Some((mut key, reconciler)) = operator_box.take("reconciler") {
        match reconciler.kind {
            NodeKind::Map(map) => {
                map.into_iter()
                    .for_each(|(key, value)| put(operator_box, &["reconcile"], key, value, report));
            }
            _ => {
                key.value = "reconcile".to_owned();
                put(operator_box, &[], key, reconciler, report);
            }
        }
    }
    for block in ["onCreate", "onReconcile"] {
        for form in ["configMaps", "secrets"] {
            operator_box.each_at(&[block, form, "*", "data"], &mut |data| {
                _ = report.in_older_layout.insert(data.span)
            });
        }
    }
    apply(operator_box, BOX_MOVES, report);
    if let Some(pre_reconcile) = operator_box.get_mut("preReconcile") {
        apply(pre_reconcile, GATE_MOVES, report);
    }
}

/// In the older layouts a status field without conditions is written only after a success.
pub(crate) fn fold_old_status(status: &mut Node, report: &mut Report) {
    status.each_at(&["fields", "*"], &mut |field| {
        report.in_older_layout.extend(field.get("path").map(|path| path.span));
        let is_set = |key| field.get(key).is_some_and(|node| !node.is_null() && node.as_list() != Some(&[]));
        let span = field.span;
        if !["on", "when", "or", "anyOf"].into_iter().any(is_set)
            && let Some(field) = field.as_map_mut()
        {
            field.insert(Text::new("on", span), Node::string("success", span));
        }
    });
}

/// Converts the older spellings inside a block of the format. `takes` says whether the block has a given key.
///
/// The checker calls this, because only it can tell such a block from a free-form manifest.
pub(crate) fn fold_spellings(block: &mut Map<Node>, takes: impl Fn(&str) -> bool, report: &mut Report) {
    if takes("or")
        && let Some((key, value)) = block.shift_remove_entry("anyOf")
    {
        insert(block, Text::new("or", key.span), value, report);
    }
    if takes("equals")
        && let Some(operator) = block.get_mut("operator")
        && let Some((_, name)) = OPERATOR_SPELLINGS.iter().find(|(short, _)| operator.as_str() == Some(short))
    {
        *operator = Node::string(*name, operator.span);
    }
    if takes("protocol")
        && takes("endpoint")
        && let Some((key, value)) = block.shift_remove_entry("type")
    {
        insert(block, Text::new("protocol", key.span), value, report);
    }
    for key in ["labels", "annotations"].into_iter().filter(|key| takes(key)) {
        if let Some(node) = block.get_mut(key) {
            pairs_to_map(node, report);
        }
    }
    // A literal empty list means no restriction. Only a template that renders an empty list is a mistake.
    if takes("resourceNames") && block.get("resourceNames").and_then(Node::as_list) == Some(&[]) {
        block.shift_remove("resourceNames");
    }
    // Only a container has an `image`; the `env` of `auth` is a name.
    if takes("image")
        && let Some(env) = block.get_mut("env")
        && let Some(variables) = env.as_map_mut().map(std::mem::take)
    {
        env.kind = NodeKind::List(variables.into_iter().map(|(name, value)| variable(name, value)).collect());
    }
}

fn apply(block: &mut Node, moves: &[(&[&str], &[&str])], report: &mut Report) {
    for (keys, target) in moves {
        for key in *keys {
            if let Some((key, value)) = block.take(key) {
                put(block, target, key, value, report);
            }
        }
    }
}

/// Sets a key in the block at `path`, and creates the blocks on the way. A block that is not a map is left
/// for the checker to report.
fn put(block: &mut Node, path: &[&str], key: Text, value: Node, report: &mut Report) {
    if block.is_null() {
        *block = Node::map(Map::new(), key.span);
    }
    let Some(map) = block.as_map_mut() else { return };
    match path {
        [] => insert(map, key, value, report),
        [next, rest @ ..] => {
            put(map.entry(Text::new(*next, key.span)).or_default(), rest, key, value, report)
        }
    }
}

fn insert(map: &mut Map<Node>, key: Text, value: Node, report: &mut Report) {
    match map.get_key_value(&key) {
        _ if value.is_null() => {}
        Some((other, existing)) if !existing.is_null() => report.add_with(|sources| {
            let message = format!("`{}` is set twice, in two layouts", excerpt(&key));
            let help = format!("it is also set at {}; keep one of the two", sources.location(other.span));
            Diagnostic::new(Code::LayoutConflict, key.span, message).with_help(help)
        }),
        _ => {
            map.insert(key, value);
        }
    }
}

fn single(key: &str, value: Node, span: Span) -> Node {
    Node::map(Map::from([(Text::new(key, span), value)]), span)
}

/// `[{key: a, value: b}]` becomes `{a: b}`. Any other list is left to the checker.
fn pairs_to_map(node: &mut Node, report: &mut Report) {
    let pair = |item: &Node| {
        let is_pair = item.as_map()?.keys().all(|key| matches!(key.as_str(), "key" | "value"));
        let value = item.get("value").cloned().unwrap_or_else(|| Node::string("", item.span));
        Some((item.get("key")?.as_text()?, value)).filter(|_| is_pair)
    };
    let Some(pairs) = node.as_list().and_then(|items| items.iter().map(pair).collect::<Option<Vec<_>>>())
    else {
        return;
    };
    let mut map = Map::<Node>::new();
    for (key, value) in pairs {
        match map.get_key_value(&key) {
            Some((first, _)) => {
                report.add_with(|sources| crate::yaml::duplicate_key(first.span, &key, sources))
            }
            None => {
                map.insert(key, value);
            }
        }
    }
    node.kind = NodeKind::Map(map);
}

/// `NAME: {value: x}` becomes `{name: NAME, value: x}`.
fn variable(name: Text, value: Node) -> Node {
    let span = name.span;
    let is_reference = value.get("secretKeyRef").is_some() || value.get("configMapKeyRef").is_some();
    let mut variable = Map::from([(Text::new("name", span), Node::string(name.value, span))]);
    match value.kind {
        NodeKind::Map(keys) if !is_reference => variable.extend(keys),
        _ => variable.extend([(Text::new(if is_reference { "valueFrom" } else { "value" }, span), value)]),
    }
    Node::map(variable, span)
}

//! Loads a Komposer, which imports Katalogs and can override their entries.

use std::collections::HashSet;

use super::build::{build, build_katalog};
use super::header::{self, Kind};
use super::include;
use crate::check::unsupported;
use crate::model::{Katalog, override_by_name};
use crate::report::Report;
use crate::{Code, Diagnostic, Node, NodeKind, Text, did_you_mean, yaml};

/// An override appends to these lists. It replaces any other list.
const APPENDED_LISTS: [&str; 2] = ["restrictedNamespaces", "allowedNamespaces"];

/// Returns the imported Katalogs. If the Komposer has entries that override nothing, a Katalog of those
/// follows.
pub(super) fn compose(mut document: Node, report: &mut Report) -> Vec<Katalog> {
    let errors = report.errors();
    let mut katalogs = Vec::new();
    let mut overridden = HashSet::new();
    let (own_security, mut inherited) = (document.get("security").cloned(), Node::default());
    for path in imported_paths(&document) {
        for mut imported in read(&path, report) {
            let errors = report.errors();
            if header::read(&mut imported, &[Kind::Katalog], report).is_none() {
                continue;
            }
            include::fold_katalog(&mut imported, report);
            apply_override(&mut inherited, imported.get("security").cloned().unwrap_or_default(), "");
            override_security(&mut imported, own_security.clone());
            for (name, entry) in entries(&mut imported).into_iter().flatten() {
                if let Some(own) = entries(&mut document).and_then(|own| own.get_mut(name)) {
                    apply_override(entry, std::mem::take(own), name);
                    overridden.insert(name.clone());
                }
            }
            katalogs.extend(build_katalog(imported, errors, report));
        }
    }
    if let Some(top) = document.as_map_mut() {
        top.insert(Text::new("security", inherited.span), inherited);
    }
    override_security(&mut document, own_security);
    if let Some(own) = entries(&mut document) {
        own.retain(|name, _| !overridden.contains(name));
    }
    let own =
        if katalogs.is_empty() { build_katalog(document, errors, report) } else { build(document, report) };
    let Some(own) = own else { return katalogs };
    warn_of_misspelt_overrides(&own, &katalogs, report);
    katalogs.iter_mut().for_each(|katalog| share(&own, katalog));
    katalogs.extend(Some(own).filter(|own| !own.spec.crds.is_empty()));
    katalogs
}

fn entries(document: &mut Node) -> Option<&mut crate::Map<Node>> {
    document.get_mut("spec")?.get_mut("crds")?.as_map_mut()
}

fn override_security(document: &mut Node, over: Option<Node>) {
    if let Some((top, over)) = document.as_map_mut().zip(over) {
        apply_override(top.entry(Text::new("security", over.span)).or_default(), over, "");
    }
}

/// What is not a path here is left for the checker to report.
fn imported_paths(document: &Node) -> Vec<Text> {
    let Some(files) = document.get("imports").and_then(|imports| imports.get("files")) else {
        return Vec::new();
    };
    files.as_list().unwrap_or(std::slice::from_ref(files)).iter().filter_map(Node::as_text).collect()
}

fn read(written: &Text, report: &mut Report) -> Vec<Node> {
    if written.contains("://") {
        report.add(unsupported(
            "importing from a URL",
            written.span,
            "download the Katalog, and give its path",
        ));
        return Vec::new();
    }
    if report.budget.is_spent() {
        return Vec::new();
    }
    let path = report.sources.resolve(written.as_str(), written.span);
    let documents = yaml::read(&path, Some(written.span), report);
    if documents.as_ref().is_some_and(Vec::is_empty) {
        report.add(header::empty_file(&path, Some(written.span)));
    }
    documents.unwrap_or_default()
}

/// Maps merge key by key; anything else is replaced.
fn apply_override(base: &mut Node, over: Node, key: &str) {
    match (&mut base.kind, over.kind) {
        (_, NodeKind::Null) => {}
        (NodeKind::Map(base), NodeKind::Map(over)) => {
            for (key, value) in over {
                apply_override(base.entry(key.clone()).or_default(), value, &key);
            }
        }
        (NodeKind::List(_) | NodeKind::Scalar(_), kind) if APPENDED_LISTS.contains(&key) => {
            let items = |node: Node| match node.kind {
                NodeKind::List(items) => items,
                _ => vec![node],
            };
            let both = [std::mem::take(base), Node { kind, span: over.span }];
            *base = Node::list(both.into_iter().flat_map(items).collect(), over.span);
        }
        (_, kind) => *base = Node { kind, span: over.span },
    }
}

/// An override with a misspelt name would otherwise silently become an operator of its own.
fn warn_of_misspelt_overrides(own: &Katalog, imported: &[Katalog], report: &mut Report) {
    const MAX_COMPARED: usize = 200;
    let typeless =
        own.spec.crds.iter().filter(|(_, entry)| entry.crd_file.is_none() && entry.api_types.kind.is_none());
    for (name, _) in typeless.take(MAX_COMPARED) {
        let names = imported.iter().flat_map(|katalog| katalog.spec.crds.keys()).map(|name| name.as_str());
        if let Some(similar) = did_you_mean(name, names.take(MAX_COMPARED)) {
            report.add(
                Diagnostic::new(
                    Code::UnknownEntry,
                    name.span,
                    format!("`{name}` overrides no imported entry"),
                )
                .with_help(format!("did you mean `{similar}`?")),
            );
        }
    }
}

/// Overrides may use the Komposer's inputs, functions and profiles, so each imported Katalog receives them.
/// Where names clash, the Komposer's win.
fn share(own: &Katalog, katalog: &mut Katalog) {
    override_by_name(&mut katalog.inputs, &own.inputs, |input| &input.name);
    override_by_name(&mut katalog.notes.functions, &own.notes.functions, |note| &note.name);
    katalog.profiles.override_with(&own.profiles);
    if katalog.spec.finalizers.is_empty() {
        katalog.spec.finalizers.clone_from(&own.spec.finalizers);
    }
}

//! A Komposer: imported Katalogs, with its own entries laid over theirs.

use std::collections::HashSet;

use super::header::{self, Kind};
use super::{build, build_katalog, include};
use crate::check::unsupported;
use crate::model::{Katalog, Profiles};
use crate::report::Report;
use crate::{Code, Diagnostic, Node, NodeKind, Text, did_you_mean, yaml};

/// Lists that an override adds to, where it replaces any other.
const ADDED_UP: [&str; 2] = ["restrictedNamespaces", "allowedNamespaces"];

/// The imported Katalogs, then one of the Komposer's entries that override nothing, if there are any.
pub(super) fn compose(mut document: Node, report: &mut Report) -> Vec<Katalog> {
    let errors = report.errors();
    let mut katalogs = Vec::new();
    let mut overridden = HashSet::new();
    for path in imported_paths(&document) {
        for mut imported in read(&path, report) {
            let errors = report.errors();
            if header::read(&mut imported, &[Kind::Katalog], report).is_none() {
                continue;
            }
            include::fold_katalog(&mut imported, report);
            for (name, entry) in entries(&mut imported).into_iter().flatten() {
                if let Some(own) = entries(&mut document).and_then(|own| own.get_mut(name)) {
                    lay_over(entry, std::mem::take(own), name);
                    overridden.insert(name.clone());
                }
            }
            katalogs.extend(build_katalog(imported, errors, report));
        }
    }
    if let Some(own) = entries(&mut document) {
        own.retain(|name, _| !overridden.contains(name));
    }
    let own =
        if katalogs.is_empty() { build_katalog(document, errors, report) } else { build(document, report) };
    let Some(own) = own else { return katalogs };
    warn_of_near_misses(&own, &katalogs, report);
    katalogs.iter_mut().for_each(|katalog| share(&own, katalog));
    katalogs.extend(Some(own).filter(|own| !own.spec.crds.is_empty()));
    katalogs
}

fn entries(document: &mut Node) -> Option<&mut crate::Map<Node>> {
    document.get_mut("spec")?.get_mut("crds")?.as_map_mut()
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
fn lay_over(base: &mut Node, over: Node, key: &str) {
    match (&mut base.kind, over.kind) {
        (_, NodeKind::Null) => {}
        (NodeKind::Map(base), NodeKind::Map(over)) => {
            for (key, value) in over {
                lay_over(base.entry(key.clone()).or_default(), value, &key);
            }
        }
        (NodeKind::List(_) | NodeKind::Scalar(_), kind) if ADDED_UP.contains(&key) => {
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

/// An override with a misspelt name would otherwise pass for an operator of its own.
fn warn_of_near_misses(own: &Katalog, imported: &[Katalog], report: &mut Report) {
    const MOST_COMPARED: usize = 200;
    let typeless =
        own.spec.crds.iter().filter(|(_, entry)| entry.crd_file.is_none() && entry.api_types.kind.is_none());
    for (name, _) in typeless.take(MOST_COMPARED) {
        let names = imported.iter().flat_map(|katalog| katalog.spec.crds.keys()).map(|name| name.as_str());
        if let Some(similar) = did_you_mean(name, names.take(MOST_COMPARED)) {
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

/// Overrides may use what the Komposer declares, so each imported Katalog gets that too. Its names win.
fn share(own: &Katalog, katalog: &mut Katalog) {
    shadow(&mut katalog.inputs, &own.inputs, |input| &input.name);
    shadow(&mut katalog.notes.functions, &own.notes.functions, |note| &note.name);
    share_profiles(&own.profiles, &mut katalog.profiles);
    if katalog.spec.finalizers.is_empty() {
        katalog.spec.finalizers.clone_from(&own.spec.finalizers);
    }
}

/// Adds `own` to `profiles`, in place of any of the same name.
pub(super) fn share_profiles(own: &Profiles, profiles: &mut Profiles) {
    macro_rules! classes {
        ($($class:ident)*) => { $(shadow(&mut profiles.$class, &own.$class, |profile| &profile.name);)* };
    }
    classes! {
        reconciler resources probes container_security pod_security rolling_update hpa pdb network_policies
        resource_quotas limit_ranges
    }
}

fn shadow<T: Clone>(items: &mut Vec<T>, over: &[T], name: impl Fn(&T) -> &Text) {
    let names: HashSet<&Text> = over.iter().map(&name).collect();
    items.retain(|item| !names.contains(name(item)));
    items.extend_from_slice(over);
}

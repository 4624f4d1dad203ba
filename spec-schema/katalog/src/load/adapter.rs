//! Loads the adapters of `orkestra scan`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::header::{self, Kind};
use crate::check::decode_checked;
use crate::diagnostic::excerpt;
use crate::limits::Budget;
use crate::model::adapter::{AdaptedKind, Adapter};
use crate::report::Report;
use crate::{Code, Diagnostic, Node, Sources, Text, check, is_dns_subdomain, yaml};

/// The result of loading adapters. If there are errors, the adapters can be checked further but must not be
/// used.
#[derive(Clone, Debug)]
pub struct Adapters {
    /// The adapters that were given as text.
    pub embedded: Vec<Adapter>,
    /// The adapters that were read from files.
    pub given: Vec<Adapter>,
    /// The files that were read.
    pub sources: Sources,
    /// Every problem, in file order.
    pub diagnostics: Vec<Diagnostic>,
}

/// Loads `kind: Adapter` documents from texts, each with a name for messages, and from files.
pub fn load_adapters(texts: &[(&str, &str)], paths: &[PathBuf]) -> Adapters {
    let mut report = Report::default();
    let (mut embedded, mut given) = (Vec::new(), Vec::new());
    for (name, text) in texts {
        let documents = yaml::parse(Path::new(name), text, None, &mut report);
        embedded.extend(documents.into_iter().flatten().filter_map(|document| build(document, &mut report)));
    }
    for path in paths.iter().collect::<IndexSet<_>>() {
        report.budget = Budget::default();
        let Some(documents) = yaml::read(path, None, &mut report) else { continue };
        if documents.is_empty() {
            let empty = header::empty_file(path, None);
            report.add(empty.with_help("an adapter lists its operator's kinds under `spec.kinds`"));
        }
        given.extend(documents.into_iter().filter_map(|document| build(document, &mut report)));
    }
    let mut names = HashSet::<&Text>::new();
    for name in given.iter().filter_map(|adapter| adapter.metadata.name.as_ref()) {
        if let Some(first) = names.replace(name) {
            let message = format!("two adapters are named `{}`", excerpt(name));
            let help = format!("the other is at {}; rename one", report.sources.location(first.span));
            report.add(Diagnostic::new(Code::DuplicateEntry, name.span, message).with_help(help));
        }
    }
    let (sources, diagnostics) = report.finish();
    Adapters { embedded, given, sources, diagnostics }
}

fn build(mut document: Node, report: &mut Report) -> Option<Adapter> {
    let errors = report.errors();
    header::read(&mut document, &[Kind::Adapter], report)?;
    check::check_adapter(&mut document, report);
    let adapter: Adapter = decode_checked(&document, report)?;
    if report.errors() == errors {
        let lacks = |key: &str, what: &str| {
            let span = document.get(key).map_or(document.span, |node| node.span);
            Diagnostic::new(Code::MissingKey, span, format!("this adapter has no {what}"))
        };
        if adapter.metadata.name.as_ref().is_none_or(|name| name.trim().is_empty()) {
            report.add(lacks("metadata", "name").with_help("put the operator's name in `metadata.name`"));
        }
        if adapter.spec.kinds.is_empty() {
            report.add(lacks("spec", "kinds").with_help("list one under `spec.kinds`"));
        }
    }
    let mut seen = HashSet::new();
    for kind in &adapter.spec.kinds {
        check_names(kind, report);
        if !seen.insert((&kind.group, &kind.plural)) {
            let message = format!("this adapter lists `{}` twice", excerpt(&kind.plural));
            let twice = Diagnostic::new(Code::DuplicateEntry, kind.plural.span, message);
            report.add(twice.with_help("put all its rules in one item"));
        }
    }
    Some(adapter)
}

/// An invalid name would be reported as "not installed", and a `*` would widen the printed role.
fn check_names(AdaptedKind { group, version, kind, plural, .. }: &AdaptedKind, report: &mut Report) {
    let is_label = |name: &str| is_dns_subdomain(name) && !name.contains('.');
    let is_kind = is_label(&kind.to_ascii_lowercase());
    let mut check = |name: &Text, is_valid: bool, what: &str, help: &str| {
        if !is_valid {
            let message = format!("`{}` is not {what}", excerpt(name));
            report.add(Diagnostic::new(Code::BadName, name.span, message).with_help(help));
        }
    };
    let is_group = group.is_empty() || is_dns_subdomain(group);
    check(group, is_group, "an API group", "write it as in `cert-manager.io`, without the version");
    check(kind, is_kind, "a kind", "write it as in `Certificate`");
    check(plural, is_label(plural), "a plural", "write it in lower case, as in `certificates`");
    if let Some(version) = version {
        check(version, is_label(version), "a version", "write it as in `v1`, without the group");
    }
}

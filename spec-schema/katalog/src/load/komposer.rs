//! Loads a Komposer, which imports Katalogs and other Komposers, and can override their entries.

use std::collections::HashSet;
use std::path::PathBuf;

use super::build::{build, build_katalog};
use super::header::{self, Kind};
use super::{include, locate};
use crate::limits::MAX_NESTING;
use crate::model::{Katalog, KomposerImports, override_by_name};
use crate::report::Report;
use crate::{Code, Diagnostic, Map, Node, NodeKind, Span, Text, check, did_you_mean, yaml};

/// An override appends to these lists. It replaces any other list.
const APPENDED_LISTS: [&str; 2] = ["restrictedNamespaces", "allowedNamespaces"];

/// A Katalog that the Komposers further out may still override.
struct Part {
    document: Node,
    /// Whether reading it gave an error, which may be why it has no entries.
    has_errors: bool,
    /// The Komposers that it came through, the innermost first, each without its entries.
    importers: Vec<Katalog>,
    /// Whether it has a Komposer's own entries.
    is_komposer: bool,
}

/// Returns the imported Katalogs. The entries of a Komposer that override nothing follow its imports, as a
/// Katalog of their own.
pub(super) fn compose(document: Node, report: &mut Report) -> Vec<Katalog> {
    let chain = vec![report.sources.identity(report.sources.path(document.span.file))];
    let parts = Composer { report, chain }.parts(document);
    let mut katalogs = Vec::new();
    for Part { document, has_errors, importers, is_komposer } in parts {
        let built = if has_errors {
            build(document, report)
        } else {
            build_katalog(document, report.errors(), report)
        };
        let Some(mut katalog) = built else { continue };
        if is_komposer {
            warn_of_misspelt_overrides(&katalog, &katalogs, report);
        }
        importers.iter().for_each(|importer| share(importer, &mut katalog));
        katalogs.push(katalog);
    }
    katalogs
}

struct Composer<'a> {
    report: &'a mut Report,
    /// The Komposers that are being read, the outermost first.
    chain: Vec<PathBuf>,
}

impl Composer<'_> {
    fn parts(&mut self, mut document: Node) -> Vec<Part> {
        let errors = self.report.errors();
        let mut parts = self.imported(&mut document);
        let mut overridden = HashSet::new();
        let (own_security, mut inherited) = (document.get("security").cloned(), Node::default());
        for Part { document: imported, .. } in &mut parts {
            apply_override(&mut inherited, imported.get("security").cloned().unwrap_or_default(), "");
            override_security(imported, own_security.clone());
            for (name, entry) in entries(imported).into_iter().flatten() {
                if let Some(own) = entries(&mut document).and_then(|own| own.get_mut(name)) {
                    apply_override(entry, std::mem::take(own), name);
                    overridden.insert(name.clone());
                }
            }
        }
        if let Some(top) = document.as_map_mut() {
            top.insert(Text::new("security", inherited.span), inherited);
        }
        override_security(&mut document, own_security);
        let has_errors = self.report.errors() > errors;
        let mut own = entries(&mut document).map(std::mem::take).unwrap_or_default();
        own.retain(|name, _| !overridden.contains(name));
        if let Some(importer) = build(document.clone(), self.report) {
            parts.iter_mut().for_each(|part| part.importers.push(importer.clone()));
        }
        if parts.is_empty() || !own.is_empty() {
            entries(&mut document).into_iter().for_each(|entries| entries.append(&mut own));
            parts.push(Part { document, has_errors, importers: Vec::new(), is_komposer: true });
        }
        parts
    }

    /// Takes `imports` out of a Komposer, and reads them.
    fn imported(&mut self, document: &mut Node) -> Vec<Part> {
        let mut alone = Node::map(Map::from_iter(document.take("imports")), document.span);
        check::check_katalog(&mut alone, self.report);
        let declared = check::decode_checked::<Katalog>(&alone, self.report).unwrap_or_default();
        let KomposerImports { registry, files } = declared.imports;
        let mut parts = Vec::new();
        for import in &registry {
            let path = locate::katalog_artifact(import, self.report);
            parts.extend(path.into_iter().flat_map(|path| self.read(path, import.url.span)));
        }
        for import in &files {
            let path = locate::katalog_file(import, self.report);
            parts.extend(path.into_iter().flat_map(|path| self.read(path, import.url.span)));
        }
        parts
    }

    fn read(&mut self, path: PathBuf, wanted_at: Span) -> Vec<Part> {
        let identity = self.report.sources.identity(&path);
        if self.chain.contains(&identity) {
            let error = Diagnostic::new(
                Code::IncludeCycle,
                wanted_at,
                format!("`{}` imports itself", path.display()),
            );
            self.report.add(error.with_help("remove this import, which closes the cycle"));
            return Vec::new();
        }
        if self.chain.len() == MAX_NESTING {
            let message = format!("imports go deeper than the nesting limit of {MAX_NESTING} levels");
            self.report.add(
                Diagnostic::new(Code::Limit, wanted_at, message).with_help("join some of the Komposers"),
            );
            return Vec::new();
        }
        let Some(documents) = yaml::read(&path, Some(wanted_at), self.report) else { return Vec::new() };
        if documents.is_empty() {
            self.report.add(header::empty_file(&path, Some(wanted_at)));
        }
        self.chain.push(identity);
        let mut parts = Vec::new();
        for mut document in documents {
            let errors = self.report.errors();
            let Some(kind) = header::read(&mut document, &[Kind::Katalog, Kind::Komposer], self.report)
            else {
                continue;
            };
            include::fold_katalog(&mut document, self.report);
            match kind {
                Kind::Komposer => parts.extend(self.parts(document)),
                _ => parts.push(Part {
                    document,
                    has_errors: self.report.errors() > errors,
                    importers: Vec::new(),
                    is_komposer: false,
                }),
            }
        }
        self.chain.pop();
        parts
    }
}

fn entries(document: &mut Node) -> Option<&mut crate::Map<Node>> {
    document.get_mut("spec")?.get_mut("crds")?.as_map_mut()
}

fn override_security(document: &mut Node, over: Option<Node>) {
    if let Some((top, over)) = document.as_map_mut().zip(over) {
        apply_override(top.entry(Text::new("security", over.span)).or_default(), over, "");
    }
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
    katalog.importers.push(own.header());
    for entry in katalog.spec.crds.values_mut() {
        entry.cross_access = entry.cross_access.or(own.cross_access);
    }
    if katalog.spec.finalizers.is_empty() {
        katalog.spec.finalizers.clone_from(&own.spec.finalizers);
    }
}

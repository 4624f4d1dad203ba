//! Builds the model of one Katalog from its document, once that is in the newest layout.

use serde_json::Value;

use super::{chart, locate, manifests, motif};
use crate::model::{Block, ChildForm, Entry, FilePath, Katalog, NamespaceProtection, Runtime};
use crate::report::Report;
use crate::{Code, Diagnostic, Node, check};

/// Builds a Katalog, and reports it if it has no entry. `errors` is the count before this document was read:
/// a later error may be why the entries are missing.
pub(super) fn build_katalog(document: Node, errors: usize, report: &mut Report) -> Option<Katalog> {
    let katalog = build(document, report)?;
    if katalog.spec.crds.is_empty() && report.errors() == errors {
        report.add(
            Diagnostic::new(Code::MissingKey, katalog.span, "this Katalog declares no operator")
                .with_help("add an entry under `spec.crds`"),
        );
    }
    Some(katalog)
}

pub(super) fn build(mut document: Node, report: &mut Report) -> Option<Katalog> {
    check::check_katalog(&mut document, report);
    let mut katalog: Katalog = check::decode_checked(&document, report)?;
    katalog.span = document.span;
    katalog.name = match &katalog.metadata.name {
        Some(name) => name.value.clone(),
        None => report.sources.path(document.span.file).file_stem().unwrap_or_default().display().to_string(),
    };
    let written = document.get("spec").and_then(|spec| spec.get("crds"));
    for (name, entry) in &mut katalog.spec.crds {
        let mut folded = written.and_then(|entries| entries.get(name)).map(Node::to_json).unwrap_or_default();
        if let Some(protection) = katalog.security.namespaces() {
            inherit_namespaces(&mut entry.operator_box.runtime, protection, &mut folded);
        }
        entry.folded.0 = folded.to_string().into();
        entry.cross_access = entry.cross_access.or(katalog.cross_access);
        locate_manifests(entry, report);
        let reconcile = &mut entry.operator_box.reconcile;
        for child in reconcile.on_create.children.iter_mut().chain(&mut reconcile.on_reconcile.children) {
            child.keeps_data_keys =
                child.body.get("data").is_some_and(|data| report.in_older_layout.contains(&data.span));
        }
    }
    motif::join_all(&mut katalog, report);
    for entry in katalog.spec.crds.values_mut() {
        let reconcile = &mut entry.operator_box.reconcile;
        read_children(&mut reconcile.on_create, report);
        read_children(&mut reconcile.on_reconcile, report);
        for field in &mut entry.operator_box.emit.status.fields {
            field.is_in_older_layout = report.in_older_layout.contains(&field.path.span);
        }
    }
    Some(katalog)
}

/// Reads the files that `manifests` and `helm` name. An item whose files cannot be read is reported and left out.
fn read_children(block: &mut Block, report: &mut Report) {
    for child in std::mem::take(&mut block.children) {
        match child.form {
            ChildForm::Manifests => block.children.extend(manifests::documents_of(&child, report)),
            ChildForm::Helm => block.children.extend(chart::with_files(child, report)),
            ChildForm::Custom | ChildForm::Shorthand(_) => block.children.push(child),
        }
    }
}

/// The lists count as written in the entry, so that a change to them changes its revision.
fn inherit_namespaces(runtime: &mut Runtime, protection: &NamespaceProtection, folded: &mut Value) {
    runtime.restricted_namespaces.extend_from_slice(&protection.restricted_namespaces);
    if runtime.allowed_namespaces.is_empty() {
        runtime.allowed_namespaces.clone_from(&protection.allowed_namespaces);
    }
    for (key, list) in [
        ("restrictedNamespaces", &runtime.restricted_namespaces),
        ("allowedNamespaces", &runtime.allowed_namespaces),
    ] {
        if !list.is_empty() {
            folded["operatorBox"]["runtime"][key] = list.iter().map(|name| name.as_str()).collect();
        }
    }
}

/// A file that cannot be located is reported and left out.
fn locate_manifests(entry: &mut Entry, report: &mut Report) {
    let mut locate = |path: &mut FilePath| {
        locate::file(&path.value, path.span, report).map(|found| path.value = found).is_some()
    };
    entry.crd_file.take_if(|path| !locate(path));
    entry.cr_files.retain_mut(&mut locate);
    entry.setup.apply.retain_mut(&mut locate);
}

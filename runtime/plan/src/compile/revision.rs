//! Hashes the parts of a Katalog that decide what is deleted. A child carries the hash of the entry that last
//! wanted it, so a deletion that follows from a changed Katalog is known even after a restart. Clusters store
//! these hashes: changing what they cover relabels every child once.

use std::sync::Arc;

use orkestra_katalog::model::Child;
use serde_json::{Value, json};

use super::Declared;
use crate::steps::{Family, Revisions};
use crate::{Primary, Reads, json};

/// What says which children an entry has, and whether they stay.
const OF_ENTRY: &[&str] = &[
    "when",
    "or",
    "forEach",
    "reconcile",
    "prune",
    "retain",
    "once",
    "apiVersion",
    "kind",
    "name",
    "namespace",
    "toNamespaces",
    "metadata.name",
    "metadata.namespace",
    "tls.create",
    "tls.secretName",
];
/// What any entry of an operator may depend on.
const OF_OPERATOR: &[&str] = &[
    "labelSelector",
    "labels",
    "admission.mutation",
    "operatorBox.observe",
    "operatorBox.preReconcile.external",
    "operatorBox.runtime.allowedNamespaces",
    "operatorBox.runtime.restrictedNamespaces",
    "operatorBox.reconcile.normalize",
    "operatorBox.reconcile.args",
    "operatorBox.reconcile.reads",
    "operatorBox.reconcile.remote",
    "operatorBox.reconcile.onCreate.when",
    "operatorBox.reconcile.onCreate.or",
    "operatorBox.reconcile.onCreate.external",
    "operatorBox.reconcile.onReconcile.when",
    "operatorBox.reconcile.onReconcile.or",
    "operatorBox.reconcile.onReconcile.external",
];
const OF_MOTIF: &[&str] =
    &["notes", "admission.mutation", "resources.external", "resources.onCreate.external"];

/// An entry's own part. `deciding` is what its conditions, names and switches read.
pub(super) fn of_entry(child: &Child, block: usize, deciding: &Reads, inputs: &Value) -> Arc<str> {
    let folded = child.folded.to_json();
    // Any field may be immutable.
    let written = if child.recreate { folded } else { pick(&folded, OF_ENTRY) };
    hash(&json!([child.form.key(), block, written, read_inputs(deciding, inputs)]))
}

/// Adds to each entry's revision what all of them share, which reads `shared`.
pub(super) fn link(
    declared: &Declared<'_>,
    primary: &Primary,
    family: &mut Family,
    shared: &Reads,
    approved: Option<&str>,
) -> Revisions {
    let Declared { katalog, entry, .. } = declared;
    let folded = entry.folded.to_json();
    let notes: Vec<_> = katalog.notes.functions.iter().map(|note| [&*note.name, &*note.expression]).collect();
    let imports = entry.operator_box.reconcile.imports.iter().map(|import| {
        let with: Value =
            import.with.iter().map(|(name, value)| (name.value.clone(), value.to_json())).collect();
        json!([with, pick(&import.folded.to_json(), OF_MOTIF)])
    });
    let inputs = read_inputs(shared, &katalog.input_values.clone().into());
    // Entries may read the status that an earlier pass wrote.
    let reads_status = family.entries.iter().any(|entry| entry.identity_reads_status);
    let status = reads_status.then(|| &folded["operatorBox"]["emit"]["status"]);
    // Which labels a child's CR had stays legible, to tell later whether it has lost them.
    let selection =
        if primary.labels.is_empty() { String::new() } else { format!(".{}", primary.selection()) };
    let of_child = |value: &Value| Arc::from(format!("{}{selection}", hash(value)));
    let context =
        of_child(&json!([pick(&folded, OF_OPERATOR), notes, Vec::from_iter(imports), inputs, status]));
    for entry in &mut family.entries {
        entry.revision = of_child(&json!([context, entry.revision]));
    }
    let cleanup = hash(&json!([context, folded["operatorBox"]["runtime"]["cleanup"]]));
    let entries: std::collections::BTreeSet<_> = family.entries.iter().map(|entry| &entry.revision).collect();
    // It starts with a letter, so that YAML never reads it as a number.
    let whole: Arc<str> = format!("r{}", hash(&json!([cleanup, entries]))).into();
    Revisions { is_approved: approved == Some(&whole), context, cleanup, whole }
}

fn pick(written: &Value, paths: &[&str]) -> Value {
    let at = |path: &&str| ((*path).to_owned(), json::get(written, &Vec::from_iter(path.split('.'))).clone());
    paths.iter().map(at).filter(|(_, value)| !value.is_null()).collect()
}

fn read_inputs(reads: &Reads, inputs: &Value) -> Value {
    reads.at("inputs").map(|read| read.project(inputs)).unwrap_or_default()
}

fn hash(value: &Value) -> Arc<str> {
    json::hash(value)[..10].into()
}

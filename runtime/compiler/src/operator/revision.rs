//! Hashes the parts of a Katalog that decide what is deleted. A child carries the hash of the entry that last
//! wanted it, so a deletion that follows from a changed Katalog is known even after a restart. Clusters store
//! these hashes: changing what they cover relabels every child once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use orkestra_core::operator::steps::{ChildSteps, Revisions};
use orkestra_core::schema::TypeRef;
use orkestra_core::{Operator, Primary, Reads, json, well_known};
use orkestra_katalog::model::Child;
use serde_json::{Value, json};

use crate::resolve::DeclaredEntry;

/// The keys of a Motif that can change which children are wanted, apart from those of its children.
const MOTIF_DELETION_KEYS: &[&str] =
    &["notes", "admission.mutation", "resources.external", "resources.onCreate.external"];

/// The part of a child's revision that comes from its own entry. `deciding` is what its conditions, names and
/// flags read.
pub(super) fn of_declaration(
    child: &Child,
    keys: &[&str],
    block: usize,
    deciding: &Reads,
    inputs: &Value,
) -> Arc<str> {
    let folded = child.folded.to_json();
    // With `recreate`, a change to any field can delete the child.
    let written = if child.recreate { folded } else { pick(&folded, keys) };
    hash(&json!([child.form.key(), block, written, read_inputs(deciding, inputs)]))
}

/// A hash of a whole child entry, and of the inputs among `reads`.
pub(super) fn of_content(child: &Child, reads: &Reads, inputs: &Value) -> Arc<str> {
    hash(&json!([child.folded.to_json(), read_inputs(reads, inputs)]))
}

/// Whether these reads include something that an earlier reconcile wrote.
pub(super) fn has_own_writes(reads: &Reads) -> bool {
    ["status", "children"].iter().any(|key| reads.at(key).is_some())
}

/// Adds the parts that all children depend on to each child's revision. `shared` is what those parts read.
pub(super) fn link(
    declared: &DeclaredEntry<'_>,
    keys: &[&str],
    primary: &Primary,
    children: &mut ChildSteps,
    [shared, read_by_status]: [&Reads; 2],
    approved: Option<String>,
) -> Revisions {
    let DeclaredEntry { katalog, entry, .. } = declared;
    let folded = entry.folded.to_json();
    let functions: Vec<_> =
        katalog.notes.functions.iter().map(|function| [&*function.name, &*function.expression]).collect();
    let imports = entry.operator_box.reconcile.imports.iter().map(|import| {
        let with: Value =
            import.with.iter().map(|(name, value)| (name.value.clone(), value.to_json())).collect();
        json!([with, pick(&import.folded.to_json(), MOTIF_DELETION_KEYS)])
    });
    let all_inputs = katalog.input_values.clone().into();
    let inputs = read_inputs(shared, &all_inputs);
    let follows_own_writes =
        has_own_writes(shared) || children.declarations.iter().any(|entry| entry.follows_own_writes);
    let own_writes = follows_own_writes.then(|| {
        let contents: BTreeSet<_> = children.declarations.iter().map(|entry| &entry.content).collect();
        json!([folded["operatorBox"]["emit"]["status"], read_inputs(read_by_status, &all_inputs), contents])
    });
    // The hash of the selector is kept as a suffix, so that a reconcile can tell whether a CR has lost its
    // labels.
    let selection =
        if primary.labels.is_empty() { String::new() } else { format!(".{}", primary.selection()) };
    let of_child = |value: &Value| Arc::from(format!("{}{selection}", hash(value)));
    let context =
        of_child(&json!([pick(&folded, keys), functions, Vec::from_iter(imports), inputs, own_writes]));
    for entry in &mut children.declarations {
        entry.revision = of_child(&json!([context, entry.revision]));
    }
    let cleanup = hash(&json!([context, folded["operatorBox"]["runtime"]["cleanup"]]));
    Revisions { context, cleanup, approved, follows_own_writes, ..Revisions::default() }
}

fn whole(cleanup: &str, children: &ChildSteps) -> Arc<str> {
    let entries: BTreeSet<_> = children.declarations.iter().map(|entry| &entry.revision).collect();
    // It starts with a letter, so that YAML never reads it as a number.
    format!("r{}", hash(&json!([cleanup, entries]))).into()
}

/// Completes the revisions. Where one operator's children are another's CRs, a change of those CRs is a change
/// of the Katalog too.
pub(super) fn link_parents(operators: &mut [Operator]) {
    let writers = writers_by_kind(operators);
    let parents_of = |child: &Operator| {
        let of_its_kind = writers.iter().filter(|(kind, _)| child.primary.kind.may_mean(kind));
        Vec::from_iter(BTreeSet::from_iter(of_its_kind.flat_map(|(_, entries)| entries).copied()))
    };
    let parents: Vec<_> = operators.iter().map(parents_of).collect();
    let inherited: Vec<_> = (0..operators.len()).map(|at| inherited(at, &parents, operators)).collect();
    for &(parent, entry) in parents.iter().flatten() {
        let entry = &mut operators[parent].steps.children.declarations[entry];
        if !std::mem::replace(&mut entry.makes_crs, true) {
            extend(&mut entry.revision, &entry.content);
        }
    }
    for (operator, inherited) in operators.iter_mut().zip(inherited) {
        let (revisions, children) = (&mut operator.steps.revisions, &mut operator.steps.children);
        if let Some(inherited) = inherited {
            let entries = children.declarations.iter_mut().map(|entry| &mut entry.revision);
            for revision in entries.chain([&mut revisions.context, &mut revisions.cleanup]) {
                extend(revision, &inherited);
            }
            operator.primary.reads.merge(&Reads::of(&[&["metadata", "labels", well_known::REVISION]]));
        }
        revisions.whole = whole(&revisions.cleanup, children);
    }
    for (at, parents) in parents.into_iter().enumerate() {
        for (parent, _) in parents {
            let Operator { label, steps, .. } = &operators[parent];
            let revisions = steps.children.declarations.iter().map(|entry| entry.revision.clone()).collect();
            let label = label.clone();
            operators[at].steps.revisions.of_parents.insert(label, revisions);
        }
    }
}

/// The child entries that update objects of each kind, each as the index of its operator and its own index.
fn writers_by_kind(operators: &[Operator]) -> HashMap<TypeRef, Vec<(usize, usize)>> {
    let mut writers = HashMap::<_, Vec<_>>::new();
    for (at, parent) in operators.iter().enumerate() {
        for (index, kind) in parent.child_kinds.iter().enumerate() {
            let Some(kind) = kind.name.exact() else { continue };
            let entries = parent.steps.children.declarations.iter().enumerate();
            let own = entries.filter(|(_, entry)| entry.managed && entry.may_be(index));
            writers.entry(kind).or_default().extend(own.map(|(entry, _)| (at, entry)));
        }
    }
    writers
}

/// A hash of the entries that write an operator's CRs, directly or through other CRs. None if there are none.
fn inherited(of: usize, parents: &[Vec<(usize, usize)>], operators: &[Operator]) -> Option<Arc<str>> {
    let (mut ancestors, mut next) = (BTreeSet::new(), parents[of].clone());
    while let Some(ancestor) = next.pop() {
        if ancestors.insert(ancestor) {
            next.extend(&parents[ancestor.0]);
        }
    }
    let entries = ancestors.into_iter().map(|(at, entry)| &operators[at].steps.children.declarations[entry]);
    let hashes: BTreeSet<_> = entries.map(|entry| [&entry.revision, &entry.content]).collect();
    (!hashes.is_empty()).then(|| hash(&json!(hashes)))
}

/// Hashes `more` into a revision, and keeps its suffix.
pub(super) fn extend(revision: &mut Arc<str>, more: &str) {
    let suffix = revision.find('.').map_or("", |at| &revision[at..]);
    *revision = format!("{}{suffix}", hash(&json!([revision, more]))).into();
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

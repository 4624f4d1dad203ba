//! Joins the Motifs that an entry imports to the entry.
//!
//! Nothing is substituted. Each part is marked with its import, and its templates read that import's `with`
//! as `.inputs`, so a value that is itself a template is never spliced into other text.

use super::header::{self, Kind};
use super::{include, inputs, locate};
use crate::check::{check_motif, decode_checked};
use crate::model::{
    Block, ChildForm, Entry, Folded, Header, Import, Katalog, Motif, MotifAdmission, MotifBlock, Mutation,
    Profiles, Validation,
};
use crate::report::Report;
use crate::{Code, Diagnostic, Node};

/// Puts `$added`, marked with the import `$index`, before the items of `$own`.
macro_rules! prepend {
    ($own:expr, $added:expr, $index:expr) => {{
        let mut added = $added;
        added.iter_mut().for_each(|item| item.import = Some($index));
        $own.splice(..0, added);
    }};
}

/// Merges each entry's Motifs into it. The functions and profiles of `spec.imports` go to every entry.
pub(super) fn join_all(katalog: &mut Katalog, report: &mut Report) {
    let mut profiles = Profiles::default();
    for import in &mut katalog.spec.imports {
        // The inputs that it requires may be for parts that are not read here.
        load(import, false, report).inspect(|motif| profiles.override_with(&motif.profiles));
    }
    for entry in katalog.spec.crds.values_mut() {
        join_imports(entry, &mut profiles, report);
        let with_notes = katalog.spec.imports.iter().filter(|import| !import.notes.is_empty());
        entry.operator_box.reconcile.imports.extend(with_notes.cloned());
    }
    profiles.override_with(&katalog.profiles);
    katalog.profiles = profiles;
}

/// The Motifs' parts come before the entry's own, in the order of the imports, so that the entry overrides
/// them.
fn join_imports(entry: &mut Entry, profiles: &mut Profiles, report: &mut Report) {
    let imports = &mut entry.operator_box.reconcile.imports;
    let motifs: Vec<_> = imports.iter_mut().map(|import| load(import, true, report)).collect();
    motifs.iter().flatten().for_each(|motif| profiles.override_with(&motif.profiles));
    for (index, motif) in motifs.into_iter().enumerate().rev() {
        if let Some(motif) = motif {
            join(entry, motif, index);
        }
    }
}

fn load(import: &mut Import, needs_inputs: bool, report: &mut Report) -> Option<Motif> {
    let path = locate::motif(import, report)?;
    import.motif.value.clone_from(&path);
    let mut document = include::read_one(&path, import.motif.span, report)?;
    let errors = report.errors();
    header::read(&mut document, &[Kind::Motif], report)?;
    include::fold_motif(&mut document, report);
    check_motif(&mut document, report);
    // Only `fields` is joined to the entry, so any other key would be lost.
    let keys = document.get("status").and_then(Node::as_map).into_iter().flat_map(|status| status.keys());
    for key in keys.filter(|key| key.value != "fields").map(|key| key.value.clone()).collect::<Vec<_>>() {
        if let Some((key, _)) = document.get_mut("status").and_then(|status| status.take(&key)) {
            report.add(
                Diagnostic::new(Code::UnknownKey, key.span, format!("a Motif's `status` has no `{key}`"))
                    .with_help("set it under `emit.status` in the entry that imports the Motif"),
            );
        }
    }
    let mut motif: Motif = decode_checked(&document, report)?;
    motif.inputs.iter_mut().for_each(|input| input.required &= needs_inputs);
    inputs::bind(import, &motif.inputs, report.errors() == errors, report);
    import.notes = std::mem::take(&mut motif.notes.functions);
    import.folded = Folded::of(&document);
    import.header =
        Header { metadata: motif.metadata.clone(), lifecycle: motif.lifecycle.clone(), ..Header::default() };
    Some(motif)
}

fn join(entry: &mut Entry, motif: Motif, index: usize) {
    let reconcile = &mut entry.operator_box.reconcile;
    join_block(&mut reconcile.on_create, motif.resources.on_create, index);
    join_block(&mut reconcile.on_reconcile, motif.resources.on_reconcile, index);
    prepend!(entry.operator_box.emit.status.fields, motif.status.fields, index);
    // Every field is named, so that a new key does not compile until it is joined too.
    let (own, MotifAdmission { validation, mutation }) = (&mut entry.admission, motif.admission);
    let Validation { rules, external, include: _ } = validation;
    prepend!(own.validation.rules, rules, index);
    prepend!(own.validation.external, external, index);
    let Mutation { mutate_first, rules, external, include: _ } = mutation;
    own.mutation.mutate_first |= mutate_first;
    prepend!(own.mutation.rules, rules, index);
    prepend!(own.mutation.external, external, index);
}

fn join_block(own: &mut Block, added: MotifBlock, index: usize) {
    prepend!(own.external, added.external, index);
    if !added.children.is_empty() {
        prepend!(own.children, added.children, index);
        own.children.sort_by_cached_key(|child| ChildForm::all().position(|form| form == child.form));
    }
}

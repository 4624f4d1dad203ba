//! Compiles `patches`.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::expr::Tree;
use orkestra_core::expr::condition::Conditions;
use orkestra_core::operator::steps::{Cross, Patch};
use orkestra_core::reconcile::check_patch;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{KindName, Reads, json};
use orkestra_katalog::model::{self, Reconcile};
use orkestra_katalog::{Code, Diagnostic, Spanned};
use orkestra_template::{Step, is_template};

use crate::expr::Compiler;
use crate::resolve::{DeclaredEntry, KnownKinds};

/// `block` is the conditions of `onReconcile`.
pub(super) fn compile_patches(
    compiler: &mut Compiler<'_>,
    declared: &DeclaredEntry<'_>,
    block: Option<&Conditions>,
    cross: &[Cross],
    known_kinds: &KnownKinds,
) -> Vec<Patch> {
    let reconcile = &declared.entry.operator_box.reconcile;
    report_misplaced(compiler, reconcile);
    let (of_cr, mut patches) = (&declared.primary.name, Vec::new());
    for patch in &reconcile.on_reconcile.patches {
        let compiled = compiler.within(None, |compiler| compile_patch(compiler, patch, block));
        let kind = known_kinds.kind(compiled.kind(of_cr));
        let is_template = patch.apply.as_str().is_some_and(is_template);
        if let Err(problem) =
            check_patch(&patch.apply.to_json(), kind.as_ref().is_some_and(|kind| kind.has_status))
            && !is_template
        {
            compiler.report_if_complete(Diagnostic::new(Code::Patch, patch.apply.span, problem));
        }
        let is_cluster_scoped = |kind: Option<&Kind>| kind.map(|kind| !kind.namespaced);
        let problem = match [kind.as_deref(), declared.primary.kind.as_deref()].map(is_cluster_scoped) {
            [Some(true), _] if patch.namespace.is_some() => Some("this kind has no namespace"),
            [Some(false), Some(true)] if patch.namespace.is_none() => {
                Some("the CR has no namespace, so this needs one")
            }
            _ => None,
        };
        problem
            .into_iter()
            .for_each(|problem| compiler.report(Diagnostic::new(Code::Patch, patch.span, problem)));
        report_endless(compiler, patch, compiled.kind(of_cr), cross);
        patches.push(compiled);
    }
    // Patches of one object are merged, so each needs what any of them sets.
    let mut by_kind = HashMap::<_, Reads>::new();
    for patch in &patches {
        let reads = by_kind.entry(patch.kind(of_cr).name.clone()).or_default();
        reads.merge(&set_by(&patch.body));
        if reads.at("stringData").is_some() {
            reads.merge(&Reads::of(&[&["data"]]));
        }
    }
    let by_kind: HashMap<_, _> = by_kind.into_iter().map(|(kind, reads)| (kind, Arc::new(reads))).collect();
    patches.iter_mut().for_each(|patch| patch.reads = by_kind[&patch.kind(of_cr).name].clone());
    patches
}

fn report_misplaced(compiler: &mut Compiler<'_>, reconcile: &Reconcile) {
    let groups = reconcile.on_delete.groups.iter().map(|group| &group.block);
    let delegated = reconcile.is_delegated().then_some(&reconcile.on_reconcile);
    for block in [&reconcile.on_create, &reconcile.on_delete.block].into_iter().chain(groups).chain(delegated)
    {
        if let Some(patch) = block.patches.first() {
            let message = "only `onReconcile` takes `patches`, and only without a reconciler of your own";
            let help = "a patch is kept in place while it is wanted, and withdrawn when its CR is deleted";
            compiler.report(Diagnostic::new(Code::Patch, patch.span, message).with_help(help));
        }
    }
}

/// A patch that takes its object out of the list that chose it would be applied and withdrawn in turn.
fn report_endless(compiler: &mut Compiler<'_>, patch: &model::Patch, kind: &KindName, cross: &[Cross]) {
    let (Some(for_each), body) = (&patch.for_each, patch.apply.to_json()) else { return };
    let is_repeated = |list: &&Cross| {
        list.kind.as_ref() == Some(kind)
            && for_each.field.contains(&format!("cross.{}.items", list.alias))
            && patch.name.as_ref().is_some_and(|name| name.contains(".name"))
    };
    let Some(selector) = cross.iter().find(is_repeated).and_then(|list| list.labels.as_ref()) else { return };
    let mut labels = json::entries(&body["metadata"]["labels"]);
    if let Some((key, _)) = labels.find(|(key, value)| selector.rejects(key, value)) {
        let message =
            format!("the label `{key}` takes each object out of the list that this patch repeats for");
        let help = format!("the patch would then be withdrawn, and applied again; do not select by `{key}`");
        compiler.report(Diagnostic::new(Code::Patch, patch.apply.span, message).with_help(help));
    }
}

fn compile_patch(
    compiler: &mut Compiler<'_>,
    patch: &Spanned<model::Patch>,
    block: Option<&Conditions>,
) -> Patch {
    let for_each = compiler.for_each(patch.for_each.as_ref());
    let target = match (&patch.api_version, &patch.kind, &patch.name) {
        (Some(api_version), Some(kind), Some(name)) => {
            let type_ref = TypeRef::new(compiler.fixed(api_version), compiler.fixed(kind));
            Some(((&type_ref).into(), compiler.text(name)))
        }
        (None, None, None) if patch.namespace.is_none() => None,
        _ => {
            let error =
                Diagnostic::new(Code::Patch, patch.span, "a patch needs `apiVersion`, `kind` and `name`");
            compiler.report_if_complete(error.with_help("to patch the CR itself, give none of them"));
            None
        }
    };
    Patch {
        when: [block.cloned().unwrap_or_default(), compiler.conditions(&patch.when, &patch.or)],
        for_each,
        target,
        namespace: compiler.optional(patch.namespace.as_ref()),
        body: compiler.tree(&patch.apply, false),
        reads: Arc::default(),
        force: patch.force_conflict,
        span: patch.span,
    }
}

/// The fields that a body may set. A list counts as a whole, since its items are found by their keys.
fn set_by(body: &Tree) -> Reads {
    let Tree::Map(fields) = body else { return Reads::whole() };
    let mut reads = Reads::default();
    fields.iter().for_each(|(key, tree)| reads.merge(&set_by(tree).behind(&Step::Key(key.clone()))));
    reads
}

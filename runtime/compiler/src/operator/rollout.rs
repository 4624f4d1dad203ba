//! Compiles `runtime.rollout`.

use orkestra_core::operator::steps::Steps;
use orkestra_core::rollout::{MaxUnavailable, Rollout};
use orkestra_core::{LabelSelector, Reads, json};
use orkestra_katalog::{Code, Diagnostic};
use serde_json::{Value, json};

use super::label_selector::compile_labels;
use crate::expr::Compiler;
use crate::resolve::DeclaredEntry;

/// The keys of an entry that change nothing of what a reconcile writes to a child. Editing one starts no rollout.
const NEUTRAL_KEYS: &[&str] = &[
    "description",
    "crFiles",
    "setup",
    "approveCrd",
    "endpoints",
    "dependsOn",
    "operatorBox.runtime.rollout",
    "operatorBox.runtime.approve",
    "operatorBox.runtime.rules",
    "operatorBox.reconcile.workers",
    "operatorBox.reconcile.maxCalls",
    "operatorBox.reconcile.queue",
    "operatorBox.reconcile.resync",
    "operatorBox.reconcile.profile",
];

/// `read_outside_children` is what all but the declarations of children read. Those have hashes of their own, which
/// leave out the inputs that only a Secret has.
pub(super) fn compile_rollout(
    compiler: &mut Compiler<'_>,
    declared: &DeclaredEntry<'_>,
    steps: &Steps,
    (read_outside_children, profiles): (&Reads, &Value),
) -> Option<Rollout> {
    let rollout = declared.entry.operator_box.runtime.rollout.as_ref()?;
    let kind = declared.primary.kind.as_deref();
    let stores =
        |key| kind.is_none_or(|kind| kind.schema.field("status").and_then(|it| it.field(key)).is_some());
    let emit = &steps.emit;
    let emits = emit.status && emit.conditions && emit.observed_generation;
    let keeps = stores("conditions") && stores("observedGeneration");
    if !(emits && keeps && kind.is_none_or(|kind| emit.writes_status(kind))) {
        let message = "a rollout needs the `Ready` condition and `observedGeneration` in each CR's status";
        let help = "use a custom kind whose CRD stores both, and turn neither off";
        compiler.report_if_complete(Diagnostic::new(Code::Rollout, rollout.span, message).with_help(help));
    }
    let size = &rollout.max_unavailable;
    let max_unavailable = MaxUnavailable::parse(size).unwrap_or_else(|| {
        let message = format!("`{}` is not a number of CRs from 1, or a share from 1% to 100%", size.value);
        compiler.report_if_complete(Diagnostic::new(Code::Rollout, size.span, message));
        MaxUnavailable::Count(1)
    });
    let canary = rollout.canary.as_ref().map(|canary| {
        let (selector, templated) = compile_labels(compiler, &canary.match_labels, &canary.match_expressions);
        if !templated.is_empty() || selector == LabelSelector::default() {
            let message = "`canary` needs `matchLabels` or `matchExpressions`, without templates";
            compiler.report_if_complete(Diagnostic::new(Code::Rollout, canary.span, message));
        }
        selector
    });
    let revision = revision(declared, steps, read_outside_children, profiles).into();
    Some(Rollout { revision, max_unavailable, canary, min_ready: rollout.min_ready.unwrap_or_default().0 })
}

/// Clusters store it: changing what it covers starts a rollout.
fn revision(declared: &DeclaredEntry<'_>, steps: &Steps, reads: &Reads, profiles: &Value) -> String {
    let DeclaredEntry { katalog, entry, .. } = declared;
    let mut written = entry.folded.to_json();
    NEUTRAL_KEYS.iter().for_each(|path| drop(json::remove(&mut written, &Vec::from_iter(path.split('.')))));
    let functions = katalog.notes.functions.iter().map(|function| [&*function.name, &*function.expression]);
    let motifs = entry.operator_box.reconcile.imports.iter().map(|import| import.folded.to_json());
    let children =
        steps.children.declarations.iter().map(|declaration| [&declaration.revision, &declaration.content]);
    let inputs = reads.at("inputs").map(|read| read.project(&katalog.input_values.clone().into()));
    let all = json!([
        written,
        Vec::from_iter(functions),
        Vec::from_iter(motifs),
        Vec::from_iter(children),
        inputs,
        profiles
    ]);
    json::hash(&all)[..10].to_owned()
}

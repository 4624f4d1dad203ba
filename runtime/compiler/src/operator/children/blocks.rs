//! Compiles `onCreate` and `onReconcile`.

use orkestra_core::expr::Tree;
use orkestra_core::operator::steps::ChildSteps;
use orkestra_katalog::model;

use super::chart::compile_chart;
use super::declaration::{compile_declaration, labelled};
use super::ingress::ingress_certificate;
use super::order::order_declarations;
use super::shorthand_errors::check_shorthand;
use super::state::ChildCompiler;

const MAX_CHILDREN: u32 = 1000;
const MAX_CHILDREN_MIB: u32 = 32;

/// Compiles `onCreate` and `onReconcile`; `link_reads` completes them.
pub(in crate::operator) fn compile_blocks(
    state: &mut ChildCompiler<'_, '_>,
    runtime: &model::Runtime,
) -> ChildSteps {
    let start = state.compiler.reads.len();
    let mut declared = Vec::new();
    let mut blocks = Vec::new();
    for (block, (key, source)) in
        [("onCreate", &state.reconcile.on_create), ("onReconcile", &state.reconcile.on_reconcile)]
            .into_iter()
            .filter(|_| !state.reconcile.is_delegated())
            .enumerate()
    {
        let block_start = state.compiler.reads.len();
        let (conditions, needs) =
            state.compiler.tracking(|compiler| compiler.conditions(&source.when, &source.or));
        state.read_by_blocks.merge(&state.compiler.reads_since(block_start));
        blocks.push(conditions);
        for (child, label) in labelled(key, &source.children) {
            if let Some(helm) = &child.helm {
                for (part, mut declaration) in compile_chart(state, child, helm, &label, block) {
                    declaration.identity_needs |= needs;
                    declared.push((part, declaration));
                }
                continue;
            }
            check_shorthand(state.compiler, child, &state.profiles);
            let certificate = ingress_certificate(child).map(|secret| (secret, format!("{label}.tls")));
            for (child, label) in certificate.into_iter().chain([(child.clone(), label)]) {
                let mut declaration = compile_declaration(state, &child, label, block);
                declaration.identity_needs |= needs;
                declared.push((child, declaration));
            }
        }
    }
    let order = order_declarations(state.compiler, &mut declared);
    ChildSteps {
        blocks,
        declarations: declared.into_iter().map(|(_, declaration)| declaration).collect(),
        order,
        reads: None,
        read_by_declarations: state.compiler.reads_since(start).at("children").cloned(),
        slice_reads: None,
        reads_endpoints: false,
        max_children: runtime.max_children.unwrap_or(MAX_CHILDREN) as usize,
        max_children_mib: runtime.max_children_size.unwrap_or(MAX_CHILDREN_MIB) as usize,
        force: state.reconcile.force_conflict.unwrap_or(true),
        inventory: "".into(),
        profiles: Tree::Map(Vec::new()),
    }
}

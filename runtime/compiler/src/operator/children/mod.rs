//! Compiles the declarations of `onCreate`, `onReconcile` and `onDelete`.

mod autoscale;
mod blocks;
mod chart;
mod declaration;
mod ingress;
mod on_delete;
mod order;
mod reads;
mod shorthand_errors;
mod state;

pub(super) use blocks::compile_blocks;
pub(super) use on_delete::compile_on_delete;
pub(super) use reads::link_reads;
pub(super) use state::ChildCompiler;

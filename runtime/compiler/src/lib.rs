//! Compiles Katalogs to operators for Orkestra, with lints, the graph and RBAC. Internal: no stable API.
//!
//! [`Program::compile`] runs these modules in order:
//!
//! 1. `resolve` reads the CRDs and manifests that the entries name, and uses `crd` to generate those of `schema`.
//! 2. `operator` compiles each entry, and uses `expr` for its templates and conditions.
//! 3. `generated` adds the inferred status to the generated CRDs, and `conversion` compiles their conversions.
//! 4. `lints` checks the compiled operators, one by one and then together.
//!
//! [`graph`], [`rbac`] and [`webhooks`] are derived from the result. [`adapter`] compiles the rules of `orkestra scan`.

pub mod adapter;
mod conversion;
mod crd;
mod digraph;
mod expr;
mod generated;
pub mod graph;
pub mod helm;
mod lifecycle;
mod lints;
mod names;
mod operator;
mod program;
pub mod rbac;
mod resolve;
mod suggest;
pub mod webhooks;

pub use lifecycle::Requirements;
pub use program::Program;
pub use resolve::crds_in;

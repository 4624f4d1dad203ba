//! Compiles Katalogs to operators for Orkestra, with lints, the graph and RBAC. Internal: no stable API.
//!
//! [`Program::compile`] runs these modules in order:
//!
//! 1. `resolve` reads the CRDs and manifests that the entries name.
//! 2. `operator` compiles each entry, and uses `expr` for its templates and conditions.
//! 3. `lints` checks the compiled operators, one by one and then together.
//!
//! [`graph`] and [`rbac`] are derived from the result. [`adapter`] compiles the rules of `orkestra scan`.

pub mod adapter;
mod digraph;
mod expr;
pub mod graph;
mod lints;
mod operator;
mod program;
pub mod rbac;
mod resolve;
mod suggest;

pub use program::Program;

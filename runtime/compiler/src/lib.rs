//! Compiles Katalogs to operators for Orkestra, with lints, the graph and RBAC. Internal: no stable API.

mod compile;
mod evaluate;
pub mod graph;
pub mod health;
pub mod rbac;

pub use compile::Program;
pub use evaluate::evaluate;

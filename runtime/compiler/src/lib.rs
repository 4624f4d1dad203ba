//! Compiles Katalogs to operators for Orkestra, with lints, the graph and RBAC. Internal: no stable API.

mod compile;
pub mod graph;
pub mod rbac;

pub use compile::{Program, adapter};

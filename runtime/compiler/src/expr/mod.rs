//! Compiles templates and conditions, and records what they read.

mod compiler;
mod conditions;
mod definitions;
mod functions;
mod json_path;
mod records;

pub(crate) use compiler::Compiler;
pub(crate) use definitions::compile_definitions;
pub(crate) use functions::FunctionTable;
pub(crate) use records::{CONTEXT_KEYS, ContextRead, Expressions, TypeCheckStep};

//! Go templates for Orkestra. Internal: no stable API.
//!
//! The language is Go's `text/template`, evaluated directly over JSON values. Unlike in Go, a
//! missing or null value prints nothing and is false at any depth, and the result is trimmed.

pub mod ast;
mod error;
mod eval;
mod float;
mod format;
mod functions;
mod limits;
mod parse;
mod reads;
mod template;
mod value;

pub use crate::ast::Call;
pub use crate::error::{Error, ErrorKind};
pub use crate::eval::Interpolated;
pub use crate::format::printf;
pub use crate::functions::{Functions, Library, Signature, Subject};
pub use crate::limits::{MAX_NESTING, MAX_OUTPUT, MAX_STEPS};
pub use crate::reads::{Read, Step};
pub use crate::template::{Template, is_template};
pub use crate::value::{is_truthy, to_text};

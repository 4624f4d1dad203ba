//! Go templates for Orkestra. Internal: no stable API.

mod functions;

pub use functions::{Functions, Library, Signature, Subject};

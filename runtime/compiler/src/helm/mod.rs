//! Helm: running the program, and reading a chart without it.

mod program;
pub(crate) mod scan;

pub(crate) use program::{INSTALL, find};
pub use program::{template, template_for};

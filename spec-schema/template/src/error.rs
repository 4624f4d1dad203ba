//! What goes wrong in a template, and where.

use std::ops::Range;

/// A template that cannot be parsed or rendered.
///
/// A value from the data appears only inside double quotes, so that a caller who handles secrets
/// can take it out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The cause.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// The place, in bytes of the source.
    pub span: Range<usize>,
}

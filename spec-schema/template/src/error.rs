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

/// An [`Error`] that does not know its place yet.
#[derive(Debug)]
pub(crate) struct Fault {
    message: String,
    help: Option<String>,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Names the function that failed.
    pub fn within(self, function: &str) -> Self {
        Self { message: format!("{function}: {}", self.message), ..self }
    }

    pub fn at(self, span: &Range<usize>) -> Error {
        Error { message: self.message, help: self.help, span: span.clone() }
    }
}

//! What goes wrong in a template, and where.

use std::ops::Range;

/// A template that cannot be parsed or rendered.
///
/// A value from the data appears only inside double quotes, so that a caller who handles secrets
/// can redact it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What a caller may decide by.
    pub kind: ErrorKind,
    /// The cause.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// Where it is, in bytes of the source.
    pub span: Range<usize>,
}

/// The errors that a caller treats differently from the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The template calls a name that is neither a built-in nor in the library. The span is that name.
    UnknownFunction,
    /// Any other error.
    Other,
}

/// An [`Error`] that has no span yet.
#[derive(Debug)]
pub(crate) struct BareError {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
}

impl BareError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Other, message: message.into(), help: None }
    }

    pub fn kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Names the function that failed.
    pub fn within(self, function: &str) -> Self {
        Self { message: format!("{function}: {}", self.message), ..self }
    }

    pub fn at(self, span: &Range<usize>) -> Error {
        Error { kind: self.kind, message: self.message, help: self.help, span: span.clone() }
    }
}

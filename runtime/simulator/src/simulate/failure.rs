//! What can be wrong with a step.

use orkestra_katalog::Span;

/// An expectation that is not met, or an action that cannot be done.
#[derive(Debug)]
pub struct Failure {
    /// Where it is written.
    pub span: Span,
    /// What is wrong.
    pub message: String,
    /// The lines of the difference, or advice.
    pub details: Vec<String>,
}

impl Failure {
    pub(super) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), details: Vec::new() }
    }

    pub(super) fn with(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }
}

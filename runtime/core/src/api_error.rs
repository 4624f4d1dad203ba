//! The error of a request to the API server.

/// Why a request to the API server failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, or 0 if there was none.
    pub code: u16,
    /// The cause, in words.
    pub message: String,
}

impl ApiError {
    /// How the API server ends its refusal to create something in a Namespace that is being deleted.
    pub const NAMESPACE_TERMINATING: &str = "because it is being terminated";

    /// Whether the server has understood the request and refused it, so that nothing was stored.
    pub fn is_final(&self) -> bool {
        (400..500).contains(&self.code) && !matches!(self.code, 401 | 408 | 429)
    }

    /// Whether the server could not be reached, or was in no state to judge the request.
    pub fn is_outage(&self) -> bool {
        matches!(self.code, 0 | 502..=504)
    }

    /// An error that did not come from the server.
    pub fn new(message: impl Into<String>) -> Self {
        Self { code: 0, message: message.into() }
    }
}

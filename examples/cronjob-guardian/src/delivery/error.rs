//! The error of opening a channel.

use std::fmt::Display;

/// Why a channel cannot be used. The message names the field, and never contains a Secret's value.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ChannelError {
    /// The spec or its Secret is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The Secret cannot be read from the API server.
    #[error("{0}")]
    Unreadable(String),
}

impl ChannelError {
    pub fn invalid(field: &str, why: impl Display) -> Self {
        Self::Invalid(format!("{field}: {why}"))
    }
}

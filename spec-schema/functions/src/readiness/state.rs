//! The result of a readiness check.

pub(super) const NOT_OBSERVED: &str = "its controller has not seen the latest spec yet";

/// Whether one object is ready. The text says why not, and changes only when the cause does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Readiness {
    /// It does what its spec asks.
    Ready,
    /// It may become ready by itself.
    Waiting(String),
    /// It is not expected to become ready without help.
    Failed(String),
}

pub(super) fn waiting(why: &str) -> Readiness {
    Readiness::Waiting(why.to_owned())
}

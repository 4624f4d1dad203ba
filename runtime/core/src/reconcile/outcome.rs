//! The results and errors that the phases of a reconcile return.

use orkestra_katalog::model::Outcome;

use super::report::Ending;

/// Why a step did not finish.
#[derive(Debug, Clone)]
pub(crate) enum Abort {
    /// An error, which status is to show.
    Failed(ReconcileError),
    /// A write was based on a version that is no longer the latest. The reconcile ends, and runs again.
    Stale,
    /// The CR no longer exists, or its deletion has begun.
    CrDeleted,
}

impl Abort {
    pub fn into_ending(self) -> Ending {
        match self {
            Self::Failed(error) => ending(Err(error), None),
            Self::Stale => Ending::Stale,
            Self::CrDeleted => Ending::Done,
        }
    }
}

impl From<String> for Abort {
    fn from(message: String) -> Self {
        Self::Failed(ReconcileError::new(message))
    }
}

/// Separates a failure, after which a reconcile goes on to report it, from the aborts that end it at once.
pub(crate) fn catch_failure<T>(result: Result<T, Abort>) -> Result<Result<T, ReconcileError>, Abort> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Abort::Failed(error)) => Ok(Err(error)),
        Err(abort) => Err(abort),
    }
}

/// An error that makes `Ready` false.
#[derive(Debug, Clone)]
pub(crate) struct ReconcileError {
    pub kind: ErrorKind,
    pub message: String,
    /// False if only a change to a watched object can fix it.
    pub retry: bool,
}

impl ReconcileError {
    /// An error of no particular kind, which is retried with backoff.
    pub fn new(message: String) -> Self {
        Self { kind: ErrorKind::Other, message, retry: true }
    }

    /// An error that a retry cannot fix.
    pub fn terminal(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, retry: false }
    }

    /// An error of a write, whose kind follows from what the API server has answered.
    pub fn of_write(server_message: &str, message: String) -> Self {
        Self { kind: ErrorKind::of_server_message(server_message), message, retry: true }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// A validation rule denies the CR.
    ValidationFailed,
    /// A child reports that it has failed.
    ChildFailed,
    /// Another field manager keeps undoing our writes.
    FieldConflict,
    /// A changed Katalog would delete from many CRs.
    ApprovalRequired,
    /// An object cannot be created, because its Namespace is being deleted.
    NamespaceTerminating,
    Other,
}

impl ErrorKind {
    /// The API server answers a creation in a terminating Namespace with a plain 403, so only its words tell.
    pub fn of_server_message(message: &str) -> Self {
        if message.contains(crate::ApiError::NAMESPACE_TERMINATING) {
            Self::NamespaceTerminating
        } else {
            Self::Other
        }
    }
}

/// How far a reconcile without an error got.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Progress {
    /// Every child is ready.
    Ready,
    /// Every child is written, and one is not ready.
    NotReady(String),
    /// A child cannot be written yet.
    Waiting(String),
}

/// What the phases before `status` have achieved.
pub(crate) type ReconcileResult = Result<Progress, ReconcileError>;

/// The `reason` of the `Ready` condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReadyReason {
    Succeeded,
    Waiting,
    ChildNotReady,
    ReadyWhenNotMet,
    Failed(ErrorKind),
}

impl ReadyReason {
    /// Whether a stored reason is that of a failed reconcile.
    pub fn is_failure(reason: &str) -> bool {
        use ErrorKind::{ApprovalRequired, ChildFailed, FieldConflict, Other, ValidationFailed};
        let kinds = [ValidationFailed, ChildFailed, FieldConflict, ApprovalRequired, Other];
        kinds.into_iter().any(|kind| Self::Failed(kind).as_str() == reason)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "ReconcileSucceeded",
            Self::Waiting => "Waiting",
            Self::ChildNotReady => "ChildNotReady",
            Self::ReadyWhenNotMet => "ReadyWhenNotMet",
            Self::Failed(ErrorKind::ValidationFailed) => "ValidationFailed",
            Self::Failed(ErrorKind::ChildFailed) => "ChildFailed",
            Self::Failed(ErrorKind::FieldConflict) => "FieldConflict",
            Self::Failed(ErrorKind::ApprovalRequired) => "ApprovalRequired",
            Self::Failed(ErrorKind::NamespaceTerminating | ErrorKind::Other) => "ReconcileError",
        }
    }
}

/// Why `Ready` is false.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct NotReady {
    pub reason: ReadyReason,
    pub message: String,
}

/// Which values of `on` are true of a reconcile.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MetOutcomes {
    pub success: bool,
    pub failure: bool,
    pub ready: bool,
}

impl MetOutcomes {
    pub fn new(result: &ReconcileResult, ready: bool) -> Self {
        let success = matches!(result, Ok(Progress::Ready | Progress::NotReady(_)));
        Self { success, failure: result.is_err(), ready }
    }

    /// Whether a status field or an event with this `on` applies. An empty list always does.
    pub fn meets(self, on: &[Outcome]) -> bool {
        let is_met = |outcome: &Outcome| match outcome {
            Outcome::Always => true,
            Outcome::Success => self.success,
            Outcome::Failure => self.failure,
            Outcome::Ready => self.ready,
        };
        on.is_empty() || on.iter().any(is_met)
    }
}

/// The result as the scheduler gets it.
pub(crate) fn ending(result: ReconcileResult, not_ready: Option<NotReady>) -> Ending {
    match result {
        Err(ReconcileError { message, retry, .. }) => Ending::Failure { error: message, retry },
        Ok(Progress::Waiting(why)) => Ending::Waiting(why),
        Ok(_) => Ending::Success { unready: not_ready.map(|not_ready| not_ready.message) },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_is_neither_a_success_nor_a_failure() {
        let outcomes = MetOutcomes::new(&Ok(Progress::Waiting("a".into())), false);
        assert!(!outcomes.meets(&[Outcome::Success, Outcome::Failure, Outcome::Ready]));
        assert!(outcomes.meets(&[]) && outcomes.meets(&[Outcome::Always]));
    }

    #[test]
    fn a_terminating_namespace_is_recognised_and_shown_as_an_ordinary_error() {
        let kind = ErrorKind::of_server_message(
            "unable to create new content in namespace a because it is being terminated",
        );
        assert_eq!(kind, ErrorKind::NamespaceTerminating);
        assert_eq!(ReadyReason::Failed(kind).as_str(), "ReconcileError");
    }
}

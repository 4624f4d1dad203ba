//! How a CR's last reconcile in this process ended.

use std::sync::Arc;

use crate::ObjectRef;
use crate::reconcile::{Ending, Report};

/// How a CR's last reconcile in this process ended.
#[derive(Clone)]
pub enum CrState {
    /// It has had none.
    Pending,
    /// Every child is ready.
    Ready,
    /// A child is not ready, or cannot be written yet.
    Waiting,
    /// A gate stopped it.
    Gated,
    /// It failed.
    Failing(Arc<CrFailure>),
}

/// Why a CR fails.
pub struct CrFailure {
    /// The error.
    pub error: Arc<str>,
    refused: Vec<ObjectRef>,
}

impl CrState {
    /// What a reconcile has found; `None` if it says nothing of the CR's state.
    pub fn of(report: &Report) -> Option<Self> {
        match &report.ending {
            Ending::Success { unready: None } => Some(Self::Ready),
            Ending::Success { .. } | Ending::Waiting(_) => Some(Self::Waiting),
            Ending::Failure { error, .. } => {
                Some(Self::failing(error.as_str().into(), report.refused.clone()))
            }
            Ending::Gated => Some(Self::Gated),
            Ending::Stale | Ending::Done => None,
        }
    }

    /// The state in which a reconcile leaves its CR. `error` is the one that still counts against the operator's
    /// health.
    pub(super) fn after(report: &Report, error: Option<Arc<str>>) -> Option<Self> {
        match (&report.ending, error) {
            (Ending::Gated, Some(error)) => Some(Self::failing(error, Vec::new())),
            // It waits for the finalizers of others.
            (Ending::Done, _) if report.cr.terminating => Some(Self::Waiting),
            _ => Self::of(report),
        }
    }

    fn failing(error: Arc<str>, refused: Vec<ObjectRef>) -> Self {
        Self::Failing(Arc::new(CrFailure { error, refused }))
    }

    /// Its name in the HTTP API.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Ready => "ready",
            Self::Waiting => "waiting",
            Self::Gated => "gated",
            Self::Failing(_) => "failing",
        }
    }

    /// The error, if it fails.
    pub fn error(&self) -> Option<&str> {
        if let Self::Failing(failure) = self { Some(&failure.error) } else { None }
    }

    /// The children whose write the API server refused.
    pub fn refused(&self) -> &[ObjectRef] {
        if let Self::Failing(failure) = self { &failure.refused } else { &[] }
    }
}

//! How a CR's last reconcile in this process ended.

use std::sync::Arc;

use jiff::Timestamp;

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
    /// When the first of the reconciles in a row with this error ended.
    since: Timestamp,
    refused: Vec<ObjectRef>,
}

impl CrState {
    /// What a reconcile has found; `None` if it says nothing of the CR's state.
    pub fn of(report: &Report, now: Timestamp) -> Option<Self> {
        match &report.ending {
            Ending::Success { unready: None } => Some(Self::Ready),
            Ending::Success { .. } | Ending::Waiting(_) => Some(Self::Waiting),
            Ending::Failure { error, .. } => {
                Some(Self::failing(error.as_str().into(), now, report.refused.clone()))
            }
            Ending::Gated => Some(Self::Gated),
            Ending::Stale | Ending::Done => None,
        }
    }

    /// The state in which a reconcile leaves its CR. `error` is the one that still counts against the operator's
    /// health.
    pub(super) fn after(report: &Report, error: Option<Arc<str>>, now: Timestamp) -> Option<Self> {
        match (&report.ending, error) {
            (Ending::Gated, Some(error)) => Some(Self::failing(error, now, Vec::new())),
            // It waits for the finalizers of others.
            (Ending::Done, _) if report.cr.terminating => Some(Self::Waiting),
            _ => Self::of(report, now),
        }
    }

    /// This state as the successor of another. A retry that meets the same error keeps that failure's time.
    pub(super) fn following(self, earlier: &Self) -> Self {
        match (&self, earlier) {
            (Self::Failing(new), Self::Failing(old)) if new.error == old.error => {
                Self::failing(new.error.clone(), old.since, new.refused.clone())
            }
            _ => self,
        }
    }

    fn failing(error: Arc<str>, since: Timestamp, refused: Vec<ObjectRef>) -> Self {
        Self::Failing(Arc::new(CrFailure { error, since, refused }))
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

    /// Since when it has had its error, if it fails.
    pub fn failed_at(&self) -> Option<Timestamp> {
        if let Self::Failing(failure) = self { Some(failure.since) } else { None }
    }

    /// The children whose write the API server refused.
    pub fn refused(&self) -> &[ObjectRef] {
        if let Self::Failing(failure) = self { &failure.refused } else { &[] }
    }
}

//! The status of one child after a reconcile, and what the statuses of all children add up to.

use crate::reconcile::outcome::{Abort, ErrorKind, Progress, ReconcileError};

/// The status of one child. Each message names the child.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ChildStatus {
    Ready,
    /// It is written, and not ready.
    NotReady(String),
    /// It cannot be written yet.
    Waiting(String),
    /// It reports that it has failed.
    Failed(String),
    /// Another field manager keeps undoing our writes.
    FieldConflict(String),
    /// It could not be evaluated or written.
    Error(String),
}

impl ChildStatus {
    pub fn message(&self) -> &str {
        match self {
            Self::Ready => "ready",
            Self::NotReady(why)
            | Self::Waiting(why)
            | Self::Failed(why)
            | Self::FieldConflict(why)
            | Self::Error(why) => why,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Waiting(_))
    }
}

/// The result of a reconcile whose children have these statuses. The most serious kind of status decides.
pub(crate) fn progress(statuses: &[ChildStatus]) -> Result<Progress, Abort> {
    use ChildStatus::{Error, Failed, FieldConflict, NotReady, Waiting};
    if let Some(message) = summary(statuses, |status| matches!(status, Error(_))) {
        return Err(message.into());
    }
    if let Some(message) = summary(statuses, |status| matches!(status, Failed(_))) {
        return Err(Abort::Failed(ReconcileError::terminal(ErrorKind::ChildFailed, message)));
    }
    if let Some(message) = summary(statuses, |status| matches!(status, FieldConflict(_))) {
        return Err(Abort::Failed(ReconcileError::terminal(ErrorKind::FieldConflict, message)));
    }
    Ok(match summary(statuses, |status| matches!(status, NotReady(_) | Waiting(_))) {
        Some(why) if statuses.iter().any(ChildStatus::is_waiting) => Progress::Waiting(why),
        Some(why) => Progress::NotReady(why),
        None => Progress::Ready,
    })
}

/// The first few messages of the selected statuses, if there are any.
fn summary(statuses: &[ChildStatus], selects: fn(&&ChildStatus) -> bool) -> Option<String> {
    const MAX_NAMED: usize = 3;
    let mut messages: Vec<_> = statuses.iter().filter(selects).map(ChildStatus::message).collect();
    messages.dedup();
    let more = match messages.len().saturating_sub(MAX_NAMED) {
        0 => String::new(),
        more => format!("; and {more} more"),
    };
    messages.truncate(MAX_NAMED);
    (!messages.is_empty()).then(|| messages.join("; ") + &more)
}

#[cfg(test)]
mod tests {
    use super::ChildStatus::*;
    use super::*;

    #[test]
    fn the_most_serious_status_decides_and_only_an_error_is_retried() {
        let all = [NotReady("a".into()), FieldConflict("b".into()), Failed("c".into()), Error("d".into())];
        for (count, kind, message, retry) in [
            (4, ErrorKind::Other, "d", true),
            (3, ErrorKind::ChildFailed, "c", false),
            (2, ErrorKind::FieldConflict, "b", false),
        ] {
            let Err(Abort::Failed(error)) = progress(&all[..count]) else { panic!("{count} did not fail") };
            assert_eq!((error.kind, &*error.message, error.retry), (kind, message, retry));
        }
        assert_eq!(progress(&all[..1]).unwrap(), Progress::NotReady("a".into()));
        assert_eq!(progress(&[Ready]).unwrap(), Progress::Ready);
    }

    #[test]
    fn one_waiting_child_makes_the_cr_wait_and_three_are_named() {
        let mut all = ["a", "a", "b", "c", "d"].map(|why| NotReady(why.into())).to_vec();
        all.push(Waiting("e".into()));
        assert_eq!(progress(&all).unwrap(), Progress::Waiting("a; b; c; and 2 more".into()));
    }
}

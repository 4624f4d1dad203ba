//! The right to write, which runs out by itself.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::Instant;

/// Until when this process may write. The default, for a process that needs no election, is for ever.
#[derive(Clone, Default)]
pub struct Leadership(Option<watch::Receiver<Option<Instant>>>);

/// Extends a mandate, and ends it for good when dropped.
pub(super) struct Grant(watch::Sender<Option<Instant>>);

impl Grant {
    pub fn new() -> (Self, Leadership) {
        let (sender, receiver) = watch::channel(None);
        (Self(sender), Leadership(Some(receiver)))
    }

    pub fn extend(&self, until: Instant) {
        self.0.send_replace(Some(until));
    }

    pub fn holds(&self) -> bool {
        is_ahead(&self.0.borrow())
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}

fn is_ahead(until: &Option<Instant>) -> bool {
    until.is_some_and(|until| Instant::now() < until)
}

impl Leadership {
    pub fn has_election(&self) -> bool {
        self.0.is_some()
    }

    /// It asks the clock, so it is right even in the first moment after the process was frozen.
    pub fn is_leader(&self) -> bool {
        self.0.as_ref().is_none_or(|until| is_ahead(&until.borrow()))
    }

    pub async fn wait_until_leader(&self) {
        if let Some(mut until) = self.0.clone()
            && until.wait_for(is_ahead).await.is_err()
        {
            pending::<()>().await;
        }
    }

    /// Runs `work`, but only while the mandate holds. In between, it stands still.
    pub async fn run_while_leader<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let step = poll_fn(|context| match self.is_leader() {
                true => work.as_mut().poll(context).map(Some),
                false => Poll::Ready(None),
            });
            match step.await {
                Some(result) => return result,
                None => self.wait_until_leader().await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn guarded_work_stands_still_from_the_end_of_a_mandate_to_its_renewal() {
        let ((grant, leadership), (go, waiting)) = (Grant::new(), oneshot::channel());
        let mut work = pin!(leadership.run_while_leader(waiting));
        grant.extend(Instant::now() + Duration::from_hours(1));
        assert!(work.as_mut().now_or_never().is_none());

        grant.extend(Instant::now());
        go.send(()).unwrap();
        assert!(work.as_mut().now_or_never().is_none());

        grant.extend(Instant::now() + Duration::from_hours(1));
        assert_eq!(work.as_mut().now_or_never(), Some(Ok(())));
        drop(grant);
        assert!(!leadership.is_leader());
    }
}

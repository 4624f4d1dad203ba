//! Whether this process is the leader. Leadership expires by itself unless it is renewed.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::Instant;

/// The time until which this process may write. The default is for a process without leader election, and
/// never expires.
#[derive(Clone, Default)]
pub struct Leadership(Option<watch::Receiver<Option<Instant>>>);

/// Extends a [`Leadership`]. Dropping it ends that leadership for good.
pub(super) struct LeadershipSender(watch::Sender<Option<Instant>>);

impl LeadershipSender {
    pub fn new() -> (Self, Leadership) {
        let (sender, receiver) = watch::channel(None);
        (Self(sender), Leadership(Some(receiver)))
    }

    pub fn extend(&self, until: Instant) {
        self.0.send_replace(Some(until));
    }

    pub fn is_leader(&self) -> bool {
        is_in_future(&self.0.borrow())
    }
}

impl Drop for LeadershipSender {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}

fn is_in_future(until: &Option<Instant>) -> bool {
    until.is_some_and(|until| Instant::now() < until)
}

impl Leadership {
    pub fn has_election(&self) -> bool {
        self.0.is_some()
    }

    /// This reads the clock, so it is correct even just after the process was suspended.
    pub fn is_leader(&self) -> bool {
        self.0.as_ref().is_none_or(|until| is_in_future(&until.borrow()))
    }

    pub async fn wait_until_leader(&self) {
        if let Some(mut until) = self.0.clone()
            && until.wait_for(is_in_future).await.is_err()
        {
            pending::<()>().await;
        }
    }

    /// Polls `work` only while this process is the leader. At other times, `work` is paused.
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
    async fn work_is_paused_from_the_end_of_the_leadership_to_its_renewal() {
        let ((sender, leadership), (go, waiting)) = (LeadershipSender::new(), oneshot::channel());
        let mut work = pin!(leadership.run_while_leader(waiting));
        sender.extend(Instant::now() + Duration::from_hours(1));
        assert!(work.as_mut().now_or_never().is_none());

        sender.extend(Instant::now());
        go.send(()).unwrap();
        assert!(work.as_mut().now_or_never().is_none());

        sender.extend(Instant::now() + Duration::from_hours(1));
        assert_eq!(work.as_mut().now_or_never(), Some(Ok(())));
        drop(sender);
        assert!(!leadership.is_leader());
    }
}

//! Keeps a long computation from holding up the other tasks of its thread.
//!
//! Nearly every poll of a reconcile is short, and is cheapest on the thread that does the I/O. So all start there.
//! One that lasts keeps its thread, and tokio moves the other tasks to a new one.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};

const LONGEST_POLL: Duration = Duration::from_millis(10);
/// The steps of a template that may take as long.
const MOST_STEPS: usize = 4000;

thread_local! {
    /// When the current poll began, while other tasks wait for its end.
    static POLL_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs work that calls [`checkpoint`]. Returns its result, and how long it has computed without its waits.
pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    /// Ends a poll, also one that panics.
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            POLL_BEGAN.set(None);
        }
    }
    let (mut work, mut busy) = (pin!(work), Duration::ZERO);
    let result = poll_fn(|context| {
        let (began, _end) = (Instant::now(), End);
        POLL_BEGAN.set(Some(began));
        let poll = work.as_mut().poll(context);
        busy += began.elapsed();
        poll
    });
    (result.await, busy)
}

/// Hands the other tasks over to another thread, if the current poll has lasted or is about to. The caller must hold
/// no lock.
pub fn checkpoint(steps_ahead: usize) {
    if POLL_BEGAN.get().is_none_or(|began| steps_ahead < MOST_STEPS && began.elapsed() < LONGEST_POLL) {
        return;
    }
    POLL_BEGAN.set(None);
    let runtime = Handle::current();
    // A program may have chosen a runtime that cannot have another thread.
    if runtime.runtime_flavor() == RuntimeFlavor::MultiThread {
        // This thread would get its tasks back if it returned before another has begun to run them.
        tokio::task::block_in_place(|| drop(runtime.block_on(runtime.spawn(async {}))));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn another_task_runs_while_one_computes() {
        let ((began, has_begun), (done, is_done)) = (tokio::sync::oneshot::channel(), channel());
        let computes = tokio::spawn(timed(async move {
            began.send(()).unwrap();
            let deadline = Instant::now() + Duration::from_secs(30);
            while is_done.try_recv().is_err() {
                assert!(Instant::now() < deadline, "the other task is held up");
                checkpoint(0);
            }
        }));
        tokio::spawn(async move { done.send(has_begun.await) });
        assert!(computes.await.unwrap().1 >= LONGEST_POLL);
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn another_task_runs_during_one_long_call() {
        let ((began, has_begun), (done, is_done)) = (tokio::sync::oneshot::channel(), channel());
        let computes = tokio::spawn(timed(async move {
            checkpoint(MOST_STEPS);
            began.send(()).unwrap();
            is_done.recv_timeout(Duration::from_secs(30))
        }));
        tokio::spawn(async move { done.send(has_begun.await) });
        assert_eq!(computes.await.unwrap().0, Ok(Ok(())));
    }
}

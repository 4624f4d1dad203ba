//! Waiting on conditions.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Generous, for a loaded machine and for garbage collection, which finds a new CRD only every 30 s.
const DEADLINE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(40);
const OBSERVATION: Duration = Duration::from_secs(1);

/// Waits for a value. The error says what was seen instead.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Result<T, String>) -> T {
    let deadline = std::env::var("ORKESTRA_TEST_DEADLINE").ok().and_then(|seconds| seconds.parse().ok());
    let (began, deadline) = (Instant::now(), deadline.map_or(DEADLINE, Duration::from_secs));
    loop {
        match look() {
            Ok(value) => return value,
            Err(seen) => assert!(began.elapsed() < deadline, "gave up waiting for {what}; last seen: {seen}"),
        }
        std::thread::sleep(POLL.max(began.elapsed() / 20).min(POLL * 10));
    }
}

/// Waits until something is true.
#[track_caller]
pub fn until(what: &str, mut is_true: impl FnMut() -> bool) {
    eventually(what, || if is_true() { Ok(()) } else { Err("that it is false".into()) });
}

/// Waits for the next second to begin. Kubernetes notes the times of writes and transitions in whole seconds.
#[track_caller]
pub fn next_second() {
    let began = Timestamp::now().as_second();
    until("the next second", || Timestamp::now().as_second() > began);
}

/// Checks that something stays true. What does not happen can only be watched for, so first wait for
/// the reconcile that would have made it happen.
#[track_caller]
pub fn stays(what: &str, mut is_true: impl FnMut() -> bool) {
    let began = Instant::now();
    while began.elapsed() < OBSERVATION {
        assert!(is_true(), "it did not stay true that {what}");
        std::thread::sleep(POLL * 3);
    }
}

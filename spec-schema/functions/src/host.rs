//! What functions and readiness checks need from the program that runs them.

use jiff::Timestamp;

/// The clock, the source of randomness, and what is known about the cluster.
pub trait Host {
    /// The current time.
    fn now(&self) -> Timestamp;
    /// Fills `bytes` with randomness good enough for passwords.
    fn fill_random(&self, bytes: &mut [u8]);
    /// Whether a loaded operator reconciles this kind and writes its `Ready` condition.
    fn operates(&self, api_version: &str, kind: &str) -> bool;
    /// Whether this StorageClass is known to bind a PersistentVolumeClaim only once a Pod uses it.
    fn waits_for_first_consumer(&self, _storage_class: &str) -> bool {
        false
    }
    /// Called often during long computations, with no lock held, and with the steps that may pass until the next call.
    /// A host can then let its other work go on.
    fn checkpoint(&self, _steps_ahead: usize) {}
}

/// A host for evaluating at compile time. Its time is the epoch, its random bytes are zero, and it has no operators.
#[derive(Debug, Clone, Copy)]
pub struct NullHost;

impl Host for NullHost {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }

    fn operates(&self, _: &str, _: &str) -> bool {
        false
    }
}

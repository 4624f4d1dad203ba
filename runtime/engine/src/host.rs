//! The real clock and randomness.

use std::time::Duration;

use jiff::Timestamp;
use orkestra_functions::Host;

/// The operating system's clock and randomness, with no operator loaded.
#[derive(Debug, Clone, Copy)]
pub struct System;

impl Host for System {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        // These become passwords, so there is no fallback; the panic fails that one reconcile.
        getrandom::fill(bytes).expect("the operating system gives no random numbers");
    }

    fn operates(&self, _: &str, _: &str) -> bool {
        false
    }
}

impl orkestra_core::scheduler::Clock for System {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn jitter(&self, wait: Duration) -> Duration {
        jittered(wait)
    }
}

/// Up to a tenth longer, so that what began together does not stay together.
pub fn jittered(wait: Duration) -> Duration {
    wait.saturating_add(wait.mul_f64(fastrand::f64() / 10.0))
}

/// The name of this host, which in a Pod is the Pod's name.
pub fn instance_name() -> String {
    let host = std::env::var("HOSTNAME").ok().or_else(|| std::fs::read_to_string("/etc/hostname").ok());
    host.map(|host| host.trim().to_owned())
        .filter(|host| !host.is_empty())
        .unwrap_or_else(|| "orkestra".to_owned())
}

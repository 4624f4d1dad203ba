//! The long fault run. `FAULT_SECONDS` (600) sets its length, and `FAULT_SEED` (a random one) its seed.

use std::time::Duration;

fn setting(name: &str, default: u64) -> u64 {
    let Ok(text) = std::env::var(name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
}

fn main() {
    let seed = setting("FAULT_SEED", fastrand::u64(..1_000_000));
    println!("FAULT_SEED={seed}");
    orkestra_tests::soak::run(seed, Duration::from_secs(setting("FAULT_SECONDS", 600)));
}

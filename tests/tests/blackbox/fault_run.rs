//! The seeded fault run, with each fault once. `cargo bench --bench faults` is the long one.

use std::time::Duration;

use orkestra_tests::soak;

#[test]
fn five_hundred_chained_crs_end_up_right_and_lose_no_failure_after_every_fault() {
    soak::run(1, Duration::ZERO);
}

//! Success rates and durations.

use super::*;

#[test]
fn the_rate_must_be_strictly_below_and_a_failure_counts_until_it_leaves_the_window() {
    let mut world = World::new("@hourly", "sla: {minSuccessRate: 75, windowDays: 2}");
    assert_eq!(world.succeed("1s").succeed("1s").fail().succeed("1s").open(), NONE);
    assert_eq!(world.fail().succeed("1s").open(), ["SuccessRate"]);
    assert_eq!(
        world.state.alerts[0].alert.message,
        "4 of 6 runs succeeded in 2 days: 66.66%, where 75% is the least."
    );
    assert_eq!(world.wait("47h").open(), ["SuccessRate"]);
    assert_eq!(world.wait("2h").open(), NONE);
}

#[test]
fn percentiles_are_durations_of_successes() {
    let mut world = World::new("@hourly", "");
    for seconds in (1..=200).rev() {
        world.succeed(&format!("{seconds}s"));
    }
    let stats = *world.fail().state.stats_over(7).unwrap();
    assert_eq!(
        [stats.p50, stats.p95, stats.p99, stats.max, stats.mean],
        [100.0, 190.0, 198.0, 200.0, 100.5].map(Some)
    );
    assert_eq!((stats.runs, stats.successes), (201, 200));
}

#[test]
fn a_run_that_took_too_long_is_sent_once_until_a_quick_one() {
    let mut world = World::new(
        "@hourly",
        &format!("sla: {{maxDuration: 10m, durationRegressionThreshold: 1000}}, {OPS}"),
    );
    assert_eq!(world.succeed("10m").sent(), NONE);
    assert_eq!(world.succeed("10m1s").wait("5h").sent(), ["ops: MaxDuration warning"]);
    assert_eq!(world.succeed("9m").sent(), ["ops: MaxDuration resolved"]);
}

#[test]
fn a_regression_is_the_last_days_p95_against_the_baselines() {
    for (took, open) in [("149s", &[][..]), ("150s", &["DurationRegression"])] {
        let mut world = World::new("@hourly", "sla: {}");
        for _ in 0..40 {
            world.succeed("100s");
        }
        assert_eq!(world.wait("48h").succeed(took).open(), open);
        assert_eq!(world.wait("25h").open(), open, "a day without a run shows no recovery");
        assert_eq!(world.succeed("100s").open(), NONE);
    }
    assert_eq!(
        World::new("@hourly", "sla: {}").succeed("0s").succeed("0s").wait("48h").succeed("1h").open(),
        NONE
    );
}

#[test]
fn a_block_that_is_switched_off_resolves_its_alerts() {
    let mut world = World::new("@hourly", "sla: {}, deadManSwitch: {maxTimeSinceLastSuccess: 1h}");
    assert_eq!(world.fail().succeed("1s").wait("2h").open(), ["SuccessRate", "DeadManTriggered"]);
    world.monitors = vec![monitor(
        "main",
        "sla: {enabled: false}, deadManSwitch: {enabled: false, maxTimeSinceLastSuccess: 1h}",
    )];
    assert_eq!(world.evaluate().open(), NONE);
}

#[test]
fn a_job_is_too_long_while_it_runs_and_until_a_run_succeeds_in_time() {
    let mut world = World::new("@hourly", &format!("sla: {{maxDuration: 10m, minSuccessRate: 0}}, {OPS}"));
    let job = yaml(&format!("{{metadata: {{name: hung}}, status: {{startTime: '{START}', active: 1}}}}"));
    world.running = vec![RunningJob { job: Arc::new(job), pods: Vec::new() }];
    assert_eq!(world.wait("10m").sent(), NONE);
    assert_eq!(world.wait("1s").wait("5h").sent(), ["ops: MaxDuration warning"]);
    assert_eq!(world.state.alerts[0].alert.job_name.as_deref(), Some("hung"));
    world.running.clear();
    assert_eq!(world.evaluate().fail().open(), ["MaxDuration", "JobFailed"]);
    assert_eq!(world.succeed("1m").open(), NONE);
}

#[test]
fn failures_that_leave_the_window_are_no_success() {
    let mut world = World::new("@weekly", "sla: {windowDays: 2}");
    assert_eq!(world.fail().wait("100h").open(), ["JobFailed", "SuccessRate"]);
    assert_eq!(world.succeed("1s").open(), NONE);
}

#[test]
fn a_success_of_unknown_length_counts_for_the_rate_and_not_for_durations() {
    let mut world = World::new("@hourly", "");
    let stats = *world.succeed("10s").succeed("0s").succeed("0s").state.stats_over(7).unwrap();
    assert_eq!((stats.successes, stats.p50), (3, Some(10.0)));
}

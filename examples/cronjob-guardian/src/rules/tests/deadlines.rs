//! The dead-man's switch, suspension, maintenance and the start-up grace.

use super::*;

const AUTO: &str = "deadManSwitch: {autoFromSchedule: {enabled: true}}";
const FIXED: &str = "deadManSwitch: {maxTimeSinceLastSuccess: 2h}";
const TRIPPED: [&str; 1] = ["DeadManTriggered"];

#[test]
fn a_missed_run_is_sent_once_reminded_of_and_resolved() {
    let mut world = World::new("0 3 * * *", &format!("{AUTO}, {OPS}"));
    assert_eq!(world.at("01-05T04:00").open(), NONE);
    assert_eq!(world.wait("1s").sent(), ["ops: DeadManTriggered critical"]);
    assert_eq!(
        world.state.alerts[0].alert.message,
        "It has never succeeded, and a success was due by 2026-01-05T04:00:00Z. No Job has been started for it."
    );
    let revision = world.state.revision;
    assert_eq!(world.wait("59m").state.revision, revision);
    assert!(world.wait("1m").messages()[0].is_reminder);
    assert_eq!(world.succeed("1m").sent(), ["ops: DeadManTriggered resolved"]);
}

#[test]
fn a_cronjob_that_always_fails_trips_the_switch() {
    for spec in [FIXED, AUTO] {
        let mut world = World::new("@hourly", spec);
        assert_eq!(world.wait("1h").fail().open(), ["JobFailed"]);
        assert_eq!(world.wait("1h").fail().open(), ["JobFailed", "DeadManTriggered"]);
    }
}

#[test]
fn a_weekend_is_no_missed_run_of_a_weekday_schedule_in_its_own_zone() {
    let mut world = World::new("0 9 * * 1-5", AUTO);
    world.cronjob.spec.time_zone = Some("America/New_York".into());
    // The clocks go forward on the Sunday.
    world.at("03-06T14:00").succeed("10m");
    assert_eq!(world.at("03-07T20:00").open(), NONE);
    assert_eq!(world.at("03-09T14:10").open(), NONE);
    assert_eq!(world.wait("1s").open(), TRIPPED);
}

#[test]
fn a_macro_has_a_deadline_and_a_next_run() {
    let mut world = World::new("@daily", AUTO);
    assert_eq!(world.cronjob.next_run(world.now).unwrap().to_string(), "2026-01-06T00:00:00Z");
    assert_eq!(world.at("01-06T01:00").open(), NONE);
    assert_eq!(world.wait("1s").open(), TRIPPED);
}

#[test]
fn the_threshold_counts_firings_and_does_not_multiply_the_buffer() {
    let mut world = World::new(
        "@hourly",
        "deadManSwitch: {autoFromSchedule: {enabled: true, buffer: 5m, missedScheduleThreshold: 3}}",
    );
    assert_eq!(world.wait("3h5m").open(), NONE);
    assert_eq!(world.wait("1s").open(), TRIPPED);
}

#[test]
fn a_new_schedule_and_a_success_that_only_kubernetes_saw_move_the_deadline() {
    let mut world = World::new("@weekly", AUTO);
    world.wait("72h").cronjob.spec.schedule = "@hourly".into();
    assert_eq!(world.evaluate().wait("2h").open(), NONE);
    assert_eq!(world.wait("1s").open(), TRIPPED);
    world.cronjob.status.last_successful_time = Some(world.now);
    assert_eq!(world.evaluate().open(), NONE);
}

#[test]
fn a_schedule_that_never_fires_is_never_late_and_an_unreadable_one_is_at_once() {
    let mut world = World::new("0 0 30 2 *", AUTO);
    assert_eq!(world.wait("9000h").open(), NONE);
    world.cronjob.spec.time_zone = Some("Nowhere/Land".into());
    assert!(
        world.evaluate().state.alerts[0].alert.message.contains("\"Nowhere/Land\" is not a known time zone")
    );
}

#[test]
fn missed_schedule_is_the_severity_while_no_job_was_started() {
    let alerting = "alerting: {channelRefs: [{name: ops}], severityOverrides: {missedSchedule: warning}}";
    let mut world = World::new("@hourly", &format!("{FIXED}, {alerting}"));
    assert_eq!(world.wait("3h").sent(), ["ops: DeadManTriggered warning"]);
    assert_eq!(world.fail().sent(), ["ops: JobFailed critical", "ops: DeadManTriggered critical"]);
}

#[test]
fn suspension_pauses_by_default_and_a_resume_restarts_the_clock() {
    let mut world = World::new("@hourly", FIXED);
    world.cronjob.spec.suspend = true;
    assert_eq!(world.evaluate().wait("100h").open(), NONE);
    world.cronjob.spec.suspend = false;
    assert_eq!(world.evaluate().wait("2h").open(), NONE);
    assert_eq!(world.wait("1s").open(), TRIPPED);

    let mut world = World::new("@hourly", &format!("{FIXED}, suspendedHandling: {{pauseMonitoring: false}}"));
    world.cronjob.spec.suspend = true;
    assert_eq!(world.evaluate().wait("3h").open(), TRIPPED);
}

#[test]
fn a_long_suspension_is_raised_without_any_other_block() {
    let mut world = World::new("@hourly", "suspendedHandling: {alertIfSuspendedFor: 24h}");
    world.wait("5h").cronjob.spec.suspend = true;
    assert_eq!(world.evaluate().wait("23h59m").open(), NONE);
    assert_eq!(world.wait("1m").open(), ["SuspendedTooLong"]);
    assert_eq!(world.succeed("1s").open(), NONE);
    assert_eq!(world.wait("24h").open(), ["SuspendedTooLong"]);
    world.cronjob.spec.suspend = false;
    assert_eq!(world.evaluate().open(), NONE);
}

#[test]
fn a_window_of_several_days_silences_every_alert_to_its_end_unless_configured_not_to() {
    let spec = |suppress| {
        let window = format!(
            "{{name: w, schedule: '0 9 * * mon', timezone: Asia/Tokyo, duration: 72h, suppressAlerts: {suppress}}}"
        );
        format!("{FIXED}, sla: {{}}, maintenanceWindows: [{window}]")
    };
    let mut world = World::new("@hourly", &spec(true));
    assert_eq!(world.wait("50h").fail().at("01-07T23:59:59").open(), NONE);
    assert_eq!(world.samples.len(), 1);
    assert_eq!(world.wait("1s").open(), ["DeadManTriggered", "SuccessRate"]);
    assert_eq!(
        World::new("@hourly", &spec(false)).wait("50h").fail().open(),
        ["DeadManTriggered", "JobFailed", "SuccessRate"]
    );
}

#[test]
fn the_grace_period_delays_what_a_backlog_could_disprove_but_no_failure() {
    let mut world = World::new("@hourly", FIXED);
    world.started = world.now + span("5h");
    assert_eq!(world.wait("5h").fail().open(), ["JobFailed"]);
    assert_eq!(world.wait("29s").open(), ["JobFailed", "DeadManTriggered"]);
}

#[test]
fn only_a_success_resolves_an_overdue_one() {
    let changes: [fn(&mut World); 3] = [
        |world| {
            world.cronjob.spec.suspend = true;
            world.wait("1m").cronjob.spec.suspend = false;
        },
        |world| world.cronjob.spec.schedule = "@yearly".into(),
        |world| {
            world.cronjob.metadata.uid = "second".into();
            world.cronjob.metadata.creation_timestamp = world.now;
        },
    ];
    for change in changes {
        let mut world =
            World::new("@hourly", &format!("deadManSwitch: {{autoFromSchedule: {{enabled: true}}}}, {OPS}"));
        assert_eq!(world.wait("5h").sent(), ["ops: DeadManTriggered critical"]);
        change(world.wait("1m"));
        assert_eq!((world.wait("1m").wait("1m").open(), world.sent().len()), (TRIPPED.into(), 0));
        assert_eq!(world.succeed("1s").sent(), ["ops: DeadManTriggered resolved"]);
    }
}

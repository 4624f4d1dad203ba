//! Routing, delay and duplicates.

use super::*;

const FAILED: [&str; 1] = ["ops: JobFailed critical"];

#[test]
fn a_repeat_is_suppressed_until_its_time_has_passed_or_its_cause_changes() {
    let mut world = World::new("@hourly", OPS);
    assert_eq!(world.fail().sent(), FAILED);
    assert_eq!(world.wait("58m").exit(2, "Error").sent(), NONE);
    assert_eq!(world.state.events["JobFailed"].at, world.now);
    assert_eq!(world.wait("5h").sent(), NONE);
    assert_eq!(world.fail().sent(), FAILED);
    assert_eq!(world.exit(137, "Error").sent(), FAILED);
    assert_eq!(world.exit(137, "OOMKilled").sent(), FAILED);
    assert_eq!(world.exit(137, "OOMKilled").sent(), NONE);
    assert_eq!(world.succeed("1s").sent(), ["ops: JobFailed resolved"]);
    assert_eq!(world.exit(137, "OOMKilled").sent(), FAILED);
}

#[test]
fn a_failure_whose_pod_was_not_seen_is_no_change_of_cause_and_hides_none() {
    let mut world = World::new("@hourly", OPS);
    let unseen = |world: &mut World| {
        let job = world.job("1s", Some("BackoffLimitExceeded"));
        world.record(&job, &Diagnostics::default()).sent()
    };
    assert_eq!(world.fail().sent(), FAILED);
    assert_eq!([unseen(&mut world), unseen(&mut world), world.fail().sent()], [NONE; 3]);
    assert_eq!(unseen(&mut world), NONE);
    assert_eq!(world.exit(137, "OOMKilled").sent(), FAILED);
}

#[test]
fn the_setting_is_the_default_time_of_suppression() {
    for (own, sent) in [("", 2), (", suppressDuplicatesFor: 1h", 1)] {
        let mut world = World::new("@hourly", &format!("alerting: {{channelRefs: [{{name: ops}}]{own}}}"));
        world.settings.rate_limits.default_suppress_duplicates_for = span("5m");
        assert_eq!(world.fail().wait("5m").fail().sent().len(), sent);
    }
}

#[test]
fn channels_get_their_severities_and_one_that_is_added_gets_what_is_open() {
    let routes = "channelRefs: [{name: chat}, {name: chat}, {name: pager, severities: [critical]}]";
    let mut world =
        World::new("@hourly", &format!("alerting: {{{routes}, severityOverrides: {{jobFailed: warning}}}}"));
    assert_eq!(world.fail().sent(), ["chat: JobFailed warning"]);
    world.monitors = vec![monitor("main", &format!("alerting: {{{routes}}}"))];
    assert_eq!(world.evaluate().sent(), ["chat: JobFailed critical", "pager: JobFailed critical"]);
    world.monitors = vec![monitor("main", OPS)];
    assert_eq!(world.evaluate().sent(), FAILED);
    assert_eq!(
        world.succeed("1s").sent(),
        ["chat", "pager", "ops"].map(|to| format!("{to}: JobFailed resolved"))
    );
}

#[test]
fn without_alerting_there_is_an_alert_but_no_message() {
    for spec in ["", "alerting: {enabled: false, channelRefs: [{name: ops}]}"] {
        let mut world = World::new("@hourly", spec);
        assert_eq!(world.fail().sent(), NONE);
        assert_eq!(world.open(), ["JobFailed"]);
    }
}

#[test]
fn a_delay_counts_from_the_failure_and_a_success_in_it_withdraws_the_alert_in_any_order() {
    for is_reversed in [false, true] {
        let mut world = World::new("@hourly", "alerting: {channelRefs: [{name: ops}], alertDelay: 5m}");
        let mut jobs = [world.job("1m", Some("BackoffLimitExceeded")), world.job("1m", None)];
        jobs.rotate_left(usize::from(is_reversed));
        world.wait("1h").record(&jobs[0], &Diagnostics::default()).record(&jobs[1], &Diagnostics::default());
        let times = world.effects.iter().filter_map(|effect| match effect {
            Effect::Send(message) => Some(format!("due {}", message.due.strftime("%R"))),
            Effect::Close { at, .. } => Some(format!("closed {}", at.strftime("%R"))),
            _ => None,
        });
        assert_eq!(times.collect::<Vec<_>>(), ["due 00:06", "closed 00:02"]);
    }
}

#[test]
fn two_monitors_notify_a_shared_channel_once_and_never_suppress_each_others() {
    let mut world = World::new("@hourly", OPS);
    world.monitors.push(monitor("team", "alerting: {channelRefs: [{name: ops}, {name: team}]}"));
    assert_eq!(world.fail().sent(), ["ops: JobFailed critical", "team: JobFailed critical"]);
    world.monitors.remove(0);
    assert_eq!(world.evaluate().sent(), NONE);
    world.monitors.clear();
    assert_eq!(world.evaluate().sent(), ["team: JobFailed resolved", "ops: JobFailed resolved"]);
}

#[test]
fn all_that_one_success_resolves_is_in_one_event() {
    let mut world = World::new("@hourly", "deadManSwitch: {maxTimeSinceLastSuccess: 1h}");
    assert_eq!(
        world.wait("2h").fail().succeed("1s").state.events["AlertResolved"].message,
        "JobFailed: A later run has succeeded. DeadManTriggered: No success is overdue any more."
    );
}

#[test]
fn a_failure_that_was_over_before_the_cronjob_was_selected_raises_nothing() {
    let mut world = World::new("@hourly", &format!("sla: {{}}, {OPS}"));
    let monitors = std::mem::take(&mut world.monitors);
    let jobs = [world.wait("1h").job("1m", Some("BackoffLimitExceeded")), world.job("1m", None)];
    world.cronjob.status.last_successful_time = Some(world.now);
    world.wait("48h").monitors = monitors;
    assert_eq!(
        world.record(&jobs[0], &Diagnostics::default()).record(&jobs[1], &Diagnostics::default()).sent(),
        NONE
    );
    assert_eq!(world.samples.len(), 2);
    assert_eq!(world.fail().open(), ["JobFailed", "SuccessRate"]);
}

#[test]
fn a_failure_that_is_unresolved_survives_the_replacement_of_its_monitor() {
    let mut world = World::new("@monthly", OPS);
    world.exit(137, "OOMKilled").sent();
    world.wait("48h").monitors = vec![monitor("renamed", OPS)];
    assert_eq!(world.evaluate().sent(), FAILED);
    world.monitors.clear();
    assert_eq!(world.evaluate().sent(), ["ops: JobFailed resolved"]);
    world.monitors = vec![monitor("again", OPS)];
    assert!(
        world.evaluate().messages()[0]
            .notification
            .message
            .ends_with("failed with exit code 137: OOMKilled.")
    );
    assert_eq!(world.succeed("1s").evaluate().open(), NONE);
}

#[test]
fn one_monitors_suppression_does_not_apply_to_another() {
    let mut world =
        World::new("@hourly", "alerting: {channelRefs: [{name: ops}], suppressDuplicatesFor: 24h}");
    world.monitors.push(monitor("team", OPS));
    assert_eq!(world.fail().wait("1m").fail().sent(), FAILED);
    assert_eq!(world.wait("1h").fail().sent(), FAILED);
    assert_eq!(world.exit(137, "OOMKilled").sent(), FAILED);
    assert_eq!(world.succeed("1s").sent(), ["ops: JobFailed resolved"]);
}

#[test]
fn a_shared_channel_is_notified_once_and_at_the_shorter_delay_whichever_monitor_has_it() {
    for (delays, recovery) in
        [(["0s", "5m"], "1m"), (["5m", "0s"], "1m"), (["5m", "0s"], "1h"), (["5m", "5m"], "1h")]
    {
        let mut world = World::new("@hourly", "");
        let delayed = |name, delay| {
            monitor(name, &format!("alerting: {{channelRefs: [{{name: ops}}], alertDelay: {delay}}}"))
        };
        world.monitors = vec![delayed("a", delays[0]), delayed("b", delays[1])];
        let messages = world.fail().messages();
        assert_eq!(
            messages.iter().map(|message| message.due).collect::<Vec<_>>(),
            [world.now + span(delays[0]).min(span(delays[1]))]
        );
        assert_eq!(world.wait(recovery).succeed("1s").sent(), ["ops: JobFailed resolved"]);
    }
}

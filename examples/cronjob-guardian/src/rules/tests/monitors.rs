//! Validation, retention and a monitor's status.

use super::*;
use crate::crd::monitor_status::{Health, MonitorStatus, Phase};
use crate::rules::monitor_status::StatusBuilder;
use crate::rules::retention::{is_due_for_purge, log_days, requested_by, run_days};
use crate::rules::validate::problems;

#[test]
fn each_mistake_is_named_with_its_field() {
    let ops = [Arc::new(yaml("{metadata: {name: ops}, spec: {type: webhook}}"))];
    let found = |spec: &str| problems(&monitor("main", spec), &ops, &Settings::default());
    let pattern = |rest| format!("alerting: {{suggestedFixPatterns: [{{name: a, {rest}}}]}}");
    for (spec, problem) in [
        ("deadManSwitch: {}", "spec.deadManSwitch: it needs"),
        ("deadManSwitch: {autoFromSchedule: {enabled: false}}", "spec.deadManSwitch: it needs"),
        (
            "selector: {matchLabels: {'a b': x, a.io/b_C: ''}}",
            "matchLabels: no label can have the key \"a b\"",
        ),
        (
            "selector: {matchExpressions: [{key: a, operator: In, values: [x, 'y,z']}]}",
            "spec.selector.matchExpressions[0]: no label can have the value \"y,z\"",
        ),
        ("selector: {namespaces: [a, kube-system]}", "spec.selector.namespaces[1]: kube-system is among"),
        (
            "maintenanceWindows: [{name: a, schedule: '0 0 * * 7', duration: 1h}]",
            "spec.maintenanceWindows[0]: the weekday",
        ),
        (
            "maintenanceWindows: [{name: a, schedule: '@daily', duration: 1h, timezone: X}]",
            "\"X\" is not a known time zone",
        ),
        (
            "alerting: {channelRefs: [{name: ops}, {name: x}]}",
            "spec.alerting.channelRefs[1]: there is no AlertChannel \"x\"",
        ),
        (&pattern("suggestion: x, match: {}"), "spec.alerting.suggestedFixPatterns[0].match: it is empty"),
        (&pattern("suggestion: x, match: {logPattern: '('}"), "[0].match.logPattern: unclosed group"),
        (&pattern("suggestion: '{{ .Job }}', match: {exitCode: 1}"), "[0].suggestion: there is no .Job"),
        ("dataRetention: {retentionDays: 91}", "max-days cuts it to 90"),
        ("dataRetention: {purgeAfterDays: 1}", "spec.dataRetention.purgeAfterDays: it needs"),
    ] {
        let found = found(spec);
        assert!(found.len() == 1 && found[0].contains(problem), "{spec}: {found:?}");
    }
    let thrice = pattern("suggestion: '{{', match: {logPattern: '(', eventPattern: '('}");
    assert_eq!(found(&thrice).len(), 3);
    assert_eq!(found("deadManSwitch: {autoFromSchedule: {buffer: 5m}}"), NONE);
}

#[test]
fn the_longest_retention_wins_up_to_the_settings_limit() {
    let settings = Settings::default();
    for (specs, expected) in [
        (&["retentionDays: 7"][..], (7, 7, None)),
        (&["retentionDays: 7", ""], (30, 30, None)),
        (&["retentionDays: 400, logRetentionDays: 2"], (90, 2, None)),
        (
            &["onCronJobDeletion: purge", "onCronJobDeletion: purge-after-days, purgeAfterDays: 3"],
            (30, 30, Some(3)),
        ),
        (&["onCronJobDeletion: purge", ""], (30, 30, None)),
    ] {
        let monitors: Vec<_> =
            specs.iter().map(|spec| monitor("m", &format!("dataRetention: {{{spec}}}"))).collect();
        let asked = requested_by(&monitors, &settings);
        assert_eq!(
            (run_days(asked, &settings), log_days(asked, &settings), asked.purge_after_days),
            expected
        );
    }
}

#[test]
fn a_deleted_cronjob_is_resolved_at_once_and_purged_after_its_days() {
    let retention = "dataRetention: {onCronJobDeletion: purge-after-days, purgeAfterDays: 3}";
    let mut world = World::new("@hourly", &format!("{retention}, {OPS}"));
    world.fail().change(|update, _| update.mark_deleted());
    assert_eq!(world.sent(), ["ops: JobFailed critical", "ops: JobFailed resolved"]);
    let is_due = |after| is_due_for_purge(&world.state, &world.settings, world.now + span(after));
    assert_eq!([is_due("71h"), is_due("72h")], [false, true]);
}

#[test]
fn runs_that_were_deleted_or_have_expired_are_not_recorded_again() {
    let mut world = World::new("@hourly", "");
    let (first, second) = (world.job("1m", None), world.job("1m", None));
    world.record(&first, &Diagnostics::default()).change(|update, _| update.delete_runs()).samples.clear();
    assert_eq!(world.record(&first, &Diagnostics::default()).samples.len(), 0);
    assert_eq!(world.wait("721h").record(&second, &Diagnostics::default()).samples.len(), 0);
    assert_eq!(world.succeed("1m").samples.len(), 1);
}

#[test]
fn a_large_monitor_counts_all_and_lists_the_worst_and_its_time_moves_only_with_a_change() {
    let builder = || {
        let mut builder = StatusBuilder::default();
        for n in 0..1700 {
            let health = if n % 800 == 799 { "critical" } else { "healthy" };
            builder.count(
                serde_json::from_value(json!({"name": n.to_string(), "namespace": "a", "status": health}))
                    .unwrap(),
            );
        }
        builder.keep_worst();
        builder
    };
    let (then, later) = (Timestamp::UNIX_EPOCH, START.parse().unwrap());
    let status = builder().status(&MonitorStatus::default(), 1, &[], then);
    assert_eq!((status.phase, status.summary.healthy, status.cron_jobs.len()), (Phase::Error, 1698, 500));
    let first: Vec<_> = status.cron_jobs[..3].iter().map(|one| (&*one.name, one.status)).collect();
    assert_eq!(first, [("799", Health::Critical), ("1599", Health::Critical), ("0", Health::Healthy)]);
    assert_eq!(builder().status(&status, 1, &[], later), status);
    assert_eq!(builder().status(&status, 1, &["x".into()], later).last_reconcile_time, Some(later.into()));
}

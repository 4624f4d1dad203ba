//! Finds the mistakes in a monitor that its schema cannot catch. The rest of such a monitor still works.

use std::slice::from_ref;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::fixes::faults;
use super::maintenance;
use super::retention::run_days;
use crate::cluster::Monitor;
use crate::cluster::selection::{allows_cross_namespace, is_cross_namespace};
use crate::crd::channel::AlertChannel;
use crate::crd::monitor::{Alerting, ChannelRef, DataRetention, LabelSelector, OnDeletion, Selector, Sla};
use crate::model::Retention;
use crate::settings::Settings;

/// Each problem begins with the path of its field.
pub fn problems(monitor: &Monitor, channels: &[Arc<AlertChannel>], settings: &Settings) -> Vec<String> {
    let spec = &monitor.spec;
    let mut problems = of_selector(&spec.selector, &monitor.metadata.namespace, settings);
    if spec.dead_man_switch.as_ref().is_some_and(|switch| {
        let is_automatic = switch.auto_from_schedule.as_ref().is_some_and(|auto| auto.enabled);
        switch.enabled && switch.max_time_since_last_success.is_none() && !is_automatic
    }) {
        problems.push(
            "deadManSwitch: it needs maxTimeSinceLastSuccess, autoFromSchedule or enabled: false".into(),
        );
    }
    for (index, window) in spec.maintenance_windows.iter().enumerate() {
        let fault = maintenance::starts(window, monitor).err();
        problems.extend(fault.map(|why| format!("maintenanceWindows[{index}]: {why}")));
    }
    problems.extend(spec.alerting.iter().flat_map(|alerting| of_alerting(alerting, channels)));
    problems.extend(of_retention(&spec.data_retention, settings));
    problems.extend(spec.sla.iter().flat_map(|sla| of_sla(sla, &spec.data_retention, settings)));
    problems.into_iter().map(|problem| format!("spec.{problem}")).collect()
}

fn of_selector(selector: &Selector, own: &str, settings: &Settings) -> Vec<String> {
    let mut problems = of_labels("selector", &selector.labels);
    problems.extend(
        selector.namespace_selector.iter().flat_map(|one| of_labels("selector.namespaceSelector", one)),
    );
    let is_ignored = |namespace: &str| settings.ignored_namespaces.iter().any(|one| one == namespace);
    if !is_cross_namespace(selector) && is_ignored(own) {
        problems.push(format!("selector: the namespace {own} is among Guardian's ignored-namespaces"));
    }
    if is_cross_namespace(selector) && !allows_cross_namespace(own, settings) {
        problems.push(format!(
            "selector: Guardian's cross-namespace-monitors lets {own} select only its own CronJobs"
        ));
    }
    for (index, name) in selector.namespaces.iter().enumerate().filter(|_| !selector.all_namespaces) {
        if is_ignored(name) {
            problems
                .push(format!("selector.namespaces[{index}]: {name} is among Guardian's ignored-namespaces"));
        } else if !settings.namespaces.is_empty() && !settings.namespaces.contains(name) {
            problems.push(format!("selector.namespaces[{index}]: Guardian does not watch {name}"));
        }
    }
    problems
}

/// Reports invalid label keys and values, which would otherwise silently match nothing.
fn of_labels(path: &str, selector: &LabelSelector) -> Vec<String> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^([-a-z0-9.]{1,253}/)?[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$")
            .expect("it is tested")
    });
    let exact = selector.match_labels.iter().map(|(key, value)| ("matchLabels".into(), key, from_ref(value)));
    let expressions = selector.match_expressions.iter().enumerate();
    let listed =
        expressions.map(|(index, one)| (format!("matchExpressions[{index}]"), &one.key, &*one.values));
    let is_value = |value: &str| value.is_empty() || !value.contains('/') && KEY.is_match(value);
    let faults = exact.chain(listed).filter_map(|(field, key, values)| {
        let bad_key = Some(("key", key)).filter(|_| !KEY.is_match(key));
        let (part, text) = bad_key.or(values.iter().find(|one| !is_value(one)).map(|one| ("value", one)))?;
        Some(format!("{path}.{field}: no label can have the {part} {text:?}"))
    });
    faults.collect()
}

fn of_alerting(alerting: &Alerting, channels: &[Arc<AlertChannel>]) -> Vec<String> {
    let routes = alerting.channel_refs.iter().enumerate().filter(|_| alerting.enabled != Some(false));
    let blocked = routes.filter_map(|(index, ChannelRef { name, .. })| {
        let why = match channels.iter().find(|channel| channel.metadata.name.as_ref() == Some(name)) {
            None => format!("there is no AlertChannel {name:?}"),
            Some(channel) if channel.is_unusable() => format!("the AlertChannel {name:?} is not valid"),
            Some(_) => return None,
        };
        Some(format!("alerting.channelRefs[{index}]: {why}, so its alerts wait"))
    });
    let faulty = alerting.suggested_fix_patterns.iter().enumerate().flat_map(|(index, pattern)| {
        faults(pattern).into_iter().map(move |why| format!("alerting.suggestedFixPatterns[{index}].{why}"))
    });
    blocked.chain(faulty).collect()
}

fn of_retention(retention: &DataRetention, settings: &Settings) -> Vec<String> {
    let (mut problems, most) = (Vec::new(), settings.history.max_days);
    if retention.retention_days.is_some_and(|days| days > most) {
        problems.push(format!(
            "dataRetention.retentionDays: Guardian's history-retention.max-days cuts it to {most}"
        ));
    }
    if retention.purge_after_days.is_some() && retention.on_cron_job_deletion != OnDeletion::PurgeAfterDays {
        problems.push("dataRetention.purgeAfterDays: it needs onCronJobDeletion: purge-after-days".into());
    }
    problems
}

/// Statistics cover only the runs that are kept, so a longer window would silently be a shorter one.
fn of_sla(sla: &Sla, retention: &DataRetention, settings: &Settings) -> Vec<String> {
    let kept = run_days(Retention { days: retention.retention_days, ..Retention::default() }, settings);
    // The API server fills in the baseline's default, which the monitor's author may never have seen.
    let baseline = Some(sla.duration_baseline_window_days)
        .filter(|days| *days != Sla::default().duration_baseline_window_days);
    let windows = [("windowDays", Some(sla.window_days)), ("durationBaselineWindowDays", baseline)];
    let problem = |(field, days): (&str, Option<u32>)| {
        let days = days.filter(|days| sla.enabled && *days > kept)?;
        Some(format!(
            "sla.{field}: it is {days}, but runs are kept for only {kept} days; lower it, or raise dataRetention.retentionDays"
        ))
    };
    windows.into_iter().filter_map(problem).collect()
}

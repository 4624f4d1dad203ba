//! What is wrong with a monitor that its schema cannot tell. The rest of such a monitor still works.

use super::fixes::{Failed, try_pattern};
use super::maintenance;
use super::selection::{looks_abroad, may_look_abroad};
use crate::cluster::Monitor;
use crate::crd::monitor::{Alerting, DataRetention, LabelSelector, OnDeletion, Operator, Selector};
use crate::settings::Settings;

/// Each begins with the path of its field.
pub fn problems(monitor: &Monitor, has_channel: impl Fn(&str) -> bool, settings: &Settings) -> Vec<String> {
    let spec = &monitor.spec;
    let mut problems = of_selector(&spec.selector, &monitor.metadata.namespace, settings);
    if spec.dead_man_switch.as_ref().is_some_and(|switch| {
        switch.enabled && switch.max_time_since_last_success.is_none() && switch.auto_from_schedule.is_none()
    }) {
        problems.push("deadManSwitch: it needs maxTimeSinceLastSuccess or autoFromSchedule".into());
    }
    for (index, window) in spec.maintenance_windows.iter().enumerate() {
        let fault = maintenance::starts(window, monitor).err();
        problems.extend(fault.map(|why| format!("maintenanceWindows[{index}]: {why}")));
    }
    problems.extend(spec.alerting.iter().flat_map(|alerting| of_alerting(alerting, &has_channel)));
    problems.extend(of_retention(&spec.data_retention, settings));
    problems.into_iter().map(|problem| format!("spec.{problem}")).collect()
}

fn of_selector(selector: &Selector, own: &str, settings: &Settings) -> Vec<String> {
    let mut problems = of_labels("selector", &selector.labels);
    problems.extend(
        selector.namespace_selector.iter().flat_map(|one| of_labels("selector.namespaceSelector", one)),
    );
    let is_ignored = |namespace: &str| settings.ignored_namespaces.iter().any(|one| one == namespace);
    if !looks_abroad(selector) && is_ignored(own) {
        problems.push(format!("selector: the namespace {own} is among Guardian's ignored-namespaces"));
    }
    if looks_abroad(selector) && !may_look_abroad(own, settings) {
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

fn of_labels(path: &str, selector: &LabelSelector) -> Vec<String> {
    let faults = selector.match_expressions.iter().enumerate().filter_map(|(index, requirement)| {
        let (operator, is_empty) = (requirement.operator, requirement.values.is_empty());
        let wish = match operator {
            Operator::In | Operator::NotIn if is_empty => "needs",
            Operator::Exists | Operator::DoesNotExist if !is_empty => "takes no",
            _ => return None,
        };
        Some(format!("{path}.matchExpressions[{index}]: {operator:?} {wish} values"))
    });
    faults.collect()
}

fn of_alerting(alerting: &Alerting, has_channel: impl Fn(&str) -> bool) -> Vec<String> {
    let routes = alerting.channel_refs.iter().enumerate().filter(|_| alerting.enabled != Some(false));
    let missing = routes.filter(|(_, route)| !has_channel(&route.name)).map(|(index, route)| {
        format!(
            "alerting.channelRefs[{index}]: there is no AlertChannel {:?}, so its alerts wait",
            route.name
        )
    });
    let faulty = alerting.suggested_fix_patterns.iter().enumerate().filter_map(|(index, pattern)| {
        let why = try_pattern(pattern, &Failed::default()).err()?;
        Some(format!("alerting.suggestedFixPatterns[{index}].{why}"))
    });
    missing.chain(faulty).collect()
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

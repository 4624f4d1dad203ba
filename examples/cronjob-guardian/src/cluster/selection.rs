//! Which CronJobs a monitor selects.

use super::views::{CronJob, Labels, Monitor};
use crate::crd::monitor::{LabelSelector, Operator, Selector};
use crate::settings::Settings;

/// `namespace_labels` are the labels of the CronJob's namespace, if the cache has it yet.
pub fn selects(
    monitor: &Monitor,
    cronjob: &CronJob,
    namespace_labels: Option<&Labels>,
    settings: &Settings,
) -> bool {
    let (selector, namespace) = (&monitor.spec.selector, &cronjob.metadata.namespace);
    let is_own = *namespace == monitor.metadata.namespace;
    let is_in_scope = match &selector.namespace_selector {
        _ if selector.all_namespaces => true,
        _ if !selector.namespaces.is_empty() => selector.namespaces.contains(namespace),
        Some(wanted) => namespace_labels.is_some_and(|labels| matches(wanted, labels)),
        None => is_own,
    };
    is_in_scope
        && (is_own || allows_cross_namespace(&monitor.metadata.namespace, settings))
        && !settings.ignored_namespaces.contains(namespace)
        && (selector.match_names.is_empty() || selector.match_names.contains(&cronjob.metadata.name))
        && matches(&selector.labels, &cronjob.metadata.labels)
}

/// Whether the selector can match CronJobs outside the monitor's own namespace.
pub fn is_cross_namespace(selector: &Selector) -> bool {
    selector.all_namespaces || !selector.namespaces.is_empty() || selector.namespace_selector.is_some()
}

pub fn allows_cross_namespace(namespace: &str, settings: &Settings) -> bool {
    settings.cross_namespace_monitors.iter().any(|allowed| allowed == "*" || allowed == namespace)
}

fn matches(selector: &LabelSelector, labels: &Labels) -> bool {
    selector.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().all(|requirement| {
            let value = labels.get(&requirement.key);
            let is_listed = value.is_some_and(|value| requirement.values.iter().any(|one| one == value));
            match requirement.operator {
                Operator::In => is_listed,
                Operator::NotIn => !is_listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            }
        })
}

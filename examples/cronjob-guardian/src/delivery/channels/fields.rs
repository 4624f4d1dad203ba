//! The labelled fields that the default messages show below the title and text.

use crate::model::Notification;

/// Returns the label and value of each field that is set.
pub fn fields(notification: &Notification) -> Vec<(&'static str, String)> {
    let context = &notification.context;
    let all = [
        ("Monitor", Some(notification.monitor.to_string())),
        ("Exit code", context.exit_code.map(|code| code.to_string())),
        ("Reason", context.reason.clone()),
        ("Success rate", context.success_rate.map(|rate| format!("{rate:.1}%"))),
        ("Last duration", context.last_duration.map(|duration| duration.to_string())),
        ("Pod", context.pod_status.clone()),
        ("Suggested fix", context.suggested_fix.clone()),
    ];
    all.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

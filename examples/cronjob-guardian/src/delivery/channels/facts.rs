//! What the default messages say besides title and text.

use crate::model::Notice;

/// Those that are known, each with its label.
pub fn facts(notice: &Notice) -> Vec<(&'static str, String)> {
    let context = &notice.context;
    let all = [
        ("Monitor", Some(notice.monitor.to_string())),
        ("Exit code", context.exit_code.map(|code| code.to_string())),
        ("Reason", context.reason.clone()),
        ("Success rate", context.success_rate.map(|rate| format!("{rate:.1}%"))),
        ("Last duration", context.last_duration.map(|duration| duration.to_string())),
        ("Pod", context.pod_status.clone()),
        ("Suggested fix", context.suggested_fix.clone()),
    ];
    all.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

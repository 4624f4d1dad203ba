//! The data that a channel template can read.

use jiff::Timestamp;
use orkestra_template::{Error, ErrorKind, Step, Template};
use serde_json::{Value, json};

use crate::crd::Time;
use crate::model::{Notification, Ref};

/// A missing value becomes its zero value, as in Go.
pub fn of(notification: &Notification) -> Value {
    let context = &notification.context;
    let reference = |id: &Ref| json!({"Namespace": id.namespace, "Name": id.name});
    json!({
        "Key": notification.key(),
        "Type": notification.kind.type_name(),
        "Severity": notification.severity,
        "Title": notification.title(),
        "Message": notification.message,
        "Resolved": notification.resolved,
        "Timestamp": Time::from(notification.at),
        "CronJob": reference(&notification.cronjob),
        "MonitorRef": reference(&notification.monitor),
        "Context": {
            "Logs": context.logs.as_deref().unwrap_or_default(),
            "Events": context.events,
            "PodStatus": context.pod_status.as_deref().unwrap_or_default(),
            "SuggestedFix": context.suggested_fix.as_deref().unwrap_or_default(),
            "SuccessRate": context.success_rate.unwrap_or_default(),
            "LastDuration": context.last_duration.unwrap_or_default(),
            "ExitCode": context.exit_code.unwrap_or_default(),
            "Reason": context.reason.as_deref().unwrap_or_default(),
        },
    })
}

/// Rejects unknown fields. A misspelt one would print nothing, and be noticed only during an incident.
pub fn check_fields(template: &Template) -> Result<(), Error> {
    let sample = of(&Notification::test("", Timestamp::UNIX_EPOCH));
    for read in template.reads() {
        let (mut value, mut path) = (&sample, String::new());
        for step in &read.path {
            let Step::Key(key) = step else { break };
            path = format!("{path}.{key}");
            let Some(inner) = value.get(key) else {
                let known =
                    value.as_object().map(|fields| fields.keys().cloned().collect::<Vec<_>>().join(", "));
                let no_methods = || "a value has no methods; for a time, there is formatTime".into();
                let help = Some(known.map_or_else(no_methods, |known| format!("there are {known}")));
                let message = format!("there is no field {path}");
                return Err(Error { kind: ErrorKind::Other, message, help, span: read.span });
            };
            value = inner;
        }
    }
    Ok(())
}

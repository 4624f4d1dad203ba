//! The fields of a template.

use jiff::Timestamp;
use orkestra_template::{Error, Step, Template};
use serde_json::{Value, json};

use crate::crd::Time;
use crate::delivery::trial::test_notice;
use crate::model::{Notice, Ref};

/// What is not known has its zero value, as in Go.
pub fn of(notice: &Notice) -> Value {
    let context = &notice.context;
    let reference = |id: &Ref| json!({"Namespace": id.namespace, "Name": id.name});
    json!({
        "Key": notice.key(),
        "Type": notice.kind.type_name(),
        "Severity": notice.severity,
        "Title": notice.title(),
        "Message": notice.message,
        "Resolved": notice.resolved,
        "Timestamp": Time::from(notice.at),
        "CronJob": reference(&notice.cronjob),
        "MonitorRef": reference(&notice.monitor),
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

/// A misspelt field would print nothing, and be noticed only in an incident.
pub fn check_fields(template: &Template) -> Result<(), Error> {
    let sample = of(&test_notice("", Timestamp::UNIX_EPOCH));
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
                return Err(Error { message: format!("there is no field {path}"), help, span: read.span });
            };
            value = inner;
        }
    }
    Ok(())
}

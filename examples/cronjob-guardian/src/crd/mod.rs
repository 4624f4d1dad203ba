//! The two custom resources of `guardian.illenium.net/v1alpha1`.

pub mod channel;
mod condition;
pub mod monitor;
pub mod monitor_status;
mod severity;
mod span;
mod time;

pub use condition::Condition;
use kube::CustomResourceExt;
use serde_json::{Value, json};
pub use severity::Severity;
pub use span::Span;
pub use time::Time;

pub const API_VERSION: &str = "guardian.illenium.net/v1alpha1";

/// The CRDs of monitors and of channels.
pub fn definitions() -> [Value; 2] {
    [monitor::CronJobMonitor::crd(), channel::AlertChannel::crd()].map(|crd| {
        let mut crd = json!(crd);
        // The program applies the defaults, so that a stored object stays as its author wrote it.
        drop_everywhere("default", &mut crd);
        write_whole_numbers_as_such(&mut crd);
        // Validation rules explain mistakes to authors; on the status they would only slow each write.
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        drop_everywhere("x-kubernetes-validations", &mut schema["properties"]["status"]);
        // kstatus, and so Flux, would otherwise call an object healthy before its first reconcile.
        schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
        crd
    })
}

fn drop_everywhere(key: &str, schema: &mut Value) {
    change_each(schema, &|value| {
        if let Value::Object(fields) = value {
            fields.remove(key);
        }
    });
}

/// The generator writes a bound as `1.0`, and Helm and the API server as `1`.
fn write_whole_numbers_as_such(schema: &mut Value) {
    change_each(schema, &|value| {
        if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0) {
            *value = json!(whole as i64);
        }
    });
}

fn change_each(value: &mut Value, change: &impl Fn(&mut Value)) {
    change(value);
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|inner| change_each(inner, change)),
        Value::Array(items) => items.iter_mut().for_each(|inner| change_each(inner, change)),
        _ => {}
    }
}

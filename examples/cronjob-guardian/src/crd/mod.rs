//! The two custom resources of `guardian.illenium.net/v1alpha1`.

pub mod channel;
mod condition;
pub mod monitor;
pub mod monitor_status;
mod span;
mod time;

pub use condition::Condition;
use kube::CustomResourceExt;
use serde_json::{Value, json};
pub use span::Span;
pub use time::Time;

pub const API_VERSION: &str = "guardian.illenium.net/v1alpha1";

/// The CRDs of monitors and of channels.
pub fn definitions() -> [Value; 2] {
    [monitor::CronJobMonitor::crd(), channel::AlertChannel::crd()].map(|crd| {
        let mut crd = json!(crd);
        drop_defaults(&mut crd);
        crd
    })
}

/// The program applies the defaults, so that a stored object stays as its author wrote it.
fn drop_defaults(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.remove("default");
            fields.values_mut().for_each(drop_defaults);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        _ => {}
    }
}

fn yes() -> bool {
    true
}

//! Applies the samples, and prints the status of their CronJobs whenever it changes.

use std::collections::HashMap;
use std::time::Duration;

use cronjob_guardian::crd::monitor::CronJobMonitor;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::CronJob;
use kube::api::{DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::discovery::{Scope, pinned_kind};
use kube::{Api, Client, ResourceExt};
use orkestra::{Failure, Handle};
use serde_json::{Value, json};

use super::output::print_line;

const SAMPLES: [&str; 3] = [
    include_str!("../../../samples/channel.yaml"),
    include_str!("../../../samples/monitor.yaml"),
    include_str!("../../../samples/cronjobs.yaml"),
];
const SAMPLE_RECEIVER: &str = "http://127.0.0.1:9797/alerts";
const NAMESPACE: &str = "default";

pub async fn show(handle: Handle, receiver: String, page: String) -> Result<(), Failure> {
    let client = handle.client()?;
    for sample in SAMPLES {
        for object in serde_saphyr::from_multiple(&sample.replace(SAMPLE_RECEIVER, &receiver))? {
            apply(&client, &object).await?;
        }
    }
    start_at_once(&client).await?;
    print_line(&format!("The page is at {page}"));
    print_line(
        "Look inside with: kubectl --kubeconfig .orkestra/kubeconfig get cronjobmonitors,cronjobs,jobs",
    );
    print_line(
        "Of three CronJobs, backup succeeds, invoices fails, stock-sync goes missing. Ctrl-C ends it.",
    );

    let (monitors, mut printed) = (Api::<CronJobMonitor>::namespaced(client, NAMESPACE), HashMap::new());
    loop {
        let monitors = json!(monitors.list(&Default::default()).await?.items);
        let cronjobs = items(&monitors).flat_map(|monitor| items(&monitor["status"]["cronJobs"]));
        for (name, status_line) in cronjobs.filter_map(status_line) {
            if printed.insert(name.to_owned(), status_line.clone()).as_ref() != Some(&status_line) {
                print_line(&format!("status {name} {status_line}"));
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn apply(client: &Client, object: &DynamicObject) -> Result<(), Failure> {
    let kind = GroupVersionKind::try_from(object.types.clone().unwrap_or_default())?;
    let (resource, capabilities) = pinned_kind(client, &kind).await?;
    let api: Api<DynamicObject> = match capabilities.scope {
        Scope::Cluster => Api::all_with(client.clone(), &resource),
        Scope::Namespaced => Api::namespaced_with(client.clone(), NAMESPACE, &resource),
    };
    api.patch(&object.name_any(), &PatchParams::apply("demo").force(), &Patch::Apply(object)).await?;
    Ok(())
}

/// Backdates `lastScheduleTime`, so that Kubernetes starts a "missed" run now instead of at the next minute.
async fn start_at_once(client: &Client) -> Result<(), Failure> {
    let cronjobs = Api::<CronJob>::namespaced(client.clone(), NAMESPACE);
    let earlier = Timestamp::now() - Duration::from_mins(1);
    let patch = Patch::Merge(json!({"status": {"lastScheduleTime": earlier}}));
    for cronjob in cronjobs.list(&Default::default()).await? {
        cronjobs.patch_status(&cronjob.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns a CronJob's name and a summary of its status, once it has succeeded or has an alert.
fn status_line(cronjob: &Value) -> Option<(&str, String)> {
    let alerts: Vec<_> = items(&cronjob["activeAlerts"]).filter_map(|alert| alert["type"].as_str()).collect();
    let why = match alerts.is_empty() {
        true => cronjob["lastSuccessfulTime"].as_str().map(|_| "its last run succeeded".into())?,
        false => alerts.join(", "),
    };
    Some((cronjob["name"].as_str()?, format!("is {}: {why}", cronjob["status"].as_str()?)))
}

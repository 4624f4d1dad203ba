//! A stand-in for the kubelet: it writes the status that running containers would lead to.
//!
//! This file watches and writes; [`cluster`] works out how each object is to be treated, and
//! [`decide`] what to write.

mod cluster;
mod decide;

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tracing::{debug, warn};

pub use self::cluster::ANNOTATION;
use self::cluster::{Cluster, Kind, Mode, Object};
use self::decide::{Action, Server, decide};

const CONCURRENT_WRITES: usize = 16;
const RETRY: Duration = Duration::from_secs(2);

/// Whether the server refuses the condition `SuccessCriteriaMet` on an ordinary Job. Kubernetes 1.30 does, and later
/// versions require it.
pub async fn refuses_success_criteria(client: &Client) -> bool {
    client.apiserver_version().await.is_ok_and(|version| version.git_version.starts_with("v1.30."))
}

/// Runs until it is dropped. `managed`: kube-controller-manager looks after the workloads.
pub async fn run(client: Client, managed: bool) {
    let server = Server { managed, refuses_success_criteria: refuses_success_criteria(&client).await };
    let watches = Kind::ALL.map(|kind| {
        let api = Api::<DynamicObject>::all_with(client.clone(), &kind.resource());
        let events = watcher(api, watcher::Config::default()).default_backoff();
        events.map(move |event| (kind, event)).boxed()
    });
    let mut batches = stream::select_all(watches).ready_chunks(1024);
    let mut cluster = Cluster::default();
    let mut retry = false;
    loop {
        let batch = tokio::select! {
            Some(batch) = batches.next() => batch,
            () = tokio::time::sleep(RETRY), if retry => Vec::new(),
            else => return,
        };
        for (kind, event) in batch {
            match event {
                Ok(event) => cluster.observe(kind, event),
                Err(cause) => debug!("The kubelet stand-in cannot watch {kind:?}s: {cause}"),
            }
        }
        let work: Vec<_> =
            cluster.pending().map(|(object, mode)| reconcile(&client, object, mode, server)).collect();
        let results: Vec<_> = stream::iter(work).buffer_unordered(CONCURRENT_WRITES).collect().await;
        retry = results.contains(&None);
        for (uid, mode) in results.into_iter().flatten() {
            cluster.mark_reconciled(&uid, mode);
        }
    }
}

/// Brings one object in line with `mode`. `None` asks for another try.
async fn reconcile(client: &Client, object: &Object, mode: Mode, server: Server) -> Option<(String, Mode)> {
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    if let Some(action) = decide(object.kind, &object.body, mode, server, &now) {
        match write(client, object, action).await {
            Ok(()) => {}
            // It was changed or deleted, and a watch event will follow.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
            Err(kube::Error::Api(status)) if status.code == 422 => {
                warn!("The kubelet stand-in cannot update {object}: {}", status.message);
            }
            Err(cause) => {
                debug!("The kubelet stand-in will retry {object}: {cause}");
                return None;
            }
        }
    }
    Some((object.body.uid().unwrap_or_default(), mode))
}

async fn write(client: &Client, object: &Object, action: Action) -> kube::Result<()> {
    let Object { kind, body, .. } = object;
    let (namespace, name) = (body.namespace().unwrap_or_default(), body.name_any());
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &kind.resource());
    match action {
        Action::Status(status) => {
            let patch = json!({"metadata": {"resourceVersion": body.resource_version()}, "status": status});
            let params =
                PatchParams { field_manager: Some("orkestra-dev-kubelet".into()), ..PatchParams::default() };
            // A strategic merge keeps the conditions that others wrote.
            api.patch_status(&name, &params, &Patch::Strategic(patch)).await?;
        }
        Action::FinishDeletion => {
            let same = Preconditions { uid: body.uid(), resource_version: None };
            api.delete(&name, &DeleteParams::default().grace_period(0).preconditions(same)).await?;
        }
    }
    Ok(())
}

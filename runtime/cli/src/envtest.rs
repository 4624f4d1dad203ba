//! The API server of `orkestra simulate --envtest`: a local control plane without controllers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Namespace;
use orkestra::internal::{Cluster, Connection, unreadable};
use orkestra::kube::Api;
use orkestra::kube::api::PostParams;
use orkestra_core::schema::{self, Kind};
use orkestra_core::{ApiError, ObjectRef, Write, json};
use orkestra_local::{ControlPlane, Options};
use orkestra_simulator::ApiServer;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// The field manager of what a simulation's steps apply.
const USER: &str = "orkestra-simulate";
const CRD_DEADLINE: Duration = Duration::from_secs(30);
const CRD_POLL: Duration = Duration::from_millis(25);

pub struct Envtest {
    cluster: Cluster,
    _control_plane: ControlPlane,
    runtime: Runtime,
}

impl Envtest {
    pub fn start() -> Result<Self, String> {
        let runtime = Runtime::new().map_err(|error| format!("cannot start the async runtime: {error}"))?;
        // The steps set the statuses that the controllers and the kubelet would.
        let options = Options { controller_manager: false, kubelet: false, ..Options::default() };
        let (cluster, control_plane) = runtime.block_on(async {
            let control_plane = ControlPlane::start(options).await.map_err(|error| error.to_string())?;
            Ok::<_, String>((Connection::from_config(control_plane.config())?.cluster(), control_plane))
        })?;
        Ok(Self { cluster, _control_plane: control_plane, runtime })
    }

    fn send(&self, request: impl Future<Output = Result<String, ApiError>>) -> Result<Value, ApiError> {
        serde_json::from_str(&self.runtime.block_on(request)?).map_err(unreadable)
    }
}

impl ApiServer for Envtest {
    fn install(&self, crd: &Value, kind: &Arc<Kind>) -> Result<(), ApiError> {
        let crds = schema::built_in_named("CustomResourceDefinition")
            .ok_or_else(|| ApiError::new("no such kind"))?;
        let target = ObjectRef::new(&crds, "", json::text(crd, &["metadata", "name"]));
        self.apply(&target, crd)?;
        let namespace = if kind.namespaced { "namespaces/default/" } else { "" };
        let list = format!("/apis/{}/{namespace}{}?limit=1", kind.type_ref.api_version, kind.plural);
        let deadline = Instant::now() + CRD_DEADLINE;
        loop {
            match self.send(self.cluster.document(&list, None)) {
                Err(ApiError { code: 404, .. }) if Instant::now() < deadline => std::thread::sleep(CRD_POLL),
                answer => return answer.map(drop),
            }
        }
    }

    fn get(&self, target: &ObjectRef) -> Result<Value, ApiError> {
        self.send(self.cluster.get(target))
    }

    fn write(&self, target: &ObjectRef, write: Write<'_>) -> Result<Value, ApiError> {
        self.send(self.cluster.write(target, write, None))
    }

    fn create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.send(self.cluster.create(target, body)).map(drop)
    }

    fn dry_run_create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.send(self.cluster.dry_run_create(target, body)).map(drop)
    }

    fn apply(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.send(self.cluster.apply(target, body, USER, true)).map(drop)
    }

    fn merge(&self, target: &ObjectRef, subresource: &str, patch: &Value) -> Result<(), ApiError> {
        self.send(self.cluster.merge(target, subresource, patch)).map(drop)
    }

    fn delete(&self, target: &ObjectRef) -> Result<(), ApiError> {
        // No kubelet would confirm the end of a Pod that has a node.
        let options = json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0});
        self.send(self.cluster.delete(target, &options)).map(drop)
    }

    fn finalize_namespace(&self, name: &str) -> Result<(), ApiError> {
        let namespaces = Api::<Namespace>::all(self.cluster.client().clone());
        let finalize = async {
            let namespace = Namespace { spec: None, ..namespaces.get(name).await? };
            namespaces.replace_subresource("finalize", name, &PostParams::default(), &namespace).await
        };
        self.runtime.block_on(finalize).map(drop).map_err(|error| ApiError::new(error.to_string()))
    }
}

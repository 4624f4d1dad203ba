//! The API server of `orkestra simulate --envtest`: a local control plane without controllers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orkestra::internal::{Cluster, Connection, unreadable};
use orkestra::kube::api::{Patch, PatchParams, PostParams};
use orkestra::kube::core::{Request, request};
use orkestra_core::schema::{self, Kind};
use orkestra_core::{ApiError, ObjectRef, Write, json};
use orkestra_local::{ControlPlane, Options};
use orkestra_simulator::ApiServer;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// The field manager of a simulation's steps.
const USER: &str = "orkestra-simulate";
const CRD_DEADLINE: Duration = Duration::from_secs(30);
const CRD_POLL: Duration = Duration::from_millis(25);

pub struct Envtest {
    cluster: Cluster,
    refuses_success_criteria: bool,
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
            Ok::<_, String>((Connection::from_config(control_plane.config()).await?.cluster(), control_plane))
        })?;
        let refuses_success_criteria =
            runtime.block_on(orkestra_local::refuses_success_criteria(cluster.client()));
        Ok(Self { cluster, refuses_success_criteria, _control_plane: control_plane, runtime })
    }

    fn send(&self, request: impl Future<Output = Result<String, ApiError>>) -> Result<Value, ApiError> {
        serde_json::from_str(&self.runtime.block_on(request)?).map_err(unreadable)
    }

    /// The engine's client writes only as the runtime, and a step's change has to look like someone else's.
    fn send_as_user(&self, request: Result<http::Request<Vec<u8>>, request::Error>) -> Result<(), ApiError> {
        let request = request.map_err(|error| ApiError { code: 400, message: error.to_string() })?;
        match self.runtime.block_on(self.cluster.client().request_text(request)) {
            Ok(_) => Ok(()),
            Err(orkestra::kube::Error::Api(status)) => {
                Err(ApiError { code: status.code, message: status.message })
            }
            Err(error) => Err(ApiError::new(error.to_string())),
        }
    }
}

impl ApiServer for Envtest {
    fn install(&self, crd: &Value, kind: &Arc<Kind>) -> Result<(), ApiError> {
        let crds = schema::built_in_named("CustomResourceDefinition")
            .ok_or_else(|| ApiError::new("no such kind"))?;
        let target = ObjectRef::new(&crds, "", json::text(crd, &["metadata", "name"]));
        self.send(self.cluster.apply(&target, crd, USER, true))?;
        let list = collection(&ObjectRef::new(kind, "default", "")).url_path + "?limit=1";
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
        let options = PostParams { field_manager: Some(USER.into()), dry_run: false };
        self.send_as_user(collection(target).create(&options, body.to_string().into()))
    }

    fn dry_run_create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.send(self.cluster.dry_run_create(target, body)).map(drop)
    }

    fn merge(&self, target: &ObjectRef, subresource: &str, patch: &Value) -> Result<(), ApiError> {
        let options = PatchParams { field_manager: Some(USER.into()), ..PatchParams::default() };
        let mut patch = patch.clone();
        if self.refuses_success_criteria
            && let Some(Value::Array(conditions)) = patch.pointer_mut("/status/conditions")
        {
            conditions.retain(|condition| condition["type"] != "SuccessCriteriaMet");
        }
        let (collection, patch) = (collection(target), Patch::Merge(patch));
        self.send_as_user(match subresource.strip_prefix('/') {
            Some(subresource) => collection.patch_subresource(subresource, &target.name, &options, &patch),
            None => collection.patch(&target.name, &options, &patch),
        })
    }

    fn delete(&self, target: &ObjectRef) -> Result<(), ApiError> {
        // No kubelet would confirm the end of a Pod that has a node.
        let options = json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0});
        self.send(self.cluster.delete(target, &options)).map(drop)
    }

    fn finalize_namespace(&self, name: &str) -> Result<(), ApiError> {
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "spec": {}});
        let namespaces = Request::new("/api/v1/namespaces");
        self.send_as_user(namespaces.replace_subresource(
            "finalize",
            name,
            &PostParams::default(),
            body.to_string().into(),
        ))
    }
}

/// Builds requests for the objects of this one's kind and namespace.
fn collection(ObjectRef { kind, namespace, .. }: &ObjectRef) -> Request {
    let root = if kind.type_ref.group().is_empty() { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    Request::new(format!("/{root}/{}{scope}/{}", kind.type_ref.api_version, kind.plural))
}

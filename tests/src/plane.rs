//! A real control plane, and an administrator's client for it.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use http::Method;
use orkestra_core::schema;
use orkestra_core::schema::Kind;
use orkestra_local::{ControlPlane, Options};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::until;

/// The group of the kinds that every control plane here starts with.
const GROUP: &str = "test.orkestra.dev";
/// Namespaced, with a status subresource, and with a free-form spec and status.
const KINDS: [&str; 4] = ["Widget", "Gadget", "Gizmo", "Part"];

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads can be started"));

/// Runs a future on the runtime that outlives every test.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// A CRD with version `v1` and a status subresource. A null schema is free-form.
pub fn crd(group: &str, kind: &str, scope: &str, spec: Value, status: Value) -> Value {
    let or_free = |schema: Value| {
        if schema.is_null() {
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
        } else {
            schema
        }
    };
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": or_free(spec), "status": or_free(status)}}},
            }],
        },
    })
}

/// A control plane with an audit log.
pub struct Plane {
    /// The control plane itself.
    pub control: ControlPlane,
    client: kube::Client,
    /// The path of each custom kind's group, its plural, and whether it is namespaced.
    kinds: Mutex<HashMap<(String, String), (String, bool)>>,
}

impl Plane {
    /// The one that most tests share, with the controller manager and the stand-in for the kubelet.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Plane> = LazyLock::new(|| Plane::start(Options::default()));
        &SHARED
    }

    /// A shared one that is only an API server: nothing but the test and the program changes an object.
    pub fn bare() -> &'static Self {
        static BARE: LazyLock<Plane> = LazyLock::new(|| {
            Plane::start(Options { controller_manager: false, kubelet: false, ..Options::default() })
        });
        &BARE
    }

    /// One of its own, for a test that would disturb others.
    pub fn start(options: Options) -> Self {
        let control = block_on(ControlPlane::start(Options { audit: true, ..options }))
            .unwrap_or_else(|error| panic!("{error}"));
        let client = block_on(async { kube::Client::try_from(control.config()) })
            .expect("the configuration is usable");
        let plane = Self { control, client, kinds: Mutex::default() };
        KINDS
            .iter()
            .for_each(|kind| plane.install(&crd(GROUP, kind, "Namespaced", Value::Null, Value::Null)));
        plane
    }

    /// An API server of its own that compacts etcd every few seconds, as [`Self::expire_history`] needs.
    pub fn forgetful() -> Self {
        let compaction = Some(Duration::from_secs(2));
        Self::start(Options { controller_manager: false, kubelet: false, compaction, ..Options::default() })
    }

    /// Waits until etcd has compacted away the present version, so that no watch can resume from it there.
    #[track_caller]
    pub fn expire_history(&self) {
        // Events, because the server has no cache of them to answer from.
        let path = "/apis/events.k8s.io/v1/events?limit=1";
        let list = self.get(path).expect("Events are served");
        let version = list["metadata"]["resourceVersion"].as_str().expect("a list has a version");
        let path = format!("{path}&resourceVersionMatch=Exact&resourceVersion={version}");
        until("the compaction", || {
            matches!(self.request(Method::GET, &path, "application/json", &Value::Null), Err((410, _)))
        });
    }

    /// Kills the API server, and waits until its successor is ready.
    pub fn restart(&self) {
        block_on(self.control.restart_api_server()).unwrap_or_else(|error| panic!("{error}"));
    }

    /// Sends a request as the administrator. The error is the status code and the message.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, (u16, String)> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", content_type).body(body);
        block_on(self.client.request(request.expect("the path is valid"))).map_err(|error| match error {
            kube::Error::Api(status) => (status.code, status.message),
            other => (0, other.to_string()),
        })
    }

    /// Reads a path; none if there is nothing.
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.request(Method::GET, path, "application/json", &Value::Null) {
            Ok(value) => Some(value),
            Err((404, _)) => None,
            Err(error) => panic!("cannot read {path}: {error:?}"),
        }
    }

    /// The conditions with which this server lets a Job end.
    pub fn job_conditions(&self, succeeds: bool) -> &'static [&'static str] {
        match succeeds {
            true if block_on(orkestra_local::refuses_success_criteria(&self.client)) => &["Complete"],
            true => &["SuccessCriteriaMet", "Complete"],
            false => &["FailureTarget", "Failed"],
        }
    }

    /// Reads a path as the Table that `kubectl get` prints.
    pub fn table(&self, path: &str) -> Value {
        let request =
            http::Request::get(path).header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
        let request = request.body(Vec::new()).expect("the path is valid");
        block_on(self.client.request(request)).expect("the Table can be read")
    }

    /// Applies a CRD, and waits until its kind is served.
    pub fn install(&self, crd: &Value) {
        let path = format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}",
            crd["metadata"]["name"].as_str().unwrap_or_default()
        );
        self.request(
            Method::PATCH,
            &format!("{path}?fieldManager=test&force=true"),
            "application/apply-patch+yaml",
            crd,
        )
        .expect("the CRD is accepted");
        let Kind { type_ref, plural, .. } = schema::from_crd(crd, None).expect("the CRD is valid");
        until("the CRD to be served", || {
            self.get(&format!("/apis/{}/{plural}", type_ref.api_version)).is_some()
        });
    }

    /// The path of a kind's objects; with an empty namespace, of all of them. Without `api_version`, the
    /// kind is a built-in one or one of those that the plane started with.
    pub fn collection(&self, api_version: Option<&str>, kind: &str, namespace: &str) -> String {
        let built_in = schema::built_in_named(kind)
            .filter(|_| api_version.is_none())
            .map(|kind| kind.type_ref.api_version.clone());
        let api_version =
            api_version.map(str::to_owned).or(built_in).unwrap_or_else(|| format!("{GROUP}/v1"));
        let group = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let key = (api_version, kind.to_owned());
        let known = self.kinds.lock().expect("no test panics with the lock").get(&key).cloned();
        let (plural, namespaced) = known.unwrap_or_else(|| {
            crate::eventually(&format!("the kind {kind} in {group}"), || {
                let list = self.get(&group).unwrap_or_default();
                let is_it = |resource: &&Value| {
                    resource["kind"] == kind
                        && resource["name"].as_str().is_some_and(|name| !name.contains('/'))
                };
                let resource = list["resources"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(is_it)
                    .ok_or("it is not served")?;
                Ok((resource["name"].as_str().unwrap_or_default().to_owned(), resource["namespaced"] == true))
            })
        });
        self.kinds.lock().expect("no test panics with the lock").insert(key, (plural.clone(), namespaced));
        if namespaced && !namespace.is_empty() {
            format!("{group}/namespaces/{namespace}/{plural}")
        } else {
            format!("{group}/{plural}")
        }
    }
}

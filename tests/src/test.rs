//! One test's share of a control plane: a namespace, an API group, an account and a folder.

use std::path::{Path, PathBuf};

use http::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Launch, Plane, Running, eventually, yaml};

/// Indents every line.
pub fn indent(text: &str, spaces: usize) -> String {
    text.lines().map(|line| format!("{:spaces$}{line}\n", "")).collect()
}

/// A Katalog of one entry for a kind that the plane started with, given its `operatorBox` at any
/// indentation. Several can be joined with `---`.
pub fn operator(kind: &str, operator_box: &str) -> String {
    let types = format!("{{group: test.orkestra.dev, version: v1, kind: {kind}}}");
    format!(
        "spec:\n  crds:\n    {}:\n      apiTypes: {types}\n      operatorBox:\n{}",
        kind.to_lowercase(),
        indent(operator_box, 8)
    )
}

/// The condition of this type, or null.
pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

/// One test's environment. In every text that it is given, `$NS` and `$GROUP` stand for its own.
///
/// A kind is written `Deployment`, `Widget`, or with its version, `$GROUP/v1/Thing`. A name is written
/// `a`, or `other-namespace/a`.
pub struct Test<'a> {
    /// The control plane.
    pub plane: &'a Plane,
    /// Its namespace, which is also the name of the account that the program runs as.
    pub namespace: String,
    /// An API group for CRDs of its own.
    pub group: String,
    folder: TempDir,
}

impl Test<'static> {
    /// On the shared control plane, where workloads become ready and garbage is collected.
    pub fn live() -> Self {
        Self::on(Plane::shared())
    }

    /// On the shared API server, where the test writes every workload's status itself.
    pub fn bare() -> Self {
        Self::on(Plane::bare())
    }
}

impl<'a> Test<'a> {
    /// On this control plane.
    pub fn on(plane: &'a Plane) -> Self {
        let namespace = format!("t{:010x}", fastrand::u64(..1 << 40));
        let folder = tempfile::tempdir().expect("a temporary folder can be made");
        let test = Self { plane, group: format!("{namespace}.orkestra.dev"), namespace, folder };
        test.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}");
        test
    }

    /// Makes its namespace enforce the `restricted` Pod security level.
    pub fn enforce_restricted(&self) {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        self.patch("Namespace", "$NS", json!({"metadata": {"labels": labels}}));
        let spec = json!({"containers": [{"name": "a", "image": "a"}]});
        let lax = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lax"}, "spec": spec});
        crate::until("the level to be enforced", || {
            self.put(&lax).is_err_and(|(_, why)| why.contains("PodSecurity"))
        });
    }

    /// Replaces `$NS` and `$GROUP`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("$NS", &self.namespace).replace("$GROUP", &self.group)
    }

    /// The folder in which the program runs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file there.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder().join(name);
        path.parent().into_iter().try_for_each(std::fs::create_dir_all).expect("the folder can be made");
        std::fs::write(&path, self.expand(text)).expect("the file can be written");
        path
    }

    /// Runs a Katalog in the test's namespace, and waits until its operators have started.
    pub fn run(&self, katalog: &str) -> Running<'a> {
        self.write("katalog.yaml", katalog);
        let running = self.launch(&Launch::default());
        running.started();
        running
    }

    /// Starts the program, and does not wait for it.
    pub fn launch(&self, launch: &Launch) -> Running<'a> {
        Running::start(self, launch)
    }

    /// Applies YAML documents; one without a namespace goes into the test's.
    #[track_caller]
    pub fn apply(&self, documents: &str) {
        for document in yaml(&self.expand(documents)) {
            self.put(&document).unwrap_or_else(|error| panic!("cannot apply {document}: {error:?}"));
        }
    }

    /// Applies one object as it is.
    pub fn put(&self, object: &Value) -> Result<Value, (u16, String)> {
        if object["kind"] == "CustomResourceDefinition" {
            self.plane.install(object);
            return Ok(object.clone());
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        let collection =
            self.plane.collection(object["apiVersion"].as_str(), &text(&object["kind"]), namespace);
        let path = format!("{collection}/{}?fieldManager=test&force=true", text(&object["metadata"]["name"]));
        self.plane.request(Method::PATCH, &path, "application/apply-patch+yaml", object)
    }

    /// Creates a CR, or replaces its spec.
    #[track_caller]
    pub fn cr(&self, kind: &str, name: &str, spec: Value) -> Value {
        let (kind, (namespace, name)) = (self.expand(kind), self.locate(name));
        let (api_version, kind) = kind.rsplit_once('/').unwrap_or(("test.orkestra.dev/v1", &kind));
        let cr = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec});
        self.put(&cr).expect("the CR is accepted")
    }

    /// The path of an object; with an empty name, of its kind in the namespace.
    pub fn path(&self, kind: &str, name: &str) -> String {
        let (kind, (namespace, name)) = (self.expand(kind), self.locate(name));
        let (api_version, kind) =
            kind.rsplit_once('/').map_or((None, &*kind), |(api_version, kind)| (Some(api_version), kind));
        format!("{}/{name}", self.plane.collection(api_version, kind, &namespace))
            .trim_end_matches('/')
            .to_owned()
    }

    fn locate(&self, name: &str) -> (String, String) {
        let name = self.expand(name);
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, &name));
        (namespace.to_owned(), name.to_owned())
    }

    /// An object, if it exists.
    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        self.plane.get(&self.path(kind, name))
    }

    /// The objects of a kind in the test's namespace.
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.get(kind, "").and_then(|list| list["items"].as_array().cloned()).unwrap_or_default()
    }

    /// Merges into an object.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.merge(&self.path(kind, name), &patch)
    }

    /// Merges into an object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        self.merge(&format!("{}/status", self.path(kind, name)), &json!({"status": status}))
    }

    /// Merges into whatever is at a path.
    #[track_caller]
    pub fn merge(&self, path: &str, patch: &Value) -> Value {
        let path = format!("{path}?fieldManager=someone");
        self.plane
            .request(Method::PATCH, &path, "application/merge-patch+json", patch)
            .expect("the patch is accepted")
    }

    /// Deletes an object, and does not wait.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        let options = json!({"propagationPolicy": "Background"});
        self.plane
            .request(Method::DELETE, &self.path(kind, name), "application/json", &options)
            .expect("the deletion is accepted");
    }

    /// Waits until an object exists and is as wanted.
    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name}"), || match self.get(kind, name) {
            Some(object) if is_wanted(&object) => Ok(object),
            Some(mut object) => {
                object["metadata"]["managedFields"] = Value::Null;
                Err(object.to_string())
            }
            None => Err("it does not exist".into()),
        })
    }

    /// Waits until an object exists.
    #[track_caller]
    pub fn exists(&self, kind: &str, name: &str) -> Value {
        self.wait(kind, name, |_| true)
    }

    /// Waits until an object does not exist.
    #[track_caller]
    pub fn gone(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} to be deleted"), || {
            self.get(kind, name).map_or(Ok(()), |object| Err(object.to_string()))
        });
    }

    /// Waits until a CR's `Ready` condition, at its generation, has this reason.
    #[track_caller]
    pub fn reaches(&self, kind: &str, name: &str, reason: &str) -> Value {
        self.wait(kind, name, |cr| {
            cr["status"]["observedGeneration"] == cr["metadata"]["generation"]
                && condition(cr, "Ready")["reason"] == reason
        })
    }

    /// Waits until a CR is ready at its generation.
    #[track_caller]
    pub fn ready(&self, kind: &str, name: &str) -> Value {
        self.reaches(kind, name, "ReconcileSucceeded")
    }

    /// Waits until a CR has failed at its generation, and returns its `lastError`.
    #[track_caller]
    pub fn failed(&self, kind: &str, name: &str) -> String {
        let has_failed = |cr: &Value| {
            cr["status"]["observedGeneration"] == cr["metadata"]["generation"]
                && cr["status"]["lastError"].is_string()
        };
        self.wait(kind, name, has_failed)["status"]["lastError"].as_str().unwrap_or_default().to_owned()
    }

    /// The runtime's Events about objects of this name, in the order in which they were made.
    pub fn events(&self, name: &str) -> Vec<Value> {
        let (namespace, name) = self.locate(name);
        let path = format!(
            "/apis/events.k8s.io/v1/namespaces/{namespace}/events?fieldSelector=reportingController=orkestra-runtime"
        );
        let mut events =
            self.plane.get(&path).and_then(|list| list["items"].as_array().cloned()).unwrap_or_default();
        events.retain(|event| event["regarding"]["name"] == name);
        events.sort_by_key(|event| event["metadata"]["name"].as_str().map(str::to_owned));
        events
    }

    /// Waits until the reasons of [`Self::events`] are exactly these, and returns the Events.
    #[track_caller]
    pub fn told(&self, name: &str, reasons: &[&str]) -> Vec<Value> {
        eventually(&format!("the Events {reasons:?} about {name}"), || {
            let events = self.events(name);
            let seen: Vec<_> =
                events.iter().map(|event| event["reason"].as_str().unwrap_or_default()).collect();
            if seen == reasons { Ok(events.clone()) } else { Err(format!("{seen:?}")) }
        })
    }
}

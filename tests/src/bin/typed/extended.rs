//! The program with a cache, a task, routes, metrics and embedded files. `GROUP` is that of the kind
//! `Thing`, `ROUTES` the name of its routes, and `EMBEDDED` a JSON map from paths to texts.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Json, Router};
use orkestra::k8s_openapi::api::core::v1::{ConfigMap, Pod};
use orkestra::kube::api::ObjectMeta;
use orkestra::{Cache, Caller, Context, Error, Failure, Handle, Outcome, Reconciler, Routes, Runtime};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A ConfigMap with the label `told`.
#[derive(Deserialize, Serialize)]
struct Setting {
    metadata: ObjectMeta,
    data: Data,
}

#[derive(Deserialize, Serialize)]
struct Data {
    n: String,
}

/// Copies the setting of its own name.
struct Copies(Cache<Setting>);

impl Reconciler for Copies {
    type Resource = Value;

    async fn reconcile(&self, cr: &Value, _: &Context) -> Result<Outcome, Failure> {
        let [namespace, name] =
            ["namespace", "name"].map(|key| cr["metadata"][key].as_str().unwrap_or_default());
        let setting = self.0.get(namespace, name)?;
        Ok(Outcome::new().with_status(json!({"n": setting.as_ref().map(|setting| &setting.data.n)})))
    }
}

/// Says what it is given, with a `Ready` of its own.
struct Reports;

impl Reconciler for Reports {
    type Resource = Value;

    async fn reconcile(&self, cr: &Value, _: &Context) -> Result<Outcome, Failure> {
        Ok(Outcome::new().with_status(json!({
            "given": cr["spec"],
            "failedAt": cr["metadata"]["annotations"]["failed-at"],
            "observedGeneration": cr["metadata"]["generation"],
            "conditions": [{"type": "Ready", "status": "False", "reason": "Own", "message": "its own"}],
        })))
    }
}

fn on_change(handle: &Handle, old: Option<&Setting>, new: Option<&Setting>) {
    let Some(ObjectMeta { namespace: Some(namespace), name: Some(name), .. }) =
        new.or(old).map(|one| &one.metadata)
    else {
        panic!("a setting has no name");
    };
    let [old, new] = [old, new].map(|setting| setting.map_or("none", |setting| &setting.data.n));
    assert_ne!(new, "panic", "it is asked to panic");
    tracing::info!("told {name}: {old} to {new}");
    handle.wake("wigdet", namespace, name);
    match name.as_str() {
        "all" => handle.wake_all("widget", Some(namespace)),
        _ => handle.wake("widget", namespace, name),
    }
}

/// Fails, then panics, and from then on runs.
async fn stumble(handle: Handle, settings: Cache<Setting>) -> Result<(), Failure> {
    static STARTS: AtomicUsize = AtomicUsize::new(0);
    struct LogOnDrop;
    impl Drop for LogOnDrop {
        fn drop(&mut self) {
            tracing::info!("task dropped");
        }
    }
    match STARTS.fetch_add(1, Ordering::Relaxed) {
        0 => return Err("it is asked to fail".into()),
        1 => panic!("it is asked to panic"),
        _ => handle.client()?.apiserver_version().await?,
    };
    let _farewell = LogOnDrop;
    tracing::info!("task runs with {} settings", settings.list(None)?.len());
    std::future::pending().await
}

fn reply(answer: Result<impl Serialize, Error>) -> (StatusCode, Json<Value>) {
    match answer {
        Ok(value) => (StatusCode::OK, Json(json!(value))),
        Err(error) => (StatusCode::CONFLICT, Json(error.to_string().into())),
    }
}

fn reader<T: Serialize + serde::de::DeserializeOwned + Send + Sync + 'static>(cache: &Cache<T>) -> Router {
    let (many, one) = (cache.clone(), cache.clone());
    let list = async move |Path(namespace): Path<String>| reply(many.list(Some(&namespace)));
    let find = async move |Path((namespace, name)): Path<(String, String)>| reply(one.get(&namespace, &name));
    Router::new().route("/{namespace}", get(list)).route("/{namespace}/{name}", get(find))
}

async fn who(
    Extension(caller): Extension<Caller>,
    Path(namespace): Path<String>,
    body: String,
) -> (StatusCode, Json<Value>) {
    assert_ne!(body, "panic", "it is asked to panic");
    let logs = caller.may("get", "", "pods/log", &namespace, "p").await;
    reply(logs.map(|logs| json!({"name": caller.name(), "logs": logs, "bytes": body.len()})))
}

pub fn runtime(entries: &str) -> Runtime {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let settings = Cache::<Setting>::of::<ConfigMap>().with_labels("told").reading(["data.n"]);
    let things = Cache::<Value>::new(&format!("{}/v1", variable("GROUP")), "Thing");
    let router = Router::new()
        .nest("/api/settings", reader(&settings))
        .nest("/api/things", reader(&things))
        .nest("/api/forgotten", reader(&Cache::<Pod>::all()))
        .route("/api/who/{namespace}", get(who).post(who));
    let routes =
        Routes::new(&variable("ROUTES"), router).with_file("/", "<p>Ours").with_file("/ours.js", "1");

    let mut runtime = Runtime::new();
    let [watching, busy, measured] = [(); 3].map(|()| runtime.handle());
    for entry in entries.split(',') {
        runtime = match entry {
            "widget" => runtime.register(entry, Copies(settings.clone())),
            _ => runtime.register(entry, Reports),
        };
    }
    for (path, text) in
        serde_json::from_str::<BTreeMap<String, String>>(&variable("EMBEDDED")).unwrap_or_default()
    {
        runtime = runtime.embed(&path, text);
    }
    runtime
        // These two make the watches that they share keep more than the others read.
        .cache(&Cache::<ConfigMap>::all().with_labels("told"))
        .cache(&Cache::<Value>::new("test.orkestra.dev/v1", "Gadget"))
        .cache(&things)
        .watch(&settings, move |old, new| on_change(&watching, old, new))
        .task("stumbler", move || stumble(busy.clone(), settings.clone()))
        .task("once", || async {
            tracing::info!("task done");
            Ok(())
        })
        .metrics(move || std::future::ready(format!("own_leader {}", u8::from(measured.is_leader()))))
        .metrics(|| async { "own_other 7\n".to_owned() })
        .serve(routes)
}

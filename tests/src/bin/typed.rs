//! A program with typed reconcilers that do what each CR's spec says. `ENTRIES` names the entries to
//! register: `gadget` cleans up, and the others do not. With `ROUTES`, it is the program of [`extended`].

#[path = "typed/extended.rs"]
mod extended;

use std::time::Duration;

use orkestra::k8s_openapi::api::core::v1::ConfigMap;
use orkestra::kube::api::{Api, ObjectMeta, Patch, PatchParams};
use orkestra::{Context, Failure, Outcome, Reconciler, Runtime};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Scripted {
    metadata: ObjectMeta,
    spec: Script,
    /// Has a required field, which a status of the runtime's alone lacks.
    #[serde(rename = "status")]
    _status: Option<Status>,
}

#[derive(Deserialize)]
struct Status {
    #[serde(rename = "decided")]
    _decided: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Script {
    children: Vec<Value>,
    status: serde_json::Map<String, Value>,
    requeue_ms: Option<u64>,
    /// How to misbehave.
    act: String,
    /// How to misbehave in the clean-up.
    cleanup: String,
    /// Where to post the pending Events of `seen`. The answer decides the reconcile.
    forward_to: Option<String>,
}

async fn forward(url: &str, context: &Context) -> Result<(), Failure> {
    let events: Value =
        context.pending("seen")?.iter().map(|event| json!({"message": event.message})).collect();
    let reply = orkestra_tests::http_client(None).post(url).body(events.to_string()).send().await?;
    match reply.status().as_u16() {
        200 => Ok(()),
        400 => Err(Failure::terminal("they are refused")),
        _ => Err("they cannot be forwarded".into()),
    }
}

async fn act(how: &str, context: &Context) -> Result<(), Failure> {
    match how {
        "retry" => Err("it is asked to fail".into()),
        "terminal" => Err(Failure::terminal("it is asked to give up")),
        "panic" => panic!("it is asked to panic"),
        "hang" => std::future::pending().await,
        "block" => loop {
            std::thread::park();
        },
        "leak" => Err(Failure::retry(context.children()[0]["data"].to_string())),
        "leak in a panic" => panic!("{}", context.children()[0]["data"]),
        "typo" => context.cross::<Value>("setings").map(drop),
        _ => Ok(()),
    }
}

struct Plain;

impl Reconciler for Plain {
    type Resource = Scripted;

    async fn reconcile(
        &self,
        Scripted { metadata, spec, .. }: &Scripted,
        context: &Context,
    ) -> Result<Outcome, Failure> {
        tracing::info!("reconciling {}", metadata.name.as_deref().unwrap_or_default());
        act(&spec.act, context).await?;
        if let Some(url) = &spec.forward_to {
            forward(url, context).await?;
        }
        let mut status = Value::from(spec.status.clone());
        status["decided"] = true.into();
        if spec.act == "echo" {
            context.pending("ping")?.iter().for_each(|event| tracing::info!("handling {}", event.message));
            status["echo"] = json!({
                "args": context.args::<Value>()?,
                "own": context.child::<ConfigMap>("own")?.map(|map| map.data),
                "cross": context.cross::<ConfigMap>("settings")?.map(|map| map.data),
                "latest": context.event("ping")?.map(|event| &event.message),
                "major": context.client().apiserver_version().await?.major,
            });
        }
        let outcome = match spec.act.as_str() {
            "wait" => Outcome::waiting("it is asked to wait"),
            "leak while waiting" => Outcome::waiting(context.children()[0]["data"].to_string()),
            _ => Outcome::new(),
        };
        let outcome = outcome.with_children(&spec.children).with_status(status);
        Ok(spec.requeue_ms.into_iter().map(Duration::from_millis).fold(outcome, Outcome::with_requeue))
    }
}

struct CleansUp;

impl Reconciler for CleansUp {
    type Resource = Scripted;

    async fn reconcile(&self, cr: &Scripted, context: &Context) -> Result<Outcome, Failure> {
        if cr.metadata.finalizers.is_none() {
            return Err(Failure::terminal("it has no finalizer yet"));
        }
        Plain.reconcile(cr, context).await
    }

    async fn cleanup(
        &self,
        Scripted { metadata, spec, .. }: &Scripted,
        context: &Context,
    ) -> Result<(), Failure> {
        tracing::info!("cleaning up");
        act(&spec.cleanup, context).await?;
        if spec.cleanup == "only log" {
            return Ok(());
        }
        let name = format!("after-{}", metadata.name.as_deref().unwrap_or_default());
        let maps =
            Api::<ConfigMap>::namespaced(context.client(), metadata.namespace.as_deref().unwrap_or_default());
        let trace = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        maps.patch(&name, &PatchParams::apply("clean-up"), &Patch::Apply(trace)).await?;
        Ok(())
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let entries = std::env::var("ENTRIES").unwrap_or_default();
    if std::env::var_os("ROUTES").is_some() {
        return extended::runtime(&entries).main_with(std::env::args_os().skip(1)).await;
    }
    let register = |runtime: Runtime, entry| match entry {
        "gadget" => runtime.register(entry, CleansUp),
        _ => runtime.register(entry, Plain),
    };
    entries.split(',').fold(Runtime::new(), register).main().await
}

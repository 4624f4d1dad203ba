//! The `/katalog` routes: the operators, their entries, and their CRs.

use std::num::NonZeroUsize;
use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use orkestra_core::scheduler::{CrState, Load};
use orkestra_core::schema::TypeRef;
use orkestra_core::well_known::NO_OPERATOR;
use orkestra_core::{Description, HealthAndMetrics, Object, ObjectRef, Operator, key, rollout};
use orkestra_functions::readiness::{Readiness, readiness};
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::Problem;
use super::process::Process;
use crate::controller::{BacklogTotals, Controller, PendingDeletions};
use crate::engine::Engine;

const PAGE_SIZE: usize = 500;
const RECONCILES_SHOWN: usize = 15;

pub type JsonReply = Result<Json<Value>, Problem>;
pub type ProcessState = State<Arc<Process>>;

/// One operator, as the routes show it.
pub struct OperatorView {
    pub engine: Arc<Engine>,
    pub operator: Arc<Operator>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    limit: Option<NonZeroUsize>,
    /// The key of the last CR of the page before.
    r#continue: Option<String>,
}

pub fn routes() -> Router<Arc<Process>> {
    Router::new()
        .route("/katalog", get(overview))
        .route("/katalog/raw", get(files))
        .route("/katalog/enriched", get(entries))
        .route(
            "/katalog/{crd}",
            get(async |now: ProcessState, Path(crd): Path<String>| about(&now, &crd, OperatorView::info)),
        )
        .route(
            "/katalog/{crd}/raw",
            get(async |now: ProcessState, Path(crd): Path<String>| about(&now, &crd, OperatorView::raw)),
        )
        .route(
            "/katalog/{crd}/enriched",
            get(async |now: ProcessState, Path(crd): Path<String>| about(&now, &crd, OperatorView::enriched)),
        )
        .route("/katalog/{crd}/health", get(health))
        .route("/katalog/{crd}/cr", get(crs))
        .route("/katalog/{crd}/cr/{*key}", get(cr))
}

pub fn reply(engine: &Engine, mut body: Value) -> JsonReply {
    body["isKonductor"] = engine.shared.leadership.is_leader().into();
    Ok(Json(body))
}

pub fn not_found(message: String) -> Problem {
    Problem(StatusCode::NOT_FOUND, message)
}

pub fn visible_operators(engine: &Arc<Engine>) -> impl Iterator<Item = OperatorView> {
    let operators = engine.shared.operators.iter().filter(|operator| operator.description.serves_info);
    operators.map(|operator| OperatorView { engine: engine.clone(), operator: operator.clone() })
}

async fn overview(State(process): ProcessState) -> JsonReply {
    let engine = process.engine()?;
    let body = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "instance": engine.shared.instance,
        "selector": engine.shared.shard.as_ref().map(|shard| &shard.selector),
        "obstacles": process.readiness_problems(),
        "reloadError": *process.reload_failure.read(),
        "crds": visible_operators(&engine).map(|view| view.info()).collect::<Vec<_>>(),
    });
    reply(&engine, body)
}

async fn files(State(process): ProcessState) -> JsonReply {
    let (engine, mut files) = (process.engine()?, serde_json::Map::new());
    let descriptions = || engine.shared.operators.iter().map(|operator| &operator.description);
    for description in descriptions() {
        let file = description.file();
        if descriptions().all(|other| other.serves_info || other.file() != file) {
            files.entry(file).or_insert_with(|| description.documents().into());
        }
    }
    reply(&engine, json!({"files": files}))
}

async fn entries(State(process): ProcessState) -> JsonReply {
    let engine = process.engine()?;
    reply(
        &engine,
        json!({"crds": visible_operators(&engine).map(|view| view.enriched()).collect::<Vec<_>>()}),
    )
}

fn about(process: &Process, crd: &str, render: fn(&OperatorView) -> Value) -> JsonReply {
    let view = OperatorView::find(process, crd, |description| description.serves_info)?;
    reply(&view.engine, render(&view))
}

async fn health(State(process): ProcessState, Path(crd): Path<String>) -> JsonReply {
    let view = OperatorView::find(&process, &crd, |description| description.serves_health)?;
    reply(&view.engine, view.health_and_metrics().health)
}

async fn crs(
    State(process): ProcessState,
    Path(crd): Path<String>,
    page: Result<Query<Page>, QueryRejection>,
) -> JsonReply {
    let Query(page) = page.map_err(|wrong| Problem(wrong.status(), wrong.body_text()))?;
    let view = OperatorView::find(&process, &crd, |description| description.serves_info)?;
    let (after, limit) = (
        page.r#continue.unwrap_or_default(),
        page.limit.map_or(PAGE_SIZE, |limit| limit.get().min(PAGE_SIZE)),
    );
    let mut crs = view.controller()?.map_crs(|cr, cr_state| Some((cr.clone(), cr_state.clone())));
    let total = crs.len();
    crs.retain(|(cr, _)| **cr.key() > *after);
    crs.sort_unstable_by(|(a, _), (b, _)| a.key().cmp(b.key()));
    let next = crs.get(limit).map(|_| crs[limit - 1].0.key());
    let items: Vec<_> = crs.iter().take(limit).map(|(cr, cr_state)| summary(cr, cr_state)).collect();
    reply(&view.engine, json!({"total": total, "items": items, "continue": next}))
}

async fn cr(State(process): ProcessState, Path((crd, rest)): Path<(String, String)>) -> JsonReply {
    let view = OperatorView::find(&process, &crd, |description| description.serves_info)?;
    let controller = view.controller()?;
    let (key, wants_events) = match (controller.kind().namespaced, &rest.split('/').collect::<Vec<_>>()[..]) {
        (true, [namespace, name, "events"]) => (key(namespace, name), true),
        // A `cross` read cannot know the scope of another runtime's kind, so a namespace is ignored.
        (false, [name, "events"] | [_, name, "events"]) => (key("", name), true),
        (false, [_, name]) => (key("", name), false),
        _ => (rest.clone(), false),
    };
    // A reader acts on a missing CR or child, so the caches must have been complete before they are read.
    let stale = controller.stale_reasons().pop();
    let is_readable = stale.is_none() || controller.has_filled_caches();
    let (cr, cr_state) = controller.cr(&key).filter(|_| is_readable).ok_or_else(|| match stale {
        Some(why) => {
            Problem(StatusCode::SERVICE_UNAVAILABLE, format!("{crd} may have a CR {key}, but {why}"))
        }
        None => not_found(format!("{crd} has no CR {key} here")),
    })?;
    if wants_events {
        let events = controller.events_about(&cr).await;
        let events = events.map_err(|error| Problem(StatusCode::BAD_GATEWAY, error.message))?;
        return reply(&view.engine, json!({"items": events}));
    }
    reply(&view.engine, details(&controller, &cr, &cr_state, &view.engine))
}

pub fn details(controller: &Controller, cr: &Object, cr_state: &CrState, engine: &Engine) -> Value {
    let mut body = summary(cr, cr_state);
    body["status"] = cr.value()["status"].take();
    let (live, refused) = (controller.children_of(cr), cr_state.refused());
    let is_at = |child: &Object, target: &ObjectRef| {
        *child.type_ref() == target.kind.type_ref && **child.key() == target.key()
    };
    let others = live.iter().filter(|one| !refused.iter().any(|target| is_at(one, target)));
    let refused = refused.iter().map(|target| {
        let fate = if live.iter().any(|one| is_at(one, target)) { "is as it was" } else { "was not made" };
        let message = format!("the API server refused it, so it {fate}");
        child_view(&target.kind.type_ref, (&target.namespace, &target.name), "failed", Some(&message))
    });
    body["children"] = refused.chain(others.map(|one| child(one, engine))).collect();
    body["backlog"] = controller.backlog_of(cr).into();
    let reconciles = controller.history.latest(RECONCILES_SHOWN, |reconcile| reconcile.is_of(cr));
    body["passes"] = reconciles.iter().map(|reconcile| reconcile.view()).collect();
    body
}

/// The summary of a CR. It leaves out the spec, which may contain anything.
pub fn summary(cr: &Object, cr_state: &CrState) -> Value {
    let value = cr.value();
    let ready =
        value["status"]["conditions"].as_array().into_iter().flatten().find(|one| one["type"] == "Ready");
    json!({
        "name": cr.name(),
        "namespace": cr.namespace(),
        "uid": *cr.uid,
        "generation": cr.generation,
        "deleting": cr.terminating,
        "state": cr_state.name(),
        "error": cr_state.error(),
        "failedAt": cr_state.failed_at().map(|time| format!("{time:.3}")),
        "ready": ready,
    })
}

fn child(child: &Object, engine: &Engine) -> Value {
    let type_ref = child.type_ref();
    let (state, message) = match readiness(&child.value(), engine.shared.operates(type_ref)) {
        Readiness::Ready => ("ready", None),
        Readiness::Waiting(why) => ("waiting", Some(why)),
        Readiness::Failed(why) => ("failed", Some(why)),
    };
    child_view(type_ref, (child.namespace(), child.name()), state, message.as_deref())
}

/// The summary of a child. It leaves out the content, since the child may be a Secret.
fn child_view(
    type_ref: &TypeRef,
    (namespace, name): (&str, &str),
    state: &str,
    message: Option<&str>,
) -> Value {
    json!({
        "apiVersion": type_ref.api_version,
        "kind": type_ref.kind,
        "namespace": namespace,
        "name": name,
        "state": state,
        "message": message,
    })
}

impl OperatorView {
    pub fn find(process: &Process, name: &str, is_served: fn(&Description) -> bool) -> Result<Self, Problem> {
        let engine = process.engine()?;
        match engine.shared.operators.iter().find(|operator| operator.name == name).cloned() {
            Some(operator) if is_served(&operator.description) => Ok(Self { engine, operator }),
            Some(_) => {
                Err(not_found(format!("{NO_OPERATOR} {name} on this route: its `endpoints` turn that off")))
            }
            None => Err(not_found(format!("{NO_OPERATOR} {name}; /katalog lists them"))),
        }
    }

    pub fn controller(&self) -> Result<Arc<Controller>, Problem> {
        let name = &self.operator.name;
        let waiting = || Problem(StatusCode::SERVICE_UNAVAILABLE, format!("{name} is waiting for its kind"));
        self.engine.controllers.get(name).ok_or_else(waiting)
    }

    pub fn health_and_metrics(&self) -> HealthAndMetrics {
        let Operator { name, tuning, .. } = &*self.operator;
        let unstarted = |_| {
            self.engine.shared.stats_of(name).borrow().health_and_metrics(
                tuning,
                &Load::default(),
                Timestamp::now(),
            )
        };
        let mut both = self.controller().map_or_else(unstarted, |controller| controller.health_and_metrics());
        both.health["duplicate"] =
            json!(self.controller().ok().and_then(|controller| controller.duplicate()));
        both
    }

    pub fn pending_deletions(&self) -> Option<PendingDeletions> {
        self.controller().ok()?.pending_deletions()
    }

    /// A standby has reconciled nothing, and so cannot tell.
    pub fn rollout(&self) -> Option<rollout::Progress> {
        self.controller().ok().filter(|_| self.engine.shared.leadership.is_leader())?.rollout()
    }

    pub fn backlog(&self) -> Option<BacklogTotals> {
        self.controller().ok()?.backlog_totals()
    }

    fn info(&self) -> Value {
        let HealthAndMetrics { metrics, health } = self.health_and_metrics();
        let mut info = self.settings();
        info["health"] = if self.operator.description.serves_health { health } else { Value::Null };
        info["metrics"] = metrics;
        info["revision"] = self.operator.revision().into();
        info["heldDeletions"] = json!(self.pending_deletions());
        info["backlog"] = json!(self.backlog());
        info["rollout"] = json!(self.rollout());
        info
    }

    /// The operator's effective settings, with the defaults filled in.
    fn settings(&self) -> Value {
        let Operator { name, description, tuning, depends_on, .. } = &*self.operator;
        let kind = self.controller().ok().map(|controller| controller.kind());
        let types = kind.as_ref().map(|kind| {
            let type_ref = &kind.type_ref;
            json!({"group": type_ref.group(), "version": type_ref.version(), "kind": type_ref.kind, "plural": kind.plural})
        });
        json!({
            "name": name,
            "katalog": description.katalog,
            "apiTypes": types,
            "namespaced": kind.map(|kind| kind.namespaced),
            "workers": tuning.workers,
            "resync": tuning.resync.map(|resync| format!("{}s", resync.as_secs_f64())),
            "failureThreshold": tuning.failure_threshold,
            "dependsOn": depends_on.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        })
    }

    fn raw(&self) -> Value {
        let Operator { name, description, .. } = &*self.operator;
        let mut entries =
            description.documents().into_iter().map(|document| document["spec"]["crds"][name].clone());
        // An entry that comes from an `include` is not in the Katalog's own file, so the resolved one is
        // shown.
        let entry = entries.find(|entry| !entry.is_null()).unwrap_or_else(|| description.folded());
        json!({"name": name, "file": description.file(), "entry": entry})
    }

    fn enriched(&self) -> Value {
        let mut enriched = self.settings();
        enriched["entry"] = self.operator.description.folded();
        enriched
    }
}

//! The JSON routes of the live page. They are under `/katalog`, so that one RBAC rule grants both. They
//! cannot collide with an entry, whose name never starts with `_`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::routing::get;
use orkestra_compiler::graph::{Graph, Link, LinkKind, Node};
use orkestra_core::scheduler::CrState;
use orkestra_core::{HealthAndMetrics, Object};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::katalog::{
    JsonReply, OperatorView, ProcessState, details, not_found, reply, summary, visible_operators,
};
use super::problem::Problem;
use super::process::Process;
use crate::controller::Controller;

const PAGE_SIZE: usize = 25;
const RECONCILES_SHOWN: usize = 12;
const WORST_FIRST: [&str; 5] = ["failing", "waiting", "gated", "pending", "ready"];

/// Limits concurrent explanations, so that viewers of the page cannot slow the operators down.
static EXPLAIN_SLOTS: Semaphore = Semaphore::const_new(2);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Filter {
    operator: Option<String>,
    search: String,
    state: Option<String>,
    page: usize,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OperatorQuery {
    operator: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CrQuery {
    operator: String,
    cr: String,
}

pub fn routes() -> Router<Arc<Process>> {
    Router::new()
        .route("/katalog/_page/overview", get(overview))
        .route("/katalog/_page/crs", get(crs))
        .route("/katalog/_page/passes", get(reconciles))
        .route("/katalog/_page/cr", get(cr))
        .route("/katalog/_page/explain", get(explain))
}

async fn overview(State(process): ProcessState) -> JsonReply {
    let engine = process.engine()?;
    let outage = process.ping.outage(&engine.shared.cluster).await;
    let all: Vec<_> = visible_operators(&engine).collect();
    let graph = Graph::of(all.iter().map(|view| &*view.operator));
    let election = process.election.read().as_ref().map(|election| {
        json!({"lease": election.lease(), "leader": election.leader(), "obstacle": election.error()})
    });
    let body = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "instance": engine.shared.instance,
        "selector": engine.shared.shard.as_ref().map(|shard| &shard.selector),
        "election": election,
        "outage": outage,
        "isBehind": all.iter().flat_map(OperatorView::controller).any(|it| !it.stale_reasons().is_empty()),
        "reloadError": *process.reload_failure.read(),
        "operators": all.iter().zip(&graph.operators).map(|(view, node)| operator(view, node)).collect::<Vec<_>>(),
        "links": graph.links.iter().map(|one| link(one, &graph, &all)).collect::<Vec<_>>(),
    });
    reply(&engine, body)
}

fn operator(view: &OperatorView, node: &Node) -> Value {
    let HealthAndMetrics { metrics, health } = view.health_and_metrics();
    let (controller, mut counts) = (view.controller().ok(), BTreeMap::<_, usize>::new());
    if let Some(controller) = &controller {
        controller.map_crs(|_, cr_state| {
            *counts.entry(cr_state.name()).or_default() += 1;
            None::<()>
        });
    }
    let kind = controller.as_ref().map(|controller| controller.kind());
    json!({
        "name": node.name,
        "label": view.operator.label,
        "kind": kind.as_ref().map_or(&node.kind, |kind| &kind.type_ref.kind),
        "group": kind.as_ref().map(|kind| kind.type_ref.group()),
        "children": node.children,
        "counts": counts,
        "obstacles": view.engine.controllers.readiness_problems(&node.name),
        "heldDeletions": view.pending_deletions(),
        "backlog": view.backlog(),
        "rollout": view.rollout(),
        "health": view.operator.description.serves_health.then_some(health),
        "metrics": metrics,
        "busy": controller.map_or(0, |controller| controller.load().busy),
    })
}

fn link(link: &Link, graph: &Graph, all: &[OperatorView]) -> Value {
    let mut view = json!(link);
    if let LinkKind::Events { subscription, .. } = link.kind {
        let is_same_subscription = |other: &&Link| {
            other.to == link.to
                && matches!(other.kind, LinkKind::Events { subscription: own, .. } if own == subscription)
        };
        // If a subscription has only one edge, that edge counts all its Events, whoever recorded them.
        let is_shared = graph.links.iter().filter(is_same_subscription).count() > 1;
        let producer = link.from.filter(|_| is_shared).map(|from| &*all[from].operator.label);
        let events_received = all[link.to]
            .controller()
            .map_or(0, |controller| controller.events_received(subscription, producer));
        view["heard"] = events_received.into();
    } else {
        view["heard"] = Value::Null;
    }
    view
}

/// The running controller of one operator, or those of all.
fn controllers(process: &Process, operator: Option<&str>) -> Result<Vec<Arc<Controller>>, Problem> {
    let all = match operator {
        Some(name) => vec![OperatorView::find(process, name, |description| description.serves_info)?],
        None => visible_operators(&process.engine()?).collect(),
    };
    Ok(all.iter().filter_map(|view| view.controller().ok()).collect())
}

async fn crs(State(process): ProcessState, Query(filter): Query<Filter>) -> JsonReply {
    let (controllers, search) =
        (controllers(&process, filter.operator.as_deref())?, filter.search.to_lowercase());
    let has_words = |cr: &Object, error: &str| {
        search.split_whitespace().all(|word| cr.key().contains(word) || error.to_lowercase().contains(word))
    };
    let mut found = Vec::new();
    for (at, controller) in controllers.iter().enumerate() {
        let is_wanted =
            |cr_state: &CrState| filter.state.as_ref().is_none_or(|state| state == cr_state.name());
        let crs =
            controller.map_crs(|cr, cr_state| is_wanted(cr_state).then(|| (cr.clone(), cr_state.clone())));
        let crs =
            crs.into_iter().filter(|(cr, cr_state)| has_words(cr, cr_state.error().unwrap_or_default()));
        found.extend(crs.map(|(cr, cr_state)| {
            let rank = WORST_FIRST.iter().position(|state| *state == cr_state.name());
            ((rank, at, cr.key().clone()), cr, cr_state)
        }));
    }
    found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let size = filter.limit.unwrap_or(PAGE_SIZE).clamp(1, PAGE_SIZE);
    let page = filter.page.min(found.len().saturating_sub(1) / size);
    let items = found.iter().skip(page * size).take(size);
    let items: Vec<_> = items
        .map(|((_, at, _), cr, cr_state)| with_operator(&controllers[*at], summary(cr, cr_state)))
        .collect();
    reply(
        &*process.engine()?,
        json!({"matching": found.len(), "page": page, "pageSize": size, "items": items}),
    )
}

async fn reconciles(State(process): ProcessState, Query(query): Query<OperatorQuery>) -> JsonReply {
    let (controllers, mut reconciles) = (controllers(&process, query.operator.as_deref())?, Vec::new());
    for controller in &controllers {
        let latest = controller.history.latest(RECONCILES_SHOWN, |reconcile| reconcile.is_notable);
        reconciles.extend(latest.into_iter().map(|reconcile| (controller, reconcile)));
    }
    reconciles.sort_by_key(|(_, reconcile)| Reverse(reconcile.ended));
    let items: Vec<_> = reconciles
        .iter()
        .take(RECONCILES_SHOWN)
        .map(|(controller, reconcile)| with_operator(controller, reconcile.view()))
        .collect();
    reply(&*process.engine()?, json!({"items": items}))
}

async fn cr(State(process): ProcessState, Query(query): Query<CrQuery>) -> JsonReply {
    let (controller, cr, cr_state) = query.find(&process)?;
    let engine = process.engine()?;
    reply(&engine, with_operator(&controller, details(&controller, &cr, &cr_state, &engine)))
}

async fn explain(State(process): ProcessState, Query(query): Query<CrQuery>) -> JsonReply {
    let _slot = EXPLAIN_SLOTS.acquire().await;
    let (controller, cr, cr_state) = query.find(&process)?;
    let explained = controller.explain(&cr, &cr_state).await;
    reply(&*process.engine()?, json!(explained))
}

/// Adds the operator's name to a view.
fn with_operator(controller: &Controller, mut view: Value) -> Value {
    view["operator"] = controller.operator().name.as_str().into();
    view
}

impl CrQuery {
    fn find(&self, process: &Process) -> Result<(Arc<Controller>, Arc<Object>, CrState), Problem> {
        let Self { operator, cr: key } = self;
        let found = controllers(process, Some(operator))?.pop().and_then(|controller| {
            let (cr, cr_state) = controller.cr(key)?;
            Some((controller, cr, cr_state))
        });
        found.ok_or_else(|| not_found(format!("{operator} has no CR {key} here")))
    }
}

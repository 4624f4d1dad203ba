//! What the page asks. It lies under `/katalog`, so that one rule grants both; no entry's name starts with `_`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::routing::get;
use jiff::Timestamp;
use orkestra_compiler::graph::{Cause, Graph, Link, Node};
use orkestra_core::{Figures, Object};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::katalog::{Answer, Named, Now, answer, details, not_found, shown, summary};
use super::problem::Problem;
use super::process::Process;
use crate::controller::{Controller, Verdict};

const PAGE_SIZE: usize = 25;
const PASSES_SHOWN: usize = 12;
const WORST_FIRST: [&str; 5] = ["failing", "waiting", "gated", "pending", "ready"];

/// Readers must not take the API server, or the processor, from the operators.
static INQUIRIES: Semaphore = Semaphore::const_new(2);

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
struct Whose {
    operator: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Which {
    operator: String,
    cr: String,
}

pub fn routes() -> Router<Arc<Process>> {
    Router::new()
        .route("/katalog/_page/overview", get(overview))
        .route("/katalog/_page/crs", get(crs))
        .route("/katalog/_page/passes", get(passes))
        .route("/katalog/_page/cr", get(cr))
        .route("/katalog/_page/explain", get(explain))
}

async fn overview(State(process): Now) -> Answer {
    let engine = process.engine()?;
    let all: Vec<_> = shown(&engine).collect();
    let graph = Graph::of(all.iter().map(|named| &*named.operator));
    let election = process.election.read().as_ref().map(|election| {
        json!({"lease": election.lease(), "leader": election.leader(), "obstacle": election.obstacle()})
    });
    let body = json!({
        "now": format!("{:.3}", Timestamp::now()),
        "version": env!("CARGO_PKG_VERSION"),
        "instance": engine.shared.instance,
        "selector": engine.shared.shard.as_ref().map(|shard| &shard.selector),
        "election": election,
        "reloadError": *process.reload_failure.read(),
        "operators": all.iter().zip(&graph.operators).map(|(named, node)| operator(named, node)).collect::<Vec<_>>(),
        "links": graph.links.iter().map(|one| link(one, &graph, &all)).collect::<Vec<_>>(),
    });
    answer(&engine, body)
}

fn operator(named: &Named, node: &Node) -> Value {
    let Figures { metrics, health } = named.figures();
    let (controller, mut counts) = (named.controller().ok(), BTreeMap::<_, usize>::new());
    if let Some(controller) = &controller {
        controller.survey(|_, verdict| {
            *counts.entry(verdict.name()).or_default() += 1;
            None::<()>
        });
    }
    let kind = controller.as_ref().map(|controller| controller.kind());
    json!({
        "name": node.name,
        "label": named.operator.label,
        "kind": kind.as_ref().map_or(&node.kind, |kind| &kind.type_ref.kind),
        "group": kind.as_ref().map(|kind| kind.type_ref.group()),
        "children": node.children,
        "counts": counts,
        "obstacles": named.engine.controllers.readiness_problems(&node.name),
        "heldDeletions": named.held_deletions(),
        "health": named.operator.description.serves_health.then_some(health),
        "metrics": metrics,
        "busy": controller.map_or(0, |controller| controller.load().busy),
    })
}

fn link(link: &Link, graph: &Graph, all: &[Named]) -> Value {
    let mut view = json!(link);
    if let Cause::Events { subscription, .. } = link.cause {
        let is_same_ear = |other: &&Link| {
            other.to == link.to
                && matches!(other.cause, Cause::Events { subscription: own, .. } if own == subscription)
        };
        // Where a subscription has one producer, what others say to it has no other edge to count on.
        let is_shared = graph.links.iter().filter(is_same_ear).count() > 1;
        let producer = link.from.filter(|_| is_shared).map(|from| &*all[from].operator.label);
        let heard =
            all[link.to].controller().map_or(0, |controller| controller.heard(subscription, producer));
        view["heard"] = heard.into();
    } else {
        view["heard"] = Value::Null;
    }
    view
}

/// That of one operator or of all, as far as they have found their kind.
fn controllers(process: &Process, operator: Option<&str>) -> Result<Vec<Arc<Controller>>, Problem> {
    let all = match operator {
        Some(name) => vec![Named::find(process, name, |description| description.serves_info)?],
        None => shown(&process.engine()?).collect(),
    };
    Ok(all.iter().filter_map(|named| named.controller().ok()).collect())
}

async fn crs(State(process): Now, Query(filter): Query<Filter>) -> Answer {
    let (controllers, search) =
        (controllers(&process, filter.operator.as_deref())?, filter.search.to_lowercase());
    let has_words = |cr: &Object, error: &str| {
        search.split_whitespace().all(|word| cr.key().contains(word) || error.to_lowercase().contains(word))
    };
    let mut found = Vec::new();
    for (at, controller) in controllers.iter().enumerate() {
        let is_wanted = |verdict: &Verdict| filter.state.as_ref().is_none_or(|state| state == verdict.name());
        let crs = controller.survey(|cr, verdict| is_wanted(verdict).then(|| (cr.clone(), verdict.clone())));
        let crs = crs.into_iter().filter(|(cr, verdict)| has_words(cr, verdict.error().unwrap_or_default()));
        found.extend(crs.map(|(cr, verdict)| {
            let rank = WORST_FIRST.iter().position(|state| *state == verdict.name());
            ((rank, at, cr.key().clone()), cr, verdict)
        }));
    }
    found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let size = filter.limit.unwrap_or(PAGE_SIZE).clamp(1, PAGE_SIZE);
    let page = filter.page.min(found.len().saturating_sub(1) / size);
    let items = found.iter().skip(page * size).take(size);
    let items: Vec<_> =
        items.map(|((_, at, _), cr, verdict)| of(&controllers[*at], summary(cr, verdict))).collect();
    answer(
        &*process.engine()?,
        json!({"matching": found.len(), "page": page, "pageSize": size, "items": items}),
    )
}

async fn passes(State(process): Now, Query(whose): Query<Whose>) -> Answer {
    let (controllers, mut passes) = (controllers(&process, whose.operator.as_deref())?, Vec::new());
    for controller in &controllers {
        let latest = controller.history.latest(PASSES_SHOWN, |pass| pass.is_notable);
        passes.extend(latest.into_iter().map(|pass| (controller, pass)));
    }
    passes.sort_by_key(|(_, pass)| Reverse(pass.ended));
    let items: Vec<_> =
        passes.iter().take(PASSES_SHOWN).map(|(controller, pass)| of(controller, pass.view())).collect();
    answer(&*process.engine()?, json!({"items": items}))
}

async fn cr(State(process): Now, Query(which): Query<Which>) -> Answer {
    let (controller, cr, verdict) = which.find(&process)?;
    let engine = process.engine()?;
    answer(&engine, of(&controller, details(&controller, &cr, &verdict, &engine)))
}

async fn explain(State(process): Now, Query(which): Query<Which>) -> Answer {
    let _turn = INQUIRIES.acquire().await;
    let (controller, cr, verdict) = which.find(&process)?;
    let inquiry = controller.inquire(&cr, &verdict).await;
    answer(&*process.engine()?, json!(inquiry))
}

/// Names the operator in a view.
fn of(controller: &Controller, mut view: Value) -> Value {
    view["operator"] = controller.operator().name.as_str().into();
    view
}

impl Which {
    fn find(&self, process: &Process) -> Result<(Arc<Controller>, Arc<Object>, Verdict), Problem> {
        let Self { operator, cr: key } = self;
        let found = controllers(process, Some(operator))?.pop().and_then(|controller| {
            let (cr, verdict) = controller.cr(key)?;
            Some((controller, cr, verdict))
        });
        found.ok_or_else(|| not_found(format!("{operator} has no CR {key} here")))
    }
}

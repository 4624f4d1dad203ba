//! Answers AdmissionReviews and ConversionReviews.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router, middleware};
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use kube::core::conversion::{ConversionRequest, ConversionResponse, ConversionReview};
use kube::core::response::{StatusCause, StatusDetails};
use kube::core::{DynamicObject, Status};
use orkestra_compiler::webhooks::{CONVERT_PATH, Route};
use orkestra_core::reconcile::review::{self, Verdict};
use orkestra_core::schema::TypeRef;
use orkestra_core::{Operator, json, protection};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::world::ReviewWorld;
use crate::engine::Engine;
use crate::metrics::METRICS;
use crate::serve::{Problem, Process};

/// A review has an object twice, and a conversion may have a page of a list.
const LARGEST_BODY: usize = 32 << 20;

type Request = AdmissionRequest<DynamicObject>;

pub fn router(process: Arc<Process>) -> Router {
    Router::new()
        .route(CONVERT_PATH, post(convert))
        .route("/{route}/{operator}", post(admit))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::map_response_with_state(process.clone(), close_if_draining))
        .with_state(process)
}

/// The API server reuses its connections, whatever the Service's endpoints are by now.
async fn close_if_draining(State(process): State<Arc<Process>>, mut response: Response) -> Response {
    if process.webhooks.is_draining.load(Ordering::Relaxed) {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

fn no_request(_: impl Sized) -> Problem {
    Problem(StatusCode::BAD_REQUEST, "the review has no request".into())
}

async fn admit(
    State(process): State<Arc<Process>>,
    Path((route, name)): Path<(Route, String)>,
    Json(review): Json<AdmissionReview<DynamicObject>>,
) -> Result<Json<AdmissionReview<DynamicObject>>, Problem> {
    let (began, engine) = (Instant::now(), process.engine()?);
    let request: Request = review.try_into().map_err(no_request)?;
    let operators = &engine.shared.operators;
    // During a rollout, the registration may be that of another version of the Katalog.
    let Some(operator) = operators.iter().find(|operator| operator.name == name) else {
        return Ok(Json(AdmissionResponse::from(&request).into_review()));
    };
    let (new, old) = (json!(request.object), json!(request.old_object));
    let forbid = |why: Option<String>| {
        why.into_iter().fold(AdmissionResponse::from(&request), |response, why| {
            deny(response, StatusCode::FORBIDDEN, why)
        })
    };
    let response = match route {
        Route::Mutate | Route::Validate => {
            let response = apply_rules(&engine, operator, route, &request, [new, old]).await;
            response.map_err(|why| Problem(StatusCode::SERVICE_UNAVAILABLE, why))?
        }
        Route::NamespaceProtection => {
            let namespace = request.namespace.as_deref().filter(|_| operator.primary.selects(&new));
            forbid(namespace.and_then(|namespace| protection::refuses_namespace(operator, namespace)))
        }
        Route::DeletionProtection if is_own_deletion(&engine, &request).await => forbid(None),
        Route::DeletionProtection => forbid(protection::refuses_deletion(operators, &old)),
        Route::StrictModeProtection => forbid(protection::refuses_lifting(operators, &old, &new)),
    };
    METRICS.count_review(&operator.name, route.as_str(), response.allowed, began.elapsed());
    Ok(Json(response.into_review()))
}

fn deny(response: AdmissionResponse, code: StatusCode, why: String) -> AdmissionResponse {
    let mut response = response.deny(why);
    response.result.code = code.as_u16();
    response
}

/// Whether a reconcile prunes a child or cleans up a CR. Outside a cluster a person may share the runtime's account,
/// but only the runtime deletes by uid. For two kinds the API server adds the uid itself, so it tells nothing.
async fn is_own_deletion(engine: &Engine, request: &Request) -> bool {
    let is_by_uid =
        request.options.as_ref().is_some_and(|options| options.0["preconditions"]["uid"].is_string());
    is_by_uid
        && !matches!(request.kind.kind.as_str(), "Namespace" | "CustomResourceDefinition")
        && engine.shared.cluster.own_username().await.is_ok_and(|own| request.user_info.username == Some(own))
}

async fn apply_rules(
    engine: &Engine,
    operator: &Operator,
    route: Route,
    request: &Request,
    [new, old]: [Value; 2],
) -> Result<AdmissionResponse, String> {
    let controller = engine.controllers.get(&operator.name);
    let kind = match &controller {
        Some(controller) => controller.kind(),
        None => {
            let found = engine.shared.cluster.find_kind(&operator.primary.kind).await;
            found.map_err(|error| error.message)?.ok_or("the kind is not installed")?
        }
    };
    // The versions differ only while the leader's Katalog reconciles another one than ours does.
    let convert = |cr: &Value, to: &str| match &operator.webhooks.conversion {
        Some(conversion) if !cr.is_null() => conversion.convert(cr, to),
        _ => Ok(cr.clone()),
    };
    let write = review::Request {
        object: convert(&new, kind.type_ref.version())?,
        old_object: convert(&old, kind.type_ref.version())?,
        user_info: json!(request.user_info),
        dry_run: request.dry_run,
    };
    let world = ReviewWorld { shared: &engine.shared, controller };
    let verdict = match route {
        Route::Mutate => review::mutate(operator, &kind, &write, &world).await,
        _ => review::validate(operator, &kind, &write, &world).await,
    };
    let mut response = respond(request, &verdict);
    if let Some(mutated) = verdict.mutated.filter(|_| response.allowed) {
        let patch = json_patch::diff(&new, &convert(&mutated, &request.kind.version)?);
        response = response.with_patch(patch).map_err(|error| error.to_string())?;
    }
    Ok(response)
}

fn respond(request: &Request, verdict: &Verdict) -> AdmissionResponse {
    let mut response = AdmissionResponse::from(request);
    // The API server drops a warning that has a control character.
    let warning = |text: &String| format!("orkestra: {}", text.replace(char::is_control, " "));
    response.warnings = Some(verdict.warnings.iter().map(warning).collect());
    let Some(message) = verdict.refusal() else { return response };
    let cause = |denial: &review::Denial| StatusCause {
        reason: "FieldValueInvalid".into(),
        message: denial.message.clone(),
        field: denial.field.clone(),
    };
    response.result.details = Some(StatusDetails {
        name: request.name.clone(),
        group: request.kind.group.clone(),
        kind: request.kind.kind.clone(),
        uid: String::new(),
        causes: verdict.denials.iter().map(cause).collect(),
        retry_after_seconds: 0,
    });
    deny(response, StatusCode::BAD_REQUEST, message)
}

async fn convert(
    State(process): State<Arc<Process>>,
    Json(review): Json<ConversionReview>,
) -> Result<Json<ConversionReview>, Problem> {
    let engine = process.engine()?;
    let mut request = ConversionRequest::from_review(review).map_err(no_request)?;
    let (objects, wanted) = (std::mem::take(&mut request.objects), request.desired_api_version.clone());
    let converted: Result<Vec<_>, _> = objects.iter().map(|cr| convert_one(&engine, cr, &wanted)).collect();
    let response = ConversionResponse::for_request(request);
    let response = match converted {
        Ok(objects) => response.success(objects),
        Err(why) => response.failure(Status::failure(&why, "ConversionFailed")),
    };
    Ok(Json(response.into_review()))
}

fn convert_one(engine: &Engine, cr: &Value, api_version: &str) -> Result<Value, String> {
    let (began, wanted) = (Instant::now(), TypeRef::new(api_version, json::text(cr, &["kind"])));
    let (operator, conversion) = (engine.shared.operators.iter())
        .filter_map(|operator| Some((operator, operator.webhooks.conversion.as_ref()?)))
        .find(|(_, conversion)| conversion.versions.values().any(|version| version.kind.type_ref == wanted))
        .ok_or_else(|| format!("the Katalog has no conversion to {wanted}"))?;
    crate::blocking::checkpoint(0);
    let converted = conversion.convert(cr, wanted.version());
    METRICS.count_review(&operator.name, "convert", converted.is_ok(), began.elapsed());
    converted.map_err(|why| {
        let key = orkestra_core::key(
            json::text(cr, &["metadata", "namespace"]),
            json::text(cr, &["metadata", "name"]),
        );
        format!("cannot convert {} {key}: {why}", wanted.kind)
    })
}

//! Makes the HTTP calls of `external`, and shows their results to templates as `.external`.

mod per_event;
mod prometheus;
mod request;
mod send;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
pub(crate) use request::{build_request, may_send_secrets};
pub use request::{parse_status, parse_url};
use serde_json::{Value, json};

use self::per_event::EventCall;
use self::send::send;
use super::context::Context;
use super::memory::{CachedResult, Memory};
use super::render::duration;
use crate::expr::{Bindings, ForEach, Needs};
use crate::operator::steps::Call;
use crate::{Request, json};

/// Makes the calls of one reconcile, and tracks which cached results they use.
#[derive(Default)]
pub(crate) struct Calls {
    used_cache_keys: HashSet<String>,
    /// When the first call for a pending Event was made.
    events_began: Option<Timestamp>,
}

impl Calls {
    /// Makes the calls in order, up to the first that fails the reconcile.
    pub async fn run(
        &mut self,
        ctx: &mut Context<'_>,
        memory: &mut Memory,
        calls: &[Call],
    ) -> Result<(), String> {
        for call in calls {
            if let Some(extended) = memory.extended_mut() {
                let now = ctx.world.now();
                extended.cached_calls.retain(|_, cached| cached.expires > now);
                extended.retry_after.retain(|_, (_, until)| *until > now);
            }
            let describe = |error: String| format!("the call {} failed: {error}", call.name);
            let repetitions = ctx
                .scope
                .within(call.import, &[], |scope| ForEach::expand(call.for_each.as_ref(), scope))
                .map_err(describe)?;
            let mut results = Vec::new();
            let mut outcome = Ok(());
            for bindings in &repetitions {
                let event = ctx.deliveries.event_of(call.handles, bindings).map(|it| it.occurrence.clone());
                if let Some((subscription, occurrence)) = call.handles.zip(event) {
                    let one =
                        EventCall { call, bindings, subscription, occurrence, began: &mut self.events_began };
                    results.extend(one.make(ctx, memory).await.map_err(describe)?);
                    continue;
                }
                let Some(result) = self.call(ctx, memory, call, bindings, &[]).await.map_err(describe)?
                else {
                    continue;
                };
                let error = json::text(&result, &["error"]);
                if !error.is_empty() && !call.continue_on_error {
                    outcome = Err(describe(error.to_owned()));
                }
                results.push(result);
                if outcome.is_err() {
                    break;
                }
            }
            // The failure of one Event must not be hidden by the success of a later one.
            let failed = results
                .iter()
                .rfind(|it| call.handles.is_some() && !call.continue_on_error && it["error"] != "");
            let mut shown = failed.or(results.last()).cloned().unwrap_or_else(|| not_called(call));
            if call.for_each.is_some() {
                shown["results"] = results.into();
            }
            let mut external = ctx.scope.data()["external"].clone();
            json::map(&mut external).insert(call.name.clone(), shown);
            ctx.scope.set("external", external);
            if call.per_event {
                ctx.deliveries.call_error = ctx.deliveries.call_error.take().or(outcome.clone().err());
            }
            outcome?;
            ctx.deliveries.handler_ran(call.handles);
        }
        Ok(())
    }

    /// Drops the results that a successful reconcile did not use. If such a request comes back, it is sent again.
    pub fn forget_unused(self, memory: &mut Memory) {
        if let Some(extended) = memory.extended_mut() {
            extended.delivered_calls = HashMap::new();
            extended.cached_calls.retain(|key, _| self.used_cache_keys.contains(key));
        }
    }

    /// The result of one call, or none if its conditions are false. `path` is added to that of its URL.
    pub async fn call(
        &mut self,
        ctx: &mut Context<'_>,
        memory: &mut Memory,
        call: &Call,
        bindings: &Bindings,
        path: &[&str],
    ) -> Result<Option<Value>, String> {
        if !ctx.scope.within(call.import, bindings, |scope| call.when.are_true(scope))? {
            return Ok(None);
        }
        let when = if call.per_event { " for a pending Event" } else { "" };
        ctx.check_side_effect(!call.per_event, || format!("the call {} is not made{when}", call.name))?;
        let request = request::build_request_below(ctx, call, bindings, path).await?;
        let cache_for = call
            .cache_for
            .as_ref()
            .map(|text| ctx.scope.within(call.import, bindings, |scope| duration(text, scope)));
        let cache_for = cache_for.transpose()?.flatten();
        let key = cache_key(call, bindings, &request);
        Ok(Some(match cache_for {
            _ if call.per_event => send_once(ctx, memory, call, &request, key).await,
            Some(time) => self.send_cached(ctx, memory, call, &request, key, time).await,
            None => {
                ctx.scope.poll();
                send(ctx, memory, call, &request).await
            }
        }))
    }

    async fn send_cached(
        &mut self,
        ctx: &Context<'_>,
        memory: &mut Memory,
        call: &Call,
        request: &Request,
        key: String,
        time: Duration,
    ) -> Value {
        let expiry = |made: Timestamp| made.checked_add(time).unwrap_or(Timestamp::MAX);
        // `cacheFor` may have changed since the call was made.
        let cached = memory.extend().cached_calls.remove(&key);
        let (result, made) = match cached.filter(|cached| expiry(cached.made) > ctx.world.now()) {
            Some(cached) => (cached.result, cached.made),
            None => (send(ctx, memory, call, request).await, ctx.world.now()),
        };
        // An error that fails the reconcile is retried with it. With `continueOnError`, it is cached like any result.
        if result["error"] != "" && !call.continue_on_error {
            ctx.scope.poll();
            return result;
        }
        let expires = expiry(made);
        ctx.scope.wake_at(expires);
        self.used_cache_keys.insert(key.clone());
        memory.extend().cached_calls.insert(key, CachedResult { result: result.clone(), made, expires });
        result
    }
}

/// Makes a call from `pending` that handles no Event on its own, unless it has succeeded in an earlier reconcile.
async fn send_once(
    ctx: &Context<'_>,
    memory: &mut Memory,
    call: &Call,
    request: &Request,
    key: String,
) -> Value {
    if let Some(result) = memory.extend().delivered_calls.get(&key) {
        return result.clone();
    }
    let result = send(ctx, memory, call, request).await;
    if result["error"] == "" {
        memory.extend().delivered_calls.insert(key, result.clone());
    }
    result
}

/// A call for a pending Event is identified by that Event, and any other by its request.
fn cache_key(call: &Call, bindings: &Bindings, request: &Request) -> String {
    let item = bindings.iter().find(|(key, _)| call.per_event && key == "item");
    let Request { method, url, headers, body, expected_status, .. } = request;
    json::hash(&match item.and_then(|(_, event)| event.get("id").or(event.get("uid"))) {
        Some(uid) => json!([call.name, uid]),
        None => json!([call.name, method, url, headers, body, expected_status]),
    })
}

/// Completes `.external` after a failure, for `emit`. If no call was made at all, reading it is an error, so that
/// a missing result is not taken for an answer.
pub(crate) fn show_unreached_calls(ctx: &mut Context<'_>) {
    let admission = &ctx.steps.admission;
    let calls = [&admission.validation_calls, &admission.mutation_calls, &ctx.steps.calls];
    let mut external = ctx.scope.data()["external"].clone();
    if let Some(results) = external.as_object_mut() {
        for call in calls.into_iter().flatten() {
            results.entry(&call.name).or_insert_with(|| not_called(call));
        }
        ctx.scope.set("external", external);
    } else if calls.iter().any(|calls| !calls.is_empty()) {
        ctx.scope.withhold(Needs::EXTERNAL, "the reconcile failed before its calls were made");
    }
}

fn not_called(call: &Call) -> Value {
    let mut result = json!({"called": false, "status": "", "body": "", "error": ""});
    if call.query.is_some() {
        prometheus::add_result(&mut result);
    }
    result
}

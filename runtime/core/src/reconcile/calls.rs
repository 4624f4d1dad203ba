//! Makes `external` calls, and puts their results into the context.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::memory::Cached;
use super::{Pass, duration};
use crate::expr::{Bindings, ForEach, Needs, Secrets};
use crate::operator::steps::Call;
use crate::{Reply, Request, World, json};

/// The most of a `Retry-After` that is honoured, so that one wrong header does not stop a CR for good.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

impl<W: World> Pass<'_, W> {
    /// Makes the calls in order, up to the first that fails the reconcile.
    pub(super) async fn call_all(&mut self, calls: &[Call]) -> Result<(), String> {
        for call in calls {
            if let Some(rare) = self.memory.rare_if_any() {
                let now = self.world.now();
                rare.cache.retain(|_, cached| cached.expires > now);
                rare.put_off.retain(|_, (_, until)| *until > now);
            }
            let blame = |error: String| format!("the call {} failed: {error}", call.name);
            let repetitions = self
                .scope
                .within(call.import, &[], |scope| ForEach::expand(call.for_each.as_ref(), scope))
                .map_err(blame)?;
            let mut results = Vec::new();
            let mut outcome = Ok(());
            for bindings in &repetitions {
                let Some(result) = self.call(call, bindings).await.map_err(blame)? else { continue };
                let error = json::text(&result, &["error"]);
                if !error.is_empty() && !call.continue_on_error {
                    outcome = Err(blame(error.to_owned()));
                }
                results.push(result);
                if outcome.is_err() {
                    break;
                }
            }
            let mut shown = results.last().cloned().unwrap_or_else(not_called);
            if call.for_each.is_some() {
                shown["results"] = results.into();
            }
            let mut external = self.scope.data()["external"].clone();
            json::map(&mut external).insert(call.name.clone(), shown);
            self.scope.set("external", external);
            outcome?;
        }
        Ok(())
    }

    /// After a failure, `emit` sees the results that there are. If there are none, it must not take
    /// their absence for an answer.
    pub(super) fn account_for_unreached_calls(&mut self) {
        let admission = &self.steps.admission;
        let calls = [&admission.validation_calls, &admission.mutation_calls, &self.steps.calls];
        let mut external = self.scope.data()["external"].clone();
        if let Some(results) = external.as_object_mut() {
            for call in calls.into_iter().flatten() {
                results.entry(&call.name).or_insert_with(not_called);
            }
            self.scope.set("external", external);
        } else if calls.iter().any(|calls| !calls.is_empty()) {
            self.scope.withhold(Needs::EXTERNAL, "the pass failed before its calls were made");
        }
    }

    /// The result of one call; none if its conditions do not hold.
    async fn call(&mut self, call: &Call, bindings: &Bindings) -> Result<Option<Value>, String> {
        if !self.scope.within(call.import, bindings, |scope| call.when.are_true(scope))? {
            return Ok(None);
        }
        let when = if call.per_event { " for a pending Event" } else { "" };
        self.may_act(!call.per_event, || format!("the call {} is not made{when}", call.name))?;
        let request = self.request(call, bindings).await?;
        let cache_for = call
            .cache_for
            .as_ref()
            .map(|text| self.scope.within(call.import, bindings, |scope| duration(text, scope)));
        let cache_for = cache_for.transpose()?.flatten();
        let event = bindings
            .iter()
            .find(|(key, _)| call.per_event && key == "item")
            .and_then(|(_, item)| item.get("uid"));
        let Request { method, url, headers, body, expected_status, .. } = &request;
        let key = json::hash(&match event {
            Some(uid) => json!([call.name, uid]),
            None => json!([call.name, method, url, headers, body, expected_status]),
        });
        Ok(Some(match cache_for {
            _ if call.per_event => self.send_once(call, &request, key).await,
            Some(time) => self.send_cached(call, &request, key, time).await,
            None => {
                self.scope.poll();
                self.send(call, &request).await
            }
        }))
    }

    async fn send_once(&mut self, call: &Call, request: &Request, key: String) -> Value {
        if let Some(result) = self.memory.rare().delivered.get(&key) {
            return result.clone();
        }
        let result = self.send(call, request).await;
        if result["error"] == "" {
            self.memory.rare().delivered.insert(key, result.clone());
        }
        result
    }

    async fn send_cached(&mut self, call: &Call, request: &Request, key: String, time: Duration) -> Value {
        let expiry = |made: Timestamp| made.checked_add(time).unwrap_or(Timestamp::MAX);
        // `cacheFor` may have changed since the call was made.
        let known =
            self.memory.rare().cache.remove(&key).filter(|known| expiry(known.made) > self.world.now());
        let (result, made) = match known {
            Some(known) => (known.result, known.made),
            None => (self.send(call, request).await, self.world.now()),
        };
        // A failure that fails the reconcile is retried with the reconcile; one that is only recorded is a result like any other.
        if result["error"] != "" && !call.continue_on_error {
            self.scope.poll();
            return result;
        }
        let expires = expiry(made);
        self.scope.wake_at(expires);
        self.cached.insert(key.clone());
        self.memory.rare().cache.insert(key, Cached { result: result.clone(), made, expires });
        result
    }

    /// After a successful reconcile. A request that it did not make is news again when it comes back.
    pub(super) fn forget_unused_results(&mut self) {
        if let Some(rare) = self.memory.rare_if_any() {
            rare.delivered = HashMap::new();
            rare.cache.retain(|key, _| self.cached.contains(key));
        }
    }

    /// Makes the call, unless its server has asked for a pause: then it fails as it did.
    async fn send(&mut self, call: &Call, request: &Request) -> Value {
        let key = json::hash(&json!([call.name, request.url]));
        if let Some((result, until)) = self.memory.rare_if_any().and_then(|rare| rare.put_off.get(&key)) {
            self.scope.wake_at(*until);
            return result.clone();
        }
        let (result, pause) = self.attempt(call, request).await;
        // A failure that is only recorded is not tried again, so there is nothing to put off.
        let pause = pause.filter(|_| !call.continue_on_error);
        if let Some(until) = pause.and_then(|pause| self.world.now().checked_add(pause).ok()) {
            self.scope.wake_at(until);
            self.memory.rare().put_off.insert(key, (result.clone(), until));
        }
        result
    }

    /// The result of the last attempt, and the pause that the server asked for if that failed.
    async fn attempt(&mut self, call: &Call, request: &Request) -> (Value, Option<Duration>) {
        if let Some(sleep) = call.sleep {
            self.world.sleep(sleep).await;
        }
        let mut failures = 0;
        loop {
            let began = self.world.now();
            let (mut result, pause) = match self.world.call(request).await {
                Ok(reply) => (answered(&reply, request, &self.scope.secrets), reply.retry_after),
                Err(error) => {
                    let result = json!({
                        "called": true,
                        "status": "",
                        "statusCode": 0,
                        "durationMs": self.world.now().as_millisecond() - began.as_millisecond(),
                        "body": "",
                        "error": self.scope.secrets.redact(&error),
                    });
                    (result, None)
                }
            };
            result["calledAt"] = format!("{began:.3}").into();
            if result["error"] == "" {
                return (result, None);
            }
            failures += 1;
            let pause = pause.filter(|pause| !pause.is_zero()).map(|pause| pause.min(LONGEST_PAUSE));
            let least = pause.unwrap_or_default();
            match call.retry.filter(|retry| retry.allows(failures) && least <= retry.max) {
                Some(retry) => self.world.sleep(retry.wait(failures).max(least)).await,
                None => return (result, pause),
            }
        }
    }
}

fn not_called() -> Value {
    json!({"called": false, "status": "", "body": "", "error": ""})
}

/// Takes credentials out of every string, where JSON's escapes cannot hide them. True if there was one.
fn scrub(value: &mut Value, secrets: &Secrets) -> bool {
    match value {
        Value::String(text) => {
            let clean = secrets.redact(text);
            std::mem::replace(text, clean) != *text
        }
        Value::Array(items) => items.iter_mut().fold(false, |found, item| scrub(item, secrets) | found),
        Value::Object(map) => map.values_mut().fold(false, |found, item| scrub(item, secrets) | found),
        _ => false,
    }
}

/// The value of `.external.<name>`. A server may echo a credential, so it is taken out first.
fn answered(reply: &Reply, request: &Request, secrets: &Secrets) -> Value {
    let mut body = secrets.redact(if request.discard_body { "" } else { &reply.body });
    let mut parsed: Value = serde_json::from_str(&body).unwrap_or_default();
    if !secrets.is_empty() && scrub(&mut parsed, secrets) {
        body = parsed.to_string();
    }
    let error = match (reply.status, &request.expected_status[..]) {
        (200..300, []) => String::new(),
        (status, expected) if expected.contains(&status) => String::new(),
        (status, [only]) => format!("the status is {status}, not {only}"),
        (status, _) => format!("the status is {status}"),
    };
    let mut result = parsed.as_object().cloned().unwrap_or_default();
    result.append(json::map(&mut json!({
        "called": true,
        "status": reply.status.to_string(),
        "statusCode": reply.status,
        "durationMs": u64::try_from(reply.elapsed.as_millis()).unwrap_or(u64::MAX),
        "body": body,
        "json": parsed,
        "error": error,
    })));
    result.into()
}

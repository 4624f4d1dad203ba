//! Makes `external` calls, and puts their results into the context.

use serde_json::{Value, json};

use super::{Pass, duration};
use crate::expr::{Bindings, ForEach, Needs, Secrets};
use crate::steps::Call;
use crate::{Reply, Request, World, json};

impl<W: World> Pass<'_, W> {
    /// Makes the calls in order, up to the first that fails the pass.
    pub(super) async fn call_all(&mut self, calls: &[Call]) -> Result<(), String> {
        for call in calls {
            if let Some(rare) = self.memory.rare_if_any() {
                let now = self.world.now();
                rare.results.retain(|_, (_, expires)| expires.is_none_or(|expires| expires > now));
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
        if !self.scope.within(call.import, bindings, |scope| call.when.hold(scope))? {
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
        let key = json::hash(&match event {
            Some(uid) => json!([call.name, uid]),
            None => json!([call.name, request.method, request.url, request.headers, request.body]),
        });

        if let Some((result, expires)) = self.memory.rare_if_any().and_then(|rare| rare.results.get(&key)) {
            expires.iter().for_each(|expires| self.scope.wake_at(*expires));
            return Ok(Some(result.clone()));
        }
        let result = self.send(call, &request).await;
        let failed = result["error"] != "";
        // A failure that fails the pass is retried with the pass; one that is only recorded is a result like any other.
        let expires = cache_for
            .filter(|_| !failed || call.continue_on_error)
            .and_then(|time| self.world.now().checked_add(time).ok());
        match expires {
            _ if call.per_event && failed => {}
            // Kept until a pass succeeds, so that one failure does not repeat the calls for the other Events.
            _ if call.per_event => drop(self.memory.rare().results.insert(key, (result.clone(), None))),
            Some(expires) => {
                self.scope.wake_at(expires);
                self.memory.rare().results.insert(key, (result.clone(), Some(expires)));
            }
            None => self.scope.poll(),
        }
        Ok(Some(result))
    }

    async fn send(&mut self, call: &Call, request: &Request) -> Value {
        if let Some(sleep) = call.sleep {
            self.world.sleep(sleep).await;
        }
        let mut failures = 0;
        loop {
            let began = self.world.now();
            let result = match self.world.call(request).await {
                Ok(reply) => answered(&reply, call.expected_status, &self.scope.secrets),
                Err(error) => json!({
                    "called": "true",
                    "status": "",
                    "statusCode": 0,
                    "durationMs": self.world.now().as_millisecond() - began.as_millisecond(),
                    "body": "",
                    "error": self.scope.secrets.redact(&error),
                }),
            };
            failures += 1;
            match call.retry.filter(|retry| result["error"] != "" && retry.allows(failures)) {
                Some(retry) => self.world.sleep(retry.wait(failures)).await,
                None => return result,
            }
        }
    }
}

fn not_called() -> Value {
    json!({"called": "false", "status": "", "body": "", "error": ""})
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
fn answered(reply: &Reply, expected: Option<u16>, secrets: &Secrets) -> Value {
    let mut body = secrets.redact(&reply.body);
    let mut parsed: Value = serde_json::from_str(&body).unwrap_or_default();
    if !secrets.is_empty() && scrub(&mut parsed, secrets) {
        body = parsed.to_string();
    }
    let error = match expected {
        Some(expected) if expected != reply.status => {
            format!("the status is {}, not {expected}", reply.status)
        }
        None if !(200..300).contains(&reply.status) => format!("the status is {}", reply.status),
        _ => String::new(),
    };
    let mut result = parsed.as_object().cloned().unwrap_or_default();
    result.append(json::map(&mut json!({
        "called": "true",
        "status": reply.status.to_string(),
        "statusCode": reply.status,
        "durationMs": u64::try_from(reply.elapsed.as_millis()).unwrap_or(u64::MAX),
        "body": body,
        "json": parsed,
        "error": error,
    })));
    result.into()
}

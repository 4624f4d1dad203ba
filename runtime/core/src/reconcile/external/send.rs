//! Sends one request, with its retries, and turns the reply into the value of `.external.<name>`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::prometheus;
use super::request::parse_url;
use crate::expr::Secrets;
use crate::operator::steps::Call;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::{Reply, Request, World, json};

/// The longest `Retry-After` that is honoured, so that one wrong header does not stop a CR for good.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// Makes the call. While an earlier `Retry-After` of its server lasts, the earlier failure is returned instead.
pub(super) async fn send(ctx: &Context<'_>, memory: &mut Memory, call: &Call, request: &Request) -> Value {
    let key = pause_key(call, request);
    if let Some((result, until)) = pause_in_force(memory, &key, ctx.world.now()) {
        ctx.scope.wake_at(*until);
        return result.clone();
    }
    let (result, pause) = send_with_retries(ctx.world, call, request, &ctx.scope.secrets).await;
    // With `continueOnError` the reconcile is not retried, so there is nothing to postpone.
    let pause = pause.filter(|_| !call.continue_on_error);
    if let Some(until) = pause.and_then(|pause| ctx.world.now().checked_add(pause).ok()) {
        ctx.scope.wake_at(until);
        memory.extend().retry_after.insert(key, (result.clone(), until));
    }
    result
}

/// When the `Retry-After` of the call's server ends, if one is in force.
pub(super) fn paused_until(
    memory: &Memory,
    call: &Call,
    request: &Request,
    now: Timestamp,
) -> Option<Timestamp> {
    pause_in_force(memory, &pause_key(call, request), now).map(|(_, until)| *until)
}

/// The failure that came with a `Retry-After`, and when that ends.
fn pause_in_force<'a>(memory: &'a Memory, key: &str, now: Timestamp) -> Option<&'a (Value, Timestamp)> {
    memory.extended()?.retry_after.get(key).filter(|(_, until)| *until > now)
}

/// A pause holds for the whole server, or the retry of a reconcile would repeat the calls before the refused one.
/// The calls for pending Events may each go to another tenant's URL, so there it holds only for that URL.
fn pause_key(call: &Call, request: &Request) -> String {
    match parse_url(&request.url) {
        Ok(url) if !call.per_event => url.origin().ascii_serialization(),
        _ => json::hash(&json!([call.name, request.url])),
    }
}

/// Returns the result of the last attempt and, if that failed, its `Retry-After`.
async fn send_with_retries(
    world: &dyn World,
    call: &Call,
    request: &Request,
    secrets: &Secrets,
) -> (Value, Option<Duration>) {
    if let Some(sleep) = call.sleep {
        world.sleep(sleep).await;
    }
    let mut failures = 0;
    loop {
        let began = world.now();
        let (mut result, pause) = match world.call(request).await {
            Ok(reply) => (result_of(&reply, request, secrets), reply.retry_after),
            Err(error) => {
                let result = json!({
                    "called": true,
                    "status": "",
                    "statusCode": 0,
                    "durationMs": world.now().as_millisecond() - began.as_millisecond(),
                    "body": "",
                    "error": secrets.redact(&error),
                });
                (result, None)
            }
        };
        result["calledAt"] = format!("{began:.3}").into();
        if call.query.is_some() {
            prometheus::add_result(&mut result);
        }
        if result["error"] == "" {
            return (result, None);
        }
        failures += 1;
        let pause = pause.filter(|pause| !pause.is_zero()).map(|pause| pause.min(LONGEST_PAUSE));
        let least = pause.unwrap_or_default();
        match call.retry.filter(|retry| retry.allows(failures) && least <= retry.max) {
            Some(retry) => world.sleep(retry.wait(failures).max(least)).await,
            None => return (result, pause),
        }
    }
}

/// Redacts every string after parsing, when JSON's escapes can no longer hide a credential. Returns whether
/// there was one.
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

/// The value of `.external.<name>`. A server may echo a credential, so the body is redacted first.
fn result_of(reply: &Reply, request: &Request, secrets: &Secrets) -> Value {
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

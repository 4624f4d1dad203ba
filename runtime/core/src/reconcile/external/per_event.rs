//! Makes a call for one pending Event. A failure concerns that Event and the later ones of its subject.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::request::build_request;
use super::send::{paused_until, send};
use crate::events::{Occurrence, Retries, is_refusal};
use crate::expr::Bindings;
use crate::json;
use crate::operator::steps::Call;
use crate::reconcile::context::Context;
use crate::reconcile::deliveries::State;
use crate::reconcile::memory::Memory;

/// After this long a reconcile starts no more calls, so that what it has delivered gets stored.
const TIME_LIMIT: SignedDuration = SignedDuration::from_secs(5);

/// One Event, and the repetition of the call's `forEach` that is for it.
pub(super) struct EventCall<'c> {
    pub call: &'c Call,
    pub bindings: &'c Bindings,
    pub subscription: usize,
    pub occurrence: Arc<Occurrence>,
    /// When this reconcile made its first such call, if it has.
    pub began: &'c mut Option<Timestamp>,
}

impl EventCall<'_> {
    /// The latest result of the call for this Event, which may be from an earlier reconcile.
    pub async fn make(mut self, ctx: &mut Context<'_>, memory: &mut Memory) -> Result<Option<Value>, String> {
        let (call, key) = (self.call, self.occurrence.key);
        let is_wanted = ctx.scope.within(call.import, self.bindings, |scope| call.when.are_true(scope));
        if is_wanted == Ok(false) {
            return Ok(None);
        }
        ctx.check_side_effect(false, || format!("the call {} is not made for a pending Event", call.name))?;
        let earlier = memory.extend().event_calls.get(&(call.name.clone(), key)).cloned();
        let result = match earlier {
            Some(result) if !self.is_retried(&result) => result,
            _ if !self.is_due(ctx, memory) => {
                ctx.deliveries.mark(self.subscription, key, State::Postponed);
                return Ok(earlier);
            }
            _ => match self.try_once(ctx, memory, is_wanted).await {
                Some(result) => result,
                None => return Ok(earlier),
            },
        };
        if self.has_failed(&result) && !self.is_retried(&result) {
            ctx.deliveries.mark(
                self.subscription,
                key,
                State::Refused { error: self.error(&result), job: None },
            );
        }
        Ok(Some(result))
    }

    fn has_failed(&self, result: &Value) -> bool {
        result["error"] != "" && !(self.call.continue_on_error && result["called"] == true)
    }

    fn is_retried(&self, result: &Value) -> bool {
        self.has_failed(result) && !result["statusCode"].as_u64().is_some_and(is_refusal)
    }

    fn error(&self, result: &Value) -> String {
        format!("the call {} failed: {}", self.call.name, json::text(result, &["error"]))
    }

    fn is_due(&mut self, ctx: &mut Context<'_>, memory: &mut Memory) -> bool {
        let (key, now) = (self.occurrence.key, ctx.world.now());
        let is_passing = ctx.deliveries.state(self.subscription, key) == Some(&State::Passing);
        let Some(delivery) = ctx.deliveries.get_mut(self.subscription) else { return false };
        let is_first = |key| delivery.listed.iter().any(|it| it.occurrence.key == key && it.is_first);
        let has_turn = !delivery.waits_for_earlier(&self.occurrence)
            && (!delivery.subscription.has_jobs || is_first(key));
        if !(is_passing && has_turn) {
            return false;
        }
        let retries = memory.retries(self.subscription);
        if !retries.may_try(key, now) {
            self.wake_when_due(ctx, retries, now);
            return false;
        }
        let has_time = now.duration_since(*self.began.get_or_insert(now)) < TIME_LIMIT;
        delivery.can_go_on |= !has_time;
        has_time
    }

    fn wake_when_due(&self, ctx: &Context<'_>, retries: &Retries, now: Timestamp) {
        if let Some(due) = retries.next_due(std::slice::from_ref(&self.occurrence), now) {
            ctx.scope.wake_at(due);
        }
    }

    /// Returns nothing while the server's `Retry-After` lasts.
    async fn try_once(
        &self,
        ctx: &mut Context<'_>,
        memory: &mut Memory,
        is_wanted: Result<bool, String>,
    ) -> Option<Value> {
        let (key, backoff) = (self.occurrence.key, &ctx.operator.tuning.retry);
        let request = async { is_wanted.and(build_request(ctx, self.call, self.bindings).await) };
        let result = match request.await {
            Ok(request) if let Some(until) = paused_until(memory, self.call, &request, ctx.world.now()) => {
                ctx.scope.wake_at(until);
                ctx.deliveries.mark(self.subscription, key, State::Postponed);
                return None;
            }
            Ok(request) => send(ctx, memory, self.call, &request).await,
            Err(error) => {
                json!({"called": false, "status": "", "body": "", "error": ctx.scope.secrets.redact(&error)})
            }
        };
        let (retries, now) = (memory.retries(self.subscription), ctx.world.now());
        if self.is_retried(&result) {
            if retries.error(key).is_none() {
                ctx.notice(format!("{}: the Event {} will be tried again", ctx.cr(), self.occurrence.name()));
            }
            match result["called"] == true {
                true => retries.failed(&[key], &self.error(&result), backoff, now),
                false => retries.failed_alone(key, &self.error(&result), backoff, now),
            }
            self.wake_when_due(ctx, retries, now);
            ctx.deliveries.mark(self.subscription, key, State::Failed);
        } else {
            retries.answered(&[key]);
        }
        memory.extend().event_calls.insert((self.call.name.clone(), key), result.clone());
        Some(result)
    }
}

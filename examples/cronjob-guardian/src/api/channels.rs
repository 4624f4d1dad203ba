//! The alert channels.

use axum::Json;
use jiff::Timestamp;
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::actions::Done;
use super::call::Call;
use super::input::Nothing;
use super::paging::{Limit, Paged, cut};
use super::problem::{Problem, Result};
use crate::crd::Time;
use crate::crd::channel::{AlertChannel, ChannelSpec, ChannelType, Method, PagerDutySeverity, RateLimiting};
use crate::delivery;
use crate::model::{ChannelState, Ref};
use crate::store::{Page, Queue};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    limit: Limit<100>,
    offset: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Channel {
    name: String,
    #[serde(rename = "type")]
    type_: ChannelType,
    ready: bool,
    /// Why it is not ready.
    message: Option<String>,
    config: ChannelConfig,
    stats: ChannelStats,
    last_test: Option<ChannelTest>,
}

/// Without the values of headers and without templates, since people put tokens into both.
#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ChannelConfig {
    /// The Secret that it reads.
    secret: Option<Ref>,
    default_channel: Option<String>,
    severity: Option<PagerDutySeverity>,
    method: Option<Method>,
    header_names: Option<Vec<String>>,
    from: Option<String>,
    to: Option<Vec<String>>,
    rate_limiting: RateLimiting,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ChannelStats {
    alerts_sent_total: i64,
    last_alert_time: Option<Time>,
    /// Attempts that failed.
    alerts_failed_total: i64,
    last_failed_time: Option<Time>,
    last_failed_error: Option<String>,
    consecutive_failures: u32,
    /// Messages that it has yet to accept.
    waiting: u64,
}

#[derive(Serialize, JsonSchema)]
struct ChannelTest {
    time: Time,
    /// `success` or `failed`.
    result: &'static str,
    error: Option<String>,
}

impl ChannelConfig {
    fn of(spec: &ChannelSpec) -> Self {
        let mut config = Self { rate_limiting: spec.rate_limiting, ..Self::default() };
        match (spec.type_, spec) {
            (ChannelType::Slack, ChannelSpec { slack: Some(slack), .. }) => {
                config.secret =
                    Some(Ref::new(&slack.webhook_secret_ref.namespace, &slack.webhook_secret_ref.name));
                config.default_channel.clone_from(&slack.default_channel);
            }
            (ChannelType::Pagerduty, ChannelSpec { pagerduty: Some(pagerduty), .. }) => {
                let secret = &pagerduty.routing_key_secret_ref;
                config.secret = Some(Ref::new(&secret.namespace, &secret.name));
                config.severity = pagerduty.severity;
            }
            (ChannelType::Webhook, ChannelSpec { webhook: Some(webhook), .. }) => {
                config.secret =
                    Some(Ref::new(&webhook.url_secret_ref.namespace, &webhook.url_secret_ref.name));
                config.method = Some(webhook.method);
                config.header_names = Some(webhook.headers.keys().cloned().collect());
            }
            (ChannelType::Email, ChannelSpec { email: Some(email), .. }) => {
                config.secret = Some(Ref::new(&email.smtp_secret_ref.namespace, &email.smtp_secret_ref.name));
                (config.from, config.to) = (Some(email.from.clone()), Some(email.to.clone()));
            }
            _ => {}
        }
        config
    }
}

async fn describe(call: &Call, channel: &AlertChannel, queues: &[Queue]) -> Result<Channel> {
    let name = channel.name_any();
    let state = call.guardian.store.channel(&name).await?;
    // The status follows a standby's test only at the leader's next check.
    let failed_test =
        state.failed_test(&channel.metadata).map(|error| format!("The last test failed: {error}"));
    let ChannelState { deliveries, last_test } = state;
    let view = call.shared.channel_statuses.get("", &name)?.unwrap_or_default();
    let unmet = view.status.conditions.iter().find(|one| one.type_ == "Ready" && one.status != "True");
    Ok(Channel {
        type_: channel.spec.type_,
        ready: view.status.ready && failed_test.is_none(),
        message: unmet.map(|condition| condition.message.clone()).or(failed_test),
        config: ChannelConfig::of(&channel.spec),
        stats: ChannelStats {
            alerts_sent_total: deliveries.sent,
            last_alert_time: deliveries.last_sent.map(Into::into),
            alerts_failed_total: deliveries.failed,
            last_failed_time: deliveries.last_failed.map(Into::into),
            last_failed_error: deliveries.last_error,
            consecutive_failures: deliveries.consecutive_failures,
            waiting: queues.iter().find(|queue| queue.channel == name).map_or(0, |queue| queue.waiting),
        },
        last_test: last_test.map(|last_test| ChannelTest {
            time: last_test.at.into(),
            result: if last_test.error.is_none() { "success" } else { "failed" },
            error: last_test.error,
        }),
        name,
    })
}

fn missing(call: &Call) -> Problem {
    Problem::not_found(format!("there is no AlertChannel {}", call.id.name))
}

pub async fn list(call: Call, Filter { limit, offset }: Filter) -> Result<Json<Paged<Channel>>> {
    let (page, pagination) = cut(call.guardian.cluster.channels.list(None)?, Page { limit: limit.0, offset });
    let (queues, mut items) = (call.guardian.store.queues(Timestamp::now()).await?, Vec::new());
    for channel in page {
        items.push(describe(&call, &channel, &queues).await?);
    }
    Ok(Json(Paged { items, pagination }))
}

pub async fn one(call: Call, _: Nothing) -> Result<Json<Channel>> {
    let channel = call.guardian.cluster.channels.get("", &call.id.name)?.ok_or_else(|| missing(&call))?;
    let queues = call.guardian.store.queues(Timestamp::now()).await?;
    describe(&call, &channel, &queues).await.map(Json)
}

pub async fn test(call: Call, _: Nothing) -> Result<Json<Done>> {
    let name = &call.id.name;
    let last_test = delivery::send_test_alert(&call.guardian, name).await?.ok_or_else(|| missing(&call))?;
    Ok(Json(match last_test.error {
        None => Done::by(&call, format!("Sent a test alert to {name}")),
        Some(error) => {
            Done { success: false, message: format!("The test alert did not reach {name}: {error}") }
        }
    }))
}

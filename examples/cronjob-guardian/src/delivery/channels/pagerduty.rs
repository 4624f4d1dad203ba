//! PagerDuty's Events API v2.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::http::{Cause, Endpoint, web_url};
use crate::crd::channel::{self, PagerDutySeverity};
use crate::delivery::attempt::{Attempt, Retry, SendError, Sent, backoff, with_timeout};
use crate::delivery::error::ChannelError;
use crate::delivery::redact::Redactor;
use crate::delivery::secrets::SecretData;
use crate::guardian::Guardian;
use crate::model::Notification;
use crate::text::{abbreviate, abbreviate_start, one_line};

const ROUTING_KEY_LENGTH: usize = 32;
const MAX_DEDUP_KEY: usize = 255;
const MAX_SUMMARY: usize = 1024;
/// An event is limited to 512 KB, and JSON escaping can turn one byte into six.
const MAX_LOGS: usize = 32 << 10;
const MAX_DETAIL: usize = 8 << 10;
const TRIES_TO_RESOLVE_A_TEST: u32 = 4;

pub struct PagerDuty {
    endpoint: Endpoint,
    routing_key: String,
    severity: Option<PagerDutySeverity>,
    cluster: Option<String>,
}

impl PagerDuty {
    pub async fn open(guardian: &Guardian, spec: &channel::PagerDuty) -> Result<Self, ChannelError> {
        let (settings, reference) = (&guardian.settings, &spec.routing_key_secret_ref);
        let url = web_url(&settings.pagerduty_url).ok_or_else(|| {
            ChannelError::invalid("the setting pagerduty-url", "is not an http or https URL")
        })?;
        let values = SecretData::of(guardian, "spec.pagerduty.routingKeySecretRef", reference).await?;
        let routing_key = values.required(&reference.key)?.trim().to_owned();
        if routing_key.len() != ROUTING_KEY_LENGTH {
            return Err(values.invalid_key(&reference.key, "is not a routing key, which has 32 characters"));
        }
        let endpoint = Endpoint { url, method: Method::POST, redactor: Redactor::of([&*routing_key]), cause };
        Ok(Self { endpoint, routing_key, severity: spec.severity, cluster: settings.cluster_name.clone() })
    }

    pub async fn send(&self, notification: &Notification) -> Attempt {
        self.endpoint
            .send(HeaderMap::new(), self.event(notification).to_string())
            .await
            .map(|()| Sent::default())
    }

    /// Triggers an incident and resolves it. A trigger that seemed to fail may have arrived, so it is resolved too.
    pub async fn send_test(&self, notification: &Notification, limit: Duration) -> Attempt {
        let triggered = with_timeout(limit / 2, self.send(notification)).await;
        let tries = if triggered.is_ok() { TRIES_TO_RESOLVE_A_TEST } else { 1 };
        let resolved = with_timeout(
            limit / 2,
            self.send_with_retries(&Notification { resolved: true, ..notification.clone() }, tries),
        )
        .await;
        triggered?;
        resolved.map_err(|failure| {
            SendError::transient(format!("the test incident is still open: {}", failure.message))
        })
    }

    async fn send_with_retries(&self, notification: &Notification, tries: u32) -> Attempt {
        for failures in 1..tries {
            match self.send(notification).await {
                Err(SendError { retry: Retry::After(wait), .. }) => tokio::time::sleep(wait).await,
                Err(SendError { retry: Retry::Later, .. }) => tokio::time::sleep(backoff(failures)).await,
                ended => return ended,
            }
        }
        self.send(notification).await
    }

    fn event(&self, notification: &Notification) -> Value {
        let mut event = json!({
            "routing_key": self.routing_key,
            "dedup_key": dedup_key(self.cluster.as_deref(), &notification.key()),
            "event_action": if notification.resolved { "resolve" } else { "trigger" },
        });
        if notification.resolved {
            return event;
        }
        let prefix = self.cluster.as_ref().map(|cluster| format!("[{cluster}] ")).unwrap_or_default();
        event["client"] = json!("CronJob Guardian");
        event["payload"] = json!({
            "summary": abbreviate(&one_line(&format!("{prefix}{}", notification.title())), MAX_SUMMARY),
            "source": notification.cronjob.to_string(),
            "severity": self.severity.map_or(json!(notification.severity), |severity| json!(severity)),
            "timestamp": format!("{:.3}", notification.at),
            "class": notification.kind.type_name(),
            "custom_details": details(notification),
        });
        event
    }
}

fn details(notification: &Notification) -> Value {
    let context = &notification.context;
    let short = |text: &Option<String>| text.as_ref().map(|text| abbreviate(text, MAX_DETAIL));
    let mut details = json!({
        "type": notification.kind.type_name(),
        "message": abbreviate(&notification.message, MAX_DETAIL),
        "monitor": notification.monitor.to_string(),
        "suggested_fix": short(&context.suggested_fix),
        "success_rate": context.success_rate,
        "exit_code": context.exit_code,
        "reason": short(&context.reason),
        "pod_status": short(&context.pod_status),
        "events": (!context.events.is_empty()).then(|| abbreviate_start(&context.events.join("\n"), MAX_DETAIL)),
        "logs": context.logs.as_ref().map(|logs| abbreviate_start(logs, MAX_LOGS)),
    });
    if let Value::Object(fields) = &mut details {
        fields.retain(|_, value| !value.is_null());
    }
    details
}

/// A key that is too long is shortened and ends in a hash. The hash is FNV-1a because it must never change: a
/// later release has to resolve the incidents that this one opened.
fn dedup_key(cluster: Option<&str>, key: &str) -> String {
    let whole = cluster.map_or_else(|| key.to_owned(), |cluster| format!("{cluster}/{key}"));
    if whole.len() <= MAX_DEDUP_KEY {
        return whole;
    }
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = format!("-{:016x}", whole.bytes().fold(0xcbf2_9ce4_8422_2325, mix));
    whole[..whole.floor_char_boundary(MAX_DEDUP_KEY - hash.len())].to_owned() + &hash
}

/// An error is JSON with `message` and `errors`, but for a bad key it may be plain text.
fn cause(body: &str) -> Option<Cause> {
    let Ok(reply) = serde_json::from_str::<Value>(body) else {
        let is_bad_key = body.to_lowercase().contains("invalid routing key");
        return is_bad_key.then(|| Cause::Credentials("invalid routing key".into()));
    };
    let all = [&reply["message"]].into_iter().chain(reply["errors"].as_array().into_iter().flatten());
    let text = all.filter_map(Value::as_str).collect::<Vec<_>>().join("; ");
    // PagerDuty answers 400 to a bad key and to a bad event alike, so only its text distinguishes them.
    if text.to_lowercase().replace('_', " ").contains("routing key") {
        return Some(Cause::Credentials(text));
    }
    (!text.is_empty()).then_some(Cause::Other(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_are_too_long_stay_apart() {
        assert_eq!(dedup_key(None, "a/b/JobFailed"), "a/b/JobFailed");
        assert_eq!(dedup_key(Some("eu"), "a/b/JobFailed"), "eu/a/b/JobFailed");
        let [one, other] =
            ["a/b/JobFailed", "a/c/JobFailed"].map(|key| dedup_key(Some(&"ü".repeat(200)), key));
        assert!(one != other && one.len() <= 255 && other.len() <= 255, "{one} {other}");
    }
}

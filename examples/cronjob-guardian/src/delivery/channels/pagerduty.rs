//! PagerDuty's Events API v2.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::http::{Endpoint, web_url};
use super::{Unusable, within};
use crate::crd::channel::{self, PagerDutySeverity};
use crate::delivery::attempt::{Attempt, Retry, Sent, Setback, growing_wait};
use crate::delivery::redact::Redactor;
use crate::delivery::secrets::Values;
use crate::delivery::text::{head, one_line, tail};
use crate::guardian::Guardian;
use crate::model::Notice;

const ROUTING_KEY_LENGTH: usize = 32;
const LONGEST_DEDUP_KEY: usize = 255;
const LONGEST_SUMMARY: usize = 1024;
/// An event may have 512 KB, and JSON takes up to six bytes for one.
const LONGEST_LOGS: usize = 32 << 10;
const LONGEST_DETAIL: usize = 8 << 10;
const TRIES_TO_RESOLVE_A_TEST: u32 = 4;

pub struct PagerDuty {
    endpoint: Endpoint,
    routing_key: String,
    severity: Option<PagerDutySeverity>,
    cluster: Option<String>,
}

impl PagerDuty {
    pub async fn open(guardian: &Guardian, spec: &channel::PagerDuty) -> Result<Self, Unusable> {
        let (settings, reference) = (&guardian.settings, &spec.routing_key_secret_ref);
        let url = web_url(&settings.pagerduty_url)
            .ok_or_else(|| Unusable::invalid("the setting pagerduty-url", "is not an http or https URL"))?;
        let values = Values::of(guardian, "spec.pagerduty.routingKeySecretRef", reference).await?;
        let routing_key = values.required(&reference.key)?.trim().to_owned();
        if routing_key.len() != ROUTING_KEY_LENGTH {
            return Err(values.fault(&reference.key, "is not a routing key, which has 32 characters"));
        }
        let endpoint = Endpoint { url, method: Method::POST, redactor: Redactor::of([&*routing_key]), cause };
        Ok(Self { endpoint, routing_key, severity: spec.severity, cluster: settings.cluster_name.clone() })
    }

    pub async fn send(&self, notice: &Notice) -> Attempt {
        let sent = self.endpoint.send(HeaderMap::new(), self.event(notice).to_string()).await;
        sent.map(|()| Sent::default()).map_err(|setback| {
            // That 400 is the channel's fault, so the message must outlast it.
            let blames_the_key = setback.message.to_lowercase().replace('_', " ").contains("routing key");
            if blames_the_key { Setback::passing(setback.message) } else { setback }
        })
    }

    /// Triggers and resolves. A trigger that seemed to fail may have arrived, so it is resolved too.
    pub async fn try_out(&self, notice: &Notice, limit: Duration) -> Attempt {
        let triggered = within(limit / 2, self.send(notice)).await;
        let tries = if triggered.is_ok() { TRIES_TO_RESOLVE_A_TEST } else { 1 };
        let resolved =
            within(limit / 2, self.insist(&Notice { resolved: true, ..notice.clone() }, tries)).await;
        triggered?;
        resolved.map_err(|setback| {
            Setback::passing(format!("the test incident is still open: {}", setback.message))
        })
    }

    async fn insist(&self, notice: &Notice, tries: u32) -> Attempt {
        for failures in 1..tries {
            match self.send(notice).await {
                Err(Setback { retry: Retry::After(wait), .. }) => tokio::time::sleep(wait).await,
                Err(Setback { retry: Retry::Later, .. }) => tokio::time::sleep(growing_wait(failures)).await,
                ended => return ended,
            }
        }
        self.send(notice).await
    }

    fn event(&self, notice: &Notice) -> Value {
        let mut event = json!({
            "routing_key": self.routing_key,
            "dedup_key": dedup_key(self.cluster.as_deref(), &notice.key()),
            "event_action": if notice.resolved { "resolve" } else { "trigger" },
        });
        if notice.resolved {
            return event;
        }
        let place = self.cluster.as_ref().map(|cluster| format!("[{cluster}] ")).unwrap_or_default();
        event["client"] = json!("CronJob Guardian");
        event["payload"] = json!({
            "summary": head(&one_line(&format!("{place}{}", notice.title())), LONGEST_SUMMARY),
            "source": notice.cronjob.to_string(),
            "severity": self.severity.map_or(json!(notice.severity), |severity| json!(severity)),
            "timestamp": format!("{:.3}", notice.at),
            "class": notice.kind.type_name(),
            "custom_details": details(notice),
        });
        event
    }
}

fn details(notice: &Notice) -> Value {
    let context = &notice.context;
    let short = |text: &Option<String>| text.as_ref().map(|text| head(text, LONGEST_DETAIL));
    let mut details = json!({
        "type": notice.kind.type_name(),
        "message": head(&notice.message, LONGEST_DETAIL),
        "monitor": notice.monitor.to_string(),
        "suggested_fix": short(&context.suggested_fix),
        "success_rate": context.success_rate,
        "exit_code": context.exit_code,
        "reason": short(&context.reason),
        "pod_status": short(&context.pod_status),
        "events": (!context.events.is_empty()).then(|| tail(&context.events.join("\n"), LONGEST_DETAIL)),
        "logs": context.logs.as_ref().map(|logs| tail(logs, LONGEST_LOGS)),
    });
    if let Value::Object(fields) = &mut details {
        fields.retain(|_, value| !value.is_null());
    }
    details
}

/// One that is too long ends in a hash. That is FNV-1a, since a later release must resolve what this one opened.
fn dedup_key(cluster: Option<&str>, key: &str) -> String {
    let whole = cluster.map_or_else(|| key.to_owned(), |cluster| format!("{cluster}/{key}"));
    if whole.len() <= LONGEST_DEDUP_KEY {
        return whole;
    }
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = format!("-{:016x}", whole.bytes().fold(0xcbf2_9ce4_8422_2325, mix));
    whole[..whole.floor_char_boundary(LONGEST_DEDUP_KEY - hash.len())].to_owned() + &hash
}

/// An error is JSON with `message` and `errors`, but for a bad key it may be plain text.
fn cause(body: &str) -> Option<String> {
    let Ok(reply) = serde_json::from_str::<Value>(body) else {
        return body.to_lowercase().contains("invalid routing key").then(|| "invalid routing key".into());
    };
    let all = [&reply["message"]].into_iter().chain(reply["errors"].as_array().into_iter().flatten());
    Some(all.filter_map(Value::as_str).collect::<Vec<_>>().join("; ")).filter(|cause| !cause.is_empty())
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

//! The `AlertChannel`. The comments here are the descriptions in its CRD.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, Time};

/// Where alerts go. The block that `type` names must be there.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "guardian.illenium.net",
    version = "v1alpha1",
    kind = "AlertChannel",
    status = "ChannelStatus",
    doc = "A destination for alerts, which any CronJobMonitor may name.",
    printcolumn = r#"{"name": "Type", "type": "string", "jsonPath": ".spec.type"}"#,
    printcolumn = r#"{"name": "Ready", "type": "boolean", "jsonPath": ".status.ready"}"#,
    printcolumn = r#"{"name": "Last Alert", "type": "date", "jsonPath": ".status.lastAlertTime"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ChannelSpec {
    #[serde(rename = "type")]
    pub type_: ChannelType,
    pub slack: Option<Slack>,
    pub pagerduty: Option<PagerDuty>,
    pub webhook: Option<Webhook>,
    pub email: Option<Email>,
    /// A token bucket. What exceeds it waits.
    #[serde(default)]
    pub rate_limiting: RateLimiting,
    /// Sends a test alert once for each change of this spec.
    #[serde(default)]
    pub test_on_save: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChannelType {
    Slack,
    Pagerduty,
    Webhook,
    Email,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    pub name: String,
    pub namespace: String,
    pub key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    pub name: String,
    pub namespace: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Slack {
    /// The URL of an incoming webhook.
    pub webhook_secret_ref: SecretKeyRef,
    /// Only legacy webhooks honour it.
    pub default_channel: Option<String>,
    /// A Go template.
    pub message_template: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PagerDuty {
    /// The routing key of an Events API v2 integration.
    pub routing_key_secret_ref: SecretKeyRef,
    /// Replaces the alert's own severity.
    pub severity: Option<PagerDutySeverity>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PagerDutySeverity {
    Critical,
    Error,
    Warning,
    Info,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub url_secret_ref: SecretKeyRef,
    /// Default: POST.
    #[serde(default)]
    pub method: Method,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// A Go template for the body.
    pub payload_template: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    Post,
    Put,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Email {
    /// A Secret with the keys `host`, `port` (default 587), `username` and `password`.
    pub smtp_secret_ref: SecretRef,
    pub from: String,
    #[schemars(length(min = 1))]
    pub to: Vec<String>,
    /// A Go template.
    pub subject_template: Option<String>,
    /// A Go template.
    pub body_template: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RateLimiting {
    /// Default: 100.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub max_alerts_per_hour: u32,
    /// Default: 10.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub burst_limit: u32,
}

impl Default for RateLimiting {
    fn default() -> Self {
        Self { max_alerts_per_hour: 100, burst_limit: 10 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ChannelStatus {
    pub observed_generation: i64,
    pub ready: bool,
    pub last_test_time: Option<Time>,
    /// `success` or `failed`.
    pub last_test_result: Option<String>,
    pub last_test_error: Option<String>,
    pub alerts_sent_total: i64,
    pub last_alert_time: Option<Time>,
    /// Attempts that failed.
    pub alerts_failed_total: i64,
    pub last_failed_time: Option<Time>,
    pub last_failed_error: Option<String>,
    pub consecutive_failures: u32,
    pub conditions: Vec<Condition>,
    /// Why the last reconcile failed.
    pub last_error: Option<String>,
}

impl AlertChannel {
    /// The reasons of `Ready=False` for which no delivery is attempted.
    pub const INVALID: &str = "ValidationFailed";
    pub const UNREADABLE: &str = "RegistrationFailed";

    pub fn is_unusable(&self) -> bool {
        let mut conditions = self.status.iter().flat_map(|status| &status.conditions);
        conditions.any(|condition| [Self::INVALID, Self::UNREADABLE].contains(&&*condition.reason))
    }
}

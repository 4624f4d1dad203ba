//! Slack's incoming webhooks.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::json;

use super::fields::fields;
use super::http::{Cause, Endpoint};
use crate::crd::{Severity, channel};
use crate::delivery::attempt::{Attempt, Sent};
use crate::delivery::error::ChannelError;
use crate::delivery::secrets::SecretData;
use crate::delivery::template::{MessageTemplate, Piece, or_default};
use crate::guardian::Guardian;
use crate::model::Notification;
use crate::text::{abbreviate, abbreviate_start};

/// Slack accepts about one message a second.
pub const GAP: Duration = Duration::from_secs(1);
const MAX_TEXT: usize = 40_000;
/// The limit for the logs, the Events and each field, so that a message stays readable.
const MAX_PART: usize = 1500;

pub struct Slack {
    endpoint: Endpoint,
    channel: Option<String>,
    template: Option<MessageTemplate>,
}

impl Slack {
    pub async fn open(guardian: &Guardian, spec: &channel::Slack) -> Result<Self, ChannelError> {
        let template =
            MessageTemplate::parse("spec.slack.messageTemplate", spec.message_template.as_deref())?;
        let values =
            SecretData::of(guardian, "spec.slack.webhookSecretRef", &spec.webhook_secret_ref).await?;
        let endpoint = Endpoint::secret(&values, &spec.webhook_secret_ref.key, Method::POST, error_token)?;
        Ok(Self { endpoint, channel: spec.default_channel.clone(), template })
    }

    pub async fn send(&self, notification: &Notification) -> Attempt {
        let own = self.template.as_ref().map(|template| template.render(notification, with_values_escaped));
        let (text, warning) = or_default(own, || default_text(notification));
        let mut body = json!({"text": abbreviate(&text, MAX_TEXT)});
        if let Some(channel) = &self.channel {
            body["channel"] = json!(channel);
        }
        self.endpoint.send(HeaderMap::new(), body.to_string()).await.map(|()| Sent { warning })
    }
}

/// Slack's errors are one word, such as `channel_not_found`.
fn error_token(body: &str) -> Option<Cause> {
    let token = body.trim();
    let is_token =
        (1..=60).contains(&token.len()) && token.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    is_token.then(|| Cause::Other(token.to_owned()))
}

/// A log line could otherwise ping `<!channel>`, or disguise a link.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn with_values_escaped(pieces: &[Piece<'_>]) -> Result<String, String> {
    let show = |piece: &Piece<'_>| match *piece {
        Piece::Literal(text) => text.to_owned(),
        Piece::Value(text) => escape(text),
    };
    Ok(pieces.iter().map(show).collect())
}

fn default_text(notification: &Notification) -> String {
    let icon = match notification.severity {
        _ if notification.resolved => ":white_check_mark:",
        Severity::Critical => ":red_circle:",
        Severity::Warning => ":warning:",
        Severity::Info => ":information_source:",
    };
    let mut lines = vec![format!("{icon} *{}* ({})", notification.title(), notification.severity.name())];
    lines.push(abbreviate(&notification.message, MAX_PART));
    lines.extend(
        fields(notification)
            .iter()
            .map(|(label, value)| format!("*{label}:* {}", abbreviate(value, MAX_PART))),
    );
    let (events, logs) =
        (notification.context.events.join("\n"), notification.context.logs.as_deref().unwrap_or_default());
    for (label, text) in [("Events", events.trim_end()), ("Logs", logs.trim_end())] {
        if !text.is_empty() {
            // Three backticks would end the block.
            lines.push(format!(
                "*{label}:*\n```\n{}\n```",
                abbreviate_start(text, MAX_PART).replace("```", "'''")
            ));
        }
    }
    escape(&lines.join("\n"))
}

//! Slack's incoming webhooks.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::json;

use super::Unusable;
use super::facts::facts;
use super::http::Endpoint;
use crate::crd::channel;
use crate::delivery::attempt::{Attempt, Sent};
use crate::delivery::secrets::Values;
use crate::delivery::template::{Piece, Wording, or_default};
use crate::delivery::text::{head, tail};
use crate::guardian::Guardian;
use crate::model::{Notice, Severity};

/// Slack takes about one message a second.
pub const GAP: Duration = Duration::from_secs(1);
const LONGEST_TEXT: usize = 40_000;
/// Of logs, of Events and of each fact, so that a message stays readable.
const LONGEST_PART: usize = 1500;

pub struct Slack {
    endpoint: Endpoint,
    channel: Option<String>,
    wording: Option<Wording>,
}

impl Slack {
    pub async fn open(guardian: &Guardian, spec: &channel::Slack) -> Result<Self, Unusable> {
        let wording = Wording::parse("spec.slack.messageTemplate", spec.message_template.as_deref())?;
        let values = Values::of(guardian, "spec.slack.webhookSecretRef", &spec.webhook_secret_ref).await?;
        let endpoint = Endpoint::secret(&values, &spec.webhook_secret_ref.key, Method::POST, error_token)?;
        Ok(Self { endpoint, channel: spec.default_channel.clone(), wording })
    }

    pub async fn send(&self, notice: &Notice) -> Attempt {
        let own = self.wording.as_ref().map(|wording| wording.render(notice, with_values_escaped));
        let (text, flaw) = or_default(own, || default_text(notice));
        let mut body = json!({"text": head(&text, LONGEST_TEXT)});
        if let Some(channel) = &self.channel {
            body["channel"] = json!(channel);
        }
        self.endpoint.send(HeaderMap::new(), body.to_string()).await.map(|()| Sent { flaw })
    }
}

/// Slack's errors are one word, such as `channel_not_found`.
fn error_token(body: &str) -> Option<String> {
    let token = body.trim();
    let is_token =
        (1..=60).contains(&token.len()) && token.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    is_token.then(|| token.to_owned())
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

fn default_text(notice: &Notice) -> String {
    let icon = match notice.severity {
        _ if notice.resolved => ":white_check_mark:",
        Severity::Critical => ":red_circle:",
        Severity::Warning => ":warning:",
        Severity::Info => ":information_source:",
    };
    let mut lines = vec![format!("{icon} *{}* ({})", notice.title(), notice.severity.name())];
    lines.push(head(&notice.message, LONGEST_PART));
    lines.extend(
        facts(notice).iter().map(|(label, value)| format!("*{label}:* {}", head(value, LONGEST_PART))),
    );
    let (events, logs) =
        (notice.context.events.join("\n"), notice.context.logs.as_deref().unwrap_or_default());
    for (label, text) in [("Events", events.trim_end()), ("Logs", logs.trim_end())] {
        if !text.is_empty() {
            // Three backticks would end the block.
            lines.push(format!("*{label}:*\n```\n{}\n```", tail(text, LONGEST_PART).replace("```", "'''")));
        }
    }
    escape(&lines.join("\n"))
}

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
/// Slack splits a text of over 4,000 characters into several messages, also within a code block.
const MAX_DEFAULT_TEXT: usize = 3900;
/// The limit for the message and each field, which leaves room for the Events and the logs.
const MAX_FIELD: usize = 500;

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
    let title = format!("{icon} *{}* ({})", escape(&notification.title()), notification.severity.name());
    let fields =
        fields(notification).into_iter().map(|(label, value)| format!("*{label}:* {}", field(&value)));
    let mut text =
        [title, field(&notification.message)].into_iter().chain(fields).collect::<Vec<_>>().join("\n");
    let (events, logs) =
        (notification.context.events.join("\n"), notification.context.logs.as_deref().unwrap_or_default());
    // The logs get two thirds of the room, and whatever the Events leave.
    let shares = if logs.trim_end().is_empty() { 1 } else { 3 };
    for (label, block, shares) in [("Events", events.trim_end(), shares), ("Logs", logs.trim_end(), 1)] {
        let (opening, closing) = (format!("\n*{label}:*\n```\n"), "\n```");
        let room = MAX_DEFAULT_TEXT.saturating_sub(text.len() + opening.len() + closing.len()) / shares;
        if !block.is_empty() && room > 0 {
            // Three backticks would end the block.
            let block = block.replace("```", "'''");
            let end = abbreviate_start(&block, fitting(block.chars().rev(), room));
            text.extend([&*opening, &escape(&end), closing]);
        }
    }
    text
}

fn field(text: &str) -> String {
    escape(&abbreviate(&text.replace("```", "'''"), fitting(text.chars(), MAX_FIELD)))
}

/// How many bytes of these characters take at most `room` once they are escaped.
fn fitting(characters: impl Iterator<Item = char>, mut room: usize) -> usize {
    let fits = |character: &char| {
        let left = room.checked_sub(escape(character.encode_utf8(&mut [0; 4])).len());
        left.inspect(|left| room = *left).is_some()
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Ref;

    #[test]
    fn the_default_text_is_one_message_with_closed_blocks_and_the_end_of_the_log() {
        for filler in ["x", "<&>", "ü", "```"] {
            let (long, mut notification) =
                (filler.repeat(9000), Notification::test("ops", Default::default()));
            notification.cronjob = Ref::new("n".repeat(63), "c".repeat(52));
            notification.monitor = Ref::new("n".repeat(63), "m".repeat(253));
            notification.message.clone_from(&long);
            let context = &mut notification.context;
            context.logs = Some(format!("{long} the last words"));
            context.events = vec![long.clone()];
            [context.reason, context.pod_status, context.suggested_fix] =
                [(); 3].map(|()| Some(long.clone()));
            let text = default_text(&notification);
            assert!(text.len() < 4000 && text.ends_with(" the last words\n```"), "{}: {text}", text.len());
            assert_eq!(text.matches("```").count(), 4, "{text}");
            assert!(
                !text.contains(['<', '>']) && text.matches('&').count() == text.matches(';').count(),
                "{text}"
            );
        }
    }
}

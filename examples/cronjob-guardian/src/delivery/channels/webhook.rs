//! Any HTTP receiver.

use reqwest::Method;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};
use serde_json::{Value, json};

use super::http::Endpoint;
use crate::crd::{Time, channel};
use crate::delivery::attempt::{Attempt, Outgoing, Sent};
use crate::delivery::error::ChannelError;
use crate::delivery::secrets::SecretData;
use crate::delivery::template::{MessageTemplate, Piece, or_default, verbatim};
use crate::guardian::Guardian;
use crate::model::Notification;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const ALERT_STATUS: HeaderName = HeaderName::from_static("x-guardian-status");
const SET_FOR_EACH_MESSAGE: [HeaderName; 4] =
    [CONTENT_LENGTH, TRANSFER_ENCODING, IDEMPOTENCY_KEY, ALERT_STATUS];

pub struct Webhook {
    endpoint: Endpoint,
    headers: HeaderMap,
    template: Option<MessageTemplate>,
}

impl Webhook {
    pub async fn open(guardian: &Guardian, spec: &channel::Webhook) -> Result<Self, ChannelError> {
        let template =
            MessageTemplate::parse("spec.webhook.payloadTemplate", spec.payload_template.as_deref())?;
        let headers =
            spec.headers.iter().map(|(name, value)| header(name, value)).collect::<Result<_, _>>()?;
        let method = match spec.method {
            channel::Method::Post => Method::POST,
            channel::Method::Put => Method::PUT,
        };
        let values = SecretData::of(guardian, "spec.webhook.urlSecretRef", &spec.url_secret_ref).await?;
        let endpoint = Endpoint::secret(&values, &spec.url_secret_ref.key, method, |_| None)?;
        Ok(Self { endpoint, headers, template })
    }

    pub async fn send(&self, outgoing: &Outgoing<'_>) -> Attempt {
        let (notification, mut headers) = (outgoing.notification, self.headers.clone());
        let declared =
            headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
        let is_json = declared.is_none_or(|type_| type_.contains("/json") || type_.contains("+json"));
        let own = self
            .template
            .as_ref()
            .map(|template| template.render(notification, if is_json { as_json } else { verbatim }));
        let (body, warning) = or_default(own, || default_body(notification).to_string());
        if warning.is_some() && !is_json {
            headers.remove(CONTENT_TYPE);
        }
        headers.insert(ALERT_STATUS, HeaderValue::from_static(status(notification)));
        headers.extend(HeaderValue::from_str(outgoing.id).ok().map(|id| (IDEMPOTENCY_KEY, id)));
        self.endpoint.send(headers, body).await.map(|()| Sent { warning })
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), ChannelError> {
    let invalid = |why| ChannelError::invalid(&format!("spec.webhook.headers[{name:?}]"), why);
    let name = HeaderName::try_from(name).map_err(|_| invalid("is not a header's name"))?;
    if SET_FOR_EACH_MESSAGE.contains(&name) {
        return Err(invalid("is set by the program"));
    }
    Ok((name, value.try_into().map_err(|_| invalid("has a line break or another control character"))?))
}

fn status(notification: &Notification) -> &'static str {
    if notification.resolved { "resolved" } else { "firing" }
}

fn default_body(notification: &Notification) -> Value {
    let context = &notification.context;
    json!({
        "key": notification.key(),
        "status": status(notification),
        "type": notification.kind.type_name(),
        "severity": notification.severity,
        "title": notification.title(),
        "message": notification.message,
        "cronjob": notification.cronjob,
        "monitor": notification.monitor,
        "timestamp": Time::from(notification.at),
        "context": {
            "suggested_fix": context.suggested_fix,
            "success_rate": context.success_rate,
            "exit_code": context.exit_code,
            "reason": context.reason,
            "logs": context.logs,
            "events": context.events,
            "pod_status": context.pod_status,
            "last_duration": context.last_duration,
        },
    })
}

/// Escapes each value that the template puts inside a JSON string.
fn as_json(pieces: &[Piece<'_>]) -> Result<String, String> {
    let (mut body, mut in_string, mut is_escaped) = (String::new(), false, false);
    for piece in pieces {
        match *piece {
            Piece::Value(text) if in_string => {
                let quoted = Value::from(text).to_string();
                body += &quoted[1..quoted.len() - 1];
            }
            Piece::Value(text) => body += text,
            Piece::Literal(text) => {
                for character in text.chars() {
                    in_string ^= character == '"' && !is_escaped;
                    is_escaped = character == '\\' && !is_escaped;
                }
                body += text;
            }
        }
    }
    match serde_json::from_str::<serde::de::IgnoredAny>(&body) {
        Ok(_) => Ok(body),
        Err(error) => Err(format!("its result is not JSON ({error}); for another format, set Content-Type")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = "a \"b\", \"admin\": \"c\\\n\u{1b}";

    fn rendered(template: &str) -> Result<Value, String> {
        let notification =
            Notification { message: AWKWARD.into(), ..Notification::test("c", Default::default()) };
        let body = MessageTemplate::parse("spec.t", Some(template))
            .unwrap()
            .unwrap()
            .render(&notification, as_json)?;
        Ok(serde_json::from_str(&body).unwrap())
    }

    #[test]
    fn a_value_stays_one_string_with_or_without_quotes_around_it() {
        let template =
            r#"{"a\"\\": "\"{{ .Message }}", "b": {{ jsonEscape .Message }}, "c": {{ .Context.ExitCode }}}"#;
        assert_eq!(rendered(template), Ok(json!({"a\"\\": format!("\"{AWKWARD}"), "b": AWKWARD, "c": 0})));
    }

    #[test]
    fn what_is_not_json_is_an_error() {
        assert!(
            rendered(r#"{"a": {{ .Message }}}"#).unwrap_err().starts_with("spec.t: its result is not JSON")
        );
    }
}

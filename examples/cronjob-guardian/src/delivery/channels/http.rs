//! The HTTP client that Slack, PagerDuty and webhook channels share.

use std::sync::OnceLock;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Method, StatusCode, Url, redirect};

use crate::delivery::attempt::{Retry, SendError};
use crate::delivery::error::ChannelError;
use crate::delivery::redact::Redactor;
use crate::delivery::secrets::SecretData;

const MAX_REPLY: usize = 8 << 10;

/// The cause that a receiver gives in an error reply.
pub enum Cause {
    /// The channel's credentials are wrong. That is not the message's fault, so it is retried whatever the status.
    Credentials(String),
    Other(String),
}

pub struct Endpoint {
    pub url: Url,
    pub method: Method,
    pub redactor: Redactor,
    /// Extracts the cause from the body of an error reply. The rest of the body is never shown, because it may
    /// echo a secret in any encoding.
    pub cause: fn(&str) -> Option<Cause>,
}

impl Endpoint {
    /// Reads the URL from a key of a Secret.
    pub fn secret(
        values: &SecretData,
        key: &str,
        method: Method,
        cause: fn(&str) -> Option<Cause>,
    ) -> Result<Self, ChannelError> {
        let text = values.required(key)?.trim();
        let url = web_url(text).ok_or_else(|| values.invalid_key(key, "is not an http or https URL"))?;
        let redactor = Redactor::of([text, url.as_str(), url.host_str().unwrap_or_default()]);
        Ok(Self { url, method, redactor, cause })
    }

    /// The body is JSON, unless the headers say otherwise.
    pub async fn send(&self, mut headers: HeaderMap, body: String) -> Result<(), SendError> {
        let unreachable = |error: reqwest::Error| {
            SendError::transient(format!(
                "cannot reach the server: {}",
                self.redactor.cause(&error.without_url())
            ))
        };
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        let request = client().map_err(unreachable)?.request(self.method.clone(), self.url.clone());
        let mut reply = request.headers(headers).body(body).send().await.map_err(unreachable)?;
        let status = reply.status();
        if status.is_success() {
            return Ok(());
        }
        let asked = reply.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry = retry(status, asked, Timestamp::now());
        let mut body = Vec::new();
        while body.len() < MAX_REPLY
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            body.extend(chunk);
        }
        let quote = |cause: &str| format!(": {}", self.redactor.quote(cause));
        let (cause, retry) = match (self.cause)(&String::from_utf8_lossy(&body)) {
            _ if status.is_redirection() => (": redirects are not followed".into(), retry),
            Some(Cause::Credentials(cause)) => (quote(&cause), Retry::Later),
            Some(Cause::Other(cause)) => (quote(&cause), retry),
            None => (String::new(), retry),
        };
        Err(SendError { message: format!("the server answered {status}{cause}"), retry })
    }
}

pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The client is created at first use, after the runtime has installed the TLS provider.
fn client() -> reqwest::Result<&'static Client> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    if let Some(client) = CLIENT.get() {
        return Ok(client);
    }
    let agent = concat!("cronjob-guardian/", env!("CARGO_PKG_VERSION"));
    let client = Client::builder().user_agent(agent).redirect(redirect::Policy::none()).build()?;
    Ok(CLIENT.get_or_init(|| client))
}

fn retry(status: StatusCode, retry_after: Option<&str>, now: Timestamp) -> Retry {
    if matches!(status.as_u16(), 400 | 413 | 422) {
        return Retry::Limited;
    }
    let wait = |text: &str| {
        let until = || DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(now).try_into().ok();
        text.trim().parse().ok().map(Duration::from_secs).or_else(until)
    };
    retry_after.and_then(wait).map_or(Retry::Later, Retry::After)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rejection_of_the_message_may_be_given_up() {
        let of = |code| retry(StatusCode::from_u16(code).unwrap(), None, Timestamp::UNIX_EPOCH);
        assert_eq!([400, 413, 422].map(of), [Retry::Limited; 3]);
        assert_eq!([307, 401, 403, 404, 408, 410, 429, 500].map(of), [Retry::Later; 8]);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-03-02T10:00:00Z".parse().unwrap();
        let of = |text| retry(StatusCode::TOO_MANY_REQUESTS, Some(text), now);
        assert_eq!(
            ["90", "Mon, 02 Mar 2026 10:01:30 GMT"].map(of),
            [Retry::After(Duration::from_secs(90)); 2]
        );
        assert_eq!(["soon", "-1", "", "Mon, 02 Mar 2026 09:00:00 GMT"].map(of), [Retry::Later; 4]);
    }
}

//! Makes the HTTP calls of `external`.

mod address_policy;

use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use orkestra_core::{Reply, Request};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_LENGTH, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Method, Response, Url};

use self::address_policy::AddressPolicy;
use crate::cluster::root_cause;

const REPLY_LIMIT: usize = 4 << 20;
const MAX_REDIRECTS: usize = 5;

tokio::task_local! {
    /// The call that this task is making. A client has one resolver and one redirect policy for all its
    /// calls, so they read it from here.
    static CURRENT_CALL: CallInfo;
}

/// What the resolver and the redirect policy need to know about a call.
#[derive(Clone, Default)]
struct CallInfo {
    host: String,
    expected: Vec<u16>,
    posts_body: bool,
}

/// Makes the HTTP calls of Katalogs. Its clients are created on first use, because loading the system's
/// certificates takes time and memory.
#[derive(Default)]
pub struct HttpClient {
    /// One client for each [`AddressPolicy`], so that no call reuses a connection that it could not have
    /// opened.
    clients: [OnceLock<Result<Client, String>>; 3],
}

impl HttpClient {
    /// Makes a call. No error shows the URL or a header's value, since either may contain a credential.
    pub async fn call(&self, request: &Request) -> Result<Reply, String> {
        let late = || format!("there was no reply within {:?}", request.timeout);
        tokio::time::timeout(request.timeout, self.send(request)).await.unwrap_or_else(|_| Err(late()))
    }

    async fn send(&self, request: &Request) -> Result<Reply, String> {
        let url = Url::parse(&request.url).map_err(|error| format!("the URL is not valid: {error}"))?;
        let (policy, host) = (AddressPolicy::of(request), url.host_str().unwrap_or_default().to_owned());
        // The resolver never sees a literal address, nor a name that a proxy resolves.
        policy.check(&host).await?;
        let client = self.clients[policy as usize].get_or_init(|| client(policy)).as_ref()?;
        let method = Method::from_bytes(request.method.as_bytes())
            .map_err(|_| format!("{:?} is not an HTTP method", request.method))?;
        // Without a length, some servers refuse these with 411.
        let lacks_length = matches!(method, Method::POST | Method::PUT | Method::PATCH)
            && request.body.as_ref().is_none_or(String::is_empty)
            && request.headers.iter().all(|(name, _)| CONTENT_LENGTH != name.as_str());
        let mut builder = client.request(method, url);
        if lacks_length {
            builder = builder.header(CONTENT_LENGTH, 0);
        }
        for (name, value) in &request.headers {
            let invalid = || {
                format!("the header {name:?} has a line break or another character that HTTP does not allow")
            };
            builder = builder.header(
                HeaderName::try_from(name).map_err(|_| invalid())?,
                HeaderValue::try_from(value).map_err(|_| invalid())?,
            );
        }
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        let began = Instant::now();
        let posts_body = request.method == "POST" && request.body.is_some();
        let call = CallInfo { host, expected: request.expected_status.clone(), posts_body };
        let response = CURRENT_CALL.scope(call, builder.send()).await.map_err(error_message)?;
        let header = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        Ok(Reply {
            status: response.status().as_u16(),
            retry_after: header.and_then(|header| parse_retry_after(header, Timestamp::now())),
            body: if request.discard_body { String::new() } else { read_body(response).await? },
            elapsed: began.elapsed(),
        })
    }
}

async fn read_body(mut response: Response) -> Result<String, String> {
    let mut body = Vec::new();
    let declared = response.content_length().and_then(|length| usize::try_from(length).ok()).unwrap_or(0);
    while declared.max(body.len()) <= REPLY_LIMIT {
        let Some(chunk) = response.chunk().await.map_err(error_message)? else {
            return Ok(String::from_utf8_lossy(&body).into_owned());
        };
        body.extend_from_slice(&chunk);
    }
    Err(format!("the reply is over the limit of {} MiB", REPLY_LIMIT >> 20))
}

fn error_message(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// The wait that a `Retry-After` header asks for, in seconds or by a date.
fn parse_retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    let by_date = || DateTimeParser::new().parse_timestamp(header).ok()?.duration_since(now).try_into().ok();
    header.parse().ok().map(Duration::from_secs).or_else(by_date)
}

fn client(policy: AddressPolicy) -> Result<Client, String> {
    crate::cryptography::install();
    let builder = Client::builder()
        .user_agent(concat!("orkestra/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::custom(redirect));
    let builder = if policy == AddressPolicy::Anywhere {
        builder
    } else {
        builder.dns_resolver(GuardedResolver(policy))
    };
    builder.build().map_err(|error| format!("cannot set up HTTP: {}", root_cause(&error)))
}

fn redirect(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let (call, status) =
        (CURRENT_CALL.try_with(CallInfo::clone).unwrap_or_default(), attempt.status().as_u16());
    if call.expected.contains(&status) {
        attempt.stop()
    } else if call.posts_body && matches!(status, 301 | 302) {
        // The redirect would turn the POST into a GET, whose success would look like a delivery.
        attempt.error(format!("it was redirected with {status}, which would drop its body"))
    } else if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error(format!("there were more than {MAX_REDIRECTS} redirects"))
    } else if attempt.previous().last().is_some_and(|from| stays_on_host(from, attempt.url())) {
        attempt.follow()
    } else {
        attempt.error("it was redirected to another host, which is not followed")
    }
}

/// The same origin, or the same host going from plain HTTP to HTTPS on the usual ports.
fn stays_on_host(from: &Url, to: &Url) -> bool {
    let is_upgrade =
        to.scheme() == "https" && from.host() == to.host() && from.port().is_none() && to.port().is_none();
    from.origin() == to.origin() || is_upgrade
}

/// Checks the addresses that are actually connected to, since a name may resolve differently each time.
struct GuardedResolver(AddressPolicy);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        // No redirect leaves the call's host, so another name is that of a proxy, which no CR chose.
        let is_proxy = CURRENT_CALL.try_with(|call| !call.host.eq_ignore_ascii_case(name.as_str()));
        let policy = if is_proxy.unwrap_or(false) { AddressPolicy::Anywhere } else { self.0 };
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            policy.check_addresses(addresses.iter().map(SocketAddr::ip))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_stays_on_its_host() {
        for (from, to, stays) in [
            ("http://a.test/x", "http://a.test/y", true),
            ("http://a.test/", "https://a.test/", true),
            ("https://a.test/", "http://a.test/", false),
            ("http://a.test/", "http://a.test:81/", false),
            ("http://a.test/", "http://b.test/", false),
        ] {
            assert_eq!(stays_on_host(&from.parse().unwrap(), &to.parse().unwrap()), stays, "{from} to {to}");
        }
    }

    #[tokio::test]
    async fn the_resolver_refuses_the_host_of_a_call_and_not_its_proxy() {
        let resolve = async || {
            GuardedResolver(AddressPolicy::Remote).resolve("localhost".parse().unwrap()).await.is_ok()
        };
        let calling = |host: &str| CallInfo { host: host.into(), ..CallInfo::default() };
        assert!(!resolve().await && !CURRENT_CALL.scope(calling("localhost"), resolve()).await);
        assert!(CURRENT_CALL.scope(calling("a.test"), resolve()).await);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2030-01-07T12:00:00Z".parse().unwrap();
        for (header, seconds) in [
            ("120", Some(120)),
            ("Mon, 07 Jan 2030 12:00:30 GMT", Some(30)),
            ("Mon, 07 Jan 2030 11:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            assert_eq!(parse_retry_after(header, now), seconds.map(Duration::from_secs), "{header}");
        }
    }
}

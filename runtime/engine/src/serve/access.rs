//! Who may ask. On loopback, whoever is on this machine; elsewhere, whoever the API server allows.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, HOST, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use orkestra_plan::Refusal;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::{Problem, Process, page};

const PROBES: [&str; 4] = ["/health", "/healthz", "/ready", "/readyz"];
/// How long a right that was withdrawn can still be used.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const MOST_REMEMBERED: usize = 256;
/// Strangers must not be able to use us to flood the API server.
const REVIEWS_AT_ONCE: usize = 4;

/// A token and a path.
type Question = (String, String);

pub struct Gate {
    process: Arc<Process>,
    is_local: bool,
    public_metrics: bool,
    allowed: Mutex<HashMap<Question, Instant>>,
    reviews: Semaphore,
    last_failure: Mutex<String>,
}

pub async fn check(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let mut response = match gate.admit(request.uri().path(), request.headers()).await {
        Ok(()) => next.run(request).await,
        Err(Problem(status @ StatusCode::UNAUTHORIZED, _)) if request.uri().path() == "/" => {
            (status, page::shell()).into_response()
        }
        Err(problem) => problem.into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl Gate {
    pub fn new(process: Arc<Process>, is_local: bool, public_metrics: bool) -> Self {
        let reviews = Semaphore::new(REVIEWS_AT_ONCE);
        Self {
            process,
            is_local,
            public_metrics,
            allowed: Mutex::default(),
            reviews,
            last_failure: Mutex::default(),
        }
    }

    async fn admit(&self, path: &str, headers: &HeaderMap) -> Result<(), Problem> {
        if self.is_local {
            // A web page can point a name of its own at loopback, but cannot choose the header.
            let is_ours = headers.get_all(HOST).iter().all(|host| host.to_str().is_ok_and(names_loopback));
            let foreign =
                || Problem(StatusCode::FORBIDDEN, "the Host must be localhost or a loopback address".into());
            return is_ours.then_some(()).ok_or_else(foreign);
        }
        if PROBES.contains(&path) || page::is_file(path) || (self.public_metrics && path == "/metrics") {
            return Ok(());
        }
        let missing = || Problem(StatusCode::UNAUTHORIZED, "this needs a bearer token of the cluster".into());
        let question = (bearer_token(headers).ok_or_else(missing)?.to_owned(), path.to_owned());
        if self.allowed.lock().get(&question).is_some_and(|since| since.elapsed() < REMEMBERED_FOR) {
            return Ok(());
        }
        self.review(&question).await?;
        let mut allowed = self.allowed.lock();
        allowed.retain(|_, since| since.elapsed() < REMEMBERED_FOR);
        if allowed.len() < MOST_REMEMBERED {
            allowed.insert(question, Instant::now());
        }
        Ok(())
    }

    async fn review(&self, (token, path): &Question) -> Result<(), Problem> {
        let cluster = self.process.shared()?.cluster.clone();
        let _slot = self.reviews.acquire().await;
        let user = cluster.bearer_of(token).await.map_err(|refusal| self.cannot_tell(&refusal))?;
        let user = user.ok_or_else(|| {
            Problem(StatusCode::UNAUTHORIZED, "the cluster does not accept this token".into())
        })?;
        if cluster.lets(&user, "get", path).await.map_err(|refusal| self.cannot_tell(&refusal))? {
            return Ok(());
        }
        let paths = if path.starts_with("/katalog") { "/katalog, /katalog/*" } else { path };
        let (name, rule) = (&user["username"], format!("{{nonResourceURLs: [{paths}], verbs: [get]}}"));
        Err(Problem(
            StatusCode::FORBIDDEN,
            format!("{} may not get this; grant {rule} in a ClusterRole", name.as_str().unwrap_or("?")),
        ))
    }

    /// The cause is for the log, since the caller may be anyone.
    fn cannot_tell(&self, refusal: &Refusal) -> Problem {
        if std::mem::replace(&mut *self.last_failure.lock(), refusal.message.clone()) != refusal.message {
            tracing::warn!("cannot check a caller's token, so the request is refused: {refusal}");
        }
        Problem(
            StatusCode::SERVICE_UNAVAILABLE,
            "the token cannot be checked; the runtime's log says why".into(),
        )
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

fn names_loopback(host: &str) -> bool {
    !host.contains('@')
        && host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost")
                || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_loopback_are_ours() {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:8080", "127.1.2.3", "[::1]:1"] {
            assert!(names_loopback(host), "{host}");
        }
        for host in ["", "a.test", "localhost.a.test", "127.0.0.1.a.test:80", "a.test@localhost", "10.0.0.1"]
        {
            assert!(!names_loopback(host), "{host}");
        }
    }
}

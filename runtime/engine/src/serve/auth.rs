//! Authentication and authorization. On loopback every request is allowed. On any other address, the API
//! server reviews the bearer token.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, HOST, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use orkestra_core::ApiError;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::caller::Caller;
use super::problem::Problem;
use super::process::Process;
use super::routes::{PROBES, Routes};
use super::{files, origin};

/// How long a successful review is cached, and so how long a revoked permission can still be used.
const CACHE_TTL: Duration = Duration::from_secs(10);
const CACHE_SIZE: usize = 256;
/// Limits concurrent reviews, so that unauthenticated clients cannot flood the API server through us.
const REVIEWS_AT_ONCE: usize = 4;
/// Shorter than a page waits, so that it can tell an API server that hangs from a process that does.
const REVIEW_DEADLINE: Duration = Duration::from_secs(10);

/// A token, a verb and a URL.
type AccessKey = [String; 3];

pub struct Authorizer {
    process: Arc<Process>,
    is_local: bool,
    public_metrics: bool,
    allowed: Mutex<HashMap<AccessKey, (Instant, Caller)>>,
    reviews: Semaphore,
    last_failure: Mutex<String>,
}

pub async fn check(State(authorizer): State<Arc<Authorizer>>, request: Request, next: Next) -> Response {
    let routes =
        authorizer.process.endpoints.routes.iter().find(|routes| routes.matches(request.uri().path()));
    let answer = match routes {
        _ if authorizer.has_foreign_host(request.headers()) => {
            Err(Problem(StatusCode::FORBIDDEN, "the Host must be localhost or a loopback address".into()))
        }
        Some(routes) => authorizer.serve_program_route(routes, request).await,
        None => authorizer.serve_runtime_route(request, next).await,
    };
    let mut response = answer.into_response();
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl Authorizer {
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

    /// Authorizes and serves a request for one of the runtime's routes.
    async fn serve_runtime_route(&self, request: Request, next: Next) -> Result<Response, Problem> {
        let path = request.uri().path();
        if PROBES.contains(&path) || files::is_file(path) || (self.public_metrics && path == "/metrics") {
            return Ok(next.run(request).await);
        }
        let rule = if path.starts_with("/katalog") { "/katalog, /katalog/*" } else { path };
        match self.authorize(request.headers(), "get", path, rule).await {
            Ok(_) => Ok(next.run(request).await),
            Err(Problem(status @ StatusCode::UNAUTHORIZED, _)) if ["/", files::PATH].contains(&path) => {
                Ok((status, files::shell()).into_response())
            }
            Err(problem) => Err(problem),
        }
    }

    /// Authorizes and serves a request for one of the program's routes.
    async fn serve_program_route(&self, routes: &Routes, request: Request) -> Result<Response, Problem> {
        let (path, only_reads) =
            (request.uri().path(), matches!(*request.method(), Method::GET | Method::HEAD));
        if only_reads && let Some(file) = routes.file(path) {
            return Ok(file);
        }
        if only_reads && routes.is_public(path) {
            return routes.call(request, None).await;
        }
        // On loopback no token is needed, so any page that the user opens could otherwise post a form here.
        if !only_reads && origin::is_foreign(request.headers()) {
            return Err(Problem(
                StatusCode::FORBIDDEN,
                "a page of another origin may not change anything".into(),
            ));
        }
        let verb = if only_reads { "get".to_owned() } else { request.method().as_str().to_ascii_lowercase() };
        // The URL that is checked starts with the routes' name, because Kubernetes lets every user get
        // `/api/*`.
        let (url, rule) = (format!("/{}{path}", routes.name()), format!("/{}/*", routes.name()));
        let caller = self.authorize(request.headers(), &verb, &url, &rule).await?;
        routes.call(request, Some(caller)).await
    }

    /// Guards against DNS rebinding: a web page can make its own name resolve to loopback, but cannot set the
    /// `Host` header.
    fn has_foreign_host(&self, headers: &HeaderMap) -> bool {
        self.is_local && !headers.get_all(HOST).iter().all(|host| host.to_str().is_ok_and(names_loopback))
    }

    /// `rule` is the URL pattern that the message of a 403 suggests granting.
    async fn authorize(
        &self,
        headers: &HeaderMap,
        verb: &str,
        url: &str,
        rule: &str,
    ) -> Result<Caller, Problem> {
        if self.is_local {
            return Ok(Caller::LOCAL);
        }
        let missing = || Problem(StatusCode::UNAUTHORIZED, "this needs a bearer token of the cluster".into());
        let key = [bearer_token(headers).ok_or_else(missing)?, verb, url].map(str::to_owned);
        if let Some((since, caller)) = self.allowed.lock().get(&key)
            && since.elapsed() < CACHE_TTL
        {
            return Ok(caller.clone());
        }
        let caller = self.review(&key, rule).await?;
        let mut allowed = self.allowed.lock();
        allowed.retain(|_, (since, _)| since.elapsed() < CACHE_TTL);
        if allowed.len() < CACHE_SIZE {
            allowed.insert(key, (Instant::now(), caller.clone()));
        }
        Ok(caller)
    }

    async fn review(&self, [token, verb, url]: &AccessKey, rule: &str) -> Result<Caller, Problem> {
        let cluster = self.process.engine()?.shared.cluster.clone().with_deadline(REVIEW_DEADLINE);
        let _slot = self.reviews.acquire().await;
        let user = cluster.review_token(token).await.map_err(|error| self.review_failed(&error))?;
        let user = user.ok_or_else(|| {
            Problem(StatusCode::UNAUTHORIZED, "the cluster does not accept this token".into())
        })?;
        if cluster.user_may_use_url(&user, verb, url).await.map_err(|error| self.review_failed(&error))? {
            return Ok(Caller::new(user, cluster));
        }
        let (name, rule) = (&user["username"], format!("{{nonResourceURLs: [{rule}], verbs: [{verb}]}}"));
        Err(Problem(
            StatusCode::FORBIDDEN,
            format!("{} may not {verb} this; grant {rule} in a ClusterRole", name.as_str().unwrap_or("?")),
        ))
    }

    /// The cause goes only to the log, because the caller is not authenticated.
    fn review_failed(&self, error: &ApiError) -> Problem {
        if std::mem::replace(&mut *self.last_failure.lock(), error.message.clone()) != error.message {
            tracing::warn!("cannot check a caller's token, so the request is refused: {error}");
        }
        let why =
            if error.is_outage() { "the API server does not answer" } else { "the runtime's log says why" };
        Problem(StatusCode::SERVICE_UNAVAILABLE, format!("the token cannot be checked; {why}"))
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

//! A program's own HTTP routes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Bytes};
use tower::{Service, ServiceExt};

use super::caller::Caller;
use super::files;
use super::problem::Problem;
use crate::panic::panic_text;

pub const PROBES: [&str; 5] = ["/health", "/healthz", "/ready", "/readyz", "/readyz/webhooks"];
const LARGEST_BODY: usize = 1 << 20;
const BODY_DEADLINE: Duration = Duration::from_secs(30);
/// The first segments of the non-resource URLs of Kubernetes and of the runtime. Existing roles already grant
/// these.
const TAKEN_NAMES: [&str; 15] = [
    "api", "apis", "configz", "debug", "flagz", "healthz", "katalog", "livez", "logs", "metrics", "openapi",
    "openid", "readyz", "statusz", "version",
];

type Serve = dyn Fn(Request<kube::client::Body>) -> BoxFuture<'static, Response> + Send + Sync;

/// A program's own HTTP routes, for [`Runtime::serve`](crate::Runtime::serve). They get every path but the
/// runtime's: the probes, `/metrics`, `/katalog`, `/_page` and `/operators`, and `/` unless there is a
/// [file](Self::with_file) at it.
///
/// Beyond loopback, a request needs a bearer token of the cluster whose user may use the non-resource URL
/// `/NAME/PATH`, with the method in lower case as the verb; `HEAD` counts as `get`. A browser's request from
/// another origin is refused unless it is a `GET` or `HEAD`, and so is a body above 1 MiB. Each request that
/// reaches the service has a [`Caller`] among its extensions.
///
/// ```
/// use axum::{Router, routing::get};
/// use orkestra::{Routes, Runtime};
///
/// // Reading needs {nonResourceURLs: [/shop/*], verbs: [get]}.
/// let router = Router::new().route("/api/orders", get(async || "[]"));
/// let runtime = Runtime::new().serve(Routes::new("shop", router));
/// ```
#[derive(Clone)]
#[must_use = "it serves nothing until it is given to `Runtime::serve`"]
pub struct Routes {
    name: String,
    files: BTreeMap<&'static str, &'static str>,
    public_paths: Vec<&'static str>,
    serve: Arc<Serve>,
}

impl Routes {
    /// Routes that a `tower` service answers, such as a `Router` of `axum`. Its replies are streamed, and a
    /// panic in it is a 500.
    ///
    /// The name is for access rules only, and is no part of the paths that are served. It is lower-case
    /// letters, digits and hyphens. Any other, or one under which Kubernetes has URLs, such as `api`, is an
    /// error at the start.
    ///
    /// ```
    /// let hello = tower::service_fn(|_| async { Ok(http::Response::new(String::from("Hello"))) });
    /// let routes = orkestra::Routes::new("hello", hello);
    /// ```
    pub fn new<S, B>(name: &str, service: S) -> Self
    where
        S: Service<Request<kube::client::Body>, Response = http::Response<B>, Error = Infallible>,
        S: Clone + Send + Sync + 'static,
        S::Future: Send,
        B: Body<Data = Bytes> + Send + 'static,
        B::Error: Into<Box<dyn Error + Send + Sync>>,
    {
        let serve = move |request| {
            let reply = service.clone().oneshot(request);
            reply.map(|Ok(response)| response.map(axum::body::Body::new)).boxed()
        };
        Self {
            name: name.to_owned(),
            files: BTreeMap::new(),
            public_paths: Vec::new(),
            serve: Arc::new(serve),
        }
    }

    /// Serves a file of a web page to anyone, without a token, so it must hold no data. Its type follows from
    /// its ending: `/` or `.html`, `.js`, `.mjs`, `.css`, `.svg`, `.json`, and else plain text. Its content
    /// security policy allows nothing inline, nothing from elsewhere, and no string to become markup.
    ///
    /// A file at `/` takes the place of the runtime's page, which stays at `/operators`. A path that is the
    /// runtime's, or does not start with `/`, is an error at the start.
    ///
    /// ```
    /// # let routes = orkestra::Routes::new("shop", axum::Router::new());
    /// let routes = routes.with_file("/", "<script src=shop.js></script>").with_file("/shop.js", "alert(1)");
    /// ```
    pub fn with_file(mut self, path: &'static str, text: &'static str) -> Self {
        self.files.insert(path, text);
        self
    }

    /// Lets anyone `GET` a path and all below it from the service, without a token and so without a [`Caller`].
    /// It is for static files that a library serves. They must hold no data, and set their own content security
    /// policy. A path that is the runtime's, or does not start with `/`, is an error at the start.
    ///
    /// ```
    /// let router = axum::Router::new().route("/manual/intro", axum::routing::get(async || "Hello"));
    /// let routes = orkestra::Routes::new("shop", router).with_public_path("/manual");
    /// ```
    pub fn with_public_path(mut self, path: &'static str) -> Self {
        self.public_paths.push(path);
        self
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let name = &self.name;
        let is_word =
            !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let of_name = match (is_word, TAKEN_NAMES.contains(&name.as_str())) {
            (false, _) => Some("is not lower-case letters, digits and hyphens"),
            (true, true) => Some("starts URLs that other roles grant\nhelp: use the name of the program"),
            (true, false) => None,
        };
        let of_name = of_name.map(|problem| format!("the name of the routes, `{name}`, {problem}"));
        let of_files = self.files.keys().chain(&self.public_paths).filter(|path| !self.matches(path)).map(|path| {
            format!(
                "the routes have a file at `{path}`, which is the runtime's path or does not start with `/`"
            )
        });
        of_name.into_iter().chain(of_files).collect()
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Whether a path is for these routes and not for the runtime's.
    pub(super) fn matches(&self, path: &str) -> bool {
        if path == "/" { self.files.contains_key(path) } else { path.starts_with('/') && !is_reserved(path) }
    }

    pub(super) fn file(&self, path: &str) -> Option<Response> {
        self.files.get(path).map(|text| files::file(path, text))
    }

    pub(super) fn is_public(&self, path: &str) -> bool {
        self.public_paths.iter().any(|root| is_under(root.trim_end_matches('/'), path))
    }

    /// Calls the service with a request that is authorized, or for a public path.
    pub(super) async fn call(
        &self,
        request: axum::extract::Request,
        caller: Option<Caller>,
    ) -> Result<Response, Problem> {
        let (mut head, body) = request.into_parts();
        let (body, path) = (collect(body).await?, head.uri.path().to_owned());
        // The extensions that our router has added would mislead the program's router.
        head.extensions.clear();
        if let Some(caller) = caller {
            head.extensions.insert(caller);
        }
        let reply = async { (self.serve)(Request::from_parts(head, body.into())).await };
        AssertUnwindSafe(reply).catch_unwind().await.map_err(|panic| {
            tracing::error!("The program's route {path} panicked: {}", panic_text(&*panic));
            Problem(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the request has failed; the runtime's log says why".into(),
            )
        })
    }
}

/// Whether a path is the runtime's, whatever routes the program has.
fn is_reserved(path: &str) -> bool {
    PROBES.contains(&path)
        || ["/metrics", files::PATH].contains(&path)
        || is_under("/katalog", path)
        || is_under("/_page", path)
}

fn is_under(root: &str, path: &str) -> bool {
    path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

async fn collect(body: axum::body::Body) -> Result<Bytes, Problem> {
    match tokio::time::timeout(BODY_DEADLINE, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Err(Problem(StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 1 MiB".into()))
        }
        Ok(Err(_)) => Err(Problem(StatusCode::BAD_REQUEST, "the body cannot be read".into())),
        Err(_) => Err(Problem(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into())),
    }
}

impl fmt::Debug for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Routes")
            .field("name", &self.name)
            .field("files", &self.files.keys())
            .field("public_paths", &self.public_paths)
            .finish_non_exhaustive()
    }
}

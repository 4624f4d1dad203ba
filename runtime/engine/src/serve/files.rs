//! The static files of the live page. They hold no data, so they are served without a token.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// The content security policy: no inline code, no other origin, and no way for a string to become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// Where the page is even if the program has its own at `/`.
pub const PATH: &str = "/operators";

const FILES: [(&str, &str); 23] = [
    ("/_page/api.js", include_str!("../../page/api.js")),
    ("/_page/backlog.js", include_str!("../../page/backlog.js")),
    ("/_page/base.css", include_str!("../../page/base.css")),
    ("/_page/cr.js", include_str!("../../page/cr.js")),
    ("/_page/dom.js", include_str!("../../page/dom.js")),
    ("/_page/duplicate.js", include_str!("../../page/duplicate.js")),
    ("/_page/explain.js", include_str!("../../page/explain.js")),
    ("/_page/graph.css", include_str!("../../page/graph.css")),
    ("/_page/graph.js", include_str!("../../page/graph.js")),
    ("/_page/held.js", include_str!("../../page/held.js")),
    ("/_page/rollout.js", include_str!("../../page/rollout.js")),
    ("/_page/http.js", include_str!("../../page/http.js")),
    ("/_page/icon.svg", include_str!("../../page/icon.svg")),
    ("/_page/layout.js", include_str!("../../page/layout.js")),
    ("/_page/main.js", include_str!("../../page/main.js")),
    ("/_page/operator.js", include_str!("../../page/operator.js")),
    ("/_page/overview.js", include_str!("../../page/overview.js")),
    ("/_page/parts.js", include_str!("../../page/parts.js")),
    ("/_page/reconciles.js", include_str!("../../page/reconciles.js")),
    ("/_page/route.js", include_str!("../../page/route.js")),
    ("/_page/shell.js", include_str!("../../page/shell.js")),
    ("/_page/time.js", include_str!("../../page/time.js")),
    ("/_page/views.css", include_str!("../../page/views.css")),
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let router = Router::new().route("/", get(async || shell())).route(PATH, get(async || shell()));
    FILES
        .into_iter()
        .fold(router, |router, (path, text)| router.route(path, get(async move || file(path, text))))
}

/// Whether a path is of a script, a style or an icon, which a browser fetches without a token.
pub fn is_file(path: &str) -> bool {
    FILES.iter().any(|(own, _)| *own == path)
}

/// The page's HTML. It is also the body of a 401, since it explains how to get a token.
pub fn shell() -> Response {
    file("index.html", include_str!("../../page/index.html"))
}

/// A file of this page or of the program's.
pub fn file(path: &str, text: &'static str) -> Response {
    const HTML: &str = "text/html; charset=utf-8";
    let media_type = match path.rsplit('.').next() {
        _ if path.ends_with('/') => HTML,
        Some("html") => HTML,
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("json") => "application/json",
        _ => "text/plain; charset=utf-8",
    };
    ([(CONTENT_TYPE, media_type), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")], text)
        .into_response()
}

//! Swagger UI and the OpenAPI document. They contain no data, so they need no token.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::response::{Html, Redirect};
use axum::routing::{get, get_service};
use swagger_ui_dist::{ApiDefinition, OpenApiSource, generate_routes};

use super::{openapi, table};

pub const PATH: &str = "/swagger";

/// Unlike our own pages, Swagger UI renders Markdown and has images in its style sheet. Scripts stay ours alone.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static OPENAPI: LazyLock<String> = LazyLock::new(|| openapi::document(&table::endpoints()).to_string());

pub fn router() -> Router {
    let api_definition = OpenApiSource::Uri("openapi.json");
    let library = generate_routes(ApiDefinition { uri_prefix: PATH, api_definition, title: None });
    // The library's own page has an inline script and absolute paths, which would fail behind a proxy's prefix.
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")];
    Router::new()
        .route(PATH, get(async || Redirect::permanent("swagger/")))
        .route("/swagger/", get((headers, Html(include_str!("../../page/swagger.html")))))
        .route(
            "/swagger/openapi.json",
            get(async || ([(CONTENT_TYPE, "application/json")], OPENAPI.as_str())),
        )
        .route("/swagger/swagger-ui.css", get_service(library.clone()))
        .route("/swagger/swagger-ui-bundle.js", get_service(library))
}

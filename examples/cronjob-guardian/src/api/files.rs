//! The static files of the web page and of `/swagger/`. They contain no data, so they need no token.

use std::sync::LazyLock;

use orkestra::Routes;

use super::{openapi, table};

macro_rules! under_page {
    ($($name:literal),*) => {
        [$((concat!("/page/", $name), include_str!(concat!("../../page/", $name)))),*]
    };
}

static OPENAPI: LazyLock<String> = LazyLock::new(|| openapi::document(&table::endpoints()).to_string());

pub fn add_to(routes: Routes) -> Routes {
    let routes = routes
        .with_file("/", include_str!("../../page/index.html"))
        .with_file("/swagger/", include_str!("../../page/swagger.html"))
        .with_file("/swagger/openapi.json", &OPENAPI);
    let parts = under_page![
        "actions.js",
        "alerts.js",
        "api.js",
        "channels.js",
        "chart.js",
        "cronjob.js",
        "cronjobs.js",
        "guardian.css",
        "icon.svg",
        "main.js",
        "parts.js",
        "route.js",
        "run.js",
        "runtime.js",
        "swagger.js"
    ];
    parts.into_iter().fold(routes, |routes, (path, text)| routes.with_file(path, text))
}

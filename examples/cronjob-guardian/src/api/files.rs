//! The static files of the web page. They contain no data, so they need no token.

use orkestra::Routes;

macro_rules! under_page {
    ($($name:literal),*) => {
        [$((concat!("/page/", $name), include_str!(concat!("../../page/", $name)))),*]
    };
}

pub fn add_to(routes: Routes) -> Routes {
    let routes = routes.with_file("/", include_str!("../../page/index.html"));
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
        "monitors.js",
        "parts.js",
        "route.js",
        "run.js",
        "runtime.js",
        "swagger.js",
        "words.js"
    ];
    parts.into_iter().fold(routes, |routes, (path, text)| routes.with_file(path, text))
}

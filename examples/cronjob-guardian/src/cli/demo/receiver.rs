//! A webhook on loopback that prints the alerts it is sent.

use std::net::Ipv4Addr;

use axum::routing::post;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;
use tokio::net::TcpListener;

use super::output::print_line;

/// Serves until the process ends, and returns its URL.
pub async fn start() -> std::io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}/alerts", listener.local_addr()?);
    let service = TowerToHyperService::new(Router::new().route("/alerts", post(print)));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
        }
    });
    Ok(url)
}

async fn print(Json(alert): Json<Value>) {
    let text = |value: &Value| value.as_str().unwrap_or_default().replace(char::is_control, " ");
    let [kind, severity, title, message] =
        ["type", "severity", "title", "message"].map(|key| text(&alert[key]));
    print_line(&format!("alert  {kind} ({severity}): {title}\n{:16}{message}", ""));
}

//! The HTTP server: probes, metrics, the live page, the `/katalog` routes, and the program's own routes. The
//! runtime's routes only read.

mod auth;
mod caller;
mod connections;
mod endpoints;
mod files;
mod katalog;
mod origin;
mod page;
mod ping;
mod probes;
mod problem;
mod process;
mod routes;
mod self_signed;
mod tls;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::auth::Authorizer;
pub use self::caller::Caller;
use self::connections::HEADER_DEADLINE;
pub use self::connections::accept;
pub use self::endpoints::Endpoints;
pub use self::problem::Problem;
pub use self::process::Process;
pub use self::routes::Routes;
pub use self::tls::{Tls, acceptor_for, key_pair};

const DEFAULT_PORT: u16 = 8080;

/// Where and how to listen.
pub struct Listen<'a> {
    pub address: Option<SocketAddr>,
    pub public_metrics: bool,
    pub tls: Tls<'a>,
}

/// Serves until the handle is dropped.
pub async fn start(listen: Listen<'_>, process: Arc<Process>) -> Result<AbortOnDropHandle<()>, String> {
    let wanted = listen.address.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    let tls = tls::acceptor(listen.tls, wanted.ip())?;
    let bound = match TcpListener::bind(wanted).await {
        Err(error) if error.kind() == ErrorKind::AddrInUse && listen.address.is_none() => {
            TcpListener::bind((wanted.ip(), 0)).await
        }
        bound => bound,
    };
    let (address, listener) =
        bound.and_then(|listener| Ok((listener.local_addr()?, listener))).map_err(|error| {
            format!("cannot listen on {wanted}: {error}\nhelp: choose another address with --listen")
        })?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    tracing::info!("Listening on {}", process.url.get_or_init(|| format!("{scheme}://{address}")));

    let authorizer =
        Authorizer::new(process.clone(), address.ip().to_canonical().is_loopback(), listen.public_metrics);
    let router = Router::new()
        .route("/health", get(probes::health))
        .route("/healthz", get(probes::health))
        .route("/ready", get(probes::ready))
        .route("/readyz", get(probes::ready))
        .route("/readyz/webhooks", get(probes::webhooks_ready))
        .route("/metrics", get(probes::metrics))
        .merge(katalog::routes())
        .merge(page::routes())
        .merge(files::routes())
        .fallback(async || Problem(StatusCode::NOT_FOUND, "there is no such route; see /katalog".into()))
        .layer(middleware::from_fn_with_state(Arc::new(authorizer), auth::check))
        .with_state(process);
    Ok(AbortOnDropHandle::new(tokio::spawn(accept(listener, tls, router, HEADER_DEADLINE))))
}

//! The HTTP server: probes, metrics, the live page, the `/katalog` routes, and the program's own routes. The
//! runtime's routes only read.

mod auth;
mod caller;
mod endpoints;
mod files;
mod katalog;
mod origin;
mod page;
mod probes;
mod problem;
mod process;
mod routes;
mod self_signed;
mod tls;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use self::auth::Authorizer;
pub use self::caller::Caller;
pub use self::endpoints::Endpoints;
use self::problem::Problem;
pub use self::process::Process;
pub use self::routes::Routes;
pub use self::tls::Tls;

const DEFAULT_PORT: u16 = 8080;
/// The deadline for a TLS handshake, and for the headers of a request.
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const LARGEST_HEAD: usize = 64 << 10;
/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 22;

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
        .route("/metrics", get(probes::metrics))
        .merge(katalog::routes())
        .merge(page::routes())
        .merge(files::routes())
        .fallback(async || Problem(StatusCode::NOT_FOUND, "there is no such route; see /katalog".into()))
        .layer(middleware::from_fn_with_state(Arc::new(authorizer), auth::check))
        .with_state(process);
    Ok(AbortOnDropHandle::new(tokio::spawn(accept(listener, tls, router))))
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process has most likely run out of file descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (tls, router) = (tls.clone(), router.clone());
        tokio::spawn(async move {
            match tls {
                Some(tls) => serve_https(stream, &tls, router).await,
                None => serve_http(stream, router).await,
            }
        });
    }
}

/// Serves one TLS connection. A client that sends plain HTTP gets an error that says so, and reaches no
/// route.
async fn serve_https(stream: TcpStream, tls: &TlsAcceptor, router: Router) {
    let mut first = [0];
    let Ok(Ok(1)) = tokio::time::timeout(HEADER_DEADLINE, stream.peek(&mut first)).await else { return };
    if first != [HANDSHAKE_RECORD] {
        let problem = Problem(StatusCode::BAD_REQUEST, "this port serves HTTPS; use https://".into());
        serve_http(stream, Router::new().fallback(problem)).await;
    } else if let Ok(Ok(stream)) = tokio::time::timeout(HEADER_DEADLINE, tls.accept(stream)).await {
        serve_http(stream, router).await;
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).max_buf_size(LARGEST_HEAD);
    // A client that disconnects or sends a malformed request is not worth a log line.
    drop(server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await);
}

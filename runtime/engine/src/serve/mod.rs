//! The process's HTTP: probes, metrics, the page, what each operator is doing, and the program's own routes.
//! Each of the runtime's only reads.

mod access;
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

use self::access::Gate;
pub use self::caller::Caller;
pub use self::endpoints::Endpoints;
use self::problem::Problem;
pub use self::process::Process;
pub use self::routes::Routes;
pub use self::tls::Tls;

const DEFAULT_PORT: u16 = 8080;
/// For a handshake, and for the head of a request.
const PATIENCE: Duration = Duration::from_secs(10);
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

    let gate = Gate::new(process.clone(), address.ip().to_canonical().is_loopback(), listen.public_metrics);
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
        .layer(middleware::from_fn_with_state(Arc::new(gate), access::check))
        .with_state(process);
    Ok(AbortOnDropHandle::new(tokio::spawn(accept(listener, tls, router))))
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (tls, router) = (tls.clone(), router.clone());
        tokio::spawn(async move {
            match tls {
                Some(tls) => converse_over_tls(stream, &tls, router).await,
                None => converse(stream, router).await,
            }
        });
    }
}

/// A client that speaks plain HTTP is told what is wrong, and reaches no route.
async fn converse_over_tls(stream: TcpStream, tls: &TlsAcceptor, router: Router) {
    let mut first = [0];
    let Ok(Ok(1)) = tokio::time::timeout(PATIENCE, stream.peek(&mut first)).await else { return };
    if first != [HANDSHAKE_RECORD] {
        let problem = Problem(StatusCode::BAD_REQUEST, "this port serves HTTPS; use https://".into());
        converse(stream, Router::new().fallback(problem)).await;
    } else if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, tls.accept(stream)).await {
        converse(stream, router).await;
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD);
    // A client that hangs up or talks nonsense is no news.
    drop(server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await);
}

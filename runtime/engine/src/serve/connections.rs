//! Accepts connections, and serves a router on each.

use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::problem::Problem;

/// The deadline for a TLS handshake, and the usual one for the headers of a request.
pub(super) const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const LARGEST_HEAD: usize = 64 << 10;
/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 22;

/// A connection is closed after `idle` without the headers of a request.
pub async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router, idle: Duration) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process has most likely run out of file descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        // A reply must not wait for the acknowledgement of the one before.
        drop(stream.set_nodelay(true));
        let (tls, router) = (tls.clone(), router.clone());
        tokio::spawn(async move {
            match tls {
                Some(tls) => serve_https(stream, &tls, router, idle).await,
                None => serve_http(stream, router, idle).await,
            }
        });
    }
}

/// Serves one TLS connection. A client that sends plain HTTP gets an error that says so, and reaches no
/// route.
async fn serve_https(stream: TcpStream, tls: &TlsAcceptor, router: Router, idle: Duration) {
    let mut first = [0];
    let Ok(Ok(1)) = tokio::time::timeout(HEADER_DEADLINE, stream.peek(&mut first)).await else { return };
    if first != [HANDSHAKE_RECORD] {
        let problem = Problem(StatusCode::BAD_REQUEST, "this port serves HTTPS; use https://".into());
        serve_http(stream, Router::new().fallback(problem), HEADER_DEADLINE).await;
    } else if let Ok(Ok(stream)) = tokio::time::timeout(HEADER_DEADLINE, tls.accept(stream)).await {
        serve_http(stream, router, idle).await;
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router, idle: Duration) {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(idle).max_buf_size(LARGEST_HEAD);
    // A client that disconnects or sends a malformed request is not worth a log line.
    drop(server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await);
}

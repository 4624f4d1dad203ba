//! Accepts connections, and serves a router on each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use super::problem::Problem;
use crate::blocking::timed;
use crate::open_files;

/// The deadline for a TLS handshake, and the usual one for the headers of a request.
pub(super) const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const LARGEST_HEAD: usize = 64 << 10;
/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 22;

/// The most connections of one port. It takes at most a quarter of the files that the process may open.
const MAX_CONNECTIONS: usize = 1024;

/// What a connection is doing, and since when.
#[derive(Clone, Copy)]
struct Activity {
    is_answering: bool,
    since: Instant,
}

/// Serves one connection.
struct Server {
    router: Router,
    idle: Duration,
    activity: Arc<Mutex<Activity>>,
}

/// A connection is closed after `idle` without the headers of a request, or to make room for a new one. Refusing
/// the new one would let any client fail the probes.
pub async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router, idle: Duration) {
    let most = (open_files::limit() / 4).clamp(1, MAX_CONNECTIONS);
    let mut open: Vec<(Arc<Mutex<Activity>>, JoinHandle<_>)> = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process has most likely run out of file descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|(_, task)| !task.is_finished());
        if open.len() >= most {
            let activities: Vec<_> = open.iter().map(|(activity, _)| *activity.lock()).collect();
            // The rest of its last poll may take long, so its end is not waited for.
            open.swap_remove(first_to_close(&activities)).1.abort();
            tokio::task::yield_now().await;
        }
        // A reply must not wait for the acknowledgement of the one before.
        drop(stream.set_nodelay(true));
        let activity = Arc::new(Mutex::new(Activity::now(false)));
        let (tls, server) =
            (tls.clone(), Server { router: router.clone(), idle, activity: activity.clone() });
        // A webhook or an explanation evaluates templates.
        let task = tokio::spawn(timed(async move {
            match tls {
                Some(tls) => server.serve_https(stream, &tls).await,
                None => server.serve_http(stream).await,
            }
        }));
        open.push((activity, task));
    }
}

/// The index of the connection that has been idle for longest. If few are idle, those have only just been opened,
/// and the oldest request gives way instead.
fn first_to_close(open: &[Activity]) -> usize {
    let has_few_idle = open.iter().filter(|it| !it.is_answering).count() <= open.len() / 4;
    (0..open.len()).min_by_key(|at| (open[*at].is_answering != has_few_idle, open[*at].since)).unwrap_or(0)
}

impl Activity {
    fn now(is_answering: bool) -> Self {
        Self { is_answering, since: Instant::now() }
    }
}

impl Server {
    /// A client that sends plain HTTP gets an error that says so, and reaches no route.
    async fn serve_https(self, stream: TcpStream, tls: &TlsAcceptor) {
        let mut first = [0];
        let Ok(Ok(1)) = tokio::time::timeout(HEADER_DEADLINE, stream.peek(&mut first)).await else { return };
        if first != [HANDSHAKE_RECORD] {
            let problem = Problem(StatusCode::BAD_REQUEST, "this port serves HTTPS; use https://".into());
            let router = Router::new().fallback(problem);
            Self { router, idle: HEADER_DEADLINE, ..self }.serve_http(stream).await;
        } else if let Ok(Ok(stream)) = tokio::time::timeout(HEADER_DEADLINE, tls.accept(stream)).await {
            self.serve_http(stream).await;
        }
    }

    async fn serve_http(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (routes, activity) = (TowerToHyperService::new(self.router), &self.activity);
        let service = service_fn(|request| {
            *activity.lock() = Activity::now(true);
            let reply = routes.call(request);
            async move { reply.await.inspect(|_| *activity.lock() = Activity::now(false)) }
        });
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(self.idle).max_buf_size(LARGEST_HEAD);
        // A client that disconnects or sends a malformed request is not worth a log line.
        drop(server.serve_connection(TokioIo::new(stream), service).await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_connection_gives_way_unless_nearly_all_are_busy() {
        let start = Instant::now();
        let first = |states: &str| {
            let activity =
                |(at, state)| Activity { is_answering: state == 'b', since: start + Duration::from_secs(at) };
            first_to_close(&Vec::from_iter((0..).zip(states.chars()).map(activity)))
        };
        assert_eq!(["iiii", "bbii", "ibbb", "bbbb"].map(first), [0, 2, 1, 0]);
    }
}

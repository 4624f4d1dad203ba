//! An HTTP server on 127.0.0.1 that records what it is sent, and answers by a rule.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use serde_json::Value;

use crate::eventually;

/// A request that a [`Webhook`] got.
#[derive(Debug, Clone)]
pub struct Hit {
    /// Such as `POST`.
    pub method: String,
    /// The path with its query.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body, as text.
    pub body: String,
    /// How many requests for the same path came before it.
    pub earlier: usize,
    /// When it arrived.
    pub at: Instant,
}

impl Hit {
    /// A header by its name in lower case; empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// What a [`Webhook`] replies.
#[derive(Debug, Clone)]
pub struct Answer {
    status: u16,
    body: String,
    headers: String,
    announces_length: bool,
}

impl Answer {
    /// With this status and body, which may be a JSON value.
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string(), headers: String::new(), announces_length: true }
    }

    /// With status 200.
    pub fn ok(body: impl ToString) -> Self {
        Self::new(200, body)
    }

    /// A redirect that keeps the method.
    pub fn redirect(location: &str) -> Self {
        Self::new(307, "").header("location", location)
    }

    /// With one more header.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// Without `Content-Length`: the body ends when the connection does.
    pub fn streamed(self) -> Self {
        Self { announces_length: false, ..self }
    }
}

struct State {
    rule: Box<dyn Fn(&Hit) -> Answer + Send + Sync>,
    hits: Mutex<Vec<Hit>>,
    stopped: AtomicBool,
}

/// The server; it stops when dropped. Each request has a thread of its own, so a rule may block.
pub struct Webhook {
    /// Its port.
    pub port: u16,
    /// Such as `http://127.0.0.1:4000`.
    pub url: String,
    state: Arc<State>,
    acceptor: Option<JoinHandle<()>>,
}

impl Webhook {
    /// On a free port.
    pub fn start(rule: impl Fn(&Hit) -> Answer + Send + Sync + 'static) -> Self {
        Self::on_port(0, rule)
    }

    /// On this port, as soon as it is free.
    pub fn on_port(port: u16, rule: impl Fn(&Hit) -> Answer + Send + Sync + 'static) -> Self {
        let listener = eventually(&format!("port {port} to be free"), || {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| error.to_string())
        });
        let port = listener.local_addr().expect("a listener has an address").port();
        let state = Arc::new(State { rule: Box::new(rule), hits: Mutex::default(), stopped: false.into() });
        let shared = state.clone();
        let acceptor = thread::spawn(move || {
            let streams = listener.incoming().take_while(|_| !shared.stopped.load(Ordering::SeqCst));
            for stream in streams.flatten() {
                let state = shared.clone();
                // A client that hangs up early is no fault of the server's.
                thread::spawn(move || drop(state.serve(&stream)));
            }
        });
        Self { port, url: format!("http://127.0.0.1:{port}"), state, acceptor: Some(acceptor) }
    }

    /// The requests so far whose path starts with this, in the order of their arrival.
    pub fn hits(&self, prefix: &str) -> Vec<Hit> {
        let hits = self.state.hits.lock().expect("nothing panics with the lock");
        hits.iter().filter(|hit| hit.path.starts_with(prefix)).cloned().collect()
    }

    /// Waits until there are at least `count` of [`Self::hits`], and returns them all.
    #[track_caller]
    pub fn wait(&self, prefix: &str, count: usize) -> Vec<Hit> {
        eventually(&format!("{count} requests for {prefix}"), || {
            let hits = self.hits(prefix);
            if hits.len() >= count { Ok(hits) } else { Err(hits.len().to_string()) }
        })
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // Only a connection ends the wait for one.
        if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok() {
            drop(self.acceptor.take().map(JoinHandle::join));
        }
    }
}

impl State {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut hit = read_request(stream)?;
        let mut hits = self.hits.lock().expect("nothing panics with the lock");
        hit.earlier = hits.iter().rfind(|last| last.path == hit.path).map_or(0, |last| last.earlier + 1);
        hits.push(hit.clone());
        drop(hits);

        let Answer { status, body, mut headers, announces_length } = (self.rule)(&hit);
        if announces_length {
            headers += &format!("content-length: {}\r\n", body.len());
        }
        stream.write_all(format!("HTTP/1.1 {status} \r\nconnection: close\r\n{headers}\r\n{body}").as_bytes())
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Hit> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let [method, path, _] = first.split(' ').collect::<Vec<_>>()[..] else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let header =
        |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
    let headers: BTreeMap<String, String> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let body = String::from_utf8_lossy(&body).into_owned();
    Ok(Hit { method: method.into(), path: path.into(), headers, body, earlier: 0, at: Instant::now() })
}

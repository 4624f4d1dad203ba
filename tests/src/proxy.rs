//! A proxy on loopback between the program and the API server, which delays, stalls, cuts or answers
//! requests by rule.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use crate::{Launch, Test, block_on};

/// The path under which it serves the API, as Rancher does.
const PREFIX: &str = "/k8s/clusters/c-1";

type Failure = Box<dyn Error + Send + Sync>;
type Reply = Response<UnsyncBoxBody<Bytes, Failure>>;
type Rule = Arc<dyn Fn(&Asked) -> Treatment + Send + Sync>;

/// A request, as a rule sees it.
#[derive(Debug, Clone)]
pub struct Asked {
    /// Its HTTP method.
    pub method: http::Method,
    /// Its path and query.
    pub uri: String,
    /// Whether it accepts a compressed reply.
    pub accepts_gzip: bool,
    /// When it arrived, by which a rule distinguishes the open watches from later ones.
    pub at: std::time::Instant,
}

impl Asked {
    /// Whether it is a watch.
    pub fn is_watch(&self) -> bool {
        self.uri.contains("watch=true")
    }
}

/// What the proxy does with a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Forwards it.
    Forward,
    /// Forwards it, and hands on each part of the reply this much later.
    Delay(Duration),
    /// Keeps the connection open and silent, until the rule says otherwise.
    Stall,
    /// Closes the connection.
    Cut,
    /// Forwards it, and closes the connection in place of the reply.
    LoseReply,
    /// Refuses it with this status, unseen by the server. A reply that has begun is cut.
    Answer(u16),
    /// As `Answer(429)`, with a `Retry-After` of so many seconds.
    Throttle(u16),
    /// Answers with status 200 and nothing else, unseen by the server. A reply that has begun is cut.
    Empty,
}

/// A running proxy. It forwards everything as the test's account, until it is given a rule.
pub struct Proxy {
    address: SocketAddr,
    rule: watch::Sender<Rule>,
    server: JoinHandle<()>,
}

impl Proxy {
    /// Starts one in front of the test's control plane.
    pub fn start(test: &Test<'_>) -> Self {
        Self::start_as(test, "$NS")
    }

    /// Starts one that forwards as this account instead.
    pub fn start_as(test: &Test<'_>, user: &str) -> Self {
        let account = test.plane.control.kubeconfig_for(&test.expand(user), true, None);
        let account = Kubeconfig::from_yaml(&account.expect("an account can be made"));
        let (rule, rules) = watch::channel::<Rule>(Arc::new(|_| Treatment::Forward));
        block_on(async {
            let account = account.expect("the kubeconfig is valid");
            let config = kube::Config::from_custom_kubeconfig(account, &KubeConfigOptions::default()).await;
            let client = kube::Client::try_from(config.expect("the account is complete"));
            let client = client.expect("the configuration is usable");
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a port is free");
            let address = listener.local_addr().expect("the port is bound");
            Self { address, rule, server: tokio::spawn(serve(listener, client, rules)) }
        })
    }

    /// The default way to start the program, but through this proxy.
    pub fn launch(&self) -> Launch {
        self.carry(Launch::default())
    }

    /// This way to start the program, but through this proxy.
    pub fn carry(&self, launch: Launch) -> Launch {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}{PREFIX}/", self.address)}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "users": [{"name": "proxy", "user": {}}],
        });
        Launch { kubeconfig: Some(kubeconfig.to_string()), ..launch }
    }

    /// Replaces the rule, for new requests and for the replies that are under way.
    pub fn treat(&self, rule: impl Fn(&Asked) -> Treatment + Send + Sync + 'static) {
        self.rule.send_replace(Arc::new(rule));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(listener: TcpListener, client: kube::Client, rules: watch::Receiver<Rule>) {
    // Dropped with the server, which ends every connection.
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let _ = stream.set_nodelay(true);
        let (client, rules) = (client.clone(), rules.clone());
        let service = service_fn(move |request| handle(request, client.clone(), rules.clone()));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

/// One request under the changing rule.
#[derive(Clone)]
struct Exchange {
    asked: Asked,
    rules: watch::Receiver<Rule>,
}

impl Exchange {
    /// Waits until the rule gives it a treatment of the wanted sort. Without a proxy, that is a cut.
    async fn treated(&mut self, is_wanted: impl Fn(Treatment) -> bool) -> Treatment {
        let rule = self.rules.wait_for(|rule| is_wanted(rule(&self.asked))).await;
        rule.map_or(Treatment::Cut, |rule| rule(&self.asked))
    }

    async fn unstalled(&mut self) -> Treatment {
        self.treated(|treatment| treatment != Treatment::Stall).await
    }

    /// Hands on the parts of a reply as the rule allows.
    fn relay(self, mut body: Body) -> UnsyncBoxBody<Bytes, Failure> {
        // Read apart from the sending, so that delays do not add up.
        let (arrivals, parts) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(part) =
                tokio::select! { part = body.frame() => part, () = arrivals.closed() => None }
            {
                let _ = arrivals.send((Instant::now(), part));
            }
        });
        let parts = futures::stream::unfold((self, parts), |(mut exchange, mut parts)| async move {
            let ends =
                |treatment| !matches!(treatment, Treatment::Forward | Treatment::Delay(_) | Treatment::Stall);
            let next = tokio::select! { next = parts.recv() => next, _ = exchange.treated(ends) => None };
            let part: Result<Frame<Bytes>, Failure> = match (exchange.unstalled().await, next) {
                (treatment, _) if ends(treatment) => Err("cut by the rule".into()),
                (_, None) => return None,
                (treatment, Some((arrived, part))) => {
                    if let Treatment::Delay(delay) = treatment {
                        tokio::time::sleep_until(arrived + delay).await;
                    }
                    part.map_err(Into::into)
                }
            };
            Some((part, (exchange, parts)))
        });
        StreamBody::new(parts).boxed_unsync()
    }
}

async fn handle(
    request: Request<Incoming>,
    client: kube::Client,
    rules: watch::Receiver<Rule>,
) -> Result<Reply, Failure> {
    let (mut head, body) = request.into_parts();
    let uri = head.uri.to_string().strip_prefix(PREFIX).ok_or("the prefix is missing")?.to_owned();
    head.uri = uri.parse()?;
    let accepts_gzip = head.headers.get(http::header::ACCEPT_ENCODING).is_some_and(|value| value == "gzip");
    let asked = Asked { method: head.method.clone(), uri, accepts_gzip, at: Instant::now().into_std() };
    let mut exchange = Exchange { asked, rules };
    match exchange.unstalled().await {
        Treatment::Cut => Err("cut by the rule".into()),
        Treatment::Answer(code) => error_reply(code),
        Treatment::Throttle(seconds) => {
            let mut reply = error_reply(429)?;
            reply.headers_mut().insert(http::header::RETRY_AFTER, seconds.into());
            Ok(reply)
        }
        Treatment::LoseReply => {
            client.send(onward(head, body.collect().await?.to_bytes())).await?;
            Err("lost by the rule".into())
        }
        Treatment::Empty => Ok(Response::default()),
        _ => {
            let reply = client.send(onward(head, body.collect().await?.to_bytes())).await?;
            Ok(reply.map(|body| exchange.relay(body)))
        }
    }
}

fn onward(mut head: Parts, body: Bytes) -> Request<Body> {
    head.headers.remove(http::header::HOST);
    Request::from_parts(head, body.into())
}

fn error_reply(code: u16) -> Result<Reply, Failure> {
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "refused by the proxy"});
    let body = Full::from(status.to_string()).map_err(Failure::from).boxed_unsync();
    Ok(Response::builder().status(code).header("content-type", "application/json").body(body)?)
}

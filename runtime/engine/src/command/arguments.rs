//! The arguments of `run`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};
use orkestra_compiler::rbac::namespace;
use orkestra_compiler::webhooks::{Address, PORT, Service};
use orkestra_katalog::Embedded;
use reqwest::Url;

use crate::cluster::Connection;
use crate::shard::{Shard, is_subdomain};

/// Which Katalogs, with which inputs.
#[derive(Args, Clone, Default)]
pub struct Files {
    /// Katalog files [default: katalog.yaml, else komposer.yaml]
    #[arg(value_name = "FILE")]
    pub positional: Vec<PathBuf>,
    /// A Katalog file; may be repeated
    #[arg(short, long, value_name = "FILE")]
    pub file: Vec<PathBuf>,
    /// Set one of the Katalog's inputs; may be repeated, and wins over --values
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// A YAML file of inputs; may be repeated, and the last wins
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// CRDs to check against, for kinds that no entry defines; may be repeated. They are not installed
    #[arg(long, value_name = "FILE")]
    pub crd: Vec<PathBuf>,
    /// The files that the program carries.
    #[arg(skip)]
    pub embedded: Embedded,
}

/// Which cluster, and which part of it.
#[derive(Args)]
pub struct Target {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the Pod's account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Work only in this namespace; may be repeated [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = namespace)]
    pub namespace: Vec<String>,
}

impl Target {
    /// Reads the kubeconfig that the arguments choose.
    pub async fn connect(&self) -> Result<Connection, String> {
        Connection::open(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }
}

/// Run the operators of a Katalog
#[derive(Args)]
#[command(group = ArgGroup::new("webhook_address").multiple(true).args(["webhook_url", "webhook_service", "dev"]))]
pub struct Run {
    /// What to run.
    #[command(flatten)]
    pub files: Files,
    /// Start a local control plane, and apply the sample CRs
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    pub dev: bool,
    /// Apply the Katalog's `setup` and `crFiles` first
    #[arg(long)]
    pub apply_cr: bool,
    /// Where to run it.
    #[command(flatten)]
    pub target: Target,
    /// Do not reload the Katalog when its files change
    #[arg(long)]
    pub no_reload: bool,
    /// Restart a watch that is silent for this long, and report workers that are stuck for as long [default: 75s]
    #[arg(long, value_name = "DURATION", value_parser = seconds::<1, 3600>)]
    pub stall_after: Option<Duration>,
    /// How to write the log, which goes to standard error
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// The lowest level that is logged; `debug` shows every reconcile
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// How to serve.
    #[command(flatten)]
    pub http: Http,
    /// How the API server reaches the webhooks.
    #[command(flatten)]
    pub webhooks: WebhookArguments,
    /// How to share the work.
    #[command(flatten)]
    pub replicas: Replicas,
}

/// Probes, metrics and the other routes.
#[derive(Args)]
#[command(next_help_heading = "HTTP")]
pub struct Http {
    /// Where to serve; beyond loopback it is HTTPS, and all but the probes needs a token [default: 127.0.0.1:8080, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Serve /metrics without a token
    #[arg(long)]
    pub public_metrics: bool,
    /// Serve HTTPS with this PEM certificate, which is read again when it changes [default: beyond loopback, a self-signed one]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Serve plain HTTP beyond loopback too, where a mesh or a proxy encrypts the traffic
    #[arg(long, conflicts_with_all = ["tls_cert", "tls_key"])]
    pub plain_http: bool,
}

/// Where the API server finds the webhooks, if the Katalog has any.
#[derive(Args)]
#[command(next_help_heading = "Webhooks")]
pub struct WebhookArguments {
    /// Where the API server reaches this process, as in https://10.0.0.5:9443 [default with --dev: loopback]
    #[arg(long, value_name = "URL", value_parser = webhook_url)]
    pub webhook_url: Option<Address>,
    /// The Service that leads to this process, on its port 9443
    #[arg(long, value_name = "NAMESPACE/NAME", conflicts_with = "webhook_url")]
    pub webhook_service: Option<Service>,
    /// Where to serve the webhooks [default: the URL's port, else :9443]
    #[arg(long, value_name = "ADDR", value_parser = address, requires = "webhook_address")]
    pub webhook_listen: Option<SocketAddr>,
    /// A TLS Secret that something else keeps, such as cert-manager [default: make and rotate one]
    #[arg(long, value_name = "NAME", value_parser = secret_name, requires = "webhook_address")]
    pub webhook_secret: Option<String>,
}

impl WebhookArguments {
    pub fn address(&self) -> Option<Address> {
        self.webhook_url.clone().or_else(|| self.webhook_service.clone().map(Address::Service))
    }

    /// Without an address, any free port on loopback.
    pub fn listen(&self) -> SocketAddr {
        let usual = match self.address() {
            None => (Ipv4Addr::LOCALHOST, 0).into(),
            Some(Address::Service(_)) => (Ipv4Addr::UNSPECIFIED, PORT).into(),
            Some(Address::Url(url)) => {
                let (host, port) =
                    (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(PORT));
                let loopback =
                    address(&format!("{host}:{port}")).ok().filter(|named| named.ip().is_loopback());
                let any = if host.starts_with('[') {
                    IpAddr::from(Ipv6Addr::UNSPECIFIED)
                } else {
                    Ipv4Addr::UNSPECIFIED.into()
                };
                loopback.unwrap_or((any, port).into())
            }
        };
        self.webhook_listen.unwrap_or(usual)
    }
}

/// Leadership and shards.
#[derive(Args)]
#[command(next_help_heading = "Replicas")]
pub struct Replicas {
    /// Write only while holding a Lease, and stand by otherwise
    #[arg(long)]
    pub leader_elect: bool,
    /// The Lease's name, to which a shard adds its id [default: orkestra- and the name of the Katalog, else of its first entry]
    #[arg(long, value_name = "NAME", requires = "leader_elect", value_parser = lease_name)]
    pub lease_name: Option<String>,
    /// The Lease's namespace [default: the Pod's, or the context's]
    #[arg(long, value_name = "NAME", requires = "leader_elect", value_parser = namespace)]
    pub lease_namespace: Option<String>,
    /// How long a standby waits before taking a Lease that is not renewed
    #[arg(long, value_name = "DURATION", default_value = "12s", requires = "leader_elect", value_parser = seconds::<2, 3600>)]
    pub lease_duration: Duration,
    /// Be a shard: reconcile only the CRs with these labels, as in 'shard=a' or '!shard'
    #[arg(long, value_name = "LABELS")]
    pub selector: Option<Shard>,
}

/// How to write the log.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Reads a `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn lease_name(text: &str) -> Result<String, String> {
    if text.len() <= 200 && is_subdomain(text) {
        return Ok(text.to_owned());
    }
    Err("a Lease's name is up to 200 lower-case letters, digits, hyphens and dots".into())
}

fn secret_name(text: &str) -> Result<String, String> {
    is_subdomain(text)
        .then(|| text.to_owned())
        .ok_or_else(|| "write the name of a Secret in the runtime's namespace".into())
}

fn webhook_url(text: &str) -> Result<Address, String> {
    let is_origin = |url: &Url| {
        url.scheme() == "https" && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    };
    let url = Url::parse(text).ok().filter(is_origin);
    url.map(Address::Url).ok_or_else(|| "write https://HOST:PORT, with no path".into())
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let short = |(host, port): (&str, &str)| {
        let host = match host {
            "" => Ipv4Addr::UNSPECIFIED,
            "localhost" => Ipv4Addr::LOCALHOST,
            _ => return None,
        };
        Some((host, port.parse().ok()?).into())
    };
    let address = text.parse().ok().or_else(|| text.split_once(':').and_then(short));
    address.ok_or_else(|| "write an IP address and a port, as in 127.0.0.1:8080, [::]:8080 or :8080".into())
}

fn seconds<const LEAST: u64, const MOST: u64>(text: &str) -> Result<Duration, String> {
    Some(orkestra_katalog::parse_duration(text)?)
        .filter(|duration| duration.subsec_nanos() == 0 && (LEAST..=MOST).contains(&duration.as_secs()))
        .ok_or_else(|| format!("write whole seconds, from {LEAST}s to {MOST}s"))
}

//! Makes clients from a kubeconfig, and connects wherever kubectl would.
//!
//! kube has the types of the file and the outer layers of the client. Credentials and connections are ours, because
//! kube renews no client certificate, and refuses some that the API server accepts.

mod authenticator;
mod credential;
mod entry;
mod exec;
mod kubeconfig;
mod oidc;
mod proxy;
mod transport;
mod verifier;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use kube::client::ConfigExt;
use kube::client::middleware::ExtraHeadersLayer;
use kube::config::AuthInfo;
use kube::{Client, Config};
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder, service_fn};
use tower_http::decompression::Decompression;

use self::authenticator::Authenticator;
use self::kubeconfig::Context;
use self::transport::{Route, Transport};
use super::client::Cluster;
use super::retry;
use crate::error::{Error, ErrorKind};

const CHECK_DEADLINE: Duration = Duration::from_secs(10);
const HELP: &str =
    "help: choose a cluster with --kubeconfig and --context, or start a local one with `run --dev`";

/// The address of a cluster, and the credentials for it.
pub struct Connection {
    client: Client,
    client_without_retries: Box<dyn Fn() -> Client + Send + Sync>,
    /// What messages call the cluster.
    pub name: String,
    /// Whether the credentials are those of the Pod's service account.
    pub(crate) is_in_cluster: bool,
}

impl Connection {
    /// Reads a kubeconfig. Without one, it falls back to the Pod's service account. It gets the first
    /// credential, but sends nothing to the cluster.
    pub async fn open(file: Option<&Path>, context: Option<&str>) -> Result<Self, String> {
        let with_help = |problem| format!("{problem}\n{HELP}");
        let files = kubeconfig::read(file);
        let nothing_asked = file.is_none() && context.is_none() && kubeconfig::listed_files().is_empty();
        if files.is_err()
            && nothing_asked
            && let Ok(config) = Config::incluster()
        {
            return Ok(Self { is_in_cluster: true, ..Self::from_config(config).await? });
        }
        Self::new(kubeconfig::context(&files.map_err(with_help)?, context).await.map_err(with_help)?).await
    }

    /// Uses a configuration that is already loaded, such as that of a local control plane, without a proxy.
    pub async fn from_config(config: Config) -> Result<Self, String> {
        Self::new(Context { name: None, config, proxy: None, user: None }).await
    }

    async fn new(Context { name, config, proxy, user }: Context) -> Result<Self, String> {
        let name = format!(
            "the cluster at {}{}{}",
            config.cluster_url.to_string().trim_end_matches('/'),
            name.map(|context| format!(" (context {context:?})")).unwrap_or_default(),
            proxy.as_ref().map(|proxy| format!(" through the proxy {proxy}")).unwrap_or_default(),
        );
        let unusable = |why: &dyn std::fmt::Display| format!("cannot use {name}: {why}\n{HELP}");
        crate::cryptography::install();
        let route = Route::new(&config, proxy.as_ref()).map_err(|why| unusable(&why))?;
        let impersonation = impersonation(config.clone()).map_err(|why| unusable(&why))?;
        // Like kubectl, send no credential without TLS.
        let has_tls = config.cluster_url.scheme_str() == Some("https");
        let auth_info = if has_tls { config.auth_info.clone() } else { AuthInfo::default() };
        let authenticator = Authenticator::new(auth_info, user)
            .await
            .map_err(|why| format!("cannot sign in to {name}: {why}"))?;
        let client = move |retries: Option<_>| {
            let transport = Arc::new(Transport::new(route.clone(), authenticator.clone()));
            let send = Decompression::new(service_fn(move |request| transport.clone().send(request)))
                .gzip(!config.disable_compression);
            let service = ServiceBuilder::new()
                .layer(config.base_uri_layer())
                .layer(impersonation.clone())
                .option_layer(retries.map(RetryLayer::new))
                .service_fn(move |request| retry::attempt(send.clone(), request));
            Client::new(service, config.default_namespace.clone())
        };
        Ok(Self {
            client: client(retry::policy()),
            client_without_retries: Box::new(move || client(None)),
            name,
            is_in_cluster: false,
        })
    }

    /// A client of the cluster, which has discovered no kind yet.
    pub fn cluster(&self) -> Cluster {
        Cluster::new(self.client.clone())
    }

    /// A client that has connections of its own, and sends each request only once.
    pub fn cluster_without_retries(&self) -> Cluster {
        Cluster::new((self.client_without_retries)())
    }

    /// Checks that the cluster answers and accepts the credentials.
    pub async fn check(&self) -> Result<(), String> {
        check_connection(&self.cluster(), &self.name).await.map_err(|error| error.to_string())
    }
}

/// The headers for `as` and its like. kube would refuse a user or a group whose name is not ASCII.
fn impersonation(mut config: Config) -> Result<ExtraHeadersLayer, BoxError> {
    let user = config.auth_info.impersonate.take().map(|name| ("impersonate-user", name));
    let groups = config.auth_info.impersonate_groups.take().into_iter().flatten();
    for (header, name) in user.into_iter().chain(groups.map(|name| ("impersonate-group", name))) {
        config.headers.push((HeaderName::from_static(header), HeaderValue::from_bytes(name.as_bytes())?));
    }
    Ok(config.extra_headers_layer()?)
}

/// Checks that a cluster answers and accepts the credentials. `name` is what the error calls it.
pub async fn check_connection(cluster: &Cluster, name: &str) -> Result<(), Error> {
    // Unlike `/version`, `/api` needs credentials.
    let Err(error) = cluster.clone().with_deadline(CHECK_DEADLINE).document("/api", None).await else {
        return Ok(());
    };
    let message = match ErrorKind::of(&error) {
        ErrorKind::Unauthorized | ErrorKind::Forbidden => format!(
            "cannot sign in to {name}: {error}\nhelp: renew the credentials in the kubeconfig, or choose another with --context"
        ),
        _ => format!(
            "cannot reach {name}: {error}\nhelp: check that it is running, choose another with --kubeconfig or --context, \
             or start a local one with `run --dev`"
        ),
    };
    Err(Error::from_api(message, error))
}

//! Reads a kubeconfig, and makes clients from it.

use std::path::Path;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use orkestra_core::ApiError;

use super::client::Cluster;
use crate::error::{Error, ErrorKind};

const CHECK_DEADLINE: Duration = Duration::from_secs(10);
const HELP: &str =
    "help: choose a cluster with --kubeconfig and --context, or start a local one with `run --dev`";

/// The address of a cluster, and the credentials for it.
pub struct Connection {
    client: Client,
    /// What messages call the cluster.
    pub name: String,
    /// Whether the credentials are those of the Pod's service account.
    pub(crate) is_in_cluster: bool,
    config: Config,
}

impl Connection {
    /// Reads a kubeconfig. Without one, it falls back to the Pod's service account. It sends no request.
    pub async fn open(file: Option<&Path>, context: Option<&str>) -> Result<Self, String> {
        let kubeconfig = match file.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(kubeconfig) => kubeconfig,
            Err(error) => {
                let nothing_asked = file.is_none()
                    && context.is_none()
                    && std::env::var_os("KUBECONFIG").is_none_or(|path| path.is_empty());
                return match Config::incluster().ok().filter(|_| nothing_asked) {
                    Some(config) => Self::new(config, None, true),
                    None => Err(format!("{}\n{HELP}", kubeconfig_error(&error, file))),
                };
            }
        };
        let contexts: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        if let Some(file) = file.filter(|_| contexts.is_empty()) {
            return Err(format!("{} is not a kubeconfig, or has no context\n{HELP}", file.display()));
        }
        let context = context
            .map(str::to_owned)
            .or_else(|| kubeconfig.current_context.clone())
            .filter(|name| !name.is_empty());
        let Some(context) = context.clone().filter(|name| contexts.contains(name)) else {
            let problem = context
                .map_or_else(|| "no current context".to_owned(), |name| format!("no context {name:?}"));
            let known = if contexts.is_empty() { "none".to_owned() } else { contexts.join(", ") };
            return Err(format!("the kubeconfig has {problem}; its contexts are: {known}\n{HELP}"));
        };
        let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        Self::new(
            config.map_err(|error| format!("cannot use the context {context:?}: {error}\n{HELP}"))?,
            Some(&context),
            false,
        )
    }

    /// Uses a configuration that is already loaded, such as that of a local control plane.
    pub fn from_config(config: Config) -> Result<Self, String> {
        Self::new(config, None, false)
    }

    fn new(mut config: Config, context: Option<&str>, is_in_cluster: bool) -> Result<Self, String> {
        // Like kubectl, use no proxy for loopback, since a proxy cannot reach this machine's.
        if matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            config.proxy_url = None;
        }
        let address = config.cluster_url.to_string();
        let context = context.map(|context| format!(" (context {context:?})")).unwrap_or_default();
        let name = format!("the cluster at {}{context}", address.trim_end_matches('/'));
        crate::cryptography::install();
        let client = Client::try_from(config.clone())
            .map_err(|error| format!("cannot use {name}: {error}\n{HELP}"))?;
        Ok(Self { client, name, is_in_cluster, config })
    }

    /// A client of the cluster, which has discovered no kind yet.
    pub fn cluster(&self) -> Cluster {
        Cluster::new(self.client.clone())
    }

    /// A client that has connections of its own, and sends each request only once.
    pub fn cluster_without_retries(&self) -> Result<Cluster, String> {
        let mut config = self.config.clone();
        config.default_retry = false;
        Client::try_from(config)
            .map(Cluster::new)
            .map_err(|error| format!("cannot use {}: {error}", self.name))
    }

    /// Checks that the cluster answers and accepts the credentials.
    pub async fn check(&self) -> Result<(), String> {
        check_connection(&self.cluster(), &self.name).await.map_err(|error| error.to_string())
    }
}

/// Checks that a cluster answers and accepts the credentials. `name` is what the error calls it.
pub async fn check_connection(cluster: &Cluster, name: &str) -> Result<(), Error> {
    // Unlike `/version`, `/api` needs credentials.
    let error = match tokio::time::timeout(CHECK_DEADLINE, cluster.document("/api", None)).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(error)) => error,
        Err(_) => ApiError::new(format!("no answer within {} s", CHECK_DEADLINE.as_secs())),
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

fn kubeconfig_error(error: &KubeconfigError, file: Option<&Path>) -> String {
    match error {
        KubeconfigError::ReadConfig(cause, path) => {
            format!("cannot read the kubeconfig {}: {cause}", path.display())
        }
        // The parser quotes the lines around its error, which may hold a token.
        KubeconfigError::Parse(_) => format!(
            "{} is not valid as a kubeconfig",
            file.map_or_else(|| "the default kubeconfig".into(), |file| file.display().to_string())
        ),
        other => format!("cannot read the kubeconfig: {other}"),
    }
}

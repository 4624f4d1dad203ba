//! Finds the cluster that the command line means.

use std::path::Path;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

const HELP: &str =
    "help: choose a cluster with --kubeconfig and --context, or start a local one with `run --dev`";

pub struct Connection {
    pub client: Client,
    /// For messages.
    pub name: String,
    pub is_inside: bool,
    config: Config,
}

impl Connection {
    pub async fn open(file: Option<&Path>, context: Option<&str>) -> Result<Self, String> {
        let kubeconfig = match file.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(kubeconfig) => kubeconfig,
            Err(error) => {
                let nothing_asked = file.is_none()
                    && context.is_none()
                    && std::env::var_os("KUBECONFIG").is_none_or(|path| path.is_empty());
                return match Config::incluster().ok().filter(|_| nothing_asked) {
                    Some(config) => Self::to(config, None, true),
                    None => Err(format!("{}\n{HELP}", unreadable(&error, file))),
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
        Self::to(
            config.map_err(|error| format!("cannot use the context {context:?}: {error}\n{HELP}"))?,
            Some(&context),
            false,
        )
    }

    pub fn to(mut config: Config, context: Option<&str>, is_inside: bool) -> Result<Self, String> {
        // As kubectl does: a proxy cannot reach this machine's loopback.
        if matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            config.proxy_url = None;
        }
        let address = config.cluster_url.to_string();
        let context = context.map(|context| format!(" (context {context:?})")).unwrap_or_default();
        let name = format!("the cluster at {}{context}", address.trim_end_matches('/'));
        crate::cryptography::install();
        let client = Client::try_from(config.clone())
            .map_err(|error| format!("cannot use {name}: {error}\n{HELP}"))?;
        Ok(Self { client, name, is_inside, config })
    }

    /// A client with connections of its own, which sends each request once.
    pub fn client_without_retries(&self) -> Result<Client, String> {
        let mut config = self.config.clone();
        config.default_retry = false;
        Client::try_from(config).map_err(|error| format!("cannot use {}: {error}", self.name))
    }
}

fn unreadable(error: &KubeconfigError, file: Option<&Path>) -> String {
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

//! Finds the kubeconfig, and the cluster and the user of one context, by kubectl's rules.

use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::proxy::Proxy;

/// What a context says of a cluster.
pub struct Context {
    pub name: Option<String>,
    pub config: Config,
    pub proxy: Option<Proxy>,
    /// Where the user is defined.
    pub user: Option<UserEntry>,
}

/// An entry of `users` in one file.
#[derive(Clone)]
pub struct UserEntry {
    pub file: PathBuf,
    pub name: String,
}

/// The files of `$KUBECONFIG`.
pub fn listed_files() -> Vec<PathBuf> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    std::env::split_paths(&list).filter(|file| !file.as_os_str().is_empty()).collect()
}

/// Reads `file`, or else those of `$KUBECONFIG` that exist, or else the default one.
pub fn read(file: Option<&Path>) -> Result<Vec<(PathBuf, Kubeconfig)>, String> {
    let mut files = file.map_or_else(listed_files, |file| vec![file.to_owned()]);
    if files.is_empty() {
        files.push(std::env::home_dir().unwrap_or_default().join(".kube/config"));
    }
    // If none exists, the error names the first.
    if files.iter().any(|file| file.exists()) {
        files.retain(|file| file.try_exists().unwrap_or(true));
    }
    files.into_iter().map(|file| read_file(&file).map(|kubeconfig| (file, kubeconfig))).collect()
}

fn read_file(file: &Path) -> Result<Kubeconfig, String> {
    let mut kubeconfig = Kubeconfig::read_from(file).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => {
            format!("cannot read the kubeconfig {}: {cause}", file.display())
        }
        // The parser quotes the lines around its error, which may hold a token.
        KubeconfigError::Parse(_) => format!("{} is not valid as a kubeconfig", file.display()),
        other => format!("cannot read the kubeconfig {}: {other}", file.display()),
    })?;
    // kubectl writes an empty one, which must not hide that of a later file.
    kubeconfig.current_context.take_if(|name| name.is_empty());
    Ok(kubeconfig)
}

/// The context of this name, or the current one. Of two entries with one name, that of the earlier file counts.
pub async fn context(files: &[(PathBuf, Kubeconfig)], name: Option<&str>) -> Result<Context, String> {
    let merged = files.iter().try_fold(Kubeconfig::default(), |all, (_, next)| all.merge(next.clone()));
    let mut merged = merged.map_err(|error| format!("cannot merge the files of $KUBECONFIG: {error}"))?;
    if let ([(file, _)], []) = (files, &*merged.contexts) {
        return Err(format!("{} is not a kubeconfig, or has no context", file.display()));
    }
    let name = name.filter(|name| !name.is_empty()).or(merged.current_context.as_deref());
    let Some(named) = merged.contexts.iter().find(|context| Some(&*context.name) == name).cloned() else {
        let problem =
            name.map_or_else(|| "no current context".to_owned(), |name| format!("no context {name:?}"));
        let known: Vec<_> = merged.contexts.iter().map(|context| &*context.name).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        return Err(format!("the kubeconfig has {problem}; its contexts are: {known}"));
    };
    let (name, context) = (named.name, named.context.unwrap_or_default());
    let cluster = merged.clusters.iter_mut().find(|cluster| cluster.name == context.cluster);
    let proxy_url = cluster.and_then(|named| named.cluster.as_mut()).and_then(|cluster| {
        add_scheme(cluster);
        cluster.proxy_url.clone()
    });
    let unusable = |why: String| format!("cannot use the context {name:?}: {why}");
    let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(merged, &options)
        .await
        .map_err(|error| unusable(error.to_string()))?;
    let variable = |name: &str| std::env::var(name).ok();
    let proxy = Proxy::choose(&config.cluster_url, proxy_url, variable).map_err(unusable)?;
    let user = context.user.and_then(|name| {
        let (file, _) = files.iter().find(|(_, one)| one.auth_infos.iter().any(|user| user.name == name))?;
        Some(UserEntry { file: file.clone(), name })
    });
    Ok(Context { name: Some(name), config, proxy, user })
}

/// A server may be only a host and a port. It then has TLS if the entry says anything about TLS.
fn add_scheme(cluster: &mut kube::config::Cluster) {
    let has_tls = cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify == Some(true);
    if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
        server.insert_str(0, if has_tls { "https://" } else { "http://" });
    }
}

//! Finds the kubeconfig, and the cluster and the user of one context, by kubectl's rules.

use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{self, KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use orkestra_core::json;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::entry;
use super::proxy::Proxy;

/// The documents of the files, in their order.
pub type Documents = Vec<(PathBuf, Value)>;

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
pub fn read(file: Option<&Path>) -> Result<Documents, String> {
    let mut files = file.map_or_else(listed_files, |file| vec![file.to_owned()]);
    if files.is_empty() {
        files.push(std::env::home_dir().unwrap_or_default().join(".kube/config"));
    }
    // If none exists, the error names the first.
    if files.iter().any(|file| file.exists()) {
        files.retain(|file| file.try_exists().unwrap_or(true));
    }
    let mut documents = Vec::new();
    for file in files {
        documents.extend(read_file(&file)?.into_iter().map(|document| (file.clone(), document)));
    }
    Ok(documents)
}

/// The documents of one file, as they are written.
pub fn read_file(file: &Path) -> Result<Vec<Value>, String> {
    let bytes = std::fs::read(file)
        .map_err(|cause| format!("cannot read the kubeconfig {}: {cause}", file.display()))?;
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let documents = serde_saphyr::from_multiple_with_options(&encoding_rs::UTF_8.decode(&bytes).0, options);
    // The parser quotes the lines around its error, which may hold a token.
    let documents: Vec<Value> = documents.map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
        format!(
            "{} is not valid as a kubeconfig: its YAML is wrong{}",
            file.display(),
            place.unwrap_or_default()
        )
    })?;
    match documents.iter().all(Value::is_object) {
        true => Ok(documents),
        false => Err(format!("{} is not a kubeconfig", file.display())),
    }
}

/// The context of this name, or the current one. Only the entries that it uses need to be valid.
pub async fn context(documents: &Documents, name: Option<&str>) -> Result<Context, String> {
    let current = documents.iter().map(|(_, document)| text(&document["current-context"]));
    let name = name.map(str::to_owned).into_iter().chain(current).find(|name| !name.is_empty());
    let found =
        name.as_deref().map(|name| find::<config::Context>(documents, "context", name)).transpose()?;
    let (Some(name), Some((_, context))) = (name.clone(), found.flatten()) else {
        return Err(no_context(documents, name));
    };
    let unusable = |why: String| format!("cannot use the context {name:?}: {why}");
    let (_, mut cluster) = find::<config::Cluster>(documents, "cluster", &context.cluster)?
        .ok_or_else(|| unusable(format!("the kubeconfig has no cluster {:?}", context.cluster)))?;
    complete_server(&mut cluster);
    // Without one, kube would parse the environment's proxy, by other rules.
    let proxy_url = cluster.proxy_url.replace("http://unused".into());
    let user_name = context.user.clone().unwrap_or_default();
    let (file, auth_info) = find(documents, "user", &user_name)?.unzip();
    let chosen = Kubeconfig {
        current_context: Some(name.clone()),
        clusters: vec![NamedCluster {
            name: context.cluster.clone(),
            cluster: Some(cluster),
            ..Default::default()
        }],
        auth_infos: vec![NamedAuthInfo { name: user_name.clone(), auth_info, ..Default::default() }],
        contexts: vec![NamedContext { name: name.clone(), context: Some(context), ..Default::default() }],
        ..Kubeconfig::default()
    };
    let config = Config::from_custom_kubeconfig(chosen, &KubeConfigOptions::default()).await;
    let config = config.map_err(|error| unusable(error.to_string()))?;
    let variable = |name: &str| std::env::var(name).ok();
    let proxy = Proxy::choose(&config.cluster_url, proxy_url, variable).map_err(unusable)?;
    let user = file.map(|file| UserEntry { file: file.to_owned(), name: user_name });
    Ok(Context { name: Some(name), config, proxy, user })
}

/// The first `cluster`, `user` or `context` of this name, and its file.
fn find<'a, T: DeserializeOwned>(
    documents: &'a Documents,
    kind: &str,
    name: &str,
) -> Result<Option<(&'a Path, T)>, String> {
    let Some((file, named)) = listed(documents, kind).find(|(_, named)| text(&named["name"]) == name) else {
        return Ok(None);
    };
    let wrong = |what: &str| format!("{}: the {kind} {name:?} {what}", file.display());
    if !named[kind].is_object() && !named[kind].is_null() {
        return Err(wrong("is not a map"));
    }
    let entry = entry::parse(&named[kind], file.parent().unwrap_or(file));
    entry.map(|entry| Some((file, entry))).map_err(|field| match field.as_str() {
        "." => wrong("is incomplete"),
        _ => wrong(&format!("has a wrong value at `{field}`")),
    })
}

fn listed<'a>(documents: &'a Documents, kind: &str) -> impl Iterator<Item = (&'a Path, &'a Value)> {
    documents.iter().flat_map(move |(file, document)| {
        json::items(&document[format!("{kind}s")]).iter().map(|named| (file.as_path(), named))
    })
}

/// A name may be written as a number.
fn text(name: &Value) -> String {
    name.as_number().map_or_else(|| name.as_str().unwrap_or_default().to_owned(), ToString::to_string)
}

fn no_context(documents: &Documents, name: Option<String>) -> String {
    let known: Vec<_> = listed(documents, "context").map(|(_, named)| text(&named["name"])).collect();
    let problem = name.map_or_else(|| "no current context".to_owned(), |name| format!("no context {name:?}"));
    match (&documents[..], &known[..]) {
        ([(file, _)], []) => format!("{} is not a kubeconfig, or has no context", file.display()),
        (_, []) => "the kubeconfig has no context".to_owned(),
        _ => format!("the kubeconfig has {problem}; its contexts are: {}", known.join(", ")),
    }
}

/// A server may be only a host and a port. It then has TLS if the entry says anything about TLS. A password in
/// its URL is taken out, since messages show the URL.
fn complete_server(cluster: &mut config::Cluster) {
    let has_tls = cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify == Some(true);
    if let Some(server) = &mut cluster.server {
        let (scheme, rest) =
            server.split_once("://").unwrap_or((if has_tls { "https" } else { "http" }, server));
        let login = rest.split('/').next().and_then(|authority| authority.rfind('@'));
        *server = format!("{scheme}://{}", &rest[login.map_or(0, |at| at + 1)..]);
    }
}

//! How clients reach the control plane: kubeconfig text, its file, and a kubectl line.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Error;
use crate::credentials::{Authority, Identity};
use crate::files::try_lock;
use crate::supervisor::LockedFiles;

const CONTEXT: &str = "orkestra-dev";
/// A control plane that was just killed keeps its lock until its files are removed.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// A kubeconfig that needs no other file.
pub fn text(server: SocketAddr, authority: &Authority, identity: &Identity) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": CONTEXT,
        "contexts": [{
            "name": CONTEXT,
            "context": {"cluster": CONTEXT, "user": CONTEXT, "namespace": "default"},
        }],
        "clusters": [{"name": CONTEXT, "cluster": {
            "server": format!("https://{server}"),
            "certificate-authority-data": BASE64_STANDARD.encode(authority.pem()),
        }}],
        "users": [{"name": CONTEXT, "user": user(identity)}],
    });
    format!("{config:#}\n")
}

/// The same as a client's settings. Loading [`text`] instead would pick up `HTTPS_PROXY`.
pub fn config(server: SocketAddr, authority: &Authority, identity: &Identity) -> Result<kube::Config, Error> {
    let url = format!("https://{server}").parse::<http::Uri>();
    let mut config = kube::Config::new(url.map_err(|cause| Error::Credentials(cause.to_string()))?);
    config.root_cert = Some(vec![authority.der()]);
    config.auth_info =
        serde_json::from_value(user(identity)).map_err(|cause| Error::Credentials(cause.to_string()))?;
    Ok(config)
}

fn user(identity: &Identity) -> Value {
    json!({
        "client-certificate-data": BASE64_STANDARD.encode(&identity.certificate),
        "client-key-data": BASE64_STANDARD.encode(&identity.key),
    })
}

/// Locks the kubeconfig at `path` against other control planes, and makes its folder.
pub async fn lock(path: &Path) -> Result<LockedFiles, Error> {
    let file = std::path::absolute(path).map_err(Error::at("write", path))?;
    if file.is_dir() {
        return Err(Error::at("write", path)(io::ErrorKind::IsADirectory.into()));
    }
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder).map_err(Error::at("make the folder", folder))?;
    }
    // kubectl takes `.lock` for itself when it edits a kubeconfig.
    let lock_path = file.with_added_extension("in-use");
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        if let Some(lock) = try_lock(&lock_path).map_err(Error::at("lock", &lock_path))? {
            return Ok(LockedFiles { files: vec![file, lock_path], lock });
        }
        if Instant::now() > deadline {
            return Err(Error::KubeconfigInUse(path.to_owned()));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// The start of a kubectl command, fit to paste into a shell.
pub fn kubectl_line(kubectl: &Path, kubeconfig: &Path) -> String {
    format!("{} --kubeconfig {}", quote(kubectl), quote(kubeconfig))
}

fn quote(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)) {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kubectl_line_is_quoted_only_where_needed() {
        for (kubectl, kubeconfig, line) in [
            ("kubectl", ".orkestra/kubeconfig", "kubectl --kubeconfig .orkestra/kubeconfig"),
            ("/a b/kubectl", "$it's", r"'/a b/kubectl' --kubeconfig '$it'\''s'"),
        ] {
            assert_eq!(kubectl_line(kubectl.as_ref(), kubeconfig.as_ref()), line);
        }
    }
}

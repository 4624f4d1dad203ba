//! How clients are told about the control plane: kubeconfig text, its file, and a kubectl line.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Error;
use crate::credentials::{Authority, Identity};
use crate::supervisor::Claim;

const CONTEXT: &str = "orkestra-dev";
/// A control plane that was just killed holds its claim until its files are removed.
const CLAIM_PATIENCE: Duration = Duration::from_secs(2);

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

/// Takes the sole right to write the kubeconfig at `path`, and makes its folder.
pub async fn claim(path: &Path) -> Result<Claim, Error> {
    let file = std::path::absolute(path).map_err(Error::at("write", path))?;
    if file.is_dir() {
        return Err(Error::at("write", path)(io::ErrorKind::IsADirectory.into()));
    }
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder).map_err(Error::at("make the folder", folder))?;
    }
    // kubectl takes `.lock` for itself when it edits a kubeconfig.
    let lock_path = file.with_added_extension("in-use");
    let deadline = Instant::now() + CLAIM_PATIENCE;
    loop {
        if let Some(lock) = try_lock(&lock_path).map_err(Error::at("lock", &lock_path))? {
            return Ok(Claim { files: vec![file, lock_path], lock });
        }
        if Instant::now() > deadline {
            return Err(Error::KubeconfigInUse(path.to_owned()));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Locks the file at `path`, making it if need be, unless someone else holds it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().create(true).append(true).open(path)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(cause)) => return Err(cause),
    }
    // The last holder may have removed the file between our open and our lock.
    let locked = file.metadata()?.ino();
    Ok(fs::metadata(path).is_ok_and(|current| current.ino() == locked).then_some(file))
}

/// Puts a file that only this user can read at `path`, whole or not at all.
pub fn write_private(path: &Path, text: &str) -> Result<(), Error> {
    let write = || {
        let path = std::path::absolute(path)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(text.as_bytes())?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(Error::at("write", path))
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

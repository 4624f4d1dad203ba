//! Installs the programs from conda-forge with whichever installer the user has.

use std::path::PathBuf;
use std::process::Command;

use tracing::info;

use super::cache::Cache;
use super::executables::executable;
use crate::Error;

/// The name of this source's entry in the cache.
pub const ENTRY: &str = "conda-forge-1.34";
const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
const PACKAGES: [&str; 3] = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd>=3.4.16,<4"];

/// Fills [`ENTRY`] using the first installer on `path`, and returns that installer's name.
pub async fn install(path: &[PathBuf], cache: &Cache) -> Result<&'static str, Error> {
    let (name, program) = INSTALLERS
        .into_iter()
        .find_map(|name| Some((name, executable(path, name)?)))
        .ok_or_else(|| Error::Install("none of micromamba, mamba and conda is on PATH".into()))?;
    info!("Installing etcd and Kubernetes from conda-forge with {name}; this happens once");
    let staging = cache.staging()?;
    // Go programs contain no path to their prefix, so it can be moved afterwards.
    let prefix = staging.folder().join("prefix");
    let mut command = Command::new(program);
    command
        .args(["create", "--yes", "--quiet", "--prefix"])
        .arg(&prefix)
        .args(["--override-channels", "-c", "conda-forge"])
        .args(PACKAGES);
    staging.spawn(name, command)?;
    let exit = staging.exit().await;
    if !exit.status.success() {
        return Err(exit.into());
    }
    cache.publish(&prefix, ENTRY)?;
    Ok(name)
}

//! Downloads the official envtest release, checked against the SHA-512 in its published index.

use std::collections::HashMap;
use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use flate2::read::GzDecoder;
use serde::Deserialize;
use tracing::info;

use super::cache::Cache;
use super::download;
use super::executables::{API_SERVER, ETCD, KUBECTL};
use crate::Error;

/// The release that is downloaded.
pub const VERSION: &str = "v1.34.1";
/// The name of this source's entry in the cache.
pub const ENTRY: &str = "envtest-1.34";
/// The list of releases and their checksums, which `setup-envtest` reads too.
pub const INDEX: &str =
    "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

#[derive(Deserialize)]
struct Index {
    releases: HashMap<String, HashMap<String, Archive>>,
}

#[derive(Deserialize)]
struct Archive {
    hash: String,
    #[serde(rename = "selfLink")]
    url: String,
}

/// Fills [`ENTRY`] from the release that the index at the URL `index` lists.
pub async fn install(index: &str, cache: &Cache) -> Result<(), Error> {
    info!("Downloading etcd and Kubernetes from the envtest release {VERSION}; this happens once");
    let staging = cache.staging()?;
    let prefix = staging.folder().join("prefix");
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin).map_err(Error::at("make the folder", &bin))?;
    let Archive { url, hash } = look_up(index).await?;
    let file = staging.folder().join(archive_name());
    let found = download::file(&url, &file).await.map_err(Error::doing(format!("download {url}")))?;
    if !found.eq_ignore_ascii_case(&hash) {
        return Err(Error::Install(format!("{url} fails its checksum: the SHA-512 is {found}, not {hash}")));
    }
    let unpacked = tokio::task::spawn_blocking(move || unpack(&file, &bin)).await;
    unpacked.unwrap_or_else(|cause| Err(cause.into())).map_err(Error::doing("unpack the release"))?;
    cache.publish(&prefix, ENTRY)
}

/// The name of this platform's archive, with Go's names for the system and the architecture.
pub fn archive_name() -> String {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    format!("envtest-{VERSION}-{os}-{arch}.tar.gz")
}

async fn look_up(url: &str) -> Result<Archive, Error> {
    let text = download::text(url).await.map_err(Error::doing(format!("download {url}")))?;
    let mut index: Index = serde_saphyr::from_str(&text)
        .map_err(|cause| Error::Install(format!("{url} is not a list of releases: {cause}")))?;
    let name = archive_name();
    let archive = index.releases.get_mut(VERSION).and_then(|release| release.remove(&name));
    archive.ok_or_else(|| Error::Install(format!("{url} lists no {name}")))
}

/// Takes only the regular files that we know by name, so no path in the archive is ever followed.
fn unpack(archive: &Path, bin: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(File::open(archive)?)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?;
        let name = [ETCD, API_SERVER, KUBECTL].into_iter().find(|name| path.ends_with(name));
        if let Some(name) = name.filter(|_| entry.header().entry_type().is_file()) {
            let mut file = File::options().write(true).create_new(true).mode(0o755).open(bin.join(name))?;
            io::copy(&mut entry, &mut file)?;
            file.sync_all()?;
        }
    }
    Ok(())
}

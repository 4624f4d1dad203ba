//! Downloads the official envtest release, checked against the SHA-512 in its published index.

use std::collections::HashMap;
use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use flate2::read::GzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Deserialize;
use sha2::{Digest, Sha512};
use tracing::info;
use ureq::tls::{RootCerts, TlsConfig};

use super::{API_SERVER, Cache, ETCD, KUBECTL};
use crate::Error;

/// The release that is downloaded.
pub const VERSION: &str = "v1.34.1";
/// The name of this source's entry in the cache.
pub const ENTRY: &str = "envtest-1.34";
/// The list of releases and their checksums, which `setup-envtest` reads too.
pub const INDEX: &str =
    "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

const PATIENCE: Duration = Duration::from_secs(30);
/// Many times the size of a release; it only stops an endless reply from filling the disk.
const MAX_BYTES: u64 = 1 << 30;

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
    let (index, file) = (index.to_owned(), staging.folder().join(archive_name()));
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // Not `spawn_blocking`: a stalled download would hold up the runtime's shutdown.
    std::thread::Builder::new()
        .spawn(move || {
            let result = look_up(&index)
                .and_then(|archive| download(&archive, &file, || sender.is_closed()))
                .and_then(|()| unpack(&file, &bin).map_err(Error::doing("unpack the release")));
            let _ = sender.send(result);
        })
        .map_err(Error::doing("start the download"))?;
    receiver.await.map_err(|_| Error::Install("the download broke off".into()))??;
    cache.publish(&prefix, ENTRY)
}

/// The name of this platform's archive, in Go's words.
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

fn look_up(url: &str) -> Result<Archive, Error> {
    let text = get(url)
        .and_then(|mut body| body.read_to_string().map_err(ureq::Error::into_io))
        .map_err(Error::doing(format!("download {url}")))?;
    let mut index: Index = serde_saphyr::from_str(&text)
        .map_err(|cause| Error::Install(format!("{url} is not a list of releases: {cause}")))?;
    let name = archive_name();
    let archive = index.releases.get_mut(VERSION).and_then(|release| release.remove(&name));
    archive.ok_or_else(|| Error::Install(format!("{url} lists no {name}")))
}

fn download(archive: &Archive, to: &Path, cancelled: impl Fn() -> bool) -> Result<(), Error> {
    let Archive { url, hash } = archive;
    let fetch = || {
        let body = get(&archive.url)?;
        let bar = progress_bar(body.content_length());
        let mut reader = bar.wrap_read(body.into_reader().take(MAX_BYTES));
        let (mut file, mut digest) = (File::create(to)?, Sha512::new());
        let mut buffer = vec![0; 1 << 16];
        while !cancelled() {
            let count = reader.read(&mut buffer)?;
            if count == 0 {
                return Ok(format!("{:x}", digest.finalize()));
            }
            digest.update(&buffer[..count]);
            file.write_all(&buffer[..count])?;
        }
        Err(io::ErrorKind::Interrupted.into())
    };
    let found = fetch().map_err(Error::doing(format!("download {url}")))?;
    if found.eq_ignore_ascii_case(hash) {
        return Ok(());
    }
    Err(Error::Install(format!("{url} fails its checksum: the SHA-512 is {found}, not {hash}")))
}

/// Drawn on standard error, and only if that is a terminal.
fn progress_bar(length: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {bytes} of {total_bytes}, {eta} left");
    length
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

fn get(url: &str) -> io::Result<ureq::Body> {
    let uri: http::Uri = url.parse().map_err(io::Error::other)?;
    let host = uri.host().and_then(|host| host.parse::<IpAddr>().ok());
    #[allow(deprecated, reason = "kube uses ring too, and a second library is slow to build")]
    let cryptography = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(cryptography.into())
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(PATIENCE));
    let config = match host {
        Some(address) if address.is_loopback() => config.proxy(None),
        _ => config.https_only(true),
    };
    let reply = config.build().new_agent().get(uri).call().map_err(ureq::Error::into_io)?;
    Ok(reply.into_body())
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

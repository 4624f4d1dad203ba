//! The order of the sources, and installation from a scripted installer and a local server.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha512};
use tempfile::TempDir;

use super::*;

const ALL: [&str; 3] = [ETCD, API_SERVER, KUBECTL];

/// A machine with nothing installed, whose release index is on a local server.
struct Machine {
    root: TempDir,
    locator: Locator,
    downloads: Arc<AtomicUsize>,
}

impl Machine {
    /// The index gives the checksum of `listed`; the server sends `sent` and promises `length`.
    fn serving(listed: &[u8], sent: &[u8], length: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let index = format!(
            "releases:\n  {}:\n    {}:\n      hash: {:x}\n      selfLink: {url}/archive\n",
            envtest::VERSION,
            envtest::archive_name(),
            Sha512::digest(listed),
        );
        let downloads = Arc::new(AtomicUsize::new(0));
        let (count, sent) = (downloads.clone(), sent.to_vec());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: String = lines.take_while(|line| !line.is_empty()).collect();
                let (body, length) = if request.starts_with("GET /archive") {
                    count.fetch_add(1, Ordering::SeqCst);
                    (sent.as_slice(), length)
                } else {
                    (index.as_bytes(), index.len())
                };
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n").unwrap();
                stream.write_all(body).unwrap();
            }
        });
        let root = tempfile::tempdir().unwrap();
        let locator = Locator {
            assets: None,
            path: vec![root.path().join("path")],
            cache: Some(Cache::new(root.path().join("cache"))),
            envtest_index: format!("{url}/index"),
        };
        Self { root, locator, downloads }
    }

    fn new() -> Self {
        let archive = archive(&ALL);
        Self::serving(&archive, &archive, archive.len())
    }

    fn put(&self, folder: &str, names: &[&str], script: &str) {
        let folder = self.root.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        for name in names {
            // Written by a child: a file that a forking thread inherits open cannot be run.
            let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
            let mut shell = std::process::Command::new("/bin/sh");
            assert!(shell.args(["-c", write]).arg(folder.join(name)).arg(script).status().unwrap().success());
        }
    }

    async fn source(&self) -> Source {
        self.locator.find().await.unwrap().source
    }

    async fn error(&self) -> String {
        self.locator.find().await.unwrap_err().to_string()
    }
}

/// A release with the named programs, after a link that bears a program's name and a stray file.
fn archive(names: &[&str]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut link = tar::Header::new_gnu();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    tar.append_link(&mut link, "etcd", "../elsewhere").unwrap();
    for name in ["stray"].iter().chain(names) {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        tar.append_data(&mut header, format!("controller-tools/envtest/{name}"), name.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn listing(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn each_source_is_preferred_to_the_next() {
    let mut machine = Machine::new();
    assert_eq!(machine.source().await, Source::Envtest);
    machine.put("path", &[ETCD], "");
    assert!(matches!(machine.source().await, Source::Cache(_)));
    machine.put("path", &ALL, "");
    assert_eq!(machine.source().await, Source::Path);

    let assets = machine.root.path().join("assets");
    machine.locator.assets = Some(assets.clone());
    machine.put("assets", &[ETCD], "");
    assert!(machine.error().await.contains("has no executable kube-apiserver"));
    machine.put("assets", &[API_SERVER], "");
    let programs = machine.locator.find().await.unwrap();
    assert_eq!((programs.source, programs.kubectl), (Source::Assets(assets), KUBECTL.into()));
}

#[test]
fn the_cache_follows_the_environment() {
    for (variables, root) in [
        (["/own", "/xdg", "/home"], "/own"),
        (["", "/xdg", "/home"], "/xdg/orkestra"),
        (["", "", "/home"], "/home/.cache/orkestra"),
    ] {
        let names = ["ORKESTRA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"];
        let locator =
            Locator::from_variables(|name| Some(variables[names.iter().position(|n| *n == name)?].into()));
        assert_eq!(locator.cache.unwrap().bin("entry").ancestors().nth(2), Some(Path::new(root)));
    }
}

#[tokio::test]
async fn concurrent_starts_download_once_and_unpack_only_the_programs() {
    let machine = Machine::new();
    let (first, second) = tokio::join!(machine.locator.find(), machine.locator.find());
    let (first, second) = (first.unwrap(), second.unwrap());
    assert_eq!(first.etcd, second.etcd);
    assert_eq!(machine.downloads.load(Ordering::SeqCst), 1);
    assert_eq!(listing(first.etcd.parent().unwrap()), ALL);
    assert!(!first.etcd.is_symlink());
    assert_eq!(fs::read_to_string(first.kubectl).unwrap(), KUBECTL);
    assert_eq!(first.controller_manager, None);
}

#[tokio::test]
async fn a_bad_download_names_both_causes_and_leaves_nothing() {
    let good = archive(&ALL);
    let half = &good[..good.len() / 2];
    for (machine, cause) in [
        (Machine::serving(b"other", &good, good.len()), "fails its checksum"),
        (Machine::serving(&good, half, half.len()), "fails its checksum"),
        (Machine::serving(&good, half, good.len()), "cannot download"),
        (Machine::serving(b"text", b"text", 4), "cannot unpack"),
    ] {
        machine.put("path", &["conda"], "echo no such package; exit 1");
        let error = machine.error().await;
        assert!(error.contains(cause) && error.contains("no such package"), "{error}");
        assert_eq!(listing(&machine.root.path().join("cache")), ["install.lock"]);
    }
}

#[tokio::test]
async fn a_server_that_speaks_no_tls_is_an_error() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut machine = Machine::new();
    machine.locator.envtest_index = format!("https://{}/index", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"HTTP/1.1 400 No\r\n\r\n"));
    let error = machine.error().await;
    assert!(error.contains("cannot download https://"), "{error}");
}

#[tokio::test]
async fn an_installer_comes_before_the_download_unless_it_fails() {
    let working = r#"mkdir -p "$5/bin"; cd "$5/bin"; touch etcd kube-apiserver kubectl; chmod +x *"#;
    for (script, source) in [(working, Source::Conda("mamba")), ("exit 1", Source::Envtest)] {
        let machine = Machine::new();
        machine.put("path", &["mamba"], script);
        assert_eq!(machine.source().await, source);
        assert!(matches!(machine.source().await, Source::Cache(_)));
    }
}

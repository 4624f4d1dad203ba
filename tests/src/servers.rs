//! Real servers on loopback: an OCI registry, and Prometheus.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::tools::debian_server;
use crate::{KillOnDrop, Served, eventually, until};

/// A server that has chosen its own port. It is killed when dropped.
pub struct Server {
    /// Such as `127.0.0.1:4000`.
    pub address: String,
    _process: KillOnDrop,
    folder: TempDir,
}

impl Server {
    /// Debian's `docker-registry`. With `has_password`, it lets in only `ada` with `hunter2`.
    pub fn registry(has_password: bool) -> Self {
        const HTPASSWD: &str = "ada:$2b$04$emN7pzRJIO/PxZK5jzhq6uEJsPi3l0QmmXh1UhbRktB55f0F3MYNy\n";
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": "data"}, "delete": {"enabled": true}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if has_password {
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": "htpasswd"}});
        }
        let files = [("config.json", &*config.to_string()), ("htpasswd", HTPASSWD)];
        Self::start(debian_server("docker-registry").args(["serve", "config.json"]), &files, "listening on ")
    }

    /// Prometheus, which scrapes `/metrics` at this address five times a second.
    pub fn prometheus(target: &str) -> Self {
        let scrape = json!({"job_name": "test", "scrape_interval": "200ms", "static_configs": [{"targets": [target]}]});
        let config = json!({"scrape_configs": [scrape]}).to_string();
        let arguments =
            ["--config.file=config.json", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"];
        let server = Self::start(
            debian_server("prometheus").args(arguments),
            &[("config.json", &config)],
            "Listening on",
        );
        let up = format!("http://{}/api/v1/query?query=up==1", server.address);
        until("the first scrape", || {
            Served::get(&up, &[], None).is_ok_and(|reply| reply.json()["data"]["result"][0].is_object())
        });
        server
    }

    /// `announcement` is on the line of the log that has the address.
    fn start(command: &mut Command, files: &[(&str, &str)], announcement: &str) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder can be made");
        for (name, text) in files {
            fs::write(folder.path().join(name), text).expect("the file can be written");
        }
        let log = File::create(folder.path().join("log")).expect("the log can be made");
        command
            .current_dir(folder.path())
            .env("NO_PROXY", "127.0.0.1")
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        let process = KillOnDrop(command.stderr(log).spawn().expect("the server starts"));
        let mut server = Self { address: String::new(), _process: process, folder };
        server.address = eventually("the server to listen", || {
            let log = server.log();
            let port = |line: &str| {
                let (port, _) =
                    line.split_once("127.0.0.1:")?.1.split_once(|next: char| !next.is_ascii_digit())?;
                Some(format!("127.0.0.1:{port}"))
            };
            log.split_inclusive('\n')
                .filter(|line| line.contains(announcement))
                .find_map(port)
                .ok_or(log.clone())
        });
        server
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// Where a registry keeps the blob with this digest.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.folder.path().join(format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }
}

//! A real mail server on loopback.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use orkestra_tests::{Served, Value, eventually, folder_with, from_conda_forge, json, repository};
use tempfile::TempDir;

use super::text;

pub const USERNAME: &str = "postmaster7";
pub const PASSWORD: &str = "Tr0ub4dor&3";
/// The flag with which it takes a password without TLS.
pub const IN_THE_CLEAR: &str = "--smtp-auth-allow-insecure";
/// The flags with which it has a certificate.
pub const TLS: [&str; 2] = ["--smtp-tls-cert=server.crt", "--smtp-tls-key=server.key"];

/// The flags with which its API has that certificate.
pub const HTTPS: [&str; 2] = ["--ui-tls-cert=server.crt", "--ui-tls-key=server.key"];

/// It takes only [`USERNAME`] and [`PASSWORD`], and stops when it is dropped.
pub struct Mailpit {
    process: Child,
    smtp_port: u16,
    /// The URL below which its API lies.
    pub api: String,
    /// Who has signed its certificate, as PEM.
    pub authority: String,
    folder: TempDir,
}

impl Mailpit {
    pub fn start(flags: &[&str]) -> Self {
        let program = program();
        // Another test may take a port before it does.
        eventually("mailpit to start", || {
            let mut mailpit = Self::spawn(&program, flags);
            let is_up = eventually("mailpit to listen or end", || {
                let log = mailpit.log();
                let has_started = log.contains("[smtpd] starting") && log.contains("[http] accessible");
                let answers = has_started && mailpit.get("/info").is_ok();
                let has_ended = mailpit.process.try_wait().unwrap().is_some();
                if answers || has_ended { Ok(!has_ended) } else { Err(log) }
            });
            if is_up { Ok(mailpit) } else { Err(mailpit.log()) }
        })
    }

    fn spawn(program: &Path, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let authority = write_certificate(folder.path());
        fs::write(folder.path().join("users"), format!("{USERNAME}:{PASSWORD}\n")).unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [smtp, http] = listeners.map(|listener| listener.local_addr().unwrap());
        let process = Command::new(program)
            .args([format!("--smtp={smtp}"), format!("--listen={http}")])
            .args(["--database=mail.db", "--log-file=log", "--smtp-auth-file=users"])
            .args(["--disable-version-check", "--smtp-disable-rdns", "--smtp-strict-rfc-headers"])
            .args(flags)
            .current_dir(&folder)
            .env_clear()
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let scheme = if flags.contains(&HTTPS[0]) { "https" } else { "http" };
        Self { process, smtp_port: smtp.port(), api: format!("{scheme}://{http}/api/v1"), authority, folder }
    }

    fn get(&self, path: &str) -> Result<Served, String> {
        Served::get(&format!("{}{path}", self.api), &[], Some(&self.authority))
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// The content of a Secret that leads to it.
    pub fn secret(&self) -> Value {
        json!({"host": "127.0.0.1", "port": self.smtp_port.to_string(), "username": USERNAME, "password": PASSWORD})
    }

    /// Waits for exactly so many emails, and returns them, the oldest first, each with its `Headers`.
    #[track_caller]
    pub fn emails(&self, count: usize) -> Vec<Value> {
        let get = |path: &str| self.get(path).unwrap().json();
        let listed = eventually(&format!("{count} emails"), || {
            let listed = get("/messages")["messages"].as_array().cloned().unwrap_or_default();
            if listed.len() == count { Ok(listed) } else { Err(format!("{listed:?}")) }
        });
        let whole = |summary: &Value| {
            let path = format!("/message/{}", text(&summary["ID"]));
            let mut email = get(&path);
            email["Headers"] = get(&format!("{path}/headers"));
            email
        };
        listed.iter().rev().map(whole).collect()
    }
}

impl Drop for Mailpit {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// For 127.0.0.1. Returns its authority.
fn write_certificate(folder: &Path) -> String {
    let [own_key, key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "mail authority");
    let authority = rcgen::CertifiedIssuer::self_signed(authority, own_key).unwrap();
    let server = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority);
    fs::write(folder.join("server.crt"), server.unwrap().pem()).unwrap();
    fs::write(folder.join("server.key"), key.serialize_pem()).unwrap();
    authority.pem()
}

/// The one on `PATH`, or else conda-forge's, fetched once.
fn program() -> PathBuf {
    let fetched = || {
        let tools = repository().join("target/tools");
        fs::create_dir_all(&tools).unwrap();
        let lock = fs::File::create(tools.join("mailpit.lock")).unwrap();
        lock.lock().unwrap();
        let (prefix, mark) = (tools.join("mailpit"), tools.join("mailpit/complete"));
        if !mark.exists() {
            let _ = fs::remove_dir_all(&prefix);
            from_conda_forge("mailpit", &prefix);
            fs::write(mark, "").unwrap();
        }
        prefix.join("bin")
    };
    folder_with("mailpit", []).unwrap_or_else(fetched).join("mailpit")
}

//! Whether to serve TLS, and with which certificate. One that is given may be replaced on disk.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::self_signed::SelfSigned;

/// The files are read again at a handshake, but no more often than this.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// What the command line asks for.
#[derive(Clone, Copy)]
pub enum Tls<'a> {
    /// A self-signed certificate, unless the address is on loopback.
    Automatic,
    Given {
        certificate: &'a Path,
        key: &'a Path,
    },
    Off,
}

#[derive(Debug)]
struct Files {
    certificate: PathBuf,
    key: PathBuf,
}

#[derive(Debug)]
struct Rotating {
    files: Files,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    current: Arc<CertifiedKey>,
    read_at: Instant,
    failure: Option<String>,
}

/// The TLS acceptor, or `None` for plain HTTP.
pub fn acceptor(tls: Tls<'_>, address: IpAddr) -> Result<Option<TlsAcceptor>, String> {
    let resolver: Arc<dyn ResolvesServerCert> = match tls {
        Tls::Given { certificate, key } => {
            let files = Files { certificate: certificate.to_owned(), key: key.to_owned() };
            let state = Mutex::new(State { current: files.read()?, read_at: Instant::now(), failure: None });
            Arc::new(Rotating { files, state })
        }
        Tls::Automatic | Tls::Off if address.to_canonical().is_loopback() => return Ok(None),
        Tls::Automatic => Arc::new(SelfSigned::new(address)?),
        Tls::Off => {
            tracing::warn!(
                "Serving plain HTTP beyond loopback: something else must encrypt the callers' tokens"
            );
            return Ok(None);
        }
    };
    acceptor_for(resolver).map(Some)
}

pub fn acceptor_for(resolver: Arc<dyn ResolvesServerCert>) -> Result<TlsAcceptor, String> {
    let builder = ServerConfig::builder_with_provider(Arc::new(crate::cryptography::provider()));
    let builder = builder.with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| format!("cannot set up TLS: {error}"))?;
    Ok(Arc::new(builder.with_no_client_auth().with_cert_resolver(resolver)).into())
}

/// Reads a certificate and its key, each given as a name and PEM. No error quotes them, since one is a key.
pub fn key_pair(certificate: (&str, &[u8]), key: (&str, &[u8])) -> Result<Arc<CertifiedKey>, String> {
    let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(certificate.1).map(Result::ok).collect();
    let chain = chain.filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| format!("{} holds no PEM certificate", certificate.0))?;
    let private =
        PrivateKeyDer::from_pem_slice(key.1).map_err(|_| format!("{} holds no PEM private key", key.0))?;
    CertifiedKey::from_der(chain, private, &crate::cryptography::provider())
        .map(Arc::new)
        .map_err(|error| format!("cannot use {} as the key of {}: {error}", key.0, certificate.0))
}

impl Files {
    fn read(&self) -> Result<Arc<CertifiedKey>, String> {
        let read = |path: &Path| {
            std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        };
        let (certificate, key) = (read(&self.certificate)?, read(&self.key)?);
        key_pair((&self.certificate.to_string_lossy(), &certificate), (&self.key.to_string_lossy(), &key))
    }
}

impl ResolvesServerCert for Rotating {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut state = self.state.lock();
        if state.read_at.elapsed() > FRESH_FOR {
            let read = self.files.read();
            match &read {
                Ok(read) if read.cert == state.current.cert => {}
                Ok(read) => {
                    tracing::info!("Serving the new certificate in {}", self.files.certificate.display());
                    state.current = read.clone();
                }
                Err(failure) if state.failure.as_ref() == Some(failure) => {}
                Err(failure) => tracing::warn!("The last good certificate stays in use: {failure}"),
            }
            (state.read_at, state.failure) = (Instant::now(), read.err());
        }
        Some(state.current.clone())
    }
}

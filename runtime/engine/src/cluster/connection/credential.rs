//! What proves a user to the API server: a token or a client certificate.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::AuthInfo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{Error, InconsistentKeys};
use secrecy::ExposeSecret;

/// A token, a client certificate, both or neither.
#[derive(Clone, Default)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<Arc<CertifiedKey>>,
    /// When the server stops accepting it, if that is known.
    pub expires: Option<Timestamp>,
}

impl Credential {
    /// The token, the password and the certificate that a user's entry holds, or names the files of.
    pub fn of_entry(user: &AuthInfo) -> Result<Self, String> {
        let stored = (user.token_file.as_deref().filter(|file| !file.is_empty())).map(|file| {
            std::fs::read_to_string(file).map_err(|error| format!("cannot read {file}: {error}"))
        });
        let written =
            user.token.as_ref().map(|token| token.expose_secret()).filter(|token| !token.is_empty());
        let authorization = match (stored, written, user.username.as_deref().zip(user.password.as_ref())) {
            (Some(Ok(token)), ..) => Some(bearer(&token)?),
            (_, Some(token), _) => Some(bearer(token)?),
            (Some(Err(error)), ..) => return Err(error),
            (.., Some((name, password))) => Some(basic(name, password.expose_secret())?),
            _ => None,
        };
        let key = user.client_key_data.as_ref().map(|data| data.expose_secret());
        let certificate = match (
            pem(
                "client-certificate",
                user.client_certificate_data.as_deref(),
                user.client_certificate.as_deref(),
            )?,
            pem("client-key", key, user.client_key.as_deref())?,
        ) {
            (Some(chain), Some(key)) => Some(certified_key(&chain, &key)?),
            (Some(_), None) => return Err("the user has a client-certificate, but no client-key".into()),
            (None, _) => None,
        };
        Ok(Self { authorization, certificate, expires: None })
    }
}

/// The header for a token. A file or a plugin often ends one with a line break.
pub fn bearer(token: &str) -> Result<HeaderValue, String> {
    sensitive(&format!("Bearer {}", token.trim()))
}

/// The header for a user name and a password.
pub fn basic(name: &str, password: &str) -> Result<HeaderValue, String> {
    sensitive(&format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
}

fn sensitive(text: &str) -> Result<HeaderValue, String> {
    let mut header = HeaderValue::from_str(text).map_err(|_| "the token has a control character")?;
    header.set_sensitive(true);
    Ok(header)
}

/// The content of `KEY-data`, or else of the file that `KEY` names.
pub fn pem(key: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    match (data.filter(|data| !data.is_empty()), file.filter(|file| !file.is_empty())) {
        (Some(data), _) => (BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).map(Some))
            .map_err(|_| format!("{key}-data is not base64")),
        // A key that is pasted in place of its file's name must not be shown.
        (_, Some(file)) if file.contains("LS0tLS1CRUdJTi") || file.contains("-----BEGIN") => {
            Err(format!("{key} must name a file; the contents belong in {key}-data, as base64"))
        }
        (_, Some(file)) => {
            std::fs::read(file).map(Some).map_err(|error| format!("cannot read the {key} {file}: {error}"))
        }
        _ => Ok(None),
    }
}

/// A client certificate with its key, from PEM.
pub fn certified_key(chain: &[u8], key: &[u8]) -> Result<Arc<CertifiedKey>, String> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or("the client certificate is not PEM")?;
    let key =
        PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key is not an unencrypted PEM key")?;
    let key = crate::cryptography::provider().key_provider.load_private_key(key).map_err(
        |_| "the client key must be RSA of 2,048 to 4,096 bits, ECDSA with P-256 or P-384, or Ed25519",
    )?;
    let certified = CertifiedKey::new(chain, key);
    match certified.keys_match() {
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err("the client key does not belong to the client certificate".into())
        }
        // rustls cannot parse a certificate of X.509 version 1, as MicroK8s issues, but only the server needs to.
        _ => Ok(Arc::new(certified)),
    }
}

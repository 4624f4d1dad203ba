//! Checks a server's certificate as Go does: one that the kubeconfig itself lists needs no issuer.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tower::BoxError;

#[derive(Debug)]
pub struct Verifier {
    listed: Vec<Vec<u8>>,
    by_issuer: Arc<WebPkiServerVerifier>,
}

impl Verifier {
    /// `listed` has the certificates of `certificate-authority`.
    pub fn new(listed: &[Vec<u8>], provider: Arc<CryptoProvider>) -> Result<Self, BoxError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(listed.iter().map(|der| CertificateDer::from_slice(der)));
        let by_issuer = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build();
        let by_issuer = by_issuer.map_err(|_| "the certificate-authority has no certificate in PEM")?;
        Ok(Self { listed: listed.to_vec(), by_issuer })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.by_issuer.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // `Other` is the error for a certificate that is marked as a CA. Its dates are checked before both.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if self.listed.iter().any(|der| der[..] == certificate[..]) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_issuer.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_issuer.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_issuer.supported_verify_schemes()
    }
}

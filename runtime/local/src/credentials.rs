//! A throwaway certificate authority and the identities it signs.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose,
    IsCa, KeyPair, KeyUsagePurpose,
};

use crate::Error;

/// The user that [`crate::ControlPlane::config`] and the kubelet stand-in act as.
pub const ADMIN: &str = "orkestra:admin";
/// The user that kube-controller-manager acts as.
pub const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// The authority of one control plane. Its key is never written down.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// Makes a fresh authority.
    pub fn new() -> Result<Self, Error> {
        let mut params = named("Orkestra local control plane", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self(CertifiedIssuer::self_signed(params, new_key()?)?))
    }

    /// The authority's certificate as PEM.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The authority's certificate as DER.
    pub fn der(&self) -> Vec<u8> {
        self.0.der().to_vec()
    }

    /// The identity of a server on loopback.
    pub fn server(&self) -> Result<Identity, Error> {
        let hosts = ["127.0.0.1", "::1", "localhost"].map(String::from);
        self.sign(named("kube-apiserver", hosts.into())?, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// The identity of a user; an `admin` may do anything.
    pub fn client(&self, user: &str, admin: bool) -> Result<Identity, Error> {
        if user.is_empty() {
            return Err(Error::Credentials("the user name is empty".into()));
        }
        let mut params = named(user, Vec::new())?;
        if admin {
            params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        }
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<Identity, Error> {
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

/// Not the library's default, P-384, whose handshakes cost many times as much.
pub fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn named(name: &str, hosts: Vec<String>) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}

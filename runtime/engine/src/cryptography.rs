//! The algorithms of every TLS connection.

use rustls::NamedGroup;
use rustls::crypto::CryptoProvider;

/// The provider that `kube` uses, but with X25519 as the first key exchange. Otherwise P-384 comes first, and
/// costs over ten million instructions for each connection.
pub fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "kube uses ring too, and a second library is slow to build")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    provider
}

/// Makes [`provider`] the default for new clients, unless the program has installed its own.
pub fn install() {
    drop(provider().install_default());
}

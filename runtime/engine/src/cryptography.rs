//! The algorithms of every TLS connection.

use rustls::NamedGroup;
use rustls::crypto::CryptoProvider;

/// kube's provider, but with X25519 as its first offer. P-384, which comes first otherwise, takes over ten
/// million instructions for each connection.
pub fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "kube uses ring too, and a second library is slow to build")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    provider
}

/// Has the clients that are made from now on use [`provider`], unless the program has chosen its own.
pub fn install() {
    drop(provider().install_default());
}

//! Which addresses a call may connect to.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use orkestra_core::Request;
use orkestra_core::operator::restrictions::{is_link_local, is_loopback};

const LINK_LOCAL: &str = "a host that a CR chose cannot be a link-local address";
const LOOPBACK: &str =
    "a host that a CR chose cannot be the Pod's loopback, unless runtime.allowedHosts covers it";

/// The kubelet sets this in every container, however the runtime signs in.
static IS_IN_POD: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty()));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressPolicy {
    Anywhere,
    /// No link-local address.
    RemoteOrLoopback,
    /// Neither link-local nor loopback addresses. A Pod's sidecars trust any caller on loopback.
    Remote,
}

impl AddressPolicy {
    pub fn of(request: &Request) -> Self {
        if !request.untrusted_host {
            Self::Anywhere
        } else if request.allowed_host || !*IS_IN_POD {
            Self::RemoteOrLoopback
        } else {
            Self::Remote
        }
    }

    /// Checks the host of a URL. A name that does not resolve here is allowed, since a proxy may resolve it.
    pub async fn check(self, host: &str) -> Result<(), String> {
        if self == Self::Anywhere {
            return Ok(());
        }
        if let Some(address) = fixed_address(host) {
            return self.check_addresses([address]);
        }
        let found = tokio::net::lookup_host((host, 0)).await;
        self.check_addresses(found.into_iter().flatten().map(|address| address.ip()))
    }

    /// Rejects the host if any one of its addresses is not allowed.
    pub fn check_addresses(self, addresses: impl IntoIterator<Item = IpAddr>) -> Result<(), String> {
        addresses.into_iter().try_for_each(|address| match self {
            Self::RemoteOrLoopback | Self::Remote if is_link_local(address) => Err(LINK_LOCAL.into()),
            Self::Remote if is_loopback(address) => Err(LOOPBACK.into()),
            _ => Ok(()),
        })
    }
}

/// The address that a host means without DNS. Not every resolver knows the names under `localhost`, but a
/// proxy may.
fn fixed_address(host: &str) -> Option<IpAddr> {
    let is_localhost = host.trim_end_matches('.').rsplit('.').next() == Some("localhost");
    host.trim_matches(['[', ']']).parse().ok().or(is_localhost.then_some(Ipv4Addr::LOCALHOST.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_barred_address_among_many_bars_a_host() {
        let check_addresses = |policy: AddressPolicy, last: &str| {
            policy.check_addresses(["10.0.0.1", last].map(|one| one.parse().unwrap()))
        };
        assert_eq!(check_addresses(AddressPolicy::Anywhere, "fe80::1"), Ok(()));
        assert_eq!(check_addresses(AddressPolicy::RemoteOrLoopback, "::1"), Ok(()));
        assert_eq!(check_addresses(AddressPolicy::RemoteOrLoopback, "fe80::1"), Err(LINK_LOCAL.into()));
        assert_eq!(check_addresses(AddressPolicy::Remote, "fe80::1"), Err(LINK_LOCAL.into()));
        assert_eq!(check_addresses(AddressPolicy::Remote, "::1"), Err(LOOPBACK.into()));
        assert_eq!(check_addresses(AddressPolicy::Remote, "10.0.0.2"), Ok(()));
    }

    #[test]
    fn the_names_under_localhost_are_loopback() {
        for host in ["localhost", "localhost.", "a.localhost", "[::1]"] {
            assert!(fixed_address(host).is_some_and(is_loopback), "{host}");
        }
        assert_eq!(["localhost.a.test", "notlocalhost"].map(fixed_address), [None; 2]);
    }
}

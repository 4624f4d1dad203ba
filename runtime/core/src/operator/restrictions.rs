//! The namespaces and hosts that a CR may make the runtime reach. A CR's author is not trusted.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The restrictions of `operatorBox.runtime`. Each list has names, `prefix*` patterns and `*suffix` patterns.
#[derive(Debug, Default)]
pub struct Restrictions {
    pub restricted_namespaces: Vec<String>,
    pub allowed_namespaces: Vec<String>,
    pub target_namespaces: Option<Vec<String>>,
    pub allowed_hosts: Vec<String>,
}

impl Restrictions {
    /// Whether the operator keeps out of this namespace altogether.
    pub fn excludes_namespace(&self, namespace: &str) -> bool {
        let not_allowed = !self.allowed_namespaces.is_empty() && !covers(&self.allowed_namespaces, namespace);
        !namespace.is_empty() && (not_allowed || covers(&self.restricted_namespaces, namespace))
    }

    /// Checks a namespace that a CR has chosen. `home` is the CR's own namespace, or empty if it is
    /// cluster-scoped.
    pub(crate) fn check_target_namespace(&self, home: &str, namespace: &str) -> Result<(), String> {
        let allowed = self.target_namespaces.as_ref().map_or(home.is_empty(), |list| covers(list, namespace));
        if allowed || namespace == home {
            return Ok(());
        }
        Err(format!(
            "the CR chose namespace {namespace:?}, which runtime.targetNamespaces does not allow; \
             to allow it, add `runtime: {{targetNamespaces: [{namespace:?}]}}` to the entry's operatorBox"
        ))
    }

    /// Whether a host that a CR has chosen may be sent credentials, and may be on loopback.
    pub(crate) fn trusts_host(&self, host: &str, port: u16) -> bool {
        covers(&self.allowed_hosts, host) || covers(&self.allowed_hosts, &format!("{host}:{port}"))
    }
}

fn covers(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
        (Some(prefix), _) => name.starts_with(prefix),
        (None, Some(suffix)) => name.ends_with(suffix),
        (None, None) => name == pattern,
    })
}

/// Whether an address is link-local in any spelling, or is another address of a cloud's metadata service.
pub fn is_link_local(address: IpAddr) -> bool {
    const METADATA_V4: Ipv4Addr = Ipv4Addr::new(100, 100, 100, 200);
    const METADATA_V6: [Ipv6Addr; 2] = [
        Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254),
        Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254),
    ];
    match address {
        IpAddr::V4(address) => address.is_link_local() || address == METADATA_V4,
        IpAddr::V6(address) => {
            address.is_unicast_link_local()
                || METADATA_V6.contains(&address)
                || embedded(address).is_some_and(|embedded| is_link_local(embedded.into()))
        }
    }
}

/// Whether an address is on loopback in any spelling. A connection to `0.0.0.0` or `::` goes there too.
pub fn is_loopback(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_loopback() || address.is_unspecified(),
        IpAddr::V6(address) => {
            address.is_loopback() || embedded(address).is_some_and(|embedded| is_loopback(embedded.into()))
        }
    }
}

/// The IPv4 address that an IPv6 address stands for.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    const NAT64: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];
    let [.., a, b, c, d] = address.octets();
    address.to_ipv4().or((address.segments()[..6] == NAT64).then(|| Ipv4Addr::new(a, b, c, d)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_addresses_are_known_in_every_spelling() {
        for (address, expected) in [
            ("169.254.0.1", true),
            ("::ffff:169.254.10.1", true),
            ("::169.254.10.1", true),
            ("64:ff9b::a9fe:a01", true),
            ("fe80::1", true),
            ("fd00:ec2::254", true),
            ("169.253.0.1", false),
            ("10.0.0.1", false),
            ("127.0.0.1", false),
            ("fd00::1", false),
        ] {
            assert_eq!(is_link_local(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn loopback_is_known_in_every_spelling() {
        let known = |address: &str| is_loopback(address.parse().unwrap());
        for address in [
            "127.0.0.1",
            "127.9.8.7",
            "0.0.0.0",
            "::1",
            "::",
            "::ffff:127.0.0.1",
            "::ffff:0.0.0.0",
            "64:ff9b::7f00:1",
        ] {
            assert!(known(address), "{address}");
        }
        for address in ["10.0.0.1", "128.0.0.1", "::ffff:10.0.0.1", "fd00::1"] {
            assert!(!known(address), "{address}");
        }
    }

    #[test]
    fn a_cr_chooses_only_the_namespaces_that_the_katalog_allows() {
        let list = |names: &[&str]| Some(names.iter().map(|name| (*name).to_owned()).collect());
        for (targets, home, namespace, allowed) in [
            (None, "a", "a", true),
            (None, "a", "b", false),
            (None, "", "b", true),
            (list(&["team-*"]), "", "b", false),
            (list(&["team-*"]), "a", "team-b", true),
            (list(&["*-dev"]), "a", "b-dev", true),
            (list(&["*"]), "a", "b", true),
            (list(&[]), "a", "a", true),
        ] {
            let restrictions = Restrictions { target_namespaces: targets, ..Restrictions::default() };
            assert_eq!(
                restrictions.check_target_namespace(home, namespace).is_ok(),
                allowed,
                "{restrictions:?} {home} {namespace}"
            );
        }
    }
}

//! Names on a command line.

use orkestra_katalog::is_dns_subdomain;

/// Reads the name of a namespace from a command line.
pub fn namespace(text: &str) -> Result<String, String> {
    if is_dns_subdomain(text) && !text.contains('.') && text.len() <= 63 {
        return Ok(text.to_owned());
    }
    Err("a namespace is up to 63 lower-case letters, digits and hyphens".into())
}

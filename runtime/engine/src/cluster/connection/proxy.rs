//! Which proxy leads to a cluster. The rules are Go's, since kubectl follows them and kube's differ.

use std::fmt;
use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::Url;

/// A proxy. It shows itself without its credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct Proxy {
    pub is_socks: bool,
    /// Its host and port, with `https` if it is reached by TLS, and `http` otherwise.
    pub address: Uri,
    /// A user name and a password.
    pub login: Option<(String, String)>,
}

impl Proxy {
    /// `proxy_url` is that of the kubeconfig, which always counts. Otherwise the environment decides.
    pub fn choose(
        server: &Uri,
        proxy_url: Option<String>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, String> {
        if let Some(url) = proxy_url.filter(|url| !url.is_empty()) {
            return Self::parse("proxy-url", &url).map(Some);
        }
        let either_case = |name: &str| {
            [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|value| !value.is_empty())
        };
        let (name, default_port) =
            if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
        let host = unbracketed(server.host().unwrap_or_default()).to_lowercase();
        let port = server.port_u16().unwrap_or(default_port);
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let exceptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
        let is_direct = is_loopback || exceptions.split(',').any(|item| covers(item.trim(), &host, port));
        either_case(name).filter(|_| !is_direct).map(|url| Self::parse(name, &url)).transpose()
    }

    /// The error does not quote the URL, which may hold a password.
    fn parse(source: &str, url: &str) -> Result<Self, String> {
        let invalid = |why: &dyn fmt::Display| format!("{source} is not the URL of a proxy: {why}");
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let url = Url::parse(&url).map_err(|error| invalid(&error))?;
        let (is_socks, scheme) = match url.scheme() {
            "socks5" | "socks5h" => (true, "http"),
            scheme @ ("http" | "https") => (false, scheme),
            _ => return Err(invalid(&"its scheme must be http, https or socks5")),
        };
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(1080));
        let address = format!("{scheme}://{host}:{port}").parse().map_err(|error| invalid(&error))?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty())
            .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
        Ok(Self { is_socks, address, login })
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.address.authority().map_or("", |authority| authority.as_str()))
    }
}

/// Whether one item of `NO_PROXY` covers a server.
fn covers(item: &str, host: &str, port: u16) -> bool {
    let ip = host.parse::<IpAddr>().ok();
    if let Ok(network) = item.parse::<IpNet>().or_else(|_| item.parse::<IpAddr>().map(IpNet::from)) {
        return ip.is_some_and(|ip| network.contains(&ip));
    }
    let name = item.strip_suffix(&format!(":{port}")).unwrap_or(item);
    match (ip, name.strip_prefix("*.").or_else(|| name.strip_prefix('.'))) {
        _ if item == "*" => true,
        (Some(ip), _) => unbracketed(name).parse() == Ok(ip),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

fn unbracketed(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|one| one.0 == name).map(|one| one.1.to_owned());
        let proxy = Proxy::choose(&server.parse().unwrap(), proxy_url.map(str::to_owned), variable);
        proxy.unwrap().map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, exceptions, is_direct) in [
            ("api.corp.test", "", false),
            ("api.corp.test", "*", true),
            ("api.corp.test", "a.test,, CORP.test ,", true),
            ("api.corp.test", ".corp.test", true),
            ("api.corp.test", "*.corp.test", true),
            ("api.corp.test", ".api.corp.test", false),
            ("api.corp.test", "orp.test", false),
            ("api.corp.test:6443", "api.corp.test:6443", true),
            ("api.corp.test:6443", "api.corp.test:443", false),
            ("10.1.2.3", "<local>,10.0.0.0/8", true),
            ("10.1.2.3", "10.1.2.3:443", true),
            ("10.1.2.3", "2.3,10.1.2.4", false),
            ("[fd00::1]:6443", "fd00::/8", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("127.0.0.2", "", true),
            ("localhost", "", true),
        ] {
            let variables = [("https_proxy", "proxy:3128"), ("no_proxy", exceptions)];
            let proxy = choose(&format!("https://{host}"), None, &variables);
            assert_eq!(proxy.is_none(), is_direct, "{host} with {exceptions:?}");
        }
    }

    #[test]
    fn the_kubeconfig_wins_and_the_scheme_chooses_the_variable() {
        let variables = [("HTTPS_PROXY", "https://a"), ("HTTP_PROXY", "http://b"), ("NO_PROXY", "localhost")];
        assert_eq!(choose("https://api", None, &variables).unwrap(), "a:443");
        assert_eq!(choose("http://api", None, &variables).unwrap(), "b:80");
        assert_eq!(choose("https://localhost", Some("socks5://me:secret@c"), &variables).unwrap(), "c:1080");
    }
}

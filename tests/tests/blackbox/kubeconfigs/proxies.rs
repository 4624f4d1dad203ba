//! Proxies from the kubeconfig and from the environment.

use super::*;

/// A kubeconfig whose server has this host. Only a proxy can resolve `cluster.test`.
fn at(t: &Test<'_>, host: &str, proxy_url: &str) -> Value {
    let server = format!("https://{host}:{}", t.plane.control.address().port());
    kubeconfig(
        t,
        &json!({"server": server, "tls-server-name": "localhost", "proxy-url": proxy_url}),
        &Value::Null,
    )
}

fn url(scheme: &str, proxy: &Relay) -> String {
    format!("{scheme}://ada:p%40ss@127.0.0.1:{}", proxy.port)
}

#[test]
fn an_http_or_socks_proxy_carries_requests_and_watches() {
    for (scheme, protocol) in [("http", Protocol::Connect), ("socks5", Protocol::Socks)] {
        let (t, proxy) = (start(), Relay::start(protocol, None));
        let config = at(&t, "cluster.test", &url(scheme, &proxy));
        // The kubeconfig's proxy is used whatever the environment says.
        both_connect(&t, &config, &[("NO_PROXY", "*")]);
        both_connect(&t, &at(&t, "cluster.test", ""), &[("HTTPS_PROXY", &url(scheme, &proxy))]);
        let _run = run_with(&t, &config);
        comes_to_write_as(&t, &t.namespace);
        assert!(proxy.hosts().iter().all(|host| host == "cluster.test"));

        let wrong = at(&t, "cluster.test", &url(scheme, &proxy).replace("p%40ss", "hunter2"));
        let error = both_fail(&t, &wrong, &[], &format!("through the proxy 127.0.0.1:{}: ", proxy.port));
        assert!(error.contains("auth") || error.contains("credentials"), "{error}");
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn the_kubeconfigs_proxy_may_have_tls_and_leads_even_to_loopback() {
    let (t, proxy) =
        (start(), Relay::start(Protocol::Connect, Some(authority_file("server.pem").as_bytes())));
    both_connect(&t, &kubeconfig(&t, &json!({"proxy-url": url("https", &proxy)}), &Value::Null), &[]);
    assert!(proxy.hosts().len() > 1, "kubectl makes one connection, and the program the others");
}

#[test]
fn the_environments_proxy_is_not_used_for_loopback_or_what_no_proxy_covers() {
    let (t, proxy) = (start(), Relay::start(Protocol::Connect, None));
    let address = url("http", &proxy);
    // 0.0.0.0 leads to this machine without being a loopback address.
    for (host, exceptions) in [("127.0.0.1", ""), ("0.0.0.0", ".corp.test, 0.0.0.0/8,")] {
        both_connect(&t, &at(&t, host, ""), &[("HTTPS_PROXY", &address), ("NO_PROXY", exceptions)]);
    }
    assert_eq!(proxy.hosts(), [""; 0]);
    both_fail(&t, &at(&t, "127.0.0.1", "ftp://127.0.0.1"), &[], "proxy-url is not the URL of a proxy");
}

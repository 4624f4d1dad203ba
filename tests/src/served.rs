//! Asks the program's HTTP server, on loopback.

use serde_json::Value;

use crate::{Running, block_on, eventually};

/// An answer of the program.
#[derive(Debug)]
pub struct Served {
    /// Its status.
    pub code: u16,
    /// Its body.
    pub text: String,
}

/// With a `root`, that PEM certificate is the only one trusted. Without, it takes any, as the kubelet does.
pub fn http_client(root: Option<&str>) -> reqwest::Client {
    // An error only says that it is installed already.
    #[allow(deprecated)]
    drop(rustls::crypto::ring::default_provider().install_default());
    let builder = reqwest::Client::builder().no_proxy().tls_info(true);
    let builder = match root {
        Some(root) => builder
            .tls_certs_only([reqwest::Certificate::from_pem(root.as_bytes()).expect("the root is PEM")]),
        None => builder.danger_accept_invalid_certs(true),
    };
    builder.build().expect("a client can be made")
}

/// Checks that a chart's Deployment, Service and ServiceMonitor agree on what the port speaks.
#[track_caller]
pub fn assert_scheme(
    deployment: &Value,
    service: &Value,
    monitor: &Value,
    scheme: &str,
    skips_verifying: bool,
) {
    let (container, endpoint) =
        (&deployment["spec"]["template"]["spec"]["containers"][0], &monitor["spec"]["endpoints"][0]);
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        assert_eq!(container[probe]["httpGet"]["scheme"], scheme.to_uppercase());
    }
    assert_eq!(container["args"].to_string().contains("--plain-http"), scheme == "http");
    assert_eq!([&service["spec"]["ports"][0]["appProtocol"], &endpoint["scheme"]], [scheme; 2]);
    assert_eq!(endpoint["tlsConfig"]["insecureSkipVerify"] == true, skips_verifying);
    assert_eq!(endpoint["tlsConfig"]["ca"].is_object(), scheme == "https" && !skips_verifying);
}

impl Served {
    /// Gets a URL with these headers. `root` is as for [`http_client`].
    pub fn get(url: &str, headers: &[(&str, &str)], root: Option<&str>) -> Result<Self, String> {
        let ask = async {
            let request = http_client(root).get(url);
            let reply = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let reply = reply.send().await?;
            Ok(Self { code: reply.status().as_u16(), text: reply.text().await? })
        };
        block_on(ask).map_err(|error: reqwest::Error| format!("{error:?}"))
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The sum of a metric's series that have all of these labels, each written `key="value"`; none if
    /// there is no such series.
    pub fn metric(&self, name: &str, labels: &[&str]) -> Option<f64> {
        let is_it = |line: &&str| {
            line.split(['{', ' ']).next() == Some(name) && labels.iter().all(|label| line.contains(label))
        };
        self.text
            .lines()
            .filter(is_it)
            .filter_map(|line| line.rsplit(' ').next()?.parse().ok())
            .reduce(|a, b| a + b)
    }
}

impl Running<'_> {
    /// Where it serves, such as `http://127.0.0.1:4000`.
    #[track_caller]
    pub fn url(&self) -> String {
        self.says("Listening on ").replace("Listening on ", "").replace("0.0.0.0", "127.0.0.1")
    }

    /// Gets a path.
    #[track_caller]
    pub fn get(&self, path: &str) -> Served {
        self.get_with(path, &[])
    }

    /// Gets a path with these headers.
    #[track_caller]
    pub fn get_with(&self, path: &str, headers: &[(&str, &str)]) -> Served {
        Served::get(&(self.url() + path), headers, None).expect("the program answers")
    }

    /// Waits until a path is answered with this status.
    #[track_caller]
    pub fn answers(&self, path: &str, code: u16) -> Served {
        eventually(&format!("{code} for {path}"), || {
            let served = self.get(path);
            if served.code == code { Ok(served) } else { Err(format!("{served:?}")) }
        })
    }

    /// Waits until [`Served::metric`] is as wanted.
    #[track_caller]
    pub fn measures(&self, name: &str, labels: &[&str], is_wanted: impl Fn(f64) -> bool) {
        eventually(&format!("the metric {name} {labels:?}"), || {
            let value = self.get("/metrics").metric(name, labels);
            value.filter(|value| is_wanted(*value)).map(drop).ok_or_else(|| format!("{value:?}"))
        });
    }
}

//! The settings that Guardian only passes on, as flags of `orkestra run`.

use std::path::Path;
use std::time::Duration;

use clap::Args;

use super::parsers as parse;

#[derive(Debug, Args)]
#[command(next_help_heading = "HTTP")]
pub struct Http {
    /// Where to serve the page, API, probes and metrics; default 127.0.0.1:8080, or a free port
    #[arg(long, value_parser = parse::address)]
    listen: Option<String>,
    /// Short for `listen` on this port of every address
    #[arg(long = "ui.port", value_parser = parse::port)]
    ui_port: Option<u16>,
    /// Beyond loopback, `/metrics` needs a token
    #[arg(long = "metrics.secure", default_value = "true")]
    secure_metrics: bool,
    /// A folder with a certificate for HTTPS; default self-signed beyond loopback
    #[arg(long = "metrics.cert-path", value_parser = parse::line)]
    cert_path: Option<String>,
    /// The certificate's file in that folder
    #[arg(long = "metrics.cert-name", default_value = "tls.crt", value_parser = parse::line)]
    cert_name: String,
    /// The key's file in that folder
    #[arg(long = "metrics.cert-key", default_value = "tls.key", value_parser = parse::line)]
    cert_key: String,
    /// Serve plain HTTP beyond loopback too, where a mesh or a proxy encrypts the traffic
    #[arg(long, default_value = "false")]
    plain_http: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Replicas")]
pub struct Election {
    /// Record and alert only while holding a Lease
    #[arg(long = "leader-election.enabled", alias = "leader-elect", default_value = "false")]
    leader_elect: bool,
    /// How long a standby waits for an unresponsive leader
    #[arg(long = "leader-election.lease-duration", alias = "lease-duration", default_value = "15s")]
    #[arg(value_parser = parse::lease_duration)]
    lease_duration: Duration,
    /// The Lease's name
    #[arg(long = "leader-election.lease-name", alias = "lease-name", default_value = "cronjob-guardian")]
    #[arg(value_parser = parse::name)]
    lease_name: String,
    /// Its namespace; default Guardian's own
    #[arg(long = "leader-election.lease-namespace", alias = "lease-namespace", value_parser = parse::namespace)]
    lease_namespace: Option<String>,
}

#[derive(Debug, Args)]
pub struct Runtime {
    #[command(flatten)]
    http: Http,
    #[command(flatten)]
    election: Election,
    #[command(flatten)]
    process: Process,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Cluster and log")]
pub struct Process {
    /// Default `$KUBECONFIG`, `~/.kube/config`, or else the Pod's account
    #[arg(long, value_parser = parse::line)]
    kubeconfig: Option<String>,
    /// The context of the kubeconfig
    #[arg(long, value_parser = parse::line)]
    context: Option<String>,
    /// Start a local control plane, and use that
    #[arg(long, default_value = "false")]
    dev: bool,
    /// The lowest level logged
    #[arg(long, default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
    log_level: String,
    /// JSON is one object a line
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    log_format: String,
}

impl Runtime {
    pub fn arguments(self, namespaces: &[String]) -> Vec<String> {
        let Self { http, election, process } = self;
        let flag = |name: &str, value: Option<String>| value.map(|value| format!("--{name}={value}"));
        let switch = |name: &str, is_on: bool| is_on.then(|| format!("--{name}"));
        let certificate =
            |file| http.cert_path.as_ref().map(|folder| Path::new(folder).join(file).display().to_string());
        let mut arguments = vec![
            flag("log-level", Some(process.log_level)),
            flag("log-format", Some(process.log_format)),
            flag("listen", http.listen.or(http.ui_port.map(|port| format!(":{port}")))),
            switch("public-metrics", !http.secure_metrics),
            switch("plain-http", http.plain_http),
            flag("tls-cert", certificate(&http.cert_name)),
            flag("tls-key", certificate(&http.cert_key)),
            switch("dev", process.dev),
            flag("kubeconfig", process.kubeconfig.filter(|_| !process.dev)),
            flag("context", process.context.filter(|_| !process.dev)),
        ];
        arguments.extend(namespaces.iter().map(|name| flag("namespace", Some(name.clone()))));
        if election.leader_elect {
            arguments.extend([
                switch("leader-elect", true),
                flag("lease-duration", Some(format!("{}s", election.lease_duration.as_secs()))),
                flag("lease-name", Some(election.lease_name)),
                flag("lease-namespace", election.lease_namespace),
            ]);
        }
        arguments.into_iter().flatten().collect()
    }
}

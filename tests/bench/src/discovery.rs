//! What it costs the uptime example's discovery to give many Ingresses their Checks.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use orkestra_tests::{compiled, json, repository};

use crate::cluster::{Cluster, on_a_new_plane};
use crate::runner::Process;

const CHECK: &str = "uptime.orkestra.dev/v1alpha1/Check";
const PATHS: [&str; 2] = ["/", "/api"];

/// Runs `program` on so many Ingresses that exist already, then restarts it, and returns a table of both.
pub fn discovery(program: &Path, ingresses: usize, rest: Duration) -> String {
    let example = repository().join("examples/uptime");
    on_a_new_plane(|cluster| {
        let katalog = compiled(&example);
        let crds = katalog.operators.iter().flat_map(|operator| &operator.installation.crd);
        crds.for_each(|crd| cluster.test.plane.install(&crd.body));
        populate(cluster, ingresses);
        let start = || {
            let mut command = Command::new(program);
            command.arg("run").arg(example.join("discovery.yaml")).args(["--listen", "127.0.0.1:0"]);
            Process::start(command, cluster)
        };
        let costs = |process: Process, writes_before: usize| {
            process.ready();
            cluster.quiet();
            let (writes, requests) = (cluster.writes() - writes_before, cluster.requests().len());
            std::thread::sleep(rest);
            let later = cluster.requests().len() - requests;
            format!("{:.2} s | {:.1} MB | {writes} | {later}", process.cpu(), process.peak_rss())
        };

        let (checks, changes, began) = (ingresses * PATHS.len(), cluster.watch(CHECK), Instant::now());
        let process = start();
        let settled = (changes.nth(checks, "\"ADDED\"") - began).as_secs_f64();
        let first = costs(process, 0);
        let writes = cluster.writes();
        let again = costs(start(), writes);
        assert_eq!(cluster.test.list(CHECK).len(), checks);
        format!(
            "| {ingresses} Ingresses, {checks} Checks | Time | CPU | Peak RSS | Writes | Requests in the next {} s |\n\
             |---|---|---|---|---|---|\n| First start | {settled:.2} s | {first} |\n| Restart | | {again} |",
            rest.as_secs()
        )
    })
}

/// The Ingresses inherit from their Namespace, and half of them have TLS.
fn populate(cluster: &Cluster<'_>, ingresses: usize) {
    let annotations = json!({
        "monitor.uptimehunt.io/enabled": "true",
        "monitor.uptimehunt.io/interval": "5",
        "monitor.uptimehunt.io/expect-status": "/api=401;200,204",
    });
    cluster.test.patch("Namespace", "$NS", json!({"metadata": {"annotations": annotations}}));
    cluster.create("networking.k8s.io/v1/Ingress", "site", ingresses, |index| {
        let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
        let paths = PATHS.map(|path| json!({"path": path, "pathType": "Prefix", "backend": backend}));
        let tls = (index % 2 == 0).then(|| json!([{"hosts": ["*.sites.example"]}]));
        json!({"spec": {"tls": tls, "rules": [{"host": format!("s{index}.sites.example"), "http": {"paths": paths}}]}})
    });
}

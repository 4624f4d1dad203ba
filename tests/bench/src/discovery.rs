//! What it costs the uptime example's discovery to give many Ingresses their Checks.

use std::time::Instant;

use orkestra_tests::{compiled, json, repository};

use crate::cluster::{Cluster, on_a_new_plane};
use crate::runner::Process;
use crate::{Figures, Programs};

const CHECK: &str = "uptime.orkestra.dev/v1alpha1/Check";
const PATHS: [&str; 2] = ["/", "/api"];

/// Runs it on so many Ingresses that exist already, and then restarts it.
pub fn measure(programs: &Programs, ingresses: usize) -> Figures {
    let example = repository().join("examples/uptime");
    on_a_new_plane(|cluster| {
        let katalog = compiled(&example);
        let crds = katalog.operators.iter().flat_map(|operator| &operator.installation.crd);
        crds.for_each(|crd| cluster.test.plane.install(&crd.body));
        populate(cluster, ingresses);
        let start = || Process::start(programs.orkestra(&[&example.join("discovery.yaml")]), cluster);
        let costs = |process: Process, writes_before: usize| {
            process.ready();
            process.rest(cluster);
            let writes = (cluster.writes() - writes_before) as f64;
            Figures::from([
                ("CPU, s", process.cpu()),
                ("peak RSS, MB", process.peak_rss()),
                ("writes", writes),
            ])
        };

        let (checks, changes, began) = (ingresses * PATHS.len(), cluster.watch(CHECK), Instant::now());
        let process = start();
        let mut figures =
            Figures::from([("Time to settle, s", (changes.nth(checks, "\"ADDED\"") - began).as_secs_f64())]);
        figures.add_all("First start", costs(process, 0));
        let writes = cluster.writes();
        figures.add_all("Restart", costs(start(), writes));
        assert_eq!(cluster.test.list(CHECK).len(), checks);
        figures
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

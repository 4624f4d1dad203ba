//! More readers, and more clients, than the process may open files.

use std::net::TcpStream;
use std::process::Command;
use std::time::Instant;

use orkestra_tests::{Served, json, operator};

use super::WIDGET;
use crate::cluster::{Cluster, on_a_new_plane};
use crate::runner::Process;
use crate::{Figures, Programs};

const READER: &str = r#"
observe: {cross: [{as: secret, apiVersion: v1, kind: Secret, selector: {name: "{{ .metadata.name }}"}}]}
emit: {status: {fields: [{path: seen, value: "{{ .cross.secret.labels.version }}"}]}}"#;

/// The hard limit is lowered too, or the program would raise the soft one again.
fn start_limited(programs: &Programs, cluster: &Cluster<'_>, files: usize) -> Process {
    let orkestra = programs.orkestra(&[&cluster.test.write("katalog.yaml", &operator("Widget", READER))]);
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"ulimit -n {files} && exec "$@""#), "sh"]);
    command.arg(orkestra.get_program()).args(orkestra.get_args());
    Process::start(command, cluster)
}

fn probe(url: &str) -> f64 {
    let began = Instant::now();
    assert_eq!(Served::get(&format!("{url}/healthz"), &[], None).expect("it serves").code, 200);
    began.elapsed().as_secs_f64() * 1e3
}

/// Each CR reads a Secret of its own by name, and then the last of those changes.
pub fn secret_readers(programs: &Programs, crs: usize, files: usize) -> Figures {
    on_a_new_plane(|cluster| {
        let labelled = |version: &str| json!({"metadata": {"labels": {"version": version}}});
        cluster.create("v1/Secret", "r", crs, |_| labelled("first"));
        cluster.create(WIDGET, "r", crs, |_| json!({}));
        let (changes, process) = (cluster.watch(WIDGET), start_limited(programs, cluster, files));
        let url = process.ready();
        changes.until_each("r", crs, |widget| widget["status"]["seen"] == "first");
        process.rest(cluster);
        let (before, began) = (cluster.requests().len(), Instant::now());
        cluster.test.patch("Secret", &format!("r-{}", crs - 1), labelled("second"));
        let took = changes.until(|widget| widget["status"]["seen"] == "second") - began;
        cluster.quiet();
        let requests = cluster.requests();
        Figures::from([
            (
                "watches of Secrets",
                requests.iter().filter(|it| it.verb == "watch" && it.resource == "secrets").count() as f64,
            ),
            ("open files", process.open_files() as f64),
            ("peak RSS, MB", process.peak_rss()),
            ("a change until status, ms", took.as_secs_f64() * 1e3),
            ("requests for that change", (requests.len() - before) as f64),
            ("probe, ms", probe(&url)),
        ])
    })
}

/// Clients connect and send nothing. Then the probe is asked, and a CR is created.
pub fn idle_connections(programs: &Programs, connections: usize, files: usize) -> Figures {
    on_a_new_plane(|cluster| {
        let process = start_limited(programs, cluster, files);
        let url = process.ready();
        let connect =
            |_| TcpStream::connect(url.trim_start_matches("http://")).expect("this process has files left");
        let _idle = Vec::from_iter((0..connections).map(connect));
        let figures =
            Figures::from([("probe, ms", probe(&url)), ("open files", process.open_files() as f64)]);
        cluster.test.cr(WIDGET, "new", json!({}));
        cluster.test.ready(WIDGET, "new");
        figures
    })
}

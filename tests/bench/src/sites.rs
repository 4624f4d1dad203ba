//! One runner over a number of Sites.

use std::time::{Duration, Instant};

use orkestra_tests::{Value, json, until};

use crate::cluster::{Changes, Cluster, on_a_new_plane};
use crate::runner::{Process, Programs, Runner, files, metric};

pub(crate) const SITE: &str = "bench.example.com/v1/Site";
pub(crate) const EVENT: &str = "events.k8s.io/v1/Event";
const IMAGE: &str = "nginx:1.27";
const REST: Duration = Duration::from_secs(2);
/// Lets the requests that follow an edit's status finish before the next edit.
const BETWEEN_EDITS: Duration = Duration::from_millis(15);
const RESTARTS: usize = 3;

/// What was measured. Times are in seconds, and memory in MB.
#[derive(Debug, Default)]
pub struct Run {
    /// From the start of the process to the last Site's status and Event.
    pub converge: f64,
    /// Until it has fallen quiet.
    pub cpu: f64,
    /// Likewise.
    pub peak_rss: f64,
    /// Its memory then, without the pages of files such as its code.
    pub heap: f64,
    /// Until then: all of them, with those of the start.
    pub requests: usize,
    /// Those among them that are writes.
    pub writes: usize,
    /// Requests in the seconds after that.
    pub at_rest: usize,
    /// From sending an edit to seeing it in status.
    pub edits: Vec<f64>,
    /// Orkestra's writes after a restart.
    pub writes_on_restart: usize,
    /// As `edits`, while Orkestra's start-up reconciles are under way.
    pub edits_at_start: Vec<f64>,
}

pub(crate) fn create_sites(cluster: &Cluster<'_>, count: usize) {
    cluster.test.apply(&std::fs::read_to_string(files().join("crd.yaml")).expect("the CRD can be read"));
    cluster.create(SITE, "site", count, |_| json!({"spec": {"image": IMAGE}}));
}

/// Starts a runner, and returns it with the time that it took over so many Sites.
pub(crate) fn converge(
    cluster: &Cluster<'_>,
    command: std::process::Command,
    sites: usize,
) -> (Process, f64) {
    let (statuses, events) = (cluster.watch(SITE), cluster.watch(EVENT));
    let (began, process) = (Instant::now(), Process::start(command, cluster));
    let ended = events.nth(sites, " serves ");
    let mut unready = vec![true; sites];
    let ended = ended.max(statuses.until(|site| {
        let index = site["metadata"]["name"]
            .as_str()
            .and_then(|name| name.strip_prefix("site-")?.parse::<usize>().ok());
        index.into_iter().for_each(|index| unready[index] &= site["status"]["phase"] != "Ready");
        !unready.contains(&true)
    }));
    cluster.quiet();
    (process, (ended - began).as_secs_f64())
}

/// Runs one runner on a new control plane.
pub fn measure(programs: &Programs, runner: Runner, sites: usize, edits: usize) -> Run {
    let command = programs.command(runner);
    on_a_new_plane(|cluster| {
        create_sites(cluster, sites);
        let (process, converge) = converge(cluster, command, sites);
        let (requests, writes) = (cluster.requests().len(), cluster.writes());
        let mut run = Run {
            converge,
            cpu: process.cpu(),
            peak_rss: process.peak_rss(),
            heap: process.heap(),
            requests,
            writes,
            ..Run::default()
        };
        std::thread::sleep(REST);
        run.at_rest = cluster.requests().len() - requests;
        check(cluster, sites);
        let changes = cluster.watch(SITE);
        if runner != Runner::Floor {
            run.edits = (0..edits).map(|number| edit(cluster, &changes, number % sites, number)).collect();
        }
        if runner == Runner::Orkestra {
            cluster.quiet();
            drop(process);
            restart(programs, cluster, sites, &changes, &mut run);
        }
        run
    })
}

/// A runner that skipped work would look cheap.
fn check(cluster: &Cluster<'_>, sites: usize) {
    let assert_all = |kind: &str, is_right: &dyn Fn(&Value) -> bool| {
        assert!(
            cluster.test.list(kind).iter().filter(|object| is_right(object)).count() >= sites,
            "a {kind} is missing or wrong"
        );
    };
    let is_owned = |child: &Value| child["metadata"]["ownerReferences"][0]["kind"] == "Site";
    assert_all("Deployment", &|child| {
        is_owned(child) && child["spec"]["template"]["spec"]["containers"][0]["image"] == IMAGE
    });
    assert_all("ConfigMap", &|child| {
        is_owned(child) && child["data"]["url"].as_str().is_some_and(|url| url.ends_with(":8080"))
    });
    assert_all(SITE, &|site| site["status"]["image"] == IMAGE);
}

fn edit(cluster: &Cluster<'_>, changes: &Changes, site: usize, number: usize) -> f64 {
    let (image, began) = (format!("nginx:edit-{number}"), Instant::now());
    cluster.test.patch(SITE, &format!("site-{site}"), json!({"spec": {"image": image}}));
    let took = changes.until(|site| site["status"]["image"] == image) - began;
    std::thread::sleep(BETWEEN_EDITS);
    took.as_secs_f64()
}

fn restart(programs: &Programs, cluster: &Cluster<'_>, sites: usize, changes: &Changes, run: &mut Run) {
    let start = || Process::start(programs.command(Runner::Orkestra), cluster);
    let (before, process) = (cluster.writes(), start());
    let url = process.ready();
    until("a reconcile of every Site", || metric(&url, "controller_reconcile_total", &[]) >= sites as f64);
    cluster.quiet();
    run.writes_on_restart = cluster.writes() - before;
    drop(process);

    let mut number = run.edits.len();
    for _ in 0..RESTARTS {
        let process = start();
        let url = process.ready();
        // An edit counts if it was sent before the start-up reconciles were over.
        while metric(&url, "controller_reconcile_total", &[]) < sites as f64 {
            number += 1;
            run.edits_at_start.push(edit(cluster, changes, sites - 1 - number % sites, number));
        }
        cluster.quiet();
    }
}

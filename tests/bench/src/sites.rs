//! One runner over a number of Sites.

use std::time::{Duration, Instant};

use orkestra_local::Options;
use orkestra_tests::{Value, condition, json};

use crate::Figures;
use crate::cluster::{Changes, Cluster, on_a_new_plane, on_a_plane_with};
use crate::runner::{Process, Programs, Runner, files, metric};

pub(crate) const SITE: &str = "bench.example.com/v1/Site";
pub(crate) const EVENT: &str = "events.k8s.io/v1/Event";
const IMAGE: &str = "nginx:1.27";
const REST: Duration = Duration::from_secs(2);
/// Lets the requests that follow an edit's status finish before the next edit.
const BETWEEN_EDITS: Duration = Duration::from_millis(15);
const RESTARTS: usize = 2;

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
    /// Only for the operators in Rust.
    pub restart: Option<Restart>,
    /// As `edits`, while Orkestra's start-up reconciles are under way.
    pub edits_at_start: Vec<f64>,
}

/// What a new process costs over Sites that need nothing, until it is idle.
#[derive(Debug, Clone, Copy)]
pub struct Restart {
    /// In seconds.
    pub cpu: f64,
    /// Also those that change nothing.
    pub writes: usize,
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
    let ended = ended.max(statuses.until_each("site", sites, |site| site["status"]["phase"] == "Ready"));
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
        cluster.quiet();
        drop(process);
        if matches!(runner, Runner::ByHand | Runner::Orkestra) {
            let (before, process) = (cluster.writes(), Process::start(programs.command(runner), cluster));
            process.rest(cluster);
            run.restart = Some(Restart { cpu: process.cpu(), writes: cluster.writes() - before });
        }
        if runner == Runner::Orkestra {
            run.edits_at_start = edits_at_start(programs, cluster, sites, &changes, edits);
        }
        run
    })
}

/// Runs each operator in Rust beside a controller manager, until every Deployment has its Pod available.
pub fn roll_out(programs: &Programs, sites: usize) -> Figures {
    let mut figures = Figures::default();
    let [by_hand, ours] = [Runner::ByHand, Runner::Orkestra].map(|runner| {
        on_a_plane_with(Options::default(), |cluster| {
            create_sites(cluster, sites);
            let deployments = cluster.watch("Deployment");
            let (began, process) = (Instant::now(), Process::start(programs.command(runner), cluster));
            let ended = deployments.until_each("site", sites, |it| it["status"]["availableReplicas"] == 1);
            process.rest(cluster);
            let part = Figures::from([
                ("time, s", (ended - began).as_secs_f64()),
                ("CPU, s", process.cpu()),
                ("peak RSS, MB", process.peak_rss()),
                ("writes per Site", cluster.writes() as f64 / sites as f64),
            ]);
            check(cluster, sites);
            let is_ready = |site: &Value| condition(site, "Ready")["status"] == "True";
            assert!(runner != Runner::Orkestra || cluster.test.list(SITE).iter().all(is_ready));
            let cpu = part["CPU, s"];
            figures.add_all(runner.name(), part);
            cpu
        })
    });
    figures.add("CPU ÷ by hand", ours / by_hand);
    figures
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

/// `number` is that of the last edit so far.
fn edits_at_start(
    programs: &Programs,
    cluster: &Cluster<'_>,
    sites: usize,
    changes: &Changes,
    mut number: usize,
) -> Vec<f64> {
    let mut times = Vec::new();
    for _ in 0..RESTARTS {
        let process = Process::start(programs.command(Runner::Orkestra), cluster);
        let url = process.ready();
        // An edit counts if it was sent before the start-up reconciles were over.
        while metric(&url, "controller_reconcile_total", &[]) < sites as f64 {
            number += 1;
            times.push(edit(cluster, changes, sites - 1 - number % sites, number));
        }
        cluster.quiet();
    }
    times
}

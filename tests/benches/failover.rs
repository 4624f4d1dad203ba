//! Times failovers with the default Lease, and counts who writes each CR when there are three shards.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use orkestra_tests::*;

const CRS: usize = 300;
const RUNS: u32 = 5;
/// Each run signals at another point between two renewals.
const RENEWAL: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_mins(1);
const REPLICAS: [&str; 2] = ["first", "second"];
const SHARDS: [&str; 3] = ["a", "b", "c"];

const COPY: &str = "
reconcile: {onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {a: '{{ .spec.a }}'}}]}}
emit: {events: {Up: {type: Normal, reason: Up, message: '{{ .spec.a }}', on: [ready]}}}";

fn shard_of(number: usize) -> &'static str {
    SHARDS[number % SHARDS.len()]
}

/// Creates or edits every Widget, and waits for their Events, which are a reconcile's last writes.
fn set_all(t: &Test<'_>, value: &str) {
    for number in 0..CRS {
        let metadata = json!({"name": format!("w{number}"), "labels": {"shard": shard_of(number)}});
        let cr = json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "metadata": metadata, "spec": {"a": value}});
        t.put(&cr).unwrap();
    }
    until("every Event", || {
        t.list("events.k8s.io/v1/Event").iter().filter(|event| event["note"] == value).count() >= CRS
    });
}

/// From the signal until the successor has written the child of a CR that is edited right after it.
fn time_failover(t: &Test<'_>, leader: &mut Running<'_>, successor: &Running<'_>, signal: &str) -> Duration {
    let writes = || successor.work().iter().filter(|write| *write == "patch configmaps w0").count();
    let edit = || t.cr("Widget", "w0", json!({"a": format!("v{}", fastrand::u64(..))}))["spec"].take();
    let (before, began) = (writes(), Instant::now());
    leader.send(signal);
    let mut spec = edit();
    while writes() == before {
        assert!(began.elapsed() < TIMEOUT, "no takeover after SIG{signal}");
        // A leader that is stopping may still have served the edit.
        if t.exists("ConfigMap", "w0")["data"] == spec {
            spec = edit();
        }
        sleep(Duration::from_millis(20));
    }
    began.elapsed()
}

fn failovers(t: &Test<'_>) {
    t.write("katalog.yaml", &operator("Widget", COPY));
    let mut leader = t.launch_until(&Launch::replica(REPLICAS[0], &[]), "Leading");
    let mut standby = t.launch_until(&Launch::replica(REPLICAS[1], &[]), "Standing by");
    set_all(t, "one");
    println!("| Signal | Fastest | Median | Slowest |\n|---|---|---|---|");
    for signal in ["TERM", "KILL"] {
        let mut times = Vec::new();
        for run in 0..RUNS {
            let renewals = || leader.writes().len() - leader.work().len();
            let before = renewals();
            until("a renewal", || renewals() > before);
            sleep(RENEWAL * run / RUNS);
            times.push(time_failover(t, &mut leader, &standby, signal).as_secs_f64());
            leader.restart();
            leader.says("Standing by");
            std::mem::swap(&mut leader, &mut standby);
        }
        times.sort_by(f64::total_cmp);
        let [fastest, median, slowest] = [0, times.len() / 2, times.len() - 1].map(|at| times[at]);
        println!("| SIG{signal} | {fastest:.2} s | {median:.2} s | {slowest:.2} s |");
    }
}

fn shards(t: &Test<'_>) {
    t.write("katalog.yaml", &operator("Widget", COPY));
    let shards = SHARDS.map(|shard| {
        let selector = format!("shard={shard}");
        let arguments =
            ["--namespace", "$NS", "--leader-elect", "--lease-namespace", "$NS", "--selector", &selector];
        t.launch_until(&Launch { user: format!("$NS-{shard}"), ..Launch::with(&arguments) }, "Leading")
    });
    ["one", "two"].iter().for_each(|value| set_all(t, value));

    println!("\n| Shard | CRs written | Writes |\n|---|---|---|");
    let mut writers = BTreeMap::<String, BTreeSet<&str>>::new();
    for (shard, running) in SHARDS.into_iter().zip(&shards) {
        let writes = running.work();
        for write in &writes {
            // A child has its CR's name, and an Event has that before a dot.
            let object = write.rsplit(' ').next().unwrap();
            writers.entry(object.split('.').next().unwrap().to_owned()).or_default().insert(shard);
        }
        let crs = writers.values().filter(|shards| shards.contains(shard)).count();
        println!("| `shard={shard}` | {crs} | {} |", writes.len());
    }
    let wanted = (0..CRS).map(|number| (format!("w{number}"), BTreeSet::from([shard_of(number)])));
    assert_eq!(writers, wanted.collect());
    println!("\nEach of the {CRS} CRs, with its child and Events, was written by its own shard alone.");
}

fn main() {
    failovers(&Test::bare());
    shards(&Test::bare());
}

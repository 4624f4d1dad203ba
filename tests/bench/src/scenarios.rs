//! What only Orkestra is measured in: chains, subscriptions, a crowded cluster, and rest.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use orkestra_tests::{Value, crd, json, until};

use crate::cluster::{Cluster, on_a_new_plane};
use crate::runner::{Process, Programs, files, metric};
use crate::sites::{EVENT, converge, create_sites};
use crate::{Figures, median};

const GROUP: &str = "bench.example.com";
const CHAIN_LENGTH: usize = 5;
const IDLE_OPERATORS: usize = 10;

/// Copies the message of the previous operator's CR of the same name, or else the value in its own spec.
const CHAINED_OPERATOR: &str = r#"
    stageTHIS:
      apiTypes: {group: bench.example.com, version: v1, kind: StageTHIS}
      operatorBox:
        observe:
          events:
            before: {reason: Passed, regarding: {kind: StageBEFORE, name: "{{ .metadata.name }}"}}
        emit:
          status: {fields: [{path: value, value: "{{ .events.before.message | default .spec.value }}"}]}
          events:
            Passed: {type: Normal, reason: Passed, message: "{{ .status.value }}"}"#;

/// Watches Events and Secrets, of which the Sites' operator watches neither.
const OTHER_WATCHES: &str = r#"
spec:
  crds:
    widget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget}
      operatorBox:
        observe: {events: {failed: {action: SiteFailed}}}
        reconcile: {onReconcile: {secrets: [{name: "{{ .metadata.name }}", data: {a: b}}]}}"#;

/// How large the scenarios are.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    /// Chains, each of which is edited once.
    pub chains: usize,
    /// Producers, consumers, and the Sites in the crowded cluster.
    pub crs: usize,
    /// Events, ConfigMaps and Secrets together.
    pub unrelated: usize,
}

/// Runs each on a new control plane.
pub fn measure(programs: &Programs, sizes: Sizes) -> Figures {
    let (events, reconciles) = on_a_new_plane(|cluster| subscriptions(programs, cluster, sizes.crs));
    let (idle, hop) =
        on_a_new_plane(|cluster| (idle(programs, cluster), chain(programs, cluster, sizes.chains)));
    let [alone, crowded] = [0, sizes.unrelated]
        .map(|count| on_a_new_plane(|cluster| crowded(programs, cluster, sizes.crs, count)));
    Figures::from([
        ("A hop in a chain of five, ms", hop * 1e3),
        ("Events that the consumers received", events),
        ("Reconciles that those caused", reconciles),
        ("Peak RSS with unrelated objects ÷ without", crowded / alone),
        ("Peak RSS of ten idle operators, MB", idle),
    ])
}

fn kind(number: usize) -> String {
    format!("{GROUP}/v1/Stage{number}")
}

/// Starts a chain of so many operators, with so many CRs in each, and waits until it has settled.
fn start_chain(programs: &Programs, cluster: &Cluster<'_>, length: usize, crs: usize) -> (Process, String) {
    let mut katalog = "spec:\n  crds:".to_owned();
    for number in 1..=length {
        cluster.test.plane.install(&crd(
            GROUP,
            &format!("Stage{number}"),
            "Namespaced",
            Value::Null,
            Value::Null,
        ));
        cluster.create(&kind(number), "cr", crs, |_| json!({"spec": {"value": "first"}}));
        katalog += &CHAINED_OPERATOR
            .replace("THIS", &number.to_string())
            .replace("BEFORE", &(number - 1).to_string());
    }
    let events = cluster.watch(EVENT);
    let (process, url) = programs.start(cluster, &katalog, &[]);
    events.nth(length * crs, "Passed");
    cluster.quiet();
    (process, url)
}

fn chain(programs: &Programs, cluster: &Cluster<'_>, chains: usize) -> f64 {
    let _running = start_chain(programs, cluster, CHAIN_LENGTH, chains);
    let ends = [1, CHAIN_LENGTH].map(|number| cluster.watch(&kind(number)));
    median((0..chains).map(|index| {
        let value = format!("edit-{index}");
        cluster.test.patch(&kind(1), &format!("cr-{index}"), json!({"spec": {"value": value}}));
        let [first, last]: [Instant; 2] =
            ends.each_ref().map(|changes| changes.until(|cr| cr["status"]["value"] == value));
        (last - first).as_secs_f64() / (CHAIN_LENGTH - 1) as f64
    }))
}

fn subscriptions(programs: &Programs, cluster: &Cluster<'_>, crs: usize) -> (f64, f64) {
    let (_process, url) = start_chain(programs, cluster, 2, crs);
    let counts = || {
        ["controller_events_observed_total", "controller_reconcile_total"]
            .map(|name| metric(&url, name, &[r#"operator="stage2""#]))
    };
    let (before, consumers) = (counts(), cluster.watch(&kind(2)));
    for index in 0..crs {
        cluster.test.patch(&kind(1), &format!("cr-{index}"), json!({"spec": {"value": "second"}}));
    }
    consumers.nth(crs, r#""value":"second""#);
    cluster.quiet();
    let after = counts();
    (after[0] - before[0], after[1] - before[1])
}

fn crowded(programs: &Programs, cluster: &Cluster<'_>, sites: usize, unrelated: usize) -> f64 {
    let data = |_| json!({"data": {"filling": "A".repeat(256)}});
    cluster.create("v1/ConfigMap", "other", unrelated / 3, data);
    cluster.create("v1/Secret", "other", unrelated / 3, data);
    cluster.create(EVENT, "other", unrelated - unrelated / 3 * 2, |index| {
        json!({
            "eventTime": "2026-01-01T00:00:00.000000Z",
            "type": "Normal",
            "reason": "Pulled",
            "action": "Pull",
            "note": "A".repeat(256),
            "regarding": {"kind": "Pod", "namespace": cluster.test.namespace, "name": format!("pod-{index}")},
            "reportingController": "kubelet",
            "reportingInstance": "node",
        })
    });
    create_sites(cluster, sites);
    let katalogs: [PathBuf; 2] =
        [files().join("spec.yaml"), cluster.test.write("bystander.yaml", OTHER_WATCHES)];
    let (process, _) = converge(cluster, programs.orkestra(&[&katalogs[0], &katalogs[1]]), sites);
    process.ready();
    process.peak_rss()
}

/// Ten copies of the Sites' operator, each with a kind of its own.
fn idle(programs: &Programs, cluster: &Cluster<'_>) -> f64 {
    let copy = |number: usize, file: &str| {
        let text = std::fs::read_to_string(files().join(file)).expect("the file can be read");
        let text = text.replace("site", &format!("site{number}")).replace("Site", &format!("Site{number}"));
        cluster.test.write(&format!("{number}/{file}"), &text)
    };
    let katalogs: Vec<_> = (0..IDLE_OPERATORS)
        .map(|number| [copy(number, "crd.yaml"), copy(number, "spec.yaml")][1].clone())
        .collect();
    let process = Process::start(
        programs.orkestra(&katalogs.iter().map(PathBuf::as_path).collect::<Vec<_>>()),
        cluster,
    );
    let url = process.ready();
    until("all to start", || metric(&url, "controller_crd_activation_total", &[]) == IDLE_OPERATORS as f64);
    std::thread::sleep(Duration::from_secs(2));
    process.peak_rss()
}

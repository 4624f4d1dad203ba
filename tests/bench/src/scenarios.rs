//! What only Orkestra is measured in: chains, subscriptions, a crowded cluster, and rest.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use orkestra_tests::{Value, crd, json, until};

use crate::median;
use crate::runner::{Process, Programs, files, metric};
use crate::sites::{EVENT, converge, create_sites};
use crate::stage::{Stage, on_a_new_plane};

const GROUP: &str = "bench.example.com";
const STAGES: usize = 5;
const IDLE_OPERATORS: usize = 10;

/// Passes on what it hears from the CR of its name in the stage before, or else what its spec says.
const STAGE: &str = r#"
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
const BYSTANDER: &str = r#"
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

/// What was measured. Times are in seconds, and memory in MB.
#[derive(Debug)]
pub struct Scenarios {
    /// How large they were.
    pub sizes: Sizes,
    /// From one stage's status to the next's, the median.
    pub hop: f64,
    /// Events that the consumers heard.
    pub events: f64,
    /// The reconciles that those caused.
    pub consumer_passes: f64,
    /// Peak RSS, without and with the unrelated objects.
    pub crowded_rss: [f64; 2],
    /// Peak RSS with ten operators and no CR.
    pub idle_rss: f64,
}

impl Scenarios {
    /// Runs each on a new control plane.
    pub fn measure(programs: &Programs, sizes: Sizes) -> Self {
        let (events, consumer_passes) = on_a_new_plane(|stage| subscriptions(programs, stage, sizes.crs));
        let (idle_rss, hop) =
            on_a_new_plane(|stage| (idle(programs, stage), chain(programs, stage, sizes.chains)));
        let crowded_rss = [0, sizes.unrelated]
            .map(|unrelated| on_a_new_plane(|stage| crowded(programs, stage, sizes.crs, unrelated)));
        Self { sizes, hop, events, consumer_passes, crowded_rss, idle_rss }
    }
}

fn kind(number: usize) -> String {
    format!("{GROUP}/v1/Stage{number}")
}

/// Starts a chain of so many stages, with so many CRs in each, and waits until it has settled.
fn start_chain(programs: &Programs, stage: &Stage<'_>, stages: usize, crs: usize) -> (Process, String) {
    let mut katalog = "spec:\n  crds:".to_owned();
    for number in 1..=stages {
        stage.test.plane.install(&crd(
            GROUP,
            &format!("Stage{number}"),
            "Namespaced",
            Value::Null,
            Value::Null,
        ));
        stage.create(&kind(number), "cr", crs, |_| json!({"spec": {"value": "first"}}));
        katalog += &STAGE.replace("THIS", &number.to_string()).replace("BEFORE", &(number - 1).to_string());
    }
    let events = stage.watch(EVENT);
    let process = Process::start(programs.orkestra(&[&stage.test.write("chain.yaml", &katalog)]), stage);
    let url = process.ready();
    events.nth(stages * crs, "Passed");
    stage.quiet();
    (process, url)
}

fn chain(programs: &Programs, stage: &Stage<'_>, chains: usize) -> f64 {
    let _running = start_chain(programs, stage, STAGES, chains);
    let ends = [1, STAGES].map(|number| stage.watch(&kind(number)));
    median((0..chains).map(|index| {
        let value = format!("edit-{index}");
        stage.test.patch(&kind(1), &format!("cr-{index}"), json!({"spec": {"value": value}}));
        let [first, last]: [Instant; 2] =
            ends.each_ref().map(|changes| changes.until(|cr| cr["status"]["value"] == value));
        (last - first).as_secs_f64() / (STAGES - 1) as f64
    }))
}

fn subscriptions(programs: &Programs, stage: &Stage<'_>, crs: usize) -> (f64, f64) {
    let (_process, url) = start_chain(programs, stage, 2, crs);
    let counts = || {
        ["controller_events_observed_total", "controller_reconcile_total"]
            .map(|name| metric(&url, name, &[r#"operator="stage2""#]))
    };
    let (before, consumers) = (counts(), stage.watch(&kind(2)));
    for index in 0..crs {
        stage.test.patch(&kind(1), &format!("cr-{index}"), json!({"spec": {"value": "second"}}));
    }
    consumers.nth(crs, r#""value":"second""#);
    stage.quiet();
    let after = counts();
    (after[0] - before[0], after[1] - before[1])
}

fn crowded(programs: &Programs, stage: &Stage<'_>, sites: usize, unrelated: usize) -> f64 {
    let data = |_| json!({"data": {"filling": "A".repeat(256)}});
    stage.create("v1/ConfigMap", "other", unrelated / 3, data);
    stage.create("v1/Secret", "other", unrelated / 3, data);
    stage.create(EVENT, "other", unrelated - unrelated / 3 * 2, |index| {
        json!({
            "eventTime": "2026-01-01T00:00:00.000000Z",
            "type": "Normal",
            "reason": "Pulled",
            "action": "Pull",
            "note": "A".repeat(256),
            "regarding": {"kind": "Pod", "namespace": stage.test.namespace, "name": format!("pod-{index}")},
            "reportingController": "kubelet",
            "reportingInstance": "node",
        })
    });
    create_sites(stage, sites);
    let katalogs: [PathBuf; 2] = [files().join("spec.yaml"), stage.test.write("bystander.yaml", BYSTANDER)];
    let (process, _) = converge(stage, programs.orkestra(&[&katalogs[0], &katalogs[1]]), sites);
    process.ready();
    process.peak_rss()
}

/// Ten copies of the Sites' operator, each with a kind of its own.
fn idle(programs: &Programs, stage: &Stage<'_>) -> f64 {
    let copy = |number: usize, file: &str| {
        let text = std::fs::read_to_string(files().join(file)).expect("the file can be read");
        let text = text.replace("site", &format!("site{number}")).replace("Site", &format!("Site{number}"));
        stage.test.write(&format!("{number}/{file}"), &text)
    };
    let katalogs: Vec<_> = (0..IDLE_OPERATORS)
        .map(|number| [copy(number, "crd.yaml"), copy(number, "spec.yaml")][1].clone())
        .collect();
    let process =
        Process::start(programs.orkestra(&katalogs.iter().map(PathBuf::as_path).collect::<Vec<_>>()), stage);
    let url = process.ready();
    until("all to start", || metric(&url, "controller_crd_activation_total", &[]) == IDLE_OPERATORS as f64);
    std::thread::sleep(Duration::from_secs(2));
    process.peak_rss()
}

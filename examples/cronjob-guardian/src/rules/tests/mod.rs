//! The rules together, on a clock that the test moves.

mod alerting;
mod deadlines;
mod failures;
mod monitors;
mod slas;

use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::diagnosis::Evidence;
use super::draft::Draft;
use super::record::run_of;
use super::review::Scene;
use crate::cluster::{CronJob, Job, Monitor, RunningJob};
use crate::crd::Span;
use crate::model::{Dossier, Effect, Parcel, Sample};
use crate::settings::Settings;

/// A Monday.
const START: &str = "2026-01-05T00:00:00Z";

struct World {
    now: Timestamp,
    cronjob: CronJob,
    monitors: Vec<Arc<Monitor>>,
    running: Vec<RunningJob>,
    settings: Settings,
    started: Timestamp,
    dossier: Dossier,
    samples: Vec<Sample>,
    /// Those since `sent` was last called.
    effects: Vec<Effect>,
}

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str::<Value>(text).unwrap()).unwrap()
}

fn span(text: &str) -> std::time::Duration {
    text.parse::<Span>().unwrap().duration()
}

fn monitor(name: &str, spec: &str) -> Arc<Monitor> {
    let metadata = format!("{{name: {name}, namespace: shop, creationTimestamp: '{START}'}}");
    Arc::new(Monitor { metadata: yaml(&metadata), spec: yaml(&format!("{{{spec}}}")) })
}

impl World {
    fn new(schedule: &str, spec: &str) -> Self {
        let metadata =
            json!({"name": "backup", "namespace": "shop", "uid": "first", "creationTimestamp": START});
        let mut world = Self {
            now: START.parse().unwrap(),
            cronjob: serde_json::from_value(json!({"metadata": metadata, "spec": {"schedule": schedule}}))
                .unwrap(),
            monitors: vec![monitor("main", spec)],
            running: Vec::new(),
            settings: Settings::default(),
            started: Timestamp::UNIX_EPOCH,
            dossier: Dossier::default(),
            samples: Vec::new(),
            effects: Vec::new(),
        };
        world.review();
        world
    }

    fn change(&mut self, change: impl FnOnce(&mut Draft, &Scene<'_>)) -> &mut Self {
        let Self { cronjob, monitors, settings, started, .. } = &*self;
        let mut draft = Draft::new(cronjob.metadata.id(), self.dossier.clone(), self.now);
        change(
            &mut draft,
            &Scene { cronjob, monitors, running: self.running.clone(), settings, started: *started },
        );
        self.samples.extend(draft.recorded().map(Sample::from));
        self.dossier =
            Dossier { revision: draft.dossier.revision + i64::from(draft.is_changed()), ..draft.dossier };
        self.effects.extend(draft.effects);
        self
    }

    fn review(&mut self) -> &mut Self {
        let samples = self.samples.clone();
        self.change(|draft, scene| {
            draft.take_stats(scene.monitors, samples);
            draft.review(scene);
        })
    }

    fn wait(&mut self, time: &str) -> &mut Self {
        self.now += span(time);
        self.review()
    }

    fn at(&mut self, time: &str) -> &mut Self {
        self.now = format!("2026-{time}Z").parse().unwrap();
        self.review()
    }

    /// A Job that starts now, and ends after `took` with this reason. The clock moves with it.
    fn job(&mut self, took: &str, failure: Option<&str>) -> Job {
        let start = self.now;
        self.now += span(took);
        self.cronjob.status.last_schedule_time = Some(start);
        let end = if failure.is_some() { "Failed" } else { "Complete" };
        let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "uid": "first"});
        let condition =
            json!({"type": end, "status": "True", "reason": failure, "lastTransitionTime": self.now});
        let metadata = json!({"name": format!("backup-{}", start.as_second()), "namespace": "shop", "ownerReferences": [owner]});
        serde_json::from_value(
            json!({"metadata": metadata, "status": {"startTime": start, "conditions": [condition]}}),
        )
        .unwrap()
    }

    fn record(&mut self, job: &Job, evidence: &Evidence) -> &mut Self {
        let (run, samples) = (run_of(job).unwrap(), self.samples.clone());
        self.change(|draft, scene| {
            if draft.wants(scene, &run) {
                draft.record(scene, job, run, evidence);
                draft.take_stats(scene.monitors, samples);
                draft.alert_on(scene, job, evidence);
                draft.review(scene);
            }
        })
    }

    fn succeed(&mut self, took: &str) -> &mut Self {
        let job = self.job(took, None);
        self.record(&job, &Evidence::default())
    }

    fn fail(&mut self) -> &mut Self {
        self.exit(1, "Error")
    }

    fn exit(&mut self, code: i32, reason: &str) -> &mut Self {
        let job = self.job("1s", Some("BackoffLimitExceeded"));
        self.record(&job, &ended(code, reason))
    }

    fn open(&self) -> Vec<&'static str> {
        self.dossier.alerts.iter().map(|open| open.alert.kind.name()).collect()
    }

    fn parcels(&mut self) -> Vec<Parcel> {
        let parcels = self.effects.drain(..).flat_map(|effect| match effect {
            Effect::Send(parcel) => vec![parcel],
            Effect::Close { farewells, .. } => farewells,
            _ => Vec::new(),
        });
        parcels.collect()
    }

    /// What has gone into the outbox since the last call, as `channel: kind severity`.
    fn sent(&mut self) -> Vec<String> {
        let line = |Parcel { channel, notice, .. }| {
            format!(
                "{channel}: {} {}",
                notice.kind.name(),
                if notice.resolved { "resolved" } else { notice.severity.name() }
            )
        };
        self.parcels().into_iter().map(line).collect()
    }
}

fn ended(code: i32, reason: &str) -> Evidence {
    pod(&format!(
        "containerStatuses: [{{name: main, state: {{terminated: {{exitCode: {code}, reason: {reason}}}}}}}]"
    ))
}

fn pod(status: &str) -> Evidence {
    let metadata = format!("{{name: p, creationTimestamp: '{START}'}}");
    let pod = format!(
        "{{metadata: {metadata}, spec: {{containers: [{{name: main}}, {{name: side}}]}}, status: {{{status}}}}}"
    );
    Evidence { pod: Some(yaml(&pod)), ..Evidence::default() }
}

const NONE: [&str; 0] = [];
const OPS: &str = "alerting: {channelRefs: [{name: ops}]}";

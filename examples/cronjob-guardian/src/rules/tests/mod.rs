//! The rules together, on a clock that the test moves.

mod alerting;
mod deadlines;
mod failures;
mod monitors;
mod recovery;
mod slas;

use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::diagnosis::Diagnostics;
use super::record::run_of;
use super::snapshot::Snapshot;
use super::update::StateUpdate;
use crate::cluster::{CronJob, Job, Monitor, RunningJob};
use crate::crd::Span;
use crate::model::{CronJobState, Effect, OutboxMessage, Sample};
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
    state: CronJobState,
    samples: Vec<Sample>,
    /// The effects since `sent` was last called.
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
            state: CronJobState::default(),
            samples: Vec::new(),
            effects: Vec::new(),
        };
        world.evaluate();
        world
    }

    fn change(&mut self, change: impl FnOnce(&mut StateUpdate, &Snapshot<'_>)) -> &mut Self {
        let Self { cronjob, monitors, settings, started, .. } = &*self;
        let mut update = StateUpdate::new(cronjob.metadata.id(), self.state.clone(), self.now);
        change(
            &mut update,
            &Snapshot { cronjob, monitors, running: self.running.clone(), settings, started: *started },
        );
        self.samples.extend(update.recorded().map(Sample::from));
        self.state =
            CronJobState { revision: update.state.revision + i64::from(update.is_changed()), ..update.state };
        self.effects.extend(update.effects);
        self
    }

    fn evaluate(&mut self) -> &mut Self {
        let samples = self.samples.clone();
        self.change(|update, snapshot| {
            update.compute_stats(snapshot.monitors, samples);
            update.evaluate(snapshot);
        })
    }

    fn wait(&mut self, time: &str) -> &mut Self {
        self.now += span(time);
        self.evaluate()
    }

    fn at(&mut self, time: &str) -> &mut Self {
        self.now = format!("2026-{time}Z").parse().unwrap();
        self.evaluate()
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

    fn record(&mut self, job: &Job, diagnostics: &Diagnostics) -> &mut Self {
        let (run, samples) = (run_of(job).unwrap(), self.samples.clone());
        self.change(|update, snapshot| {
            if update.should_record(snapshot, &run) {
                update.record(snapshot, job, run, diagnostics);
                update.compute_stats(snapshot.monitors, samples);
                update.alert_on(snapshot, job, diagnostics);
                update.evaluate(snapshot);
            }
        })
    }

    fn succeed(&mut self, took: &str) -> &mut Self {
        let job = self.job(took, None);
        self.record(&job, &Diagnostics::default())
    }

    fn fail(&mut self) -> &mut Self {
        self.exit(1, "Error")
    }

    fn exit(&mut self, code: i32, reason: &str) -> &mut Self {
        let job = self.job("1s", Some("BackoffLimitExceeded"));
        self.record(&job, &ended(code, reason))
    }

    fn open(&self) -> Vec<&'static str> {
        self.state.alerts.iter().map(|open| open.alert.kind.name()).collect()
    }

    fn messages(&mut self) -> Vec<OutboxMessage> {
        let messages = self.effects.drain(..).flat_map(|effect| match effect {
            Effect::Send(message) => vec![message],
            Effect::Close { resolutions, .. } => resolutions,
            _ => Vec::new(),
        });
        messages.collect()
    }

    /// What has gone into the outbox since the last call, as `channel: kind severity`.
    fn sent(&mut self) -> Vec<String> {
        let line = |OutboxMessage { channel, notification, .. }| {
            format!(
                "{channel}: {} {}",
                notification.kind.name(),
                if notification.resolved { "resolved" } else { notification.severity.name() }
            )
        };
        self.messages().into_iter().map(line).collect()
    }
}

fn ended(code: i32, reason: &str) -> Diagnostics {
    pod(&format!(
        "containerStatuses: [{{name: main, state: {{terminated: {{exitCode: {code}, reason: {reason}}}}}}}]"
    ))
}

fn pod(status: &str) -> Diagnostics {
    let metadata = format!("{{name: p, creationTimestamp: '{START}'}}");
    let pod = format!(
        "{{metadata: {metadata}, spec: {{containers: [{{name: main}}, {{name: side}}]}}, status: {{{status}}}}}"
    );
    Diagnostics { pod: Some(yaml(&pod)), ..Diagnostics::default() }
}

const NONE: [&str; 0] = [];
const OPS: &str = "alerting: {channelRefs: [{name: ops}]}";

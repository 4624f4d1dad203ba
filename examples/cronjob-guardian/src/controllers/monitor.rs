//! Reconciles a CronJobMonitor: writes the health of its CronJobs to its status.

use std::sync::Arc;

use jiff::Timestamp;
use orkestra::{Context, Failure, Outcome, Reconciler};
use serde::Deserialize;
use serde_json::json;

use crate::cluster::Monitor;
use crate::cluster::selection::is_cross_namespace;
use crate::crd::Condition;
use crate::crd::monitor_status::MonitorStatus;
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::rules::monitor_status::StatusBuilder;
use crate::rules::validate::problems;

pub(super) struct Monitors(pub Arc<Guardian>);

#[derive(Deserialize)]
pub(super) struct Stored {
    #[serde(flatten)]
    monitor: Monitor,
    #[serde(default)]
    status: MonitorStatus,
}

impl Reconciler for Monitors {
    type Resource = Stored;

    async fn reconcile(&self, stored: &Stored, _: &Context) -> Result<Outcome, Failure> {
        Ok(self.update_status(stored).await.unwrap_or_else(|error| {
            // Set `Ready=False`, so that nobody mistakes the stale numbers for current ones.
            let (generation, known) = (stored.monitor.metadata.generation, &stored.status.conditions);
            let why = "Guardian cannot reach its database or the cluster, so this status may be old; its log says why";
            let ready = Condition::ready(false, "Unavailable", why, generation);
            let conditions = ready.with_stalled(false, known, Timestamp::now());
            self.0.outage.requeue(&error).with_status(json!({"conditions": conditions}))
        }))
    }
}

impl Monitors {
    async fn update_status(&self, Stored { monitor, status }: &Stored) -> Result<Outcome, Unavailable> {
        let (guardian, now, mut builder) = (&self.0, Timestamp::now(), StatusBuilder::default());
        guardian.cluster.check_current()?;
        let only = Some(&*monitor.metadata.namespace).filter(|_| !is_cross_namespace(&monitor.spec.selector));
        let count = |monitored| builder.count(guardian.status_of(&monitored, now));
        guardian.each_monitored(only, Some(Arc::new(monitor.clone())), count).await?;
        builder.keep_worst();
        guardian.add_notifications(&mut builder.listed).await?;

        let channels = guardian.cluster.channels.list(None)?;
        let problems = problems(monitor, &channels, &guardian.settings);
        let outcome = builder.outdated_in(now).into_iter().fold(Outcome::new(), Outcome::with_requeue);
        Ok(outcome.with_status(json!(builder.status(status, monitor.metadata.generation, &problems, now))))
    }
}

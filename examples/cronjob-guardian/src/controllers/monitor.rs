//! Reports on a monitor's CronJobs in its status.

use std::sync::Arc;

use jiff::Timestamp;
use orkestra::{Context, Failure, Outcome, Reconciler};
use serde::Deserialize;
use serde_json::json;

use crate::cluster::Monitor;
use crate::crd::Condition;
use crate::crd::monitor_status::MonitorStatus;
use crate::guardian::{Guardian, Trouble};
use crate::rules::report::Census;
use crate::rules::selection::looks_abroad;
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
        Ok(self.report(stored).await.unwrap_or_else(|trouble| {
            // Whoever looks must not take figures that have stood still for current ones.
            let (generation, known) = (stored.monitor.metadata.generation, &stored.status.conditions);
            let why = "Guardian cannot reach its database or the cluster, so this status may be old; its log says why";
            let ready = Condition::ready(false, "Unavailable", why, generation).after(known, Timestamp::now());
            self.0.outage.wait_out(&trouble).with_status(json!({"conditions": [ready]}))
        }))
    }
}

impl Monitors {
    async fn report(&self, Stored { monitor, status }: &Stored) -> Result<Outcome, Trouble> {
        let (guardian, now, mut census) = (&self.0, Timestamp::now(), Census::default());
        let only = Some(&*monitor.metadata.namespace).filter(|_| !looks_abroad(&monitor.spec.selector));
        let count = |watched| census.count(guardian.status_of(&watched, now));
        guardian.each_watched(only, Some(Arc::new(monitor.clone())), count).await?;
        census.keep_worst();
        guardian.add_notifications(&mut census.listed).await?;

        let channels = guardian.cluster.channels.list(None)?;
        let problems = problems(monitor, &channels, &guardian.settings);
        let outcome = census.outdated_in(now).into_iter().fold(Outcome::new(), Outcome::with_requeue);
        Ok(outcome.with_status(json!(census.status(status, monitor.metadata.generation, &problems, now))))
    }
}

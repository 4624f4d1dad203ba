//! The context that each handler receives.

use std::collections::BTreeMap;
use std::sync::Arc;

use orkestra::{Cache, Caller};
use tokio::sync::{Mutex, Semaphore};

use super::channel_status::ChannelStatusView;
use super::index::{CronJobIndex, Entry};
use super::input::Name;
use super::permissions::Permission;
use super::problem::{Problem, Result};
use super::visibility::{Reviews, Visibility, Visible};
use crate::cluster::MonitorStatusView;
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::rules::cronjob_status::Monitored;

/// Bounds the memory that requests use, and leaves database connections free for recording runs.
const MAX_READERS: usize = 8;

/// What all requests share.
pub struct Shared {
    pub guardian: Arc<Guardian>,
    pub index: CronJobIndex,
    pub channel_statuses: Cache<ChannelStatusView>,
    pub reviews: Reviews,
    pub readers: Semaphore,
    pub pattern_test_lock: Arc<Mutex<()>>,
}

impl Shared {
    pub fn new(guardian: Arc<Guardian>) -> Self {
        Self {
            index: CronJobIndex::default(),
            channel_statuses: ChannelStatusView::cache(&guardian.settings),
            reviews: Reviews::default(),
            readers: Semaphore::new(MAX_READERS),
            pattern_test_lock: Arc::default(),
            guardian,
        }
    }
}

pub struct Call {
    pub shared: Arc<Shared>,
    pub guardian: Arc<Guardian>,
    pub caller: Caller,
    /// The `namespace` and `name` in the path. Either is empty if the route does not have it.
    pub id: Ref,
    pub job_name: String,
}

impl Call {
    pub fn new(shared: Arc<Shared>, caller: Caller, mut names: BTreeMap<String, String>) -> Result<Self> {
        let mut take = |key: &str| {
            let name = names.remove(key).map(Name::try_from).transpose();
            let name = name.map_err(|cause| Problem::invalid(format!("{key}: {cause}")))?;
            Result::Ok(name.map(|name| name.0).unwrap_or_default())
        };
        let (id, job_name) = (Ref::new(take("namespace")?, take("name")?), take("jobName")?);
        Ok(Self { guardian: shared.guardian.clone(), shared, caller, id, job_name })
    }

    pub fn visibility(&self, permission: Permission) -> Visibility {
        self.shared.reviews.of(&self.caller, permission)
    }

    /// The index of all CronJobs, and the namespaces of those that the caller may list.
    pub async fn index(&self) -> Result<(Arc<[Entry]>, Visible)> {
        let entries = self.shared.index.entries(&self.guardian).await?;
        let namespaces = entries.iter().map(Entry::namespace).collect();
        let visible = self.visibility(Permission::LIST_CRONJOBS).among(namespaces).await?;
        Ok((entries, visible))
    }

    /// The monitors that the caller may list.
    pub async fn monitors(&self) -> Result<Vec<Arc<MonitorStatusView>>> {
        let mut monitors = self.guardian.cluster.monitor_statuses.list(None)?;
        let namespaces = monitors.iter().map(|monitor| monitor.metadata.namespace.as_str()).collect();
        let visible = self.visibility(Permission::LIST_MONITORS).among(namespaces).await?;
        monitors.retain(|monitor| visible.has(&monitor.metadata.namespace));
        Ok(monitors)
    }

    /// Returns the monitored CronJob that the path names.
    pub async fn monitored(&self) -> Result<Monitored> {
        self.guardian.monitored(&self.id).await?.ok_or_else(|| self.unknown_cronjob())
    }

    /// Fails like [`Self::monitored`], but does not query the database.
    pub fn expect_monitored(&self) -> Result<()> {
        self.guardian.monitored_selection(&self.id)?.map(drop).ok_or_else(|| self.unknown_cronjob())
    }

    /// Also accepts a CronJob that is deleted or no longer monitored, as long as its history is stored.
    pub async fn expect_history(&self) -> Result<()> {
        let Err(problem) = self.expect_monitored() else { return Ok(()) };
        let has_history = self.guardian.watches(&self.id.namespace)
            && self.guardian.store.state(&self.id).await?.revision > 0;
        if has_history { Ok(()) } else { Err(problem) }
    }

    /// The caller's name, for logs and errors.
    pub fn who(&self) -> &str {
        self.caller.name().unwrap_or("a local user")
    }

    fn unknown_cronjob(&self) -> Problem {
        Problem::not_found(format!("no monitor selects a CronJob {}", self.id))
    }
}

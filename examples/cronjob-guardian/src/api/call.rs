//! What a handler is given.

use std::collections::BTreeMap;
use std::sync::Arc;

use orkestra::{Cache, Caller};
use tokio::sync::{Mutex, Semaphore};

use super::census::Census;
use super::channels::ChannelReport;
use super::input::Name;
use super::problem::{Problem, Result};
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::overview::Watched;

/// It bounds the memory of requests, and leaves connections to the database for recording runs.
const READERS_AT_ONCE: usize = 8;

/// What all requests share.
pub struct Shared {
    pub guardian: Arc<Guardian>,
    pub census: Census,
    pub channel_reports: Cache<ChannelReport>,
    pub readers: Semaphore,
    pub pattern_trial: Arc<Mutex<()>>,
}

impl Shared {
    pub fn new(guardian: Arc<Guardian>) -> Self {
        Self {
            census: Census::default(),
            channel_reports: ChannelReport::cache(&guardian.settings),
            readers: Semaphore::new(READERS_AT_ONCE),
            pattern_trial: Arc::default(),
            guardian,
        }
    }
}

pub struct Call {
    pub shared: Arc<Shared>,
    pub guardian: Arc<Guardian>,
    pub caller: Caller,
    /// The path's `namespace` and `name`. What the path lacks is empty.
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

    /// The path's CronJob.
    pub async fn watched(&self) -> Result<Watched> {
        self.guardian.watched(&self.id).await?.ok_or_else(|| self.unknown_cronjob())
    }

    /// As [`Self::watched`], without the database.
    pub fn expect_watched(&self) -> Result<()> {
        let subject = self.guardian.subject(&self.id)?;
        subject.filter(|subject| !subject.monitors.is_empty()).map(drop).ok_or_else(|| self.unknown_cronjob())
    }

    /// A history outlasts its CronJob and its monitors.
    pub async fn expect_history(&self) -> Result<()> {
        let Err(problem) = self.expect_watched() else { return Ok(()) };
        let is_remembered = self.guardian.watches(&self.id.namespace)
            && self.guardian.store.dossier(&self.id).await?.revision > 0;
        if is_remembered { Ok(()) } else { Err(problem) }
    }

    /// Who asks, for the log.
    pub fn who(&self) -> &str {
        self.caller.name().unwrap_or("a local user")
    }

    fn unknown_cronjob(&self) -> Problem {
        Problem::not_found(format!("no monitor selects a CronJob {}", self.id))
    }
}

//! Leader election on a Lease.

mod leadership;
mod lease;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::{ApiError, ObjectRef};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

pub use self::leadership::Leadership;
use self::leadership::LeadershipSender;
pub use self::lease::Timing;
use self::lease::{ObservedLease, held_by, holder};
use crate::cluster::{Cluster, unreadable};
use crate::metrics::METRICS;

/// How long a replica whose caches have not synced waits before it takes the Lease anyway.
const SYNC_WAIT: Duration = Duration::from_secs(10);

/// One process's part in the election for one Lease.
pub struct Election {
    cluster: Cluster,
    lease: ObjectRef,
    identity: String,
    timing: Timing,
    error: Mutex<Option<String>>,
    /// The other process that held the Lease when it was last read.
    leader: Mutex<Option<String>>,
}

/// The task that waits for the Lease, and then renews it until it is lost.
pub struct Elector {
    pub leadership: Leadership,
    /// The caller cancels this once the caches have synced.
    pub synced: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Elector {
    /// Resolves when another process has taken the Lease from this one.
    pub async fn lost(&mut self) {
        drop((&mut self.task).await);
    }

    /// Ends the leadership, and every request about the Lease.
    pub async fn stop(self) {
        self.task.abort();
        drop(self.task.await);
    }
}

impl Election {
    /// The cluster's client must not retry by itself, since each try is timed.
    pub fn new(cluster: Cluster, lease: ObjectRef, instance: &str, timing: Timing) -> Self {
        // The suffix distinguishes two processes on one host, and a container from the one that it replaces.
        let identity = format!("{instance}_{:08x}", fastrand::u32(..));
        Self {
            cluster: cluster.with_deadline(timing.deadline()),
            lease,
            identity,
            timing,
            error: Mutex::default(),
            leader: Mutex::default(),
        }
    }

    /// The Lease's namespace and name.
    pub fn lease(&self) -> String {
        self.lease.key()
    }

    /// Why the last request about the Lease failed, if it did.
    pub fn error(&self) -> Option<String> {
        self.error.lock().clone()
    }

    /// Who leads, if that is another process.
    pub fn leader(&self) -> Option<String> {
        self.leader.lock().clone()
    }

    /// Starts competing for the Lease. A process that is not ready still takes it if no other does, since
    /// some of its operators may work.
    pub fn start(self: &Arc<Self>, is_ready: impl Fn() -> bool + Send + Sync + 'static) -> Elector {
        let ((sender, leadership), synced, election) =
            (LeadershipSender::new(), CancellationToken::new(), self.clone());
        let is_synced = synced.clone();
        let task = tokio::spawn(async move {
            let (lease, acquired_at) = election.acquire(&is_synced, is_ready).await;
            election.renew(lease, acquired_at, sender).await;
        });
        Elector { leadership, synced, task: AbortOnDropHandle::new(task) }
    }

    /// Lets a standby take over at once, if the Lease is ours.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.read().await?;
            if holder(&lease) == Some(&self.identity) {
                lease["spec"]["holderIdentity"] = Value::Null;
                self.cluster.replace(&self.lease, &lease).await?;
                info!("Released the {}", self.lease);
            }
            Ok::<_, ApiError>(())
        };
        if let Err(error) = release.await {
            warn!("cannot release the {}, so a standby waits for it to run out: {error}", self.lease);
        }
    }

    /// Waits for the Lease, and returns it with the time at which the successful attempt began.
    async fn acquire(&self, synced: &CancellationToken, is_ready: impl Fn() -> bool) -> (Value, Instant) {
        let (began, mut observed, mut free_since) = (Instant::now(), ObservedLease::default(), None);
        loop {
            let sent_at = Instant::now();
            let attempt = async {
                let lease = self.read().await?;
                if !observed.is_free(&lease, &self.identity, self.timing, Instant::now()) {
                    let before =
                        std::mem::replace(&mut *self.leader.lock(), holder(&lease).map(str::to_owned));
                    if let Some(other) = holder(&lease).filter(|other| before.as_deref() != Some(*other)) {
                        info!("Standing by: {other} holds the {}", self.lease);
                    }
                    free_since = None;
                    return Ok(None);
                }
                *self.leader.lock() = None;
                let has_waited = free_since.get_or_insert(sent_at).elapsed() > self.timing.unready_delay();
                let is_eligible =
                    (synced.is_cancelled() || began.elapsed() > SYNC_WAIT) && (has_waited || is_ready());
                if is_eligible { self.write(lease).await.map(Some) } else { Ok(None) }
            };
            if let Some(Some(lease)) = self.record_error(attempt.await) {
                return (lease, sent_at);
            }
            sleep_until(sent_at + self.timing.poll()).await;
        }
    }

    /// Renews the Lease until another process has it. While requests fail, the leadership expires. It resumes
    /// only if nobody else has led in between.
    async fn renew(&self, lease: Value, mut sent_at: Instant, sender: LeadershipSender) {
        METRICS.leader_transitions.inc();
        info!("Leading as {}, by the {}", self.identity, self.lease);
        let (mut known, mut is_paused) = (Some(lease), false);
        loop {
            if known.is_some() {
                sender.extend(sent_at + self.timing.renew_deadline());
            }
            match (is_paused, sender.is_leader()) {
                (false, false) => warn!("The {} was not renewed in time, so nothing is written", self.lease),
                (true, true) => info!("The {} is renewed, so work goes on", self.lease),
                _ => {}
            }
            is_paused = !sender.is_leader();
            sleep_until(sent_at + if known.is_some() { self.timing.renewal() } else { self.timing.poll() })
                .await;
            sent_at = Instant::now();
            let lease = match known.take() {
                Some(lease) => lease,
                None => match self.record_error(self.read().await) {
                    Some(lease) => lease,
                    None => continue,
                },
            };
            let was_only_deleted = lease.is_null() && sender.is_leader();
            if holder(&lease) != Some(&self.identity) && !was_only_deleted {
                return warn!("No longer leading: the {} was taken over", self.lease);
            }
            known = self.record_error(self.write(lease).await);
        }
    }

    /// Reads the Lease, which is null if it does not exist.
    async fn read(&self) -> Result<Value, ApiError> {
        match self.cluster.get(&self.lease).await {
            Err(ApiError { code: 404, .. }) => Ok(Value::Null),
            reply => serde_json::from_str(&reply?).map_err(unreadable),
        }
    }

    /// Acquires or renews the Lease. The write carries the version that was read, so only one of two
    /// competitors succeeds.
    async fn write(&self, lease: Value) -> Result<Value, ApiError> {
        let take = |lease| held_by(lease, &self.identity, self.timing, Timestamp::now());
        let reply = if lease.is_null() {
            self.cluster.create(&self.lease, &take(json!({"metadata": {"name": self.lease.name}}))).await
        } else {
            self.cluster.replace(&self.lease, &take(lease)).await
        };
        serde_json::from_str(&reply?).map_err(unreadable)
    }

    /// Records the error of a request, and logs it if it is new. A conflict only means that another process
    /// was first.
    fn record_error<T>(&self, result: Result<T, ApiError>) -> Option<T> {
        let failure = result.as_ref().err().filter(|error| error.code != 409);
        let error = failure.map(|error| format!("cannot use the {}: {error}", self.lease));
        let before = std::mem::replace(&mut *self.error.lock(), error.clone());
        if let Some(error) = error.filter(|error| Some(error) != before.as_ref()) {
            warn!("{error}");
        }
        result.ok()
    }
}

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

use self::leadership::Grant;
pub use self::leadership::Leadership;
pub use self::lease::Timing;
use self::lease::{Sighting, claimed, holder};
use crate::cluster::{Cluster, unreadable};
use crate::metrics::METRICS;

/// A replica whose caches are cold leaves the Lease to a warm one for this long.
const WARM_UP: Duration = Duration::from_secs(10);

/// One process's part in the election for one Lease.
pub struct Election {
    cluster: Cluster,
    place: ObjectRef,
    identity: String,
    timing: Timing,
    obstacle: Mutex<Option<String>>,
    /// The other process that held the Lease when it was last read.
    leader: Mutex<Option<String>>,
}

/// Standing by, and then at most one time as the leader.
pub struct Elector {
    pub leadership: Leadership,
    /// To be cancelled once the caches are warm.
    pub synced: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Elector {
    /// Resolves when another process has taken the Lease from this one.
    pub async fn lost(&mut self) {
        drop((&mut self.task).await);
    }

    /// Ends the mandate, and every request about the Lease.
    pub async fn stop(self) {
        self.task.abort();
        drop(self.task.await);
    }
}

impl Election {
    /// The cluster's client must not retry by itself, since each try is timed.
    pub fn new(cluster: Cluster, place: ObjectRef, instance: &str, timing: Timing) -> Self {
        // Two processes on one host, or a container and the one that it replaces, must differ.
        let identity = format!("{instance}_{:08x}", fastrand::u32(..));
        Self {
            cluster: cluster.with_deadline(timing.deadline()),
            place,
            identity,
            timing,
            obstacle: Mutex::default(),
            leader: Mutex::default(),
        }
    }

    /// The Lease's namespace and name.
    pub fn lease(&self) -> String {
        self.place.key()
    }

    /// Why the last request about the Lease failed, if it did.
    pub fn obstacle(&self) -> Option<String> {
        self.obstacle.lock().clone()
    }

    /// Who leads, if that is another process.
    pub fn leader(&self) -> Option<String> {
        self.leader.lock().clone()
    }

    /// One that is not ready still leads if no other will, since its other operators may work.
    pub fn start(self: &Arc<Self>, is_ready: impl Fn() -> bool + Send + Sync + 'static) -> Elector {
        let ((grant, leadership), synced, election) = (Grant::new(), CancellationToken::new(), self.clone());
        let is_synced = synced.clone();
        let task = tokio::spawn(async move {
            let (lease, claimed_at) = election.campaign(&is_synced, is_ready).await;
            election.hold(lease, claimed_at, grant).await;
        });
        Elector { leadership, synced, task: AbortOnDropHandle::new(task) }
    }

    /// Lets a standby take over at once, if the Lease is ours.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.read().await?;
            if holder(&lease) == Some(&self.identity) {
                lease["spec"]["holderIdentity"] = Value::Null;
                self.cluster.replace(&self.place, &lease).await?;
                info!("Released the {}", self.place);
            }
            Ok::<_, ApiError>(())
        };
        if let Err(refusal) = release.await {
            warn!("cannot release the {}, so a standby waits for it to run out: {refusal}", self.place);
        }
    }

    /// Waits for the Lease, and returns it with the time at which the claim was sent.
    async fn campaign(&self, synced: &CancellationToken, is_ready: impl Fn() -> bool) -> (Value, Instant) {
        let (began, mut sighting, mut free_since) = (Instant::now(), Sighting::default(), None);
        loop {
            let asked_at = Instant::now();
            let attempt = async {
                let lease = self.read().await?;
                if !sighting.is_free(&lease, &self.identity, self.timing, Instant::now()) {
                    let before =
                        std::mem::replace(&mut *self.leader.lock(), holder(&lease).map(str::to_owned));
                    if let Some(other) = holder(&lease).filter(|other| before.as_deref() != Some(*other)) {
                        info!("Standing by: {other} holds the {}", self.place);
                    }
                    free_since = None;
                    return Ok(None);
                }
                *self.leader.lock() = None;
                let has_deferred = free_since.get_or_insert(asked_at).elapsed() > self.timing.deference();
                let is_eligible =
                    (synced.is_cancelled() || began.elapsed() > WARM_UP) && (has_deferred || is_ready());
                if is_eligible { self.claim(lease).await.map(Some) } else { Ok(None) }
            };
            if let Some(Some(lease)) = self.noting(attempt.await) {
                return (lease, asked_at);
            }
            sleep_until(asked_at + self.timing.poll()).await;
        }
    }

    /// Renews until the Lease is another's. While that cannot be told, the mandate runs out, and it
    /// resumes only if nobody has led in between.
    async fn hold(&self, lease: Value, mut asked_at: Instant, grant: Grant) {
        METRICS.leader_transitions.inc();
        info!("Leading as {}, by the {}", self.identity, self.place);
        let (mut known, mut is_paused) = (Some(lease), false);
        loop {
            if known.is_some() {
                grant.extend(asked_at + self.timing.renew_deadline());
            }
            match (is_paused, grant.holds()) {
                (false, false) => warn!("The {} was not renewed in time, so nothing is written", self.place),
                (true, true) => info!("The {} is renewed, so work goes on", self.place),
                _ => {}
            }
            is_paused = !grant.holds();
            sleep_until(asked_at + if known.is_some() { self.timing.renewal() } else { self.timing.poll() })
                .await;
            asked_at = Instant::now();
            let lease = match known.take() {
                Some(lease) => lease,
                None => match self.noting(self.read().await) {
                    Some(lease) => lease,
                    None => continue,
                },
            };
            let was_only_deleted = lease.is_null() && grant.holds();
            if holder(&lease) != Some(&self.identity) && !was_only_deleted {
                return warn!("No longer leading: the {} was taken over", self.place);
            }
            known = self.noting(self.claim(lease).await);
        }
    }

    /// Null if it does not exist.
    async fn read(&self) -> Result<Value, ApiError> {
        match self.cluster.get(&self.place).await {
            Err(ApiError { code: 404, .. }) => Ok(Value::Null),
            reply => serde_json::from_str(&reply?).map_err(unreadable),
        }
    }

    /// Writes at the version that was read, so of two claims one fails.
    async fn claim(&self, lease: Value) -> Result<Value, ApiError> {
        let claim = |lease| claimed(lease, &self.identity, self.timing, Timestamp::now());
        let reply = if lease.is_null() {
            self.cluster.create(&self.place, &claim(json!({"metadata": {"name": self.place.name}}))).await
        } else {
            self.cluster.replace(&self.place, &claim(lease)).await
        };
        serde_json::from_str(&reply?).map_err(unreadable)
    }

    /// Says each new obstacle once. Losing a race is none.
    fn noting<T>(&self, result: Result<T, ApiError>) -> Option<T> {
        let refusal = result.as_ref().err().filter(|refusal| refusal.code != 409);
        let obstacle = refusal.map(|refusal| format!("cannot use the {}: {refusal}", self.place));
        let before = std::mem::replace(&mut *self.obstacle.lock(), obstacle.clone());
        if let Some(obstacle) = obstacle.filter(|obstacle| Some(obstacle) != before.as_ref()) {
            warn!("{obstacle}");
        }
        result.ok()
    }
}

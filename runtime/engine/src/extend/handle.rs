//! The handle through which a program calls the running runtime.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use crate::controller::Controller;
use crate::controllers::Controllers;
use crate::election::Leadership;
use crate::error::{Error, ErrorKind};

/// Asks a [`Runtime`](crate::Runtime) for reconciles, and for its client. It can be taken before the runtime
/// starts, and stays valid across reloads and changes of leader. Clones are cheap, and no method waits.
///
/// ```
/// let runtime = orkestra::Runtime::new();
/// let handle = runtime.handle();
/// assert!(!handle.is_leader());
/// ```
#[derive(Clone)]
pub struct Handle(Arc<Inner>);

#[derive(Default)]
struct Inner {
    running: RwLock<Option<Running>>,
    unknown_entries: Mutex<HashSet<String>>,
}

/// The client and the leadership are kept here, so that they also work between one engine and the next.
struct Running {
    controllers: Weak<Controllers>,
    client: kube::Client,
    leadership: Leadership,
}

/// Marks the runtime as stopped when it is dropped.
pub(crate) struct DetachGuard(Handle);

impl Handle {
    /// Queues one CR of this Katalog entry for a reconcile. Several requests before it begins cause one
    /// reconcile. The namespace of a cluster-scoped CR is `""`.
    ///
    /// A CR that does not exist, or belongs to another shard, is ignored. An entry that does not exist is
    /// logged once. Calls on a standby or before the start lose nothing, because every CR is reconciled when
    /// its operator starts.
    ///
    /// ```
    /// # let handle = orkestra::Runtime::new().handle();
    /// handle.wake("database", "default", "orders");
    /// ```
    pub fn wake(&self, entry: &str, namespace: &str, name: &str) {
        if let Some(controller) = self.controller(entry) {
            controller.request(&orkestra_core::key(namespace, name));
        }
    }

    /// As [`Self::wake`], for each CR of one namespace or of all. These reconciles have a lower priority than
    /// those for changes in the cluster.
    ///
    /// ```
    /// # let handle = orkestra::Runtime::new().handle();
    /// handle.wake_all("database", Some("default"));
    /// ```
    pub fn wake_all(&self, entry: &str, namespace: Option<&str>) {
        if let Some(controller) = self.controller(entry) {
            controller.request_namespace(namespace.unwrap_or_default());
        }
    }

    /// The runtime's client. It works on a standby too, so write with it only from a reconciler or a
    /// [task](crate::Runtime::task), or where any replica may.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotRunning`], until the runtime has connected to the cluster and once it has stopped.
    ///
    /// ```
    /// assert!(orkestra::Runtime::new().handle().client().is_err());
    /// ```
    pub fn client(&self) -> Result<kube::Client, Error> {
        let client = self.0.running.read().as_ref().map(|running| running.client.clone());
        client.ok_or_else(|| Error::new(ErrorKind::NotRunning, "the runtime is not connected to a cluster"))
    }

    /// Whether the runtime is running and may write: it holds the Lease, or was started without
    /// `--leader-elect`.
    ///
    /// ```
    /// # let handle = orkestra::Runtime::new().handle();
    /// let role = if handle.is_leader() { "leader" } else { "standby" };
    /// ```
    pub fn is_leader(&self) -> bool {
        self.0.running.read().as_ref().is_some_and(|running| running.leadership.is_leader())
    }

    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn detach_on_drop(&self) -> DetachGuard {
        DetachGuard(self.clone())
    }

    pub(crate) fn attach(&self, controllers: &Arc<Controllers>) {
        let shared = &controllers.shared;
        let (client, leadership) = (shared.cluster.client().clone(), shared.leadership.clone());
        *self.0.running.write() =
            Some(Running { controllers: Arc::downgrade(controllers), client, leadership });
    }

    fn controller(&self, entry: &str) -> Option<Arc<Controller>> {
        let controllers = self.0.running.read().as_ref()?.controllers.upgrade()?;
        let is_unknown = controllers.shared.operators.iter().all(|operator| operator.name != entry);
        if is_unknown && self.0.unknown_entries.lock().insert(entry.to_owned()) {
            tracing::warn!(
                "The program asks for reconciles of `{entry}`, and the Katalog has no such entry enabled"
            );
        }
        controllers.get(entry)
    }
}

impl Drop for DetachGuard {
    fn drop(&mut self) {
        *self.0.0.running.write() = None;
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("is_leader", &self.is_leader()).finish_non_exhaustive()
    }
}

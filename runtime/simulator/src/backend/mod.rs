//! Carries out a sandbox's writes: in memory, or on a real API server. Either way the result is in the [`Store`].

mod api_server;
mod memory;

use std::sync::Arc;

use jiff::Timestamp;
use orkestra_core::{ApiError, Object, ObjectRef, Write};
use serde_json::Value;

pub use self::api_server::{ApiServer, RealBackend};
pub use self::memory::MemoryBackend;
use crate::store::{Store, Stored};

/// Why a simulation cannot go on with a real API server.
#[derive(Clone)]
pub enum Obstacle {
    /// It does something that only the cluster in memory can.
    Unsupported(String),
    /// The server refuses a CRD, or does not answer.
    Failed(String),
}

/// What users, other controllers and reconciles do to a cluster. `now` is the sandbox's time.
pub trait Backend: Send {
    /// Creates or updates an object as `kubectl apply` would.
    fn apply(&mut self, store: &mut Store, manifest: &Value, now: Timestamp) -> Result<ObjectRef, String>;

    /// Merges a user's patch into an object, and its `status` into the status.
    fn patch(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        patch: &Value,
        now: Timestamp,
    ) -> Result<(), ApiError>;

    /// Deletes an object, once it has no finalizers, and then what it owns.
    fn delete(&mut self, store: &mut Store, target: &ObjectRef, now: Timestamp) -> Result<(), ApiError>;

    /// Creates an Event.
    fn create(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        body: &Value,
        now: Timestamp,
    ) -> Result<(), ApiError>;

    /// Carries out a write of the reconcile of `cr`, and returns what the server answers with.
    fn write(
        &mut self,
        store: &mut Store,
        target: &ObjectRef,
        write: Write<'_>,
        cr: &Object,
        now: Timestamp,
    ) -> Result<Option<Arc<Stored>>, ApiError>;

    /// Checks that a body could be created.
    fn dry_run_create(&mut self, store: &Store, target: &ObjectRef, body: &Value) -> Result<(), ApiError>;

    /// Brings the store's copy of an object up to date.
    fn refresh(&mut self, _: &mut Store, _: &ObjectRef, _now: Timestamp) -> Result<(), ApiError> {
        Ok(())
    }

    /// Whether it checks objects against their CRD's schema itself.
    fn validates(&self) -> bool {
        false
    }

    /// What keeps the backend from going on, so that no result counts.
    fn obstacle(&self) -> Option<&Obstacle> {
        None
    }
}

//! What an Orkestra operator does: objects, expressions, the compiled operator, the reconcile, Events and the
//! scheduler. Internal: no stable API.
//!
//! [`reconcile::run`] reconciles one CR against a [`World`]. Nothing here has a client, an async runtime or a clock.

// Building blocks.
mod api_error;
mod backoff;
pub mod certificate;
pub mod json;
mod rate_limit;
pub mod well_known;

// Kinds and objects.
pub mod object;
pub mod schema;

// What a Katalog is compiled to.
pub mod analysis;
pub mod chart;
pub mod conversion;
pub mod expr;
pub mod operator;
pub mod shorthand;

// Running it.
mod dry_run;
pub mod events;
pub mod explain;
mod lookup;
pub mod protection;
pub mod reconcile;
pub mod reconciler;
pub mod rollout;
pub mod scheduler;
mod world;

pub use api_error::ApiError;
pub use backoff::Backoff;
pub use lookup::{Lookup, Pick, WatchScope, WatchedObjects};
pub use object::{Keep, LabelSelector, Object, ObjectRef, Ownership, Reads, Sentinels, Uid, key};
pub use operator::{
    Awaited, ChildKind, Description, Installation, Manifest, Operator, Primary, Replica, Tuning, Watch,
};
pub use schema::KindName;
pub use world::{
    Children, DeletionCount, HealthAndMetrics, Presence, Propagation, Reply, Request, World, Write,
};

//! What an Orkestra operator does: objects, expressions, the compiled operator, the reconcile, Events and the
//! scheduler. Internal: no stable API.
//!
//! [`reconcile::run`] reconciles one CR against a [`World`]. Nothing here has a client, an async runtime or a clock.

pub mod access;
mod allowance;
pub mod cast;
mod claims;
pub mod condition;
mod description;
pub mod drift;
pub mod events;
pub mod explain;
pub mod expr;
pub mod guard;
pub mod inventory;
pub mod json;
pub mod marks;
pub mod object;
mod operator;
mod operator_health;
pub mod read_paths;
mod reads;
pub mod reconcile;
pub mod reconciler;
mod record;
pub mod schema;
mod sentinels;
pub mod shorthand;
pub mod steps;
pub mod unique;
mod world;

pub use allowance::Allowance;
pub use description::Description;
pub use object::{Custody, Header, Keep, Object, Uid, key};
pub use operator::{
    Awaited, Backoff, ChildKind, Installation, Manifest, Operator, Primary, Replica, Tuning, Watch,
};
pub use operator_health::OperatorHealth;
pub use reads::Reads;
pub use sentinels::Sentinels;
pub use world::{
    ApiError, Children, Count, Figures, KindName, Lookup, ObjectRef, Pick, Propagation, Reply, Request,
    World, Write,
};

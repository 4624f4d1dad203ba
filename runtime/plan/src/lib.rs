//! Compiles Katalogs and decides each pass for Orkestra. Internal: no stable API.
//!
//! [`Program::compile`] turns loaded Katalogs into [`Operator`]s, and [`pass::run`] reconciles one CR
//! against a [`World`]. Nothing here knows of a client or an async runtime.

pub mod access;
mod allowance;
mod cast;
mod claims;
mod compile;
mod condition;
mod description;
mod drift;
mod evaluate;
pub mod events;
pub mod explain;
mod expr;
pub mod graph;
mod guard;
pub mod health;
mod inventory;
mod json;
pub mod marks;
pub mod notes;
mod object;
mod operator;
mod operator_health;
pub mod pass;
pub mod readiness;
mod reads;
pub mod reconciler;
mod record;
pub mod sandbox;
pub mod schedule;
pub mod schema;
mod sentinels;
pub mod shorthand;
pub mod simulate;
mod steps;
mod unique;
mod world;

pub use allowance::Allowance;
pub use compile::Program;
pub use description::Description;
pub use evaluate::evaluate;
pub use guard::{is_link_local, is_loopback};
pub use object::{Custody, Header, Keep, Object, Uid, key};
pub use operator::{
    Awaited, Backoff, ChildKind, Installation, Manifest, Operator, Primary, Replica, Tuning, Watch,
};
pub use operator_health::OperatorHealth;
pub use reads::Reads;
pub use sentinels::Sentinels;
pub use world::{
    Children, Count, Figures, KindName, Lookup, Pick, Place, Propagation, Refusal, Reply, Request, World,
    Write,
};

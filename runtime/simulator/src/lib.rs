//! Runs Orkestra's operators on a clock of its own, for `render` and `simulate`. Internal: no stable API.
//!
//! A [`Sandbox`] drives the same scheduler and the same reconcile as the engine. Its writes go to a cluster in
//! memory, or to a real [`ApiServer`].

mod action;
mod backend;
mod controller;
mod sandbox;
pub mod simulate;
mod store;

pub use action::{Action, RecordedEvent, WriteVerb};
pub use backend::ApiServer;
pub use sandbox::{Rendering, Responder, Sandbox};

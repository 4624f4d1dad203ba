//! Reconcilers in Rust: the API that users write against, and what runs them.

mod context;
mod deserialize;
mod event;
mod failure;
mod outcome;
mod reconciler;
mod registry;
mod runner;

pub use context::Context;
pub use deserialize::read;
pub use event::Event;
pub use failure::Failure;
pub use outcome::Outcome;
pub use reconciler::Reconciler;
pub use registry::Registry;
pub use runner::{Runner, is_reconciler_thread};

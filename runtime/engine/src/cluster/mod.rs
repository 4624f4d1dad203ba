//! The client of the API server. Each request has a deadline, and each error says how to fix its cause.

mod client;
mod connection;
mod discovery;
mod errors;
mod list_watch;
mod retry;
mod reviews;

pub use client::Cluster;
pub use connection::{Connection, check_connection};
pub use discovery::{AMBIGUOUS_KIND, KIND_POLL, built_in, crd_ref};
pub use errors::{root_cause, unreadable};
pub use list_watch::{Selection, WatchEvent, selector, version_of};

//! Runs Kubernetes operators that are declared in YAML, with reconcilers in Rust where YAML is not enough.
//!
//! A [`Reconciler`] only decides: it is given a CR and returns children and status. The Katalog and
//! the runtime do the rest: watches, ownership, pruning, retries, conditions, `emit` and `observe`.
//! A program that needs more adds a [`Cache`] of another kind, asks for reconciles through a [`Handle`], and
//! gives the [`Runtime`] tasks, metrics and [`Routes`] of its own.
//!
//! ```no_run
//! use orkestra::kube::api::DynamicObject;
//! use orkestra::{Context, Failure, Outcome, Reconciler, Runtime};
//! use serde_json::json;
//!
//! struct Greeter;
//!
//! impl Reconciler for Greeter {
//!     type Resource = DynamicObject;
//!
//!     async fn reconcile(&self, cr: &DynamicObject, _: &Context) -> Result<Outcome, Failure> {
//!         let who = cr.data["spec"]["who"].as_str().ok_or_else(|| Failure::terminal("spec.who is missing"))?;
//!         Ok(Outcome::new().with_status(json!({"greeting": format!("Hello, {who}")})))
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> std::process::ExitCode {
//!     Runtime::new().register("greeting", Greeter).main().await
//! }
//! ```
//!
//! As with any use of `kube`, the program chooses a Kubernetes version by a feature of `k8s-openapi`.
//! The `dev` feature of this crate adds `--dev`, a local control plane.

#![warn(missing_docs)]

mod allocator;
mod blocking;
mod charts;
mod cluster;
mod command;
mod controller;
mod controllers;
mod cryptography;
mod election;
mod engine;
mod error;
mod extend;
mod host;
mod http;
mod informer;
mod install;
mod metrics;
mod open_files;
mod panic;
mod permissions;
mod registrations;
mod runtime;
mod serve;
mod shard;
mod shared;
mod typed;
mod webhooks;

pub use allocator::share_freed_memory;
pub use error::{Error, ErrorKind};
pub use extend::{Cache, Handle};
/// The version of `k8s-openapi` that this crate uses.
///
/// ```
/// let map = orkestra::k8s_openapi::api::core::v1::ConfigMap::default();
/// # assert!(map.data.is_none());
/// ```
pub use k8s_openapi;
/// The version of `kube` that this crate uses.
///
/// ```
/// let metadata = orkestra::kube::api::ObjectMeta::default();
/// # assert!(metadata.name.is_none());
/// ```
pub use kube;
pub use runtime::Runtime;
pub use serve::{Caller, Routes};
pub use typed::{Context, Event, Failure, Outcome, Reconciler};

/// The manual's program compiles.
#[cfg(doctest)]
#[doc = include_str!("../typed.md")]
struct Manual;

/// What the `orkestra` program needs beyond that. It is no part of this crate's API, and may change in
/// any release.
#[doc(hidden)]
pub mod internal {
    // The `run` command, and the arguments and loading that the other commands share with it.
    // The client of the API server.
    pub use crate::cluster::{Cluster, Connection, Selection, built_in, crd_ref, selector, unreadable};
    pub use crate::command::{
        Files, Run, Target, assignment, check_deprecations, exit_code, fetch_imports_with, parse_arguments,
        read_document, read_documents, report, run,
    };
    pub use crate::cryptography::install as install_cryptography;
    // The real clock and HTTP client, for a reconcile that runs outside the engine.
    pub use crate::{charts::render_chart, host::System, http::HttpClient};
}

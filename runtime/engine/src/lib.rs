//! Runs Kubernetes operators that are declared in YAML.
//!
//! This is the runtime behind `orkestra run`, for a program that wants to embed it:
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = orkestra::kube::Client::try_default().await?;
//! let interrupted = async { drop(tokio::signal::ctrl_c().await) };
//! orkestra::run(["katalog.yaml"], client, interrupted).await?;
//! # Ok(())
//! # }
//! ```
//!
//! It logs through `tracing`. As with any use of `kube`, the program chooses a Kubernetes version by a
//! feature of `k8s-openapi`.

#![warn(missing_docs)]

mod cache;
mod cluster;
mod controller;
mod engine;
mod error;
mod host;
mod http;
mod install;
mod queue;

use std::path::PathBuf;

pub use error::Error;
/// The version of `kube` that this crate uses.
pub use kube;
use orkestra_katalog::LoadOptions;
use orkestra_plan::Program;

/// Runs the operators of these Katalog files in all namespaces, until `shutdown` resolves. It installs
/// nothing: an operator whose CRD is missing waits for it.
///
/// # Errors
///
/// If a file has errors, which the message lists with their places, or the cluster cannot be reached.
pub async fn run(
    files: impl IntoIterator<Item = impl Into<PathBuf>>,
    client: kube::Client,
    shutdown: impl Future<Output = ()>,
) -> Result<(), Error> {
    let files: Vec<_> = files.into_iter().map(Into::into).collect();
    let program = Program::compile(orkestra_katalog::load(&files, &LoadOptions::default()));
    if program.errors() > 0 {
        return Err(Error::new(program.report(false).collect::<Vec<_>>().join("\n\n")));
    }
    program.report(false).for_each(|warning| tracing::warn!("{warning}"));
    engine::Engine::prepare(&program, client, engine::Settings::default()).await?.run(shutdown).await;
    Ok(())
}

/// What the `orkestra` program needs beyond that. It is no part of this crate's API, and may change in
/// any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::engine::{Crds, Engine, Settings};
    pub use crate::host::System;
}

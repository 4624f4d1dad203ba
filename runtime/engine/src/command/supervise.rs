//! Keeps an engine running through elections and reloads.

use std::future::pending;
use std::sync::Arc;

use orkestra_core::Manifest;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use super::invocation::{EngineBuilder, Invocation};
use super::reload::Loaded;
use super::requirements;
use crate::cluster::Connection;
use crate::election::Leadership;
use crate::engine::Engine;
use crate::install::SampleInstaller;

/// The manifests of `setup` and `crFiles` that have been applied. `None` until the first attempt.
type Samples = Option<Vec<Manifest>>;

/// Runs until a signal says to stop.
pub async fn supervise(
    invocation: &Invocation<'_>,
    connection: &Connection,
    loaded: Loaded,
) -> Result<(), String> {
    let check = async {
        connection.check().await?;
        requirements::check(&loaded.program.requirements, connection).await
    };
    let Some(checked) = invocation.stop.run_until_cancelled(check).await else { return Ok(()) };
    checked?;
    let webhooks = &OnceCell::new();
    let result = run_replica(
        EngineBuilder { invocation, connection, leadership: Leadership::default(), webhooks },
        loaded,
    )
    .await;
    if let Some(webhooks) = webhooks.get() {
        webhooks.stop().await;
    }
    result
}

async fn run_replica(mut builder: EngineBuilder<'_>, mut loaded: Loaded) -> Result<(), String> {
    let (invocation, mut samples) = (builder.invocation, None);
    let Some(election) = builder.election(&loaded.program)? else {
        return run_engines(&builder, &mut loaded, &mut samples, CancellationToken::new()).await;
    };
    *invocation.process.election.write() = Some(election.clone());
    // After losing the Lease, the process starts again as a standby with a new engine, because the state of
    // the old one is out of date.
    loop {
        let process = invocation.process.clone();
        let mut elector = election.start(move || process.readiness_problems().is_empty());
        builder.leadership = elector.leadership.clone();
        let run = run_engines(&builder, &mut loaded, &mut samples, elector.synced.clone());
        let result = tokio::select! {
            result = run => result,
            () = elector.lost() => continue,
        };
        elector.stop().await;
        election.release().await;
        return result;
    }
}

/// Runs an engine for each version of the files, until a signal says to stop. `synced` is cancelled once the
/// caches have synced.
async fn run_engines(
    builder: &EngineBuilder<'_>,
    loaded: &mut Loaded,
    samples: &mut Samples,
    synced: CancellationToken,
) -> Result<(), String> {
    let EngineBuilder { invocation, leadership, .. } = builder;
    let Invocation { stop, process, .. } = invocation;
    let Some(engine) = stop.run_until_cancelled(builder.build(&loaded.program, &[])).await else {
        return Ok(());
    };
    let mut engine = Arc::new(engine?);
    loop {
        *process.engine.write() = Some(engine.clone());
        let is_standby = !leadership.is_leader();
        if !is_standby {
            let Some(applied) = stop.run_until_cancelled(apply_samples(builder, &engine, samples)).await
            else {
                return Ok(());
            };
            applied?;
        }
        let install_once_elected = async {
            if is_standby {
                let install = async {
                    builder.install_crds(&engine).await?;
                    apply_samples(builder, &engine, samples).await
                };
                leadership.run_while_leader(install).await?;
            }
            pending().await
        };
        // A CR that was read before its conversion works would seem to lack its renamed fields.
        let watches = engine.shared.informers.delay_start();
        let start_watches = async {
            if let Some(webhooks) = builder.webhooks.get() {
                webhooks.wait_for_conversions(&engine).await;
            }
            drop(watches);
            pending().await
        };
        let end = async {
            tokio::select! {
                () = stop.cancelled() => Ok(None),
                next = loaded.next_version(builder) => Ok(Some(next)),
                never = start_watches => never,
                failed = install_once_elected => failed,
            }
        };
        let next: Result<_, String> = engine.run(|| synced.cancel(), end).await;
        let Some(next) = next? else { return Ok(()) };
        engine = Arc::new(next);
        info!("Reloaded");
    }
}

/// Applies `setup` and `crFiles`: for each version under `--dev`, and only once under `--apply-cr`.
async fn apply_samples(
    builder: &EngineBuilder<'_>,
    engine: &Arc<Engine>,
    samples: &mut Samples,
) -> Result<(), String> {
    let arguments = builder.invocation.arguments;
    if !(arguments.dev || arguments.apply_cr && samples.is_none()) {
        return Ok(());
    }
    if let Some(webhooks) = builder.webhooks.get() {
        webhooks.wait_for_registration(engine).await;
    }
    match SampleInstaller(&engine.shared).apply_samples(samples.get_or_insert_default()).await {
        Ok(()) => {}
        // The manifests that failed are tried again when a file is next saved.
        Err(errors) if arguments.dev => {
            errors.iter().flat_map(|error| error.lines()).for_each(|line| error!("{line}"))
        }
        Err(errors) => return Err(errors.join("\n")),
    }
    Ok(())
}

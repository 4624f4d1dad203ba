//! `orkestra run`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::{Args, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::arguments::Run;
use super::invocation::Invocation;
use super::reload::Loaded;
use super::supervise::supervise;
use super::{logging, panics, variables};
use crate::registrations::Registrations;
use crate::serve::{self, Listen, Process, Tls};

/// How long a replica with webhooks goes on after SIGTERM, while its Service stops sending it requests.
const DRAIN: Duration = Duration::from_secs(5);

/// Runs the operators of a Katalog until SIGINT or SIGTERM.
pub async fn run(arguments: &Run) -> Result<(), String> {
    run_with(arguments, &Registrations::default()).await
}

/// As [`run`], with a program's reconcilers and extensions.
pub async fn run_with(arguments: &Run, registrations: &Registrations) -> Result<(), String> {
    logging::start(arguments.log_format, arguments.log_level);
    panics::log();
    crate::open_files::raise_limit();
    for (written, meant) in variables::misspelt(&Run::augment_args(Command::new("run"))) {
        tracing::warn!("{written} is set, and stands for no flag; did you mean {meant}?");
    }
    let loaded = Loaded::new(arguments.files.load()?, &arguments.files);
    registrations.check(&loaded.program).map_err(|error| error.to_string())?;
    check_time_zone()?;
    let process = Arc::new(Process { endpoints: registrations.endpoints.clone(), ..Process::default() });
    let stop =
        stop_on_signal(process.clone()).map_err(|error| format!("cannot listen for signals: {error}"))?;
    let invocation = Invocation { arguments, registrations, process, stop };
    let http = &arguments.http;
    let tls = match http.tls_cert.as_deref().zip(http.tls_key.as_deref()) {
        Some((certificate, key)) => Tls::Given { certificate, key },
        None if http.plain_http => Tls::Off,
        None => Tls::Automatic,
    };
    let listen = Listen { address: http.listen, public_metrics: http.public_metrics, tls };
    let _server = serve::start(listen, invocation.process.clone()).await?;
    if arguments.dev {
        run_locally(&invocation, loaded).await
    } else {
        run_in_cluster(&invocation, loaded).await
    }?;
    tracing::info!("Stopped");
    Ok(())
}

/// Time conditions would otherwise use UTC without a word.
fn check_time_zone() -> Result<(), String> {
    match std::env::var_os("TZ").filter(|_| jiff::tz::TimeZone::try_system().is_err()) {
        Some(zone) => Err(format!("TZ is {zone:?}, which is not a time zone that this machine knows")),
        None => Ok(()),
    }
}

#[cfg(feature = "dev")]
async fn run_locally(invocation: &Invocation<'_>, loaded: Loaded) -> Result<(), String> {
    super::dev::run(invocation, loaded).await
}

#[cfg(not(feature = "dev"))]
async fn run_locally(_: &Invocation<'_>, _: Loaded) -> Result<(), String> {
    Err("this program was built without a local control plane\nhelp: turn on the `dev` feature of the orkestra crate".into())
}

async fn run_in_cluster(invocation: &Invocation<'_>, loaded: Loaded) -> Result<(), String> {
    let connect = invocation.stop.run_until_cancelled(invocation.arguments.target.connect());
    let Some(connection) = connect.await.transpose()? else { return Ok(()) };
    tracing::info!("Using {}", connection.name);
    supervise(invocation, &connection, loaded).await
}

/// The first signal asks for a clean stop. A second one exits at once.
fn stop_on_signal(process: Arc<Process>) -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        let mut next =
            async || tokio::select! { _ = interrupt.recv() => false, _ = terminate.recv() => true };
        let drains = next().await && process.webhooks.has_replicas.load(Ordering::Relaxed);
        tracing::info!("Stopping");
        process.webhooks.is_draining.store(drains, Ordering::Relaxed);
        tokio::spawn(async move {
            tokio::time::sleep(if drains { DRAIN } else { Duration::ZERO }).await;
            asked.cancel();
        });
        next().await;
        std::process::exit(130);
    });
    Ok(stop)
}

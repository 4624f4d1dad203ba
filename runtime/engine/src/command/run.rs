//! `orkestra run`.

use std::sync::Arc;

use clap::{Args, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::arguments::Run;
use super::connect::Connection;
use super::supervise::{Loaded, supervise};
use super::{Outcome, katalogs, logging, panics, variables};
use crate::serve::{self, Listen, Process, Tls};
use crate::typed::Registry;

/// One invocation of `run`.
pub(super) struct Invocation<'a> {
    pub arguments: &'a Run,
    pub reconcilers: &'a Registry,
    pub process: Arc<Process>,
    pub stop: CancellationToken,
}

/// Runs until a signal says to stop.
pub async fn run(arguments: &Run, reconcilers: &Registry) -> Outcome {
    logging::start(arguments.log_format, arguments.log_level);
    panics::log();
    for (written, meant) in variables::misspelt(&Run::augment_args(Command::new("run"))) {
        tracing::warn!("{written} is set, and stands for no flag; did you mean {meant}?");
    }
    let loaded = Loaded::new(katalogs::usable(arguments.files.compile()?)?, &arguments.files);
    reconcilers.check(&loaded.program).map_err(|error| error.to_string())?;
    let stop = stop_on_signal().map_err(|error| format!("cannot listen for signals: {error}"))?;
    let process = Arc::new(Process { extensions: reconcilers.extensions.clone(), ..Process::default() });
    let invocation = Invocation { arguments, reconcilers, process, stop };
    let http = &arguments.http;
    let tls = match http.tls_cert.as_deref().zip(http.tls_key.as_deref()) {
        Some((certificate, key)) => Tls::Given { certificate, key },
        None if http.plain_http => Tls::Off,
        None => Tls::Automatic,
    };
    let listen = Listen { address: http.listen, public_metrics: http.public_metrics, tls };
    let _server = serve::start(listen, invocation.process.clone()).await?;
    if arguments.dev {
        invocation.run_locally(loaded).await
    } else {
        invocation.run_in_cluster(loaded).await
    }?;
    tracing::info!("Stopped");
    Ok(())
}

impl Invocation<'_> {
    #[cfg(feature = "dev")]
    async fn run_locally(&self, loaded: Loaded) -> Outcome {
        super::dev::run(self, loaded).await
    }

    #[cfg(not(feature = "dev"))]
    async fn run_locally(&self, _: Loaded) -> Outcome {
        Err("this program was built without a local control plane\nhelp: turn on the `dev` feature of the orkestra crate".into())
    }

    async fn run_in_cluster(&self, loaded: Loaded) -> Outcome {
        let target = &self.arguments.target;
        let open = Connection::open(target.kubeconfig.as_deref(), target.context.as_deref());
        let Some(connection) = self.stop.run_until_cancelled(open).await.transpose()? else { return Ok(()) };
        tracing::info!("Using {}", connection.name);
        supervise(self, &connection, loaded).await
    }
}

/// The first signal asks for a clean stop, and a second does not wait for it.
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if asked.is_cancelled() {
                std::process::exit(130);
            }
            tracing::info!("Stopping");
            asked.cancel();
        }
    });
    Ok(stop)
}

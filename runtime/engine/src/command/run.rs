//! `orkestra run`.

use orkestra_plan::Program;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::arguments::Run;
use super::connect::Connection;
use super::{Outcome, katalogs, logging};
use crate::engine::{Crds, Engine, Settings};
use crate::typed::Registry;

/// One invocation of `run`.
pub(super) struct Invocation<'a> {
    pub arguments: &'a Run,
    reconcilers: &'a Registry,
    pub stop: CancellationToken,
}

/// Runs until a signal says to stop.
pub async fn run(arguments: &Run, reconcilers: &Registry) -> Outcome {
    logging::start(arguments.log_format, arguments.log_level);
    let program = katalogs::usable(arguments.files.compile()?)?;
    reconcilers.check(&program).map_err(|error| error.to_string())?;
    let stop = stop_on_signal().map_err(|error| format!("cannot listen for signals: {error}"))?;
    let invocation = Invocation { arguments, reconcilers, stop };
    if arguments.dev {
        invocation.run_locally(program).await
    } else {
        invocation.run_in_cluster(&program).await
    }?;
    tracing::info!("Stopped");
    Ok(())
}

impl Invocation<'_> {
    #[cfg(feature = "dev")]
    async fn run_locally(&self, program: Program) -> Outcome {
        super::dev::run(self, program).await
    }

    #[cfg(not(feature = "dev"))]
    async fn run_locally(&self, _: Program) -> Outcome {
        Err("this program was built without a local control plane\nhelp: turn on the `dev` feature of the orkestra crate".into())
    }

    async fn run_in_cluster(&self, program: &Program) -> Outcome {
        let Self { arguments, stop, .. } = self;
        let start = async {
            let connection =
                Connection::open(arguments.target.kubeconfig.as_deref(), arguments.target.context.as_deref())
                    .await?;
            tracing::info!("Using {}", connection.name);
            let crds = if connection.is_inside { Crds::Leave } else { Crds::InstallMissing };
            let engine = self.prepare(program, &connection, crds).await?;
            if arguments.apply_cr {
                engine.apply_samples(&mut Vec::new()).await.map_err(|error| error.to_string())?;
            }
            Ok::<_, String>(engine)
        };
        if let Some(engine) = stop.run_until_cancelled(start).await {
            engine?.run(stop.cancelled()).await;
        }
        Ok(())
    }

    pub async fn prepare(
        &self,
        program: &Program,
        connection: &Connection,
        crds: Crds,
    ) -> Result<Engine, String> {
        let settings = Settings {
            namespaces: self.arguments.target.namespace.clone(),
            crds,
            cluster_name: Some(connection.name.clone()),
            reconcilers: self.reconcilers.clone(),
        };
        Engine::prepare(program, connection.client.clone(), settings).await.map_err(|error| error.to_string())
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

//! `orkestra run`.

use orkestra::internal::{Crds, Engine, Settings};
use orkestra_plan::Program;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::Run;
use crate::connect::Connection;
use crate::{Outcome, dev, katalogs, logging};

pub fn run(arguments: &Run) -> Outcome {
    logging::start(arguments.log_format, arguments.log_level);
    let program = katalogs::usable(arguments.files.compile()?)?;
    let runtime = tokio::runtime::Runtime::new().map_err(|error| format!("cannot start threads: {error}"))?;
    let outcome = runtime.block_on(async {
        let stop = stop_on_signal().map_err(|error| format!("cannot listen for signals: {error}"))?;
        if arguments.dev {
            dev::run(arguments, program, &stop).await
        } else {
            run_in_cluster(arguments, &program, &stop).await
        }?;
        tracing::info!("Stopped");
        Ok(())
    });
    // A download or a name look-up that is still blocking must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn run_in_cluster(arguments: &Run, program: &Program, stop: &CancellationToken) -> Outcome {
    let start = async {
        let connection =
            Connection::open(arguments.kubeconfig.as_deref(), arguments.context.as_deref()).await?;
        tracing::info!("Using {}", connection.name);
        let crds = if connection.is_inside { Crds::Leave } else { Crds::InstallMissing };
        let engine = prepare(arguments, program, &connection, crds).await?;
        if arguments.apply_cr {
            engine.apply_samples(None).await.map_err(|error| error.to_string())?;
        }
        Ok::<_, String>(engine)
    };
    if let Some(engine) = stop.run_until_cancelled(start).await {
        engine?.run(stop.cancelled()).await;
    }
    Ok(())
}

pub async fn prepare(
    arguments: &Run,
    program: &Program,
    connection: &Connection,
    crds: Crds,
) -> Result<Engine, String> {
    let settings = Settings {
        namespaces: arguments.namespace.clone(),
        crds,
        cluster_name: Some(connection.name.clone()),
    };
    Engine::prepare(program, connection.client.clone(), settings).await.map_err(|error| error.to_string())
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

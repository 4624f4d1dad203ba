//! `orkestra run --dev`: a local control plane, and a reload on every save.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orkestra_local::{ControlPlane, Options};
use orkestra_plan::Program;
use tracing::{error, info, warn};

use super::arguments::Run;
use super::connect::Connection;
use super::run::Invocation;
use super::{Outcome, katalogs};
use crate::engine::{Crds, Engine};

const FOLDER: &str = ".orkestra";
/// Reading a few small files works wherever notifications do not: editors that replace the file,
/// symbolic links, shared folders.
const POLL: Duration = Duration::from_millis(150);

pub(super) async fn run(invocation: &Invocation<'_>, program: Program) -> Outcome {
    let Invocation { arguments, stop, .. } = invocation;
    let files = Snapshot::of(watched(arguments, &program));
    let options = Options { kubeconfig: Some(Path::new(FOLDER).join("kubeconfig")), ..Options::default() };
    let Some(plane) = stop.run_until_cancelled(ControlPlane::start(options)).await else { return Ok(()) };
    let plane = plane.map_err(|error| error.to_string())?;
    // The folder holds credentials. Failing to hide it from git is no reason not to run.
    let _ = std::fs::write(Path::new(FOLDER).join(".gitignore"), "*\n");
    info!("No container really runs here: a stand-in marks Pods ready and Jobs complete");
    info!("Look inside with: {} get events", plane.kubectl_line());
    let outcome = tokio::select! {
        outcome = serve(invocation, &program, files, &plane) => outcome,
        error = plane.failed() => Err(error.to_string()),
    };
    plane.stop().await;
    outcome
}

async fn serve(
    invocation: &Invocation<'_>,
    program: &Program,
    mut files: Snapshot,
    plane: &ControlPlane,
) -> Outcome {
    let stop = &invocation.stop;
    let connection = Connection::to(plane.config(), None, false)?;
    let Some(engine) = stop.run_until_cancelled(invocation.prepare(program, &connection, Crds::Apply)).await
    else {
        return Ok(());
    };
    let (mut engine, mut applied) = (engine?, Vec::new());
    loop {
        let samples = stop.run_until_cancelled(engine.apply_samples(&mut applied)).await;
        match samples {
            None => return Ok(()),
            Some(Ok(())) => {}
            // What was refused is tried again at the next save.
            Some(Err(errors)) => errors.to_string().lines().for_each(|line| error!("{line}")),
        }
        let mut next = None;
        engine
            .run(async {
                next = stop.run_until_cancelled(next_version(invocation, &mut files, &connection)).await
            })
            .await;
        let Some(next) = next else { return Ok(()) };
        engine = next;
        info!("Reloaded");
    }
}

/// Waits for a save that works.
async fn next_version(invocation: &Invocation<'_>, files: &mut Snapshot, connection: &Connection) -> Engine {
    let arguments = invocation.arguments;
    loop {
        info!("{} has changed", files.changed().await.display());
        let load = async {
            let program = arguments.files.compile()?;
            files.include(watched(arguments, &program));
            invocation.prepare(&katalogs::usable(program)?, connection, Crds::Apply).await
        };
        match load.await {
            Ok(next) => return next,
            Err(problem) => {
                let problem = problem.replace("\nhelp: ", "; ").replace('\n', "; ");
                warn!("Not reloaded, so the last good version keeps running: {problem}");
            }
        }
    }
}

fn watched<'a>(arguments: &'a Run, program: &'a Program) -> impl Iterator<Item = &'a Path> {
    program.sources.paths().chain(arguments.files.values.iter().map(PathBuf::as_path))
}

/// The contents of some files; none for one that cannot be read.
#[derive(Default, PartialEq)]
struct Snapshot(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Snapshot {
    fn of<'a>(paths: impl Iterator<Item = &'a Path>) -> Self {
        let mut snapshot = Self::default();
        snapshot.include(paths);
        snapshot
    }

    fn include<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        for path in paths {
            // Only a regular file can be read twice.
            self.0
                .entry(path.to_owned())
                .or_insert_with(|| path.is_file().then(|| std::fs::read(path).ok()).flatten());
        }
    }

    /// Waits until a file has changed and is no longer being written, and names it.
    async fn changed(&mut self) -> PathBuf {
        let mut last = None;
        loop {
            tokio::time::sleep(POLL).await;
            let now = Self::of(self.0.keys().map(PathBuf::as_path));
            let differing = now
                .0
                .iter()
                .find(|(path, contents)| self.0[*path] != **contents)
                .map(|(path, _)| path.clone());
            match differing {
                Some(path) if last.as_ref() == Some(&now) => {
                    *self = now;
                    return path;
                }
                _ => last = Some(now),
            }
        }
    }
}

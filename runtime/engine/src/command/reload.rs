//! Loads changed files, if they are valid and the account has the permissions that they need.

use std::future::pending;
use std::path::PathBuf;
use std::time::Duration;

use orkestra_compiler::Program;
use tracing::{info, warn};

use super::arguments::Files;
use super::invocation::{EngineBuilder, Invocation};
use super::load::report;
use super::snapshot::Snapshot;
use crate::engine::Engine;
use crate::metrics::METRICS;
use crate::permissions;

const POLL: Duration = Duration::from_secs(1);
const POLL_IN_DEVELOPMENT: Duration = Duration::from_millis(150);
/// A failed reload is retried, because a Role is often applied a moment after the ConfigMap that needs it.
const RETRY: Duration = Duration::from_secs(5);

/// Why a new version of the files was not loaded.
#[derive(Debug, thiserror::Error)]
enum ReloadError {
    /// The files have errors. Only another edit can fix that, so it is not retried.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "the account may not {}; `orkestra generate rbac` prints the rules, and it is tried again meanwhile",
        .0.join(", nor ")
    )]
    Forbidden(Vec<String>),
    #[error("{0}")]
    Failed(String),
}

impl ReloadError {
    /// The value of the metric's label `result`.
    fn label(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid",
            Self::Forbidden(_) => "forbidden",
            Self::Failed(_) => "failed",
        }
    }
}

/// The version that is running, and the state of reloading. It outlasts a change of leader.
pub struct Loaded {
    pub program: Program,
    /// The files as they were last read.
    files: Snapshot,
    /// Whether the files have a version that is still to be loaded.
    is_outdated: bool,
    /// That version, once it has been compiled.
    candidate: Option<Program>,
}

impl Loaded {
    pub fn new(program: Program, arguments: &Files) -> Self {
        let mut files = Snapshot::default();
        files.include(program.sources.paths_on_disk().chain(arguments.values.iter().map(PathBuf::as_path)));
        Self { program, files, is_outdated: false, candidate: None }
    }

    /// Waits for a new version that can run, makes it the current one, and returns its engine.
    pub async fn next_version(&mut self, builder: &EngineBuilder<'_>) -> Engine {
        let (arguments, failure) = (builder.invocation.arguments, &builder.invocation.process.reload_failure);
        if arguments.no_reload {
            return pending().await;
        }
        let poll = if arguments.dev { POLL_IN_DEVELOPMENT } else { POLL };
        loop {
            if self.is_outdated {
                let logged = failure.read().clone();
                match self.try_version(builder).await {
                    Ok(engine) => {
                        METRICS.reloads.with_label_values(&["success"]).inc();
                        (*failure.write(), self.is_outdated) = (None, false);
                        return engine;
                    }
                    Err(error) => {
                        let cause = error.to_string().replace("\nhelp: ", "; ").replace('\n', "; ");
                        self.is_outdated = !matches!(error, ReloadError::Invalid(_));
                        if !self.is_outdated || logged.as_ref() != Some(&cause) {
                            METRICS.reloads.with_label_values(&[error.label()]).inc();
                            warn!("Not reloaded, so the last good version keeps running: {cause}");
                        }
                        *failure.write() = Some(cause);
                    }
                }
            }
            let timeout = if self.is_outdated { RETRY } else { Duration::MAX };
            if let Ok(path) = tokio::time::timeout(timeout, self.files.changed(poll)).await {
                info!("{} has changed", path.display());
                (self.is_outdated, self.candidate) = (true, None);
            }
        }
    }

    async fn try_version(&mut self, builder: &EngineBuilder<'_>) -> Result<Engine, ReloadError> {
        let program = match &mut self.candidate {
            Some(program) => program,
            empty => {
                empty.insert(compile(builder.invocation, &mut self.files).map_err(ReloadError::Invalid)?)
            }
        };
        let (cluster, namespaces) =
            (builder.connection.cluster(), &builder.invocation.arguments.target.namespace);
        let lacking = permissions::newly_lacking(&cluster, namespaces, &self.program, program).await;
        let lacking =
            lacking.map_err(|error| ReloadError::Failed(format!("cannot check its permissions: {error}")))?;
        if !lacking.is_empty() {
            return Err(ReloadError::Forbidden(lacking));
        }
        let engine = builder.build(program, &self.program.operators).await.map_err(ReloadError::Failed)?;
        self.candidate.take().into_iter().for_each(|program| self.program = program);
        Ok(engine)
    }
}

/// Compiles the files again, and adds any that they newly refer to to the snapshot.
fn compile(invocation: &Invocation<'_>, files: &mut Snapshot) -> Result<Program, String> {
    let program = invocation.arguments.files.compile_again()?;
    files.include(program.sources.paths_on_disk());
    let first_error = program.diagnostics.iter().find(|diagnostic| diagnostic.is_error());
    let location = first_error.and_then(|error| error.span).map(|span| program.sources.location(span));
    let at = location.map(|location| format!(", the first at {location}")).unwrap_or_default();
    let cause = first_error.map(|error| format!("{at}: {}", error.message)).unwrap_or_default();
    report(&program.diagnostics, &program.sources).map_err(|count| count + &cause)?;
    invocation.registrations.check(&program).map_err(|error| error.to_string())?;
    Ok(program)
}

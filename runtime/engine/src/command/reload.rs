//! Takes up changed files, if they are sound and the account may do what they ask.

use std::future::pending;
use std::time::Duration;

use orkestra_compiler::Program;
use tracing::{info, warn};

use super::katalogs;
use super::snapshot::Snapshot;
use super::supervise::{Loaded, Supervisor};
use crate::cluster::Cluster;
use crate::engine::Engine;
use crate::metrics::METRICS;
use crate::permissions;

const POLL: Duration = Duration::from_secs(1);
const POLL_IN_DEVELOPMENT: Duration = Duration::from_millis(150);
/// A Role is often applied a moment after the ConfigMap that needs it.
const RETRY: Duration = Duration::from_secs(5);

/// Why a version is not taken up: the `result` of the metric, and the cause.
struct Setback(&'static str, String);

impl Supervisor<'_> {
    /// Waits for a version that works, which is then the one in `loaded`.
    pub async fn next_version(&self, loaded: &mut Loaded) -> Engine {
        let (arguments, failure) = (self.invocation.arguments, &self.invocation.process.reload_failure);
        if arguments.no_reload {
            return pending().await;
        }
        let poll = if arguments.dev { POLL_IN_DEVELOPMENT } else { POLL };
        loop {
            // Kept in `loaded`, so that it outlasts a change of leader.
            if loaded.is_outdated {
                let said = failure.read().clone();
                match self.try_version(loaded).await {
                    Ok(engine) => {
                        METRICS.reloads.with_label_values(&["success"]).inc();
                        (*failure.write(), loaded.is_outdated) = (None, false);
                        return engine;
                    }
                    Err(Setback(result, cause)) => {
                        let cause = cause.replace("\nhelp: ", "; ").replace('\n', "; ");
                        loaded.is_outdated = result != "invalid";
                        if !loaded.is_outdated || said.as_ref() != Some(&cause) {
                            METRICS.reloads.with_label_values(&[result]).inc();
                            warn!("Not reloaded, so the last good version keeps running: {cause}");
                        }
                        *failure.write() = Some(cause);
                    }
                }
            }
            let patience = if loaded.is_outdated { RETRY } else { Duration::MAX };
            if let Ok(path) = tokio::time::timeout(patience, loaded.files.changed(poll)).await {
                info!("{} has changed", path.display());
                (loaded.is_outdated, loaded.candidate) = (true, None);
            }
        }
    }

    async fn try_version(&self, loaded: &mut Loaded) -> Result<Engine, Setback> {
        let program = match &mut loaded.candidate {
            Some(program) => program,
            empty => {
                empty.insert(self.compile(&mut loaded.files).map_err(|cause| Setback("invalid", cause))?)
            }
        };
        let (cluster, namespaces) =
            (Cluster::new(self.connection.client.clone()), &self.invocation.arguments.target.namespace);
        let lacking = permissions::newly_lacking(&cluster, namespaces, &loaded.program, program).await;
        let lacking = lacking
            .map_err(|refusal| Setback("failed", format!("cannot check its permissions: {refusal}")))?;
        if !lacking.is_empty() {
            let fix = "`orkestra generate rbac` prints the rules, and it is tried again meanwhile";
            return Err(Setback(
                "forbidden",
                format!("the account may not {}; {fix}", lacking.join(", nor ")),
            ));
        }
        let engine = self
            .prepare(program, &loaded.program.operators)
            .await
            .map_err(|cause| Setback("failed", cause))?;
        loaded.candidate.take().into_iter().for_each(|program| loaded.program = program);
        Ok(engine)
    }

    fn compile(&self, files: &mut Snapshot) -> Result<Program, String> {
        let arguments = &self.invocation.arguments.files;
        let program = arguments.compile()?;
        files.include(program.sources.paths_on_disk());
        let first_error = program.diagnostics.iter().find(|diagnostic| diagnostic.is_error());
        let place = first_error.and_then(|error| error.span).map(|span| program.sources.location(span));
        let at = place.map(|place| format!(", the first at {place}")).unwrap_or_default();
        let cause = first_error.map(|error| format!("{at}: {}", error.message)).unwrap_or_default();
        let program = katalogs::usable(program).map_err(|count| count + &cause)?;
        self.invocation.reconcilers.check(&program).map_err(|error| error.to_string())?;
        Ok(program)
    }
}

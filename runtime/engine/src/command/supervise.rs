//! Keeps an engine running: through elections, and from one version of the files to the next.

use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;

use orkestra_compiler::Program;
use orkestra_core::{Manifest, ObjectRef, Operator};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::Outcome;
use super::arguments::Files;
use super::connect::Connection;
use super::run::Invocation;
use super::snapshot::Snapshot;
use crate::cluster::Cluster;
use crate::election::{Election, Mandate, Timing};
use crate::engine::{Crds, Engine, Settings, built_in, instance_name, make_contact};
use crate::install::Installer;

/// The version that runs, and the files as they were last looked at.
pub struct Loaded {
    pub program: Program,
    pub files: Snapshot,
    /// Whether the files hold a version that is yet to be taken up.
    pub is_outdated: bool,
    /// That version, once it has been compiled.
    pub candidate: Option<Program>,
}

impl Loaded {
    pub fn new(program: Program, arguments: &Files) -> Self {
        let mut files = Snapshot::default();
        files.include(program.sources.paths_on_disk().chain(arguments.values.iter().map(PathBuf::as_path)));
        Self { program, files, is_outdated: false, candidate: None }
    }
}

pub struct Supervisor<'a> {
    pub invocation: &'a Invocation<'a>,
    pub connection: &'a Connection,
    pub mandate: Mandate,
}

/// What has been put into the cluster for `setup` and `crFiles`; none before the first time.
type Samples = Option<Vec<Manifest>>;

/// Runs until a signal says to stop.
pub async fn supervise(invocation: &Invocation<'_>, connection: &Connection, mut loaded: Loaded) -> Outcome {
    let cluster = Cluster::new(connection.client.clone());
    let Some(contact) = invocation.stop.run_until_cancelled(make_contact(&cluster, &connection.name)).await
    else {
        return Ok(());
    };
    contact.map_err(|error| error.to_string())?;
    let (mut supervisor, mut samples) =
        (Supervisor { invocation, connection, mandate: Mandate::default() }, None);
    let Some(election) = supervisor.election(&loaded.program)? else {
        return supervisor.operate(&mut loaded, &mut samples, CancellationToken::new()).await;
    };
    *invocation.process.election.write() = Some(election.clone());
    loop {
        // What a deposed leader remembers is no longer true, so it starts afresh as a standby.
        let process = invocation.process.clone();
        let mut candidacy = election.stand(move || process.obstacles().is_empty());
        supervisor.mandate = candidacy.mandate.clone();
        let operate = supervisor.operate(&mut loaded, &mut samples, candidacy.warm.clone());
        let outcome = tokio::select! {
            outcome = operate => outcome,
            () = candidacy.deposed() => continue,
        };
        candidacy.withdraw().await;
        election.release().await;
        return outcome;
    }
}

impl Supervisor<'_> {
    fn election(&self, program: &Program) -> Result<Option<Arc<Election>>, String> {
        let arguments = &self.invocation.arguments.replicas;
        if !arguments.leader_elect {
            return Ok(None);
        }
        let (namespace, mut name) = self.lease(program);
        name.extend(arguments.selector.iter().map(|shard| format!("-{}", shard.id)));
        let kind = built_in("coordination.k8s.io/v1", "Lease").map_err(|error| error.to_string())?;
        let cluster = Cluster::new(self.connection.client_without_retries()?);
        let (place, timing) = (ObjectRef::new(&kind, namespace, &name), Timing(arguments.lease_duration));
        Ok(Some(Arc::new(Election::new(cluster, place, &instance_name(), timing))))
    }

    /// The namespace of the Lease, and its name without a shard's id.
    fn lease(&self, program: &Program) -> (&str, String) {
        let arguments = &self.invocation.arguments.replicas;
        (
            arguments.lease_namespace.as_deref().unwrap_or(self.connection.client.default_namespace()),
            arguments.lease_name.clone().unwrap_or_else(|| default_lease_name(program)),
        )
    }

    fn installation(&self, program: &Program) -> String {
        let arguments = self.invocation.arguments;
        let (namespace, lease) = self.lease(program);
        match arguments.replicas.leader_elect {
            true => format!("{namespace}/{lease}"),
            false => Settings::installation_of(namespace, &arguments.files.paths().unwrap_or_default()),
        }
    }

    /// Runs one version after another, until the signal to stop.
    async fn operate(&self, loaded: &mut Loaded, samples: &mut Samples, warm: CancellationToken) -> Outcome {
        let Invocation { stop, process, .. } = self.invocation;
        let Some(engine) = stop.run_until_cancelled(self.prepare(&loaded.program, &[])).await else {
            return Ok(());
        };
        let mut engine = engine?;
        loop {
            *process.engine.write() = Some(engine.shared().clone());
            let stands_by = !self.mandate.holds();
            if !stands_by {
                let Some(applied) = stop.run_until_cancelled(self.apply_samples(&engine, samples)).await
                else {
                    return Ok(());
                };
                applied?;
            }
            let catch_up = async {
                if stands_by {
                    let install = async {
                        Installer(engine.shared())
                            .install_crds(self.crds())
                            .await
                            .map_err(|error| error.to_string())?;
                        self.apply_samples(&engine, samples).await
                    };
                    self.mandate.guard(install).await?;
                }
                pending().await
            };
            let end = async {
                tokio::select! {
                    () = stop.cancelled() => Ok(None),
                    next = self.next_version(loaded) => Ok(Some(next)),
                    failed = catch_up => failed,
                }
            };
            let next: Result<_, String> = engine.run(|| warm.cancel(), end).await;
            let Some(next) = next? else { return Ok(()) };
            engine = next;
            info!("Reloaded");
        }
    }

    /// A standby leaves the CRDs until it is elected.
    pub async fn prepare(&self, program: &Program, predecessors: &[Arc<Operator>]) -> Result<Engine, String> {
        let Invocation { arguments, reconcilers, .. } = self.invocation;
        let settings = Settings {
            namespaces: arguments.target.namespace.clone(),
            shard: arguments.replicas.selector.clone(),
            installation: self.installation(program),
            mandate: self.mandate.clone(),
            stall_after: arguments.stall_after,
            reconcilers: (*reconcilers).clone(),
            predecessors: predecessors.to_vec(),
        };
        for operator in
            program.operators.iter().filter(|operator| operator.compares_crs() && settings.shard.is_some())
        {
            warn!(operator = operator.name, "`unique` compares a CR only with the others of its shard");
        }
        let prepare = async {
            let engine = Engine::new(program, self.connection.client.clone(), settings)?;
            if self.mandate.holds() {
                Installer(engine.shared()).install_crds(self.crds()).await?;
            }
            engine.find_kinds().await.map(|()| engine)
        };
        prepare.await.map_err(|error| error.to_string())
    }

    fn crds(&self) -> Crds {
        match (self.invocation.arguments.dev, self.connection.is_inside) {
            (true, _) => Crds::Apply,
            (false, true) => Crds::Leave,
            (false, false) => Crds::InstallMissing,
        }
    }

    /// For each version under `--dev`, and once under `--apply-cr`.
    async fn apply_samples(&self, engine: &Engine, samples: &mut Samples) -> Outcome {
        let arguments = self.invocation.arguments;
        if !(arguments.dev || arguments.apply_cr && samples.is_none()) {
            return Ok(());
        }
        let applied = Installer(engine.shared()).apply_samples(samples.get_or_insert_default()).await;
        match applied.map_err(|errors| errors.to_string()) {
            // What was refused is tried again at the next save.
            Err(errors) if arguments.dev => errors.lines().for_each(|line| error!("{line}")),
            other => other?,
        }
        Ok(())
    }
}

/// Two Katalogs in one namespace must not keep each other from running.
fn default_lease_name(program: &Program) -> String {
    let katalog = program
        .operators
        .first()
        .map_or("", |first| first.description.katalog.as_ref().unwrap_or(&first.name));
    let words: Vec<_> =
        katalog.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    ["orkestra"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase()
}

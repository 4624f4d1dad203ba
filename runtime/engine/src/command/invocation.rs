//! One invocation of `run`, and the making of engines from its arguments.

use std::sync::Arc;

use orkestra_compiler::Program;
use orkestra_core::{ObjectRef, Operator};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::arguments::Run;
use crate::cluster::{Connection, built_in};
use crate::election::{Election, Leadership, Timing};
use crate::engine::Engine;
use crate::host::instance_name;
use crate::install::{CrdPolicy, Installer};
use crate::registrations::Registrations;
use crate::serve::Process;
use crate::shared::Settings;

/// What stays the same from the start of `run` to its end.
pub struct Invocation<'a> {
    pub arguments: &'a Run,
    pub registrations: &'a Registrations,
    pub process: Arc<Process>,
    /// Cancelled by SIGINT or SIGTERM.
    pub stop: CancellationToken,
}

/// Makes an engine for each version of the Katalog.
pub struct EngineBuilder<'a> {
    pub invocation: &'a Invocation<'a>,
    pub connection: &'a Connection,
    pub leadership: Leadership,
}

impl EngineBuilder<'_> {
    /// Makes an engine that is ready to run. The leader installs the CRDs here; a standby does so once it
    /// is elected.
    pub async fn build(&self, program: &Program, predecessors: &[Arc<Operator>]) -> Result<Engine, String> {
        let Invocation { arguments, registrations, .. } = self.invocation;
        let settings = Settings {
            namespaces: arguments.target.namespace.clone(),
            shard: arguments.replicas.selector.clone(),
            installation: self.installation(program),
            leadership: self.leadership.clone(),
            stall_after: arguments.stall_after,
            reconcilers: registrations.reconcilers.clone(),
            predecessors: predecessors.to_vec(),
            event_cluster: Some(self.connection.cluster_without_retries()?),
        };
        for operator in
            program.operators.iter().filter(|operator| operator.compares_crs() && settings.shard.is_some())
        {
            warn!(operator = operator.name, "`unique` compares a CR only with the others of its shard");
        }
        let engine =
            Engine::new(program, self.connection.cluster(), settings, registrations.extensions.clone());
        if self.leadership.is_leader() {
            self.install_crds(&engine).await?;
        }
        engine.find_kinds().await.map_err(|error| error.to_string())?;
        Ok(engine)
    }

    pub async fn install_crds(&self, engine: &Engine) -> Result<(), String> {
        let policy = match (self.invocation.arguments.dev, self.connection.is_in_cluster) {
            (true, _) => CrdPolicy::Apply,
            (false, true) => CrdPolicy::Leave,
            (false, false) => CrdPolicy::InstallMissing,
        };
        Installer(&engine.shared).install_crds(policy).await.map_err(|error| error.to_string())
    }

    /// The election that `--leader-elect` asks for.
    pub fn election(&self, program: &Program) -> Result<Option<Arc<Election>>, String> {
        let arguments = &self.invocation.arguments.replicas;
        if !arguments.leader_elect {
            return Ok(None);
        }
        let (namespace, mut name) = self.lease(program);
        name.extend(arguments.selector.iter().map(|shard| format!("-{}", shard.id)));
        let lease = ObjectRef::new(&built_in("coordination.k8s.io/v1", "Lease"), &namespace, &name);
        let cluster = self.connection.cluster_without_retries()?;
        Ok(Some(Arc::new(Election::new(cluster, lease, &instance_name(), Timing(arguments.lease_duration)))))
    }

    /// The namespace of the Lease, and its name without a shard's id.
    fn lease(&self, program: &Program) -> (String, String) {
        let arguments = &self.invocation.arguments.replicas;
        let default_namespace = || self.connection.cluster().client().default_namespace().to_owned();
        (
            arguments.lease_namespace.clone().unwrap_or_else(default_namespace),
            arguments.lease_name.clone().unwrap_or_else(|| default_lease_name(program)),
        )
    }

    fn installation(&self, program: &Program) -> String {
        let arguments = self.invocation.arguments;
        let (namespace, lease) = self.lease(program);
        match arguments.replicas.leader_elect {
            true => format!("{namespace}/{lease}"),
            false => Settings::installation_of(&namespace, &arguments.files.paths().unwrap_or_default()),
        }
    }
}

/// The name includes the Katalog's, so that two Katalogs in one namespace do not compete for one Lease.
fn default_lease_name(program: &Program) -> String {
    let katalog = program
        .operators
        .first()
        .map_or("", |first| first.description.katalog.as_ref().unwrap_or(&first.name));
    let words: Vec<_> =
        katalog.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    ["orkestra"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase()
}

//! One invocation of `run`, and the making of engines from its arguments.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use orkestra_compiler::Program;
use orkestra_compiler::webhooks::{Address, Names};
use orkestra_core::{ObjectRef, Operator};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::arguments::Run;
use crate::cluster::{Connection, built_in};
use crate::election::{Election, Leadership, Timing};
use crate::engine::Engine;
use crate::host::instance_name;
use crate::install::{CrdPolicy, install_crds};
use crate::registrations::Registrations;
use crate::serve::Process;
use crate::shared::Settings;
use crate::webhooks::{Options, Webhooks, check_dispensable};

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
    /// Started for the first version of the Katalog that needs it.
    pub webhooks: &'a OnceCell<Webhooks>,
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
            event_cluster: Some(self.connection.cluster_without_retries()),
        };
        for operator in
            program.operators.iter().filter(|operator| operator.compares_crs() && settings.shard.is_some())
        {
            warn!(operator = operator.name, "`unique` compares a CR only with the others of its shard");
        }
        self.serve_webhooks(program).await?;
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
            (false, false) => CrdPolicy::Install,
        };
        let address = self.webhooks.get().map(|webhooks| &webhooks.address);
        install_crds(&engine.shared, policy, address).await.map_err(|error| error.to_string())
    }

    /// With an address they are served even if the Katalog has none, so that those of an earlier one are removed.
    async fn serve_webhooks(&self, program: &Program) -> Result<(), String> {
        let Invocation { arguments, process, .. } = self.invocation;
        let address = arguments.webhooks.address();
        if address.is_none() && !(arguments.dev && program.has_webhooks()) {
            return check_dispensable(
                &program.operators,
                "say where the API server reaches this process, with --webhook-url",
            );
        }
        let mut names = match &address {
            Some(Address::Service(service)) => Names::of_service(service),
            _ => {
                let (namespace, lease) = self.lease(program);
                Names::of_lease(&namespace, &lease, &arguments.target.namespace)
            }
        };
        let given = arguments.webhooks.webhook_secret.as_ref();
        given.inspect(|name| names.secret.clone_from(name));
        let options =
            Options { address, listen: arguments.webhooks.listen(), names, is_secret_given: given.is_some() };
        self.webhooks
            .get_or_try_init(|| Webhooks::start(options, self.connection.cluster(), process.clone()))
            .await?;
        process.webhooks.has_replicas.store(arguments.replicas.leader_elect, Ordering::Relaxed);
        Ok(())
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
        let cluster = self.connection.cluster_without_retries();
        Ok(Some(Arc::new(Election::new(cluster, lease, &instance_name(), Timing(arguments.lease_duration)))))
    }

    /// The namespace of the Lease, and its name without a shard's id.
    fn lease(&self, program: &Program) -> (String, String) {
        let arguments = &self.invocation.arguments.replicas;
        let default_namespace = || self.connection.cluster().client().default_namespace().to_owned();
        (
            arguments.lease_namespace.clone().unwrap_or_else(default_namespace),
            arguments.lease_name.clone().unwrap_or_else(|| program.lease_name()),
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

//! The admission and conversion webhooks. Every replica serves them, whether or not it leads.
//!
//! `routes` answers the API server. `registration` keeps the certificate, the two webhook configurations and the
//! converted CRDs as they should be. All of it outlasts reloads and elections, and follows the current engine.

mod certificate;
mod objects;
mod registration;
mod routes;
mod world;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use orkestra_compiler::webhooks::{Address, Names};
use orkestra_core::Operator;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::certificate::ServedCertificate;
use self::registration::{Progress, Registration};
use crate::cluster::Cluster;
use crate::engine::Engine;
use crate::serve::{self, Process};

/// Longer than the API server keeps an idle connection. If we closed one first, a request could be on its way.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
/// How long the start and the stop wait for the registration.
const DEADLINE: Duration = Duration::from_secs(10);

/// Where to serve the webhooks.
pub struct Options {
    /// `None` stands for the address that is listened on.
    pub address: Option<Address>,
    pub listen: SocketAddr,
    pub names: Names,
    /// Whether someone else keeps the Secret of `names`.
    pub is_secret_given: bool,
}

/// The running webhook server. It stops when this is dropped.
pub struct Webhooks {
    pub address: Address,
    progress: watch::Receiver<Progress>,
    stop: CancellationToken,
    registration: Mutex<Option<AbortOnDropHandle<()>>>,
    _server: AbortOnDropHandle<()>,
}

impl Webhooks {
    pub async fn start(options: Options, cluster: Cluster, process: Arc<Process>) -> Result<Self, String> {
        let bound = TcpListener::bind(options.listen)
            .await
            .and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (local, listener) = bound.map_err(|error| {
            format!(
                "cannot listen on {}: {error}\nhelp: choose another address with --webhook-listen",
                options.listen
            )
        })?;
        tracing::info!("Serving webhooks on https://{local}");
        let own_url = || format!("https://{local}").parse().map(Address::Url);
        let address = options
            .address
            .clone()
            .map_or_else(own_url, Ok)
            .map_err(|error| format!("{local} has no URL: {error}"))?;
        *process.webhooks.unready.write() = Some("the webhooks have no certificate yet".into());
        let (certificate, stop) = (Arc::<ServedCertificate>::default(), CancellationToken::new());
        let tls = serve::acceptor_for(certificate.clone())?;
        let server = serve::accept(listener, Some(tls), routes::router(process.clone()), IDLE_TIMEOUT);
        let (sender, progress) = watch::channel(Progress::default());
        let registration = Registration::new(address.clone(), options, cluster, process, certificate);
        Ok(Self {
            address,
            progress,
            registration: Mutex::new(Some(AbortOnDropHandle::new(tokio::spawn(
                registration.run(sender, stop.clone()),
            )))),
            stop,
            _server: AbortOnDropHandle::new(tokio::spawn(server)),
        })
    }

    /// Waits, up to a deadline, until the API server has been told of this engine's webhooks.
    pub async fn wait_for_registration(&self, engine: &Arc<Engine>) {
        drop(tokio::time::timeout(DEADLINE, self.wait_for(engine, |progress| progress.is_settled)).await);
    }

    /// Waits until no CR of this engine can be read unconverted, however long that takes.
    pub async fn wait_for_conversions(&self, engine: &Arc<Engine>) {
        if engine.shared.operators.iter().any(|operator| operator.webhooks.conversion.is_some()) {
            self.wait_for(engine, |progress| progress.is_converting).await;
        }
    }

    async fn wait_for(&self, engine: &Arc<Engine>, is_enough: impl Fn(&Progress) -> bool) {
        let (mut progress, engine) = (self.progress.clone(), Arc::downgrade(engine));
        drop(progress.wait_for(|progress| progress.engine.ptr_eq(&engine) && is_enough(progress)).await);
    }

    /// Removes the webhooks that have `cleanupOnShutdown`.
    pub async fn stop(&self) {
        self.stop.cancel();
        let registration = self.registration.lock().take();
        if let Some(registration) = registration {
            drop(tokio::time::timeout(DEADLINE, registration).await);
        }
    }
}

/// For a process that serves no webhooks: fails if an operator needs them, and warns if it only would have some.
pub fn check_dispensable(operators: &[Arc<Operator>], help: &str) -> Result<(), String> {
    for operator in operators {
        let conversion = operator.webhooks.conversion.as_ref().map(|_| "its conversion");
        if let Some(what) = operator.webhooks.indispensable.as_deref().or(conversion) {
            return Err(format!(
                "the operator {} needs a webhook for {what}, and none is served\nhelp: {help}",
                operator.name
            ));
        } else if operator.webhooks.exist() {
            tracing::warn!(
                operator = operator.name,
                "no webhook is served, so its rules run only in each reconcile; {help}"
            );
        }
    }
    Ok(())
}

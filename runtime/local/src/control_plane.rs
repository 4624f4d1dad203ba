//! Starts and stops the control plane.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, info};

use crate::credentials::{ADMIN, Authority, Identity};
use crate::programs::{self, API_SERVER, CONTROLLER_MANAGER, ETCD, Programs};
use crate::supervisor::Supervisor;
use crate::{Error, Options, Request, Source, audit, commands, files, kubeconfig, kubelet};

const READY_DEADLINE: Duration = Duration::from_secs(180);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const PORT_ATTEMPTS: u32 = 5;

/// A running control plane. Its processes and files are removed when it is dropped or this process ends.
pub struct ControlPlane {
    // First, so that it stops before the server that it talks to.
    _kubelet: Option<AbortOnDropHandle<()>>,
    supervisor: Supervisor,
    programs: Programs,
    authority: Authority,
    address: SocketAddr,
    config: kube::Config,
    kubeconfig: PathBuf,
    audit: Option<Mutex<audit::Log>>,
    options: Options,
}

impl ControlPlane {
    /// Finds or installs the programs, starts them, and returns once the API server is ready and
    /// the namespace `default` exists. Dropping the future leaves nothing behind.
    ///
    /// The kubelet stand-in is a task on the calling runtime; the programs do not depend on it.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let lock = match &options.kubeconfig {
            Some(path) => Some(kubeconfig::lock(path).await?),
            None => None,
        };
        let supervisor = Supervisor::new(&std::env::temp_dir(), lock)?;
        let folder = supervisor.folder();
        let mut programs = programs::find().await?;
        programs.controller_manager.take_if(|_| !options.controller_manager);

        info!("Starting a local control plane with programs from {}", programs.source);
        let authority = Authority::new()?;
        let admin = authority.client(ADMIN, true)?;
        commands::write_server_files(folder, &authority, &options)?;
        let audit = options.audit.then(|| audit::Log::open(folder)).transpose()?;
        supervisor.spawn(ETCD, commands::etcd(&programs.etcd, &options))?;
        let (address, config) = serve(&supervisor, &programs, &authority, &admin, &options).await?;
        if let Some(program) = &programs.controller_manager {
            commands::write_manager_files(folder, &authority, address)?;
            supervisor.spawn(CONTROLLER_MANAGER, commands::controller_manager(program))?;
        }

        let kubeconfig = options.kubeconfig.clone().unwrap_or_else(|| folder.join("kubeconfig"));
        files::write_private(&kubeconfig, &kubeconfig::text(address, &authority, &admin))?;
        let kubelet = if options.kubelet {
            let task = kubelet::run(client(&config)?, programs.controller_manager.is_some());
            Some(AbortOnDropHandle::new(tokio::spawn(task)))
        } else {
            None
        };
        info!("The control plane is ready at https://{address}");
        Ok(Self {
            _kubelet: kubelet,
            supervisor,
            programs,
            authority,
            address,
            config,
            kubeconfig,
            audit: audit.map(Mutex::new),
            options,
        })
    }

    /// The admin's client settings.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// The admin's kubeconfig file.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The Unix socket of etcd.
    pub fn etcd_socket(&self) -> PathBuf {
        commands::etcd_socket(self.supervisor.folder())
    }

    /// Whether kube-controller-manager runs. Without it nothing collects garbage.
    pub fn has_controller_manager(&self) -> bool {
        self.programs.controller_manager.is_some()
    }

    /// Where the programs came from.
    pub fn source(&self) -> &Source {
        &self.programs.source
    }

    /// The kubectl program.
    pub fn kubectl(&self) -> &Path {
        &self.programs.kubectl
    }

    /// The start of a kubectl command for this control plane, quoted for a shell.
    pub fn kubectl_line(&self) -> String {
        kubeconfig::kubectl_line(&self.programs.kubectl, &self.kubeconfig)
    }

    /// The text of a kubeconfig for a new identity. An `admin` may do anything; any other user has
    /// only what RBAC grants. `server` replaces the address, for a proxy on loopback.
    pub fn kubeconfig_for(
        &self,
        user: &str,
        admin: bool,
        server: Option<SocketAddr>,
    ) -> Result<String, Error> {
        let identity = self.authority.client(user, admin)?;
        Ok(kubeconfig::text(server.unwrap_or(self.address), &self.authority, &identity))
    }

    /// The requests of `user` so far, once each, open watches included. It blocks until those that the
    /// server is working on are answered, so it has each write whose effect has been seen.
    pub fn audit(&self, user: &str) -> Result<Vec<Request>, Error> {
        audit::requests(self.audit.as_ref().ok_or(Error::AuditOff)?, user)
    }

    /// Kills the API server, starts it again at the same address, and returns once it is ready. etcd keeps
    /// the objects; every connection and the server's own caches are lost.
    pub async fn restart_api_server(&self) -> Result<(), Error> {
        self.supervisor.stop(API_SERVER);
        if let Some(audit) = &self.audit {
            audit.lock().drop_unfinished()?;
        }
        let command = commands::api_server(&self.programs.api_server, self.address, &self.options);
        self.supervisor.spawn(API_SERVER, command)?;
        tokio::select! {
            ready = until_ready(&self.supervisor, &self.config) => ready,
            exit = self.supervisor.exit() => Err(exit.into()),
        }
    }

    /// Resolves if a program ends by itself, with the end of its log.
    pub async fn failed(&self) -> Error {
        self.supervisor.exit().await.into()
    }

    /// Ends the programs and removes their files, as dropping does, without blocking the runtime.
    pub async fn stop(self) {
        // If the runtime is shutting down, it drops the closure, which has the same effect.
        let _ = tokio::task::spawn_blocking(move || drop(self)).await;
    }
}

impl fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlPlane")
            .field("address", &self.address)
            .field("kubeconfig", &self.kubeconfig)
            .finish_non_exhaustive()
    }
}

/// Runs the API server on a free port until it is ready.
async fn serve(
    supervisor: &Supervisor,
    programs: &Programs,
    authority: &Authority,
    admin: &Identity,
    options: &Options,
) -> Result<(SocketAddr, kube::Config), Error> {
    let mut attempt = 1;
    loop {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| listener.local_addr())
            .map_err(Error::doing("find a free port on loopback"))?;
        let config = kubeconfig::config(address, authority, admin)?;
        supervisor.spawn(API_SERVER, commands::api_server(&programs.api_server, address, options))?;
        let exit = tokio::select! {
            ready = until_ready(supervisor, &config) => return ready.map(|()| (address, config.clone())),
            exit = supervisor.exit() => exit,
        };
        // Someone else can take the port between our check and the server's bind.
        let port_taken = exit.program == API_SERVER && exit.log.contains("address already in use");
        if !port_taken || attempt == PORT_ATTEMPTS {
            return Err(exit.into());
        }
        debug!("{address} was taken; trying another port");
        supervisor.stop(API_SERVER);
        attempt += 1;
    }
}

async fn until_ready(supervisor: &Supervisor, config: &kube::Config) -> Result<(), Error> {
    let mut config = config.clone();
    config.default_retry = false;
    let (address, client) = (config.cluster_url.clone(), client(&config)?);
    let deadline = Instant::now() + READY_DEADLINE;
    loop {
        let cause = match timeout(PROBE_TIMEOUT, probe(&client, &address)).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        if Instant::now() > deadline {
            let log = supervisor.log_tail(API_SERVER);
            return Err(Error::NotReady { seconds: READY_DEADLINE.as_secs(), cause, log });
        }
        sleep(Duration::from_millis(100)).await;
    }
}

async fn probe(client: &Client, server: &http::Uri) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    // kube logs an error for each refused connection and a warning for each failed check, which
    // are expected here; so connect first, and keep the readiness check out of its error handling.
    tokio::net::TcpStream::connect(server.authority().map_or("", |host| host.as_str())).await?;
    let reply = client.send(http::Request::get("/readyz").body(Vec::new().into())?).await?;
    if !reply.status().is_success() {
        return Err(format!("/readyz answers {}", reply.status()).into());
    }
    Api::<Namespace>::all(client.clone()).get("default").await?;
    Ok(())
}

fn client(config: &kube::Config) -> Result<Client, Error> {
    Client::try_from(config.clone()).map_err(|cause| Error::Credentials(cause.to_string()))
}

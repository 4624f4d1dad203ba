//! The command lines of the three programs, and the files they name in their working directory.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::credentials::{Authority, CONTROLLER_MANAGER};
use crate::files::write_private;
use crate::{Error, Options, audit, kubeconfig};

/// Unix sockets in the private folder, which keeps other users out. etcd insists on a "port".
const ETCD_CLIENTS: &str = "unix://etcd-clients:0";
const ETCD_PEERS: &str = "unix://etcd-peers:0";

const AUTHORITY: &str = "ca.crt";
const SERVER_CERTIFICATE: &str = "server.crt";
const SERVER_KEY: &str = "server.key";
const TOKEN_KEY: &str = "service-accounts.key";
const TOKEN_PUBLIC_KEY: &str = "service-accounts.pub";
const AUDIT_POLICY: &str = "audit-policy.json";
const MANAGER_KUBECONFIG: &str = "controller-manager.kubeconfig";

/// Writes the files that [`api_server`] names.
pub fn write_server_files(folder: &Path, authority: &Authority, options: &Options) -> Result<(), Error> {
    let server = authority.server()?;
    let token_key = crate::credentials::new_key()?;
    [
        (AUTHORITY, authority.pem() + options.client_authority.as_deref().unwrap_or_default()),
        (SERVER_CERTIFICATE, server.certificate),
        (SERVER_KEY, server.key),
        (TOKEN_KEY, token_key.serialize_pem()),
        (TOKEN_PUBLIC_KEY, token_key.public_key_pem()),
        (AUDIT_POLICY, audit::policy()),
    ]
    .iter()
    .try_for_each(|(name, text)| write_private(&folder.join(name), text))
}

/// Writes the kubeconfig that [`controller_manager`] names.
pub fn write_manager_files(folder: &Path, authority: &Authority, server: SocketAddr) -> Result<(), Error> {
    let identity = authority.client(CONTROLLER_MANAGER, true)?;
    write_private(&folder.join(MANAGER_KUBECONFIG), &kubeconfig::text(server, authority, &identity))
}

/// A one-member etcd that opens no TCP port.
pub fn etcd(program: &Path, options: &Options) -> Command {
    let mut command = isolated(program);
    command
        .args(["--name=local", "--data-dir=etcd-data", "--unsafe-no-fsync"])
        .arg(format!("--enable-grpc-gateway={}", options.readable_etcd))
        .arg(format!("--listen-client-urls={ETCD_CLIENTS}"))
        .arg(format!("--advertise-client-urls={ETCD_CLIENTS}"))
        .arg(format!("--listen-peer-urls={ETCD_PEERS}"))
        .arg(format!("--initial-advertise-peer-urls={ETCD_PEERS}"))
        .arg(format!("--initial-cluster=local={ETCD_PEERS}"))
        // A lone member still waits out an election before it serves.
        .args(["--heartbeat-interval=20", "--election-timeout=100"]);
    if cfg!(target_arch = "aarch64") {
        // etcd 3.4 refuses to start on Arm without this.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command
}

/// Where [`etcd`] listens for clients.
pub fn etcd_socket(folder: &Path) -> PathBuf {
    folder.join(ETCD_CLIENTS.trim_start_matches("unix://"))
}

/// An API server with RBAC and no anonymous access.
pub fn api_server(program: &Path, address: SocketAddr, options: &Options) -> Command {
    let mut command = isolated(program);
    command
        .arg(format!("--etcd-servers={ETCD_CLIENTS}"))
        .arg(format!("--bind-address={}", address.ip()))
        .arg(format!("--advertise-address={}", address.ip()))
        .arg(format!("--secure-port={}", address.port()))
        .arg(format!("--client-ca-file={AUTHORITY}"))
        .arg(format!("--tls-cert-file={SERVER_CERTIFICATE}"))
        .arg(format!("--tls-private-key-file={SERVER_KEY}"))
        .arg(format!("--service-account-key-file={TOKEN_PUBLIC_KEY}"))
        .arg(format!("--service-account-signing-key-file={TOKEN_KEY}"))
        .args([
            "--service-account-issuer=https://kubernetes.default.svc",
            "--cert-dir=.",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            "--profiling=false",
            "--service-cluster-ip-range=10.96.0.0/16",
            // Endpoints may not contain a loopback address.
            "--endpoint-reconciler-type=none",
            // Pods would wait for a ServiceAccount that only the controller manager makes.
            "--disable-admission-plugins=ServiceAccount",
        ]);
    if options.enforce_owner_references {
        command.arg("--enable-admission-plugins=OwnerReferencesPermissionEnforcement");
    }
    if let Some(interval) = options.compaction {
        command.arg(format!("--etcd-compaction-interval={}ms", interval.as_millis()));
    }
    if let Some(ttl) = options.event_ttl {
        command.arg(format!("--event-ttl={}s", ttl.as_secs()));
    }
    if options.readable_etcd {
        command.arg("--storage-media-type=application/json");
    }
    if options.audit {
        command
            .arg(format!("--audit-policy-file={AUDIT_POLICY}"))
            .arg(format!("--audit-log-path={}", audit::LOG))
            // The size, in megabytes, is high enough that the log is never rotated.
            .args(["--audit-log-mode=blocking", "--audit-log-maxsize=1000000"]);
    }
    command.args(&options.api_server_arguments);
    command
}

/// A controller manager that opens no port and is not throttled.
pub fn controller_manager(program: &Path) -> Command {
    let mut command = isolated(program);
    command
        .arg(format!("--kubeconfig={MANAGER_KUBECONFIG}"))
        .arg(format!("--root-ca-file={AUTHORITY}"))
        .arg(format!("--service-account-private-key-file={TOKEN_KEY}"))
        .args([
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
            "--concurrent-gc-syncs=50",
            // The default is under /usr, and would be created.
            "--flex-volume-plugin-dir=volume-plugins",
        ]);
    command
}

/// A command without the variables that would send it through a proxy or reconfigure it.
fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        if upper.ends_with("_PROXY") || upper.starts_with("ETCD_") || upper.starts_with("KUBE") {
            command.env_remove(name);
        }
    }
    command
}

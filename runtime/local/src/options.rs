//! The settings of a control plane.

use std::path::PathBuf;
use std::time::Duration;

/// What to start.
#[derive(Clone, Debug)]
pub struct Options {
    /// Run kube-controller-manager where it can be had. On by default.
    pub controller_manager: bool,
    /// Run the stand-in for the kubelet. On by default.
    pub kubelet: bool,
    /// Keep the log that [`crate::ControlPlane::audit`] reads. Off by default.
    pub audit: bool,
    /// Check permissions on owner references, as OpenShift does. Off by default.
    pub enforce_owner_references: bool,
    /// How often the API server compacts etcd, which expires older versions; by default, every 5 minutes.
    pub compaction: Option<Duration>,
    /// How long the API server keeps an Event after its last write; by default, an hour.
    pub event_ttl: Option<Duration>,
    /// Store objects as JSON, and serve etcd's JSON API at [`crate::ControlPlane::etcd_socket`]. Off by default.
    pub readable_etcd: bool,
    /// Another CA whose client certificates the API server accepts, as PEM.
    pub client_authority: Option<String>,
    /// More flags for the API server.
    pub api_server_arguments: Vec<String>,
    /// Where to write the admin's kubeconfig; by default, in the temporary folder.
    pub kubeconfig: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            controller_manager: true,
            kubelet: true,
            audit: false,
            enforce_owner_references: false,
            compaction: None,
            event_ttl: None,
            readable_etcd: false,
            client_authority: None,
            api_server_arguments: Vec::new(),
            kubeconfig: None,
        }
    }
}

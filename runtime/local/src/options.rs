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
            kubeconfig: None,
        }
    }
}

//! The fields of `persistentVolumeClaims` and `persistentVolumes`.

use schemars::JsonSchema;
use serde::Deserialize;

/// The keys of `persistentVolumeClaims`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Claim {
    /// The size to ask for, such as `10Gi`.
    pub storage: String,
    /// The storage class. Defaults to the cluster's.
    pub storage_class_name: Option<String>,
    /// Defaults to `ReadWriteOnce`.
    #[serde(default)]
    pub access_modes: Vec<String>,
    /// `Filesystem` (default) or `Block`.
    pub volume_mode: Option<String>,
    /// The PersistentVolume to bind to.
    pub volume_name: Option<String>,
}

/// The keys of `persistentVolumes`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Volume {
    /// The volume's size, such as `10Gi`.
    pub capacity: String,
    /// The storage class that it belongs to.
    pub storage_class_name: Option<String>,
    /// Defaults to `ReadWriteOnce`.
    #[serde(default)]
    pub access_modes: Vec<String>,
    /// What happens when its claim is deleted: `Retain` (default), `Delete` or `Recycle`.
    pub reclaim_policy: Option<String>,
    /// The path on the node that holds the data.
    pub host_path: Option<String>,
    /// The CSI driver that holds the data.
    pub csi_driver: Option<String>,
    /// What that driver calls the volume.
    pub csi_volume_handle: Option<String>,
}

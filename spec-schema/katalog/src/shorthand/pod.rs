//! The blocks inside a workload's entry. Those that serialize have the shape that Kubernetes gives them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, TextMap};

/// An environment variable.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EnvVar {
    /// The variable's name.
    pub name: String,
    /// Its value.
    pub value: Option<Text>,
    /// Where its value is read from.
    pub value_from: Option<ValueFrom>,
}

/// The source of a variable's value.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ValueFrom {
    /// A key of a Secret.
    pub secret_key_ref: Option<KeyRef>,
    /// A key of a ConfigMap.
    pub config_map_key_ref: Option<KeyRef>,
    /// A field of the Pod.
    pub field_ref: Option<FieldRef>,
}

/// A key of a Secret or ConfigMap.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct KeyRef {
    /// The object's name.
    pub name: String,
    /// The key.
    pub key: String,
    /// Whether the container may start without it.
    pub optional: Option<bool>,
}

/// A field of the Pod.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FieldRef {
    /// Its path, such as `metadata.name`.
    pub field_path: String,
}

/// Secrets and ConfigMaps whose keys become environment variables.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EnvFrom {
    /// The Secrets.
    #[serde(default)]
    pub secret_ref: Vec<EnvSource>,
    /// The ConfigMaps.
    #[serde(default)]
    pub config_map_ref: Vec<EnvSource>,
}

/// One Secret or ConfigMap whose keys become environment variables.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EnvSource {
    /// The object's name.
    pub name: String,
    /// The keys to take. Defaults to all.
    pub keys: Option<Vec<String>>,
    /// Put before each variable's name.
    pub prefix: Option<String>,
    /// Put after each variable's name. Needs `keys`.
    pub suffix: Option<String>,
    /// Whether the container may start without the object.
    pub optional: Option<bool>,
}

/// A container's requests and limits.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Resources {
    /// A preset, such as `small`, or one of `profiles.resources`.
    pub profile: Option<String>,
    /// What is reserved, such as `cpu: 100m`.
    pub requests: Option<TextMap>,
    /// The most that may be used.
    pub limits: Option<TextMap>,
}

/// A container's health checks.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Probes {
    /// The other probes do not start until this one succeeds.
    pub startup: Option<Probe>,
    /// Restarts the container when it fails.
    pub liveness: Option<Probe>,
    /// Keeps traffic away while it fails.
    pub readiness: Option<Probe>,
}

/// One health check.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Probe {
    /// `http` or `tcp`. Defaults to `http` if there is a `path`; with neither there is no probe.
    pub r#type: Option<String>,
    /// The path that an `http` probe gets.
    pub path: Option<String>,
    /// The port to probe. Defaults to the container's.
    pub port: Option<String>,
    /// The timing: `fast`, `standard` (default), `patient`, `slow-start` or one of `profiles.probes`.
    pub profile: Option<String>,
    /// The wait before the first check.
    pub initial_delay_seconds: Option<i64>,
    /// The time between checks.
    pub period_seconds: Option<i64>,
    /// How many failures in a row fail the probe.
    pub failure_threshold: Option<i64>,
    /// How many consecutive successes make a failed probe succeed again.
    pub success_threshold: Option<i64>,
    /// How long one check may take.
    pub timeout_seconds: Option<i64>,
}

/// A volume: a name and one source.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Volume {
    /// What `volumeMounts` calls it.
    pub name: String,
    /// A ConfigMap's keys as files.
    pub config_map: Option<Named>,
    /// A Secret's keys as files.
    pub secret: Option<Named>,
    /// Scratch space that lasts as long as the Pod.
    pub empty_dir: Option<EmptyDir>,
    /// An existing claim.
    pub persistent_volume_claim: Option<ClaimRef>,
    /// A path on the node.
    pub host_path: Option<HostPath>,
}

/// A Secret or ConfigMap in the Pod's namespace.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Named {
    /// Its name.
    pub name: String,
}

/// Scratch space.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EmptyDir {
    /// `Memory` for a RAM disk.
    pub medium: Option<String>,
    /// The most that it may hold.
    pub size_limit: Option<String>,
}

/// A claim in the Pod's namespace.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClaimRef {
    /// Its name.
    pub claim_name: String,
    /// Whether writing is refused.
    pub read_only: Option<bool>,
}

/// A path on the node.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HostPath {
    /// The path.
    pub path: String,
    /// What must be there, such as `Directory`.
    pub r#type: Option<String>,
}

/// Where the container sees a volume.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct VolumeMount {
    /// The volume's name.
    pub name: String,
    /// The path in the container.
    pub mount_path: String,
    /// Mounts only this part of the volume.
    pub sub_path: Option<String>,
    /// Whether writing is refused.
    pub read_only: Option<bool>,
}

/// A container's security context.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ContainerSecurity {
    /// A preset: `baseline`, `restricted`, `hardened` or one of `profiles.containerSecurity`.
    #[serde(skip_serializing)]
    pub profile: Option<String>,
    /// Whether a process may gain more privileges than its parent.
    pub allow_privilege_escalation: Option<bool>,
    /// Whether running as root is refused.
    pub run_as_non_root: Option<bool>,
    /// Whether the image's files are read-only.
    pub read_only_root_filesystem: Option<bool>,
    /// The user ID.
    pub run_as_user: Option<i64>,
    /// The group ID.
    pub run_as_group: Option<i64>,
    /// Linux capabilities to add and drop.
    pub capabilities: Option<Capabilities>,
    /// The system calls that are allowed.
    pub seccomp_profile: Option<SeccompProfile>,
}

/// Linux capabilities to add and drop.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Capabilities {
    /// Those to add.
    pub add: Option<Vec<String>>,
    /// Those to drop, or `ALL`.
    pub drop: Option<Vec<String>>,
}

/// A Pod's security context.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PodSecurity {
    /// A preset: `baseline`, `restricted`, `hardened` or one of `profiles.podSecurity`.
    #[serde(skip_serializing)]
    pub profile: Option<String>,
    /// Whether running as root is refused.
    pub run_as_non_root: Option<bool>,
    /// The user ID.
    pub run_as_user: Option<i64>,
    /// The group ID.
    pub run_as_group: Option<i64>,
    /// The group that owns the volumes.
    pub fs_group: Option<i64>,
    /// The system calls that are allowed.
    pub seccomp_profile: Option<SeccompProfile>,
}

/// A filter of system calls.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SeccompProfile {
    /// `RuntimeDefault`, `Localhost` or `Unconfined`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The file on the node, for `Localhost`.
    pub localhost_profile: Option<String>,
}

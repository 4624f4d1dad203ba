//! The fields of the shorthands that run a container.

use schemars::JsonSchema;
use serde::Deserialize;

use super::TextMap;
use super::pod::{ContainerSecurity, EnvFrom, EnvVar, PodSecurity, Probes, Resources, Volume, VolumeMount};

/// The keys that every workload takes: a Pod with one container.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Pod {
    /// The container's image.
    pub image: String,
    /// When the image is pulled: `Always`, `IfNotPresent` or `Never`. Kubernetes' default depends on its tag.
    pub image_pull_policy: Option<String>,
    /// Replaces the image's entry point.
    #[serde(default)]
    pub command: Vec<String>,
    /// Replaces the image's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// The directory that the command starts in.
    pub working_directory: Option<String>,
    /// The port that the container listens on.
    pub port: Option<i64>,
    /// A name for that port, which a Service can use as its `targetPort`.
    pub port_name: Option<String>,
    /// The port's protocol: `TCP` (default), `UDP` or `SCTP`.
    pub protocol: Option<String>,
    /// Environment variables.
    #[serde(default)]
    pub env: Vec<EnvVar>,
    /// Environment variables taken from Secrets and ConfigMaps.
    pub env_from: Option<EnvFrom>,
    /// Requests and limits.
    pub resources: Option<Resources>,
    /// Health checks.
    pub probes: Option<Probes>,
    /// The Pod's volumes.
    #[serde(default)]
    pub volumes: Vec<Volume>,
    /// Where the container sees the volumes.
    #[serde(default)]
    pub volume_mounts: Vec<VolumeMount>,
    /// The container's security context.
    pub security_context: Option<ContainerSecurity>,
    /// The Pod's security context.
    pub pod_security: Option<PodSecurity>,
    /// Names of Secrets with registry credentials.
    #[serde(default)]
    pub image_pull_secrets: Vec<String>,
    /// The ServiceAccount that the Pod runs as.
    pub service_account_name: Option<String>,
    /// Labels that the Pod's node must have.
    pub node_selector: Option<TextMap>,
}

/// The keys of the workloads that keep several Pods running.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Replicated {
    /// How many Pods run. If left out, the count belongs to whoever scales the workload.
    pub replicas: Option<i64>,
}

/// The keys of the workloads that replace their Pods when they change.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rollout {
    /// How many Pods are replaced at a time.
    pub rolling_update: Option<RollingUpdate>,
}

/// How many Pods are replaced at a time.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RollingUpdate {
    /// A preset: `safe`, `fast`, `blue-green` or one of `profiles.rollingUpdate`.
    pub profile: Option<String>,
    /// How many Pods may run beyond `replicas`: a number or a percentage.
    pub max_surge: Option<String>,
    /// How many Pods may be down: a number or a percentage.
    pub max_unavailable: Option<String>,
}

/// The keys that only `statefulSets` takes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct StatefulSet {
    /// Appended to the image as `:tag`.
    pub tag: Option<String>,
    /// The Service that gives the Pods their DNS names. Defaults to the StatefulSet's name.
    pub service_name: Option<String>,
    /// Storage that each Pod gets for itself.
    #[serde(default)]
    pub volume_claim_templates: Vec<ClaimTemplate>,
}

/// A claim made for each Pod of a StatefulSet, and mounted in it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClaimTemplate {
    /// The volume's name. Defaults to `data`.
    pub name: Option<String>,
    /// Its size, such as `10Gi`.
    pub storage_size: String,
    /// Its storage class. Defaults to the cluster's.
    pub storage_class: Option<String>,
    /// Where it is mounted. Defaults to `/data`.
    pub mount_path: Option<String>,
    /// Defaults to `ReadWriteOnce`.
    #[serde(default)]
    pub access_modes: Vec<String>,
}

/// The keys of `jobs` and `cronJobs`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Job {
    /// How often a failed run is retried. Defaults to 3.
    pub backoff_limit: Option<i64>,
    /// After how many seconds a run that has not finished fails.
    pub active_deadline_seconds: Option<i64>,
}

/// The keys that only `cronJobs` takes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CronJob {
    /// When it runs, as a cron expression.
    pub schedule: String,
    /// Whether new runs are suspended. Defaults to false.
    pub suspend: Option<bool>,
    /// What happens when runs overlap: `Allow` (default), `Forbid` or `Replace`.
    pub concurrency_policy: Option<String>,
    /// How late a run may start.
    pub starting_deadline_seconds: Option<i64>,
    /// How many completed Jobs are kept. Defaults to 3.
    pub successful_jobs_history_limit: Option<i64>,
    /// How many failed Jobs are kept. Defaults to 1.
    pub failed_jobs_history_limit: Option<i64>,
}

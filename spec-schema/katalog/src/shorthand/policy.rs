//! The fields of `hpa`, `pdb`, `resourceQuotas` and `limitRanges`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TextMap;

/// The keys of `hpa`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Autoscaler {
    /// The workload to scale.
    pub scale_target_ref: ScaleTarget,
    /// The fewest Pods. Defaults to 1.
    pub min_replicas: Option<i64>,
    /// The most Pods. Required, unless the profile has it.
    pub max_replicas: Option<i64>,
    /// The average CPU use to aim at, as a percentage of the requests.
    #[serde(rename = "targetCPUUtilizationPercentage")]
    pub target_cpu: Option<i64>,
    /// How fast it scales.
    pub behavior: Option<Behavior>,
}

/// The workload that an autoscaler scales.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScaleTarget {
    /// Defaults to `apps/v1`.
    pub api_version: Option<String>,
    /// Defaults to `Deployment`.
    pub kind: Option<String>,
    /// Its name.
    pub name: String,
}

/// How fast an autoscaler scales.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Behavior {
    /// A preset, such as `web`, or one of `profiles.hpa`.
    #[serde(skip_serializing)]
    pub profile: Option<String>,
    /// The rules for adding Pods.
    pub scale_up: Option<ScalingRules>,
    /// The rules for removing Pods.
    pub scale_down: Option<ScalingRules>,
}

/// The rules for scaling in one direction.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScalingRules {
    /// How far back the autoscaler looks at its earlier recommendations before it scales.
    pub stabilization_window_seconds: Option<i64>,
    /// Which of the policies applies: `Max`, `Min` or `Disabled`.
    pub select_policy: Option<String>,
    /// Limits on the rate of change.
    pub policies: Option<Vec<ScalingPolicy>>,
}

/// A limit on the rate of change.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScalingPolicy {
    /// `Pods` or `Percent`.
    pub r#type: String,
    /// The largest change.
    pub value: i64,
    /// The time over which it is measured.
    pub period_seconds: i64,
}

/// The keys of `pdb`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DisruptionBudget {
    /// How many Pods must stay up: a number or a percentage. It wins over `maxUnavailable`.
    pub min_available: Option<String>,
    /// How many Pods may be down: a number or a percentage.
    pub max_unavailable: Option<String>,
    /// Labels of the Pods to protect. Defaults to the CR's Pods, except those of Jobs.
    pub selector: Option<TextMap>,
    /// The budget, as a profile.
    pub behavior: Option<Budget>,
}

/// How many Pods a drain may take.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Budget {
    /// A preset: `zero-downtime`, `rolling`, `relaxed` or one of `profiles.pdb`.
    pub profile: Option<String>,
    /// How many Pods must stay up: a number or a percentage.
    pub min_available: Option<String>,
    /// How many Pods may be down: a number or a percentage.
    pub max_unavailable: Option<String>,
}

/// The keys of `resourceQuotas`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceQuota {
    /// A preset: `small`, `medium`, `large`, `xlarge` or one of `profiles.resourceQuotas`.
    pub profile: Option<String>,
    /// The limits, such as `pods: 20`.
    pub hard: Option<TextMap>,
    /// The name of a ResourceQuota to copy.
    pub from_resource_quota: Option<String>,
}

/// The keys of `limitRanges`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LimitRange {
    /// One of `profiles.limitRanges`.
    pub profile: Option<String>,
    /// The bounds and defaults.
    pub limits: Option<Vec<Limit>>,
    /// The name of a LimitRange to copy.
    pub from_limit_range: Option<String>,
}

/// Bounds and defaults for one type of object.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Limit {
    /// `Container` (default), `Pod` or `PersistentVolumeClaim`.
    pub r#type: Option<String>,
    /// The largest limits.
    pub max: Option<TextMap>,
    /// The smallest requests.
    pub min: Option<TextMap>,
    /// The limits of a container that sets none.
    pub default: Option<TextMap>,
    /// The requests of a container that sets none.
    pub default_request: Option<TextMap>,
    /// The largest limit for each unit requested.
    pub max_limit_request_ratio: Option<TextMap>,
}

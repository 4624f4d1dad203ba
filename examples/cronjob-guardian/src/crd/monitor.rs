//! What a `CronJobMonitor` asks for. The comments here are the descriptions in its CRD.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::monitor_status::MonitorStatus;
use super::{Severity, Span};

/// Which CronJobs to watch, what is expected of them, and whom to tell.
#[derive(CustomResource, Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "guardian.illenium.net",
    version = "v1alpha1",
    kind = "CronJobMonitor",
    namespaced,
    status = "MonitorStatus",
    doc = "Watches CronJobs, keeps their history and raises alerts.",
    printcolumn = r#"{"name": "CronJobs", "type": "integer", "jsonPath": ".status.summary.totalCronJobs"}"#,
    printcolumn = r#"{"name": "Healthy", "type": "integer", "jsonPath": ".status.summary.healthy"}"#,
    printcolumn = r#"{"name": "Warning", "type": "integer", "jsonPath": ".status.summary.warning"}"#,
    printcolumn = r#"{"name": "Critical", "type": "integer", "jsonPath": ".status.summary.critical"}"#,
    printcolumn = r#"{"name": "Alerts", "type": "integer", "jsonPath": ".status.summary.activeAlerts"}"#,
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct MonitorSpec {
    /// Which CronJobs. By default, all in the monitor's namespace.
    pub selector: Selector,
    /// Alerts when a CronJob has not succeeded in time. Off if absent.
    pub dead_man_switch: Option<DeadManSwitch>,
    /// Alerts on the success rate and on durations. Off if absent.
    pub sla: Option<Sla>,
    /// What a suspended CronJob means.
    pub suspended_handling: SuspendedHandling,
    /// Times in which no alert is raised. Runs are still recorded.
    #[schemars(length(max = 1000))]
    pub maintenance_windows: Vec<MaintenanceWindow>,
    /// Where alerts are sent. If absent, they show only in status, Events, metrics and the page.
    pub alerting: Option<Alerting>,
    /// How long history is kept, and what it holds.
    pub data_retention: DataRetention,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    #[serde(flatten)]
    pub labels: LabelSelector,
    /// The CronJob must also have one of these names.
    pub match_names: Vec<String>,
    /// Look in every namespace. It wins over `namespaces`.
    pub all_namespaces: bool,
    /// Look in these namespaces. It wins over `namespaceSelector`.
    pub namespaces: Vec<String>,
    /// Look in the namespaces that have these labels.
    pub namespace_selector: Option<LabelSelector>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must all be there.
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    pub match_expressions: Vec<Requirement>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.values) && size(self.values) > 0) == (self.operator in ['In', 'NotIn'])",
    "message": "In and NotIn need values, and Exists and DoesNotExist take none",
}]))]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// What is asked of it.
    pub operator: Operator,
    /// For `In` and `NotIn`.
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadManSwitch {
    /// Default: true.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// The longest time without a success. It wins over `autoFromSchedule`.
    pub max_time_since_last_success: Option<Span>,
    /// Takes the deadline from the CronJob's schedule.
    pub auto_from_schedule: Option<AutoFromSchedule>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoFromSchedule {
    /// Default: true.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// How late a run may be. Default: 1h.
    pub buffer: Option<Span>,
    /// How many firings must pass without a success. Default: 1.
    #[schemars(range(min = 1, max = 1000))]
    pub missed_schedule_threshold: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Sla {
    /// Default: true.
    pub enabled: bool,
    /// The lowest share of runs that must succeed, in percent. Default: 95.
    #[schemars(range(min = 0, max = 100))]
    pub min_success_rate: f64,
    /// Over how many days the rate and the percentiles are taken. Default: 7.
    #[schemars(range(min = 1, max = 36500))]
    pub window_days: u32,
    /// The longest that a run may take. A Job that is still running breaches it too.
    pub max_duration: Option<Span>,
    /// By how many percent the last day's P95 may lie above the baseline's. Default: 50.
    #[schemars(range(min = 1, max = 1000))]
    pub duration_regression_threshold: u32,
    /// Over how many days the baseline is taken. Default: 14.
    #[schemars(range(min = 1, max = 36500))]
    pub duration_baseline_window_days: u32,
}

impl Default for Sla {
    fn default() -> Self {
        Self {
            enabled: true,
            min_success_rate: 95.0,
            window_days: 7,
            max_duration: None,
            duration_regression_threshold: 50,
            duration_baseline_window_days: 14,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SuspendedHandling {
    /// Whether the dead-man's switch and the SLA rest while the CronJob is suspended. Default: true.
    pub pause_monitoring: bool,
    /// Alerts when it has been suspended for this long.
    pub alert_if_suspended_for: Option<Span>,
}

impl Default for SuspendedHandling {
    fn default() -> Self {
        Self { pause_monitoring: true, alert_if_suspended_for: None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MaintenanceWindow {
    /// For the reader.
    pub name: String,
    /// When the window starts, as a CronJob's schedule.
    pub schedule: String,
    /// How long it lasts.
    pub duration: Span,
    /// An IANA name. Default: UTC.
    pub timezone: Option<String>,
    /// Default: true.
    #[serde(default = "yes")]
    pub suppress_alerts: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Alerting {
    /// Default: true.
    pub enabled: Option<bool>,
    /// The AlertChannels that are notified.
    pub channel_refs: Vec<ChannelRef>,
    /// How long the same alert is not sent again. Default: the program's setting, 1h.
    pub suppress_duplicates_for: Option<Span>,
    /// How long an alert waits. One that is resolved in that time is never sent.
    pub alert_delay: Option<Span>,
    /// What an alert about a failed Job carries.
    pub include_context: IncludeContext,
    /// Other severities than the usual ones.
    pub severity_overrides: SeverityOverrides,
    /// Advice of your own for failures. One with the name of a built-in pattern replaces it.
    pub suggested_fix_patterns: Vec<FixPattern>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChannelRef {
    /// That of an AlertChannel.
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub name: String,
    /// The severities that this channel gets. Default: all.
    #[serde(default)]
    pub severities: Vec<Severity>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IncludeContext {
    /// Default: true.
    pub logs: bool,
    /// Default: 50.
    #[schemars(range(min = 1, max = 10000))]
    pub log_lines: u32,
    /// Default: the container that failed, else the first.
    pub log_container_name: Option<String>,
    /// Default: false.
    pub include_init_container_logs: bool,
    /// Default: true.
    pub events: bool,
    /// Default: true.
    pub pod_status: bool,
    /// Default: true.
    pub suggested_fixes: bool,
}

impl Default for IncludeContext {
    fn default() -> Self {
        Self {
            logs: true,
            log_lines: 50,
            log_container_name: None,
            include_init_container_logs: false,
            events: true,
            pod_status: true,
            suggested_fixes: true,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SeverityOverrides {
    /// Default: critical.
    pub job_failed: Option<Override>,
    /// Default: critical.
    pub dead_man_triggered: Option<Override>,
    /// Default: warning.
    pub sla_breached: Option<Override>,
    /// Default: warning.
    pub duration_regression: Option<Override>,
    /// The dead-man's switch when no Job was even started. Default: as `deadManTriggered`.
    pub missed_schedule: Option<Override>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Override {
    Critical,
    Warning,
}

impl From<Override> for Severity {
    fn from(severity: Override) -> Self {
        match severity {
            Override::Critical => Self::Critical,
            Override::Warning => Self::Warning,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FixPattern {
    /// That of a built-in pattern replaces it.
    pub name: String,
    /// A Go template over `.Namespace`, `.Name`, `.JobName`, `.ExitCode` and `.Reason`.
    pub suggestion: String,
    /// Of those that match, the highest wins. The built-in ones have 5 to 100. Default: 0.
    #[serde(default)]
    pub priority: i32,
    /// All that is given must match.
    #[serde(rename = "match")]
    pub criteria: Criteria,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Criteria {
    /// The exit code of the container that failed.
    pub exit_code: Option<i32>,
    /// A range for it, with both ends.
    pub exit_code_range: Option<ExitCodeRange>,
    /// The whole reason, in any case.
    pub reason: Option<String>,
    /// A regular expression for the reason.
    pub reason_pattern: Option<String>,
    /// A regular expression for the logs.
    pub log_pattern: Option<String>,
    /// A regular expression for any Event of the Job or its Pod.
    pub event_pattern: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExitCodeRange {
    /// The lowest code.
    pub min: i32,
    /// The highest code.
    pub max: i32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.onCronJobDeletion) || self.onCronJobDeletion != 'purge-after-days' || has(self.purgeAfterDays)",
    "message": "purge-after-days needs purgeAfterDays",
}]))]
pub struct DataRetention {
    /// For how many days runs are kept. Default: the program's setting, 30.
    #[schemars(range(min = 1, max = 36500))]
    pub retention_days: Option<u32>,
    /// What becomes of the history when the CronJob is deleted. Default: retain.
    pub on_cron_job_deletion: OnDeletion,
    /// For `purge-after-days`.
    #[schemars(range(max = 36500))]
    pub purge_after_days: Option<u32>,
    /// What becomes of it when the CronJob is made anew under the same name. Default: retain.
    pub on_recreation: OnRecreation,
    /// Default: the program's setting, false.
    pub store_logs: Option<bool>,
    /// Default: the program's setting, false.
    pub store_events: Option<bool>,
    /// How much of the end of a log is kept. Default: the program's setting, 100.
    #[serde(rename = "maxLogSizeKB")]
    #[schemars(range(min = 1, max = 4096))]
    pub max_log_size_kb: Option<u32>,
    /// For how many days logs and Events are kept. Default: as long as their run.
    #[schemars(range(min = 1, max = 36500))]
    pub log_retention_days: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnDeletion {
    #[default]
    Retain,
    Purge,
    PurgeAfterDays,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnRecreation {
    #[default]
    Retain,
    Reset,
}

fn yes() -> bool {
    true
}

//! An alert, and what channels are told of it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ref;
use crate::crd::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

/// What is wrong. A monitor has at most one open alert of each kind about a CronJob.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    JobFailed,
    DeadManTriggered,
    SuccessRate,
    MaxDuration,
    DurationRegression,
    SuspendedTooLong,
    Test,
}

impl Kind {
    /// The type in a monitor's status.
    pub fn name(self) -> &'static str {
        match self {
            Self::JobFailed => "JobFailed",
            Self::DeadManTriggered => "DeadManTriggered",
            Self::SuccessRate => "SuccessRate",
            Self::MaxDuration => "MaxDuration",
            Self::DurationRegression => "DurationRegression",
            Self::SuspendedTooLong => "SuspendedTooLong",
            Self::Test => "Test",
        }
    }

    /// The type in channels, history and metrics.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::SuccessRate | Self::MaxDuration => "SLABreached",
            _ => self.name(),
        }
    }

    /// What a receiver groups by.
    pub fn key(self, cronjob: &Ref) -> String {
        match self {
            Self::Test => "test-alert".into(),
            Self::SuccessRate | Self::MaxDuration => format!("{cronjob}/SLA/{}", self.name()),
            _ => format!("{cronjob}/{}", self.name()),
        }
    }

    pub fn title(self, cronjob: &Ref) -> String {
        let what = match self {
            Self::JobFailed => "failed",
            Self::DeadManTriggered => "has not succeeded in time",
            Self::SuccessRate => "succeeds too rarely",
            Self::MaxDuration => "took too long",
            Self::DurationRegression => "has become slower",
            Self::SuspendedTooLong => "has been suspended for too long",
            Self::Test => return "Test alert from CronJob Guardian".into(),
        };
        format!("CronJob {cronjob} {what}")
    }
}

/// One stretch of time in which something was wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// 32 hexadecimal digits.
    pub id: String,
    pub monitor: Ref,
    pub kind: Kind,
    pub severity: Severity,
    pub since: Timestamp,
    pub message: String,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub suggested_fix: Option<String>,
}

/// One message for a channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: Kind,
    pub severity: Severity,
    /// Whether it says that the alert is over.
    pub resolved: bool,
    pub message: String,
    pub at: Timestamp,
    pub cronjob: Ref,
    pub monitor: Ref,
    pub context: AlertContext,
}

impl Notice {
    pub fn key(&self) -> String {
        self.kind.key(&self.cronjob)
    }

    pub fn title(&self) -> String {
        let title = self.kind.title(&self.cronjob);
        if self.resolved { format!("Resolved: {title}") } else { title }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AlertContext {
    pub logs: Option<String>,
    pub events: Vec<String>,
    pub pod_status: Option<String>,
    pub suggested_fix: Option<String>,
    pub success_rate: Option<f64>,
    pub last_duration: Option<Span>,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
}

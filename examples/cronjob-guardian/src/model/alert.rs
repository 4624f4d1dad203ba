//! Alerts, and the notifications that channels receive about them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Ref;
use crate::crd::{Severity, Span};

/// What an alert is about. A monitor has at most one open alert of each kind for each CronJob.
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
    /// The alert's type as a monitor's status shows it.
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

    /// The alert's type as channels, the history and the metrics show it.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::SuccessRate | Self::MaxDuration => "SLABreached",
            _ => self.name(),
        }
    }

    /// The key by which a receiver groups notifications.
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

/// One continuous period in which something was wrong with a CronJob.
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
    /// The Job that the message is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_name: Option<String>,
    /// When what the message tells happened, unless it is an ongoing problem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occurred: Option<Timestamp>,
}

/// The content of a message to a channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub kind: Kind,
    pub severity: Severity,
    /// Whether it reports that the alert is resolved.
    pub resolved: bool,
    pub message: String,
    pub at: Timestamp,
    pub cronjob: Ref,
    pub monitor: Ref,
    pub context: AlertContext,
}

impl Notification {
    /// The notification of a test alert.
    pub fn test(channel: &str, at: Timestamp) -> Self {
        Self {
            kind: Kind::Test,
            severity: Severity::Info,
            resolved: false,
            message: format!("This is a test of the channel {channel}. Nothing is wrong."),
            at,
            cronjob: Ref::new("test", "example"),
            monitor: Ref::new("test", "example"),
            context: Default::default(),
        }
    }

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

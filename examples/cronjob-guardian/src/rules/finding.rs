//! What a check says of a CronJob.

use jiff::Timestamp;

use crate::crd::monitor::{MonitorSpec, SeverityOverrides};
use crate::model::{AlertContext, Kind, OpenAlert, Severity};

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// It holds no elapsed time, so that it is stored again only when something has happened.
    pub message: String,
    pub cadence: Cadence,
    pub context: AlertContext,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cadence {
    /// Something that happened then. Only another occurrence is told again.
    Occurred(Timestamp),
    /// Something that lasts, and is told again from time to time.
    Standing,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Firing(Box<Finding>),
    /// It has been over since then.
    Clear(Timestamp),
    /// Neither raised nor resolved.
    Hold,
}

impl Finding {
    pub fn new(kind: Kind, spec: &MonitorSpec, cadence: Cadence, message: String) -> Self {
        Self { kind, severity: severity(kind, spec), message, cadence, context: AlertContext::default() }
    }

    /// An open failure once more, so that it follows a change of severity or of channels.
    pub fn again(OpenAlert { alert, latest, .. }: &OpenAlert, spec: &MonitorSpec) -> Self {
        let context = AlertContext {
            exit_code: alert.exit_code,
            reason: alert.reason.clone(),
            suggested_fix: alert.suggested_fix.clone(),
            ..AlertContext::default()
        };
        Self { context, ..Self::new(alert.kind, spec, Cadence::Occurred(*latest), alert.message.clone()) }
    }
}

impl From<Finding> for Verdict {
    fn from(finding: Finding) -> Self {
        Self::Firing(Box::new(finding))
    }
}

impl Verdict {
    /// What is over is resolved all the same.
    pub fn silenced_if(self, is_silenced: bool) -> Self {
        if is_silenced && matches!(self, Self::Firing(_)) { Self::Hold } else { self }
    }
}

pub fn overrides(spec: &MonitorSpec) -> SeverityOverrides {
    spec.alerting.as_ref().map(|alerting| alerting.severity_overrides.clone()).unwrap_or_default()
}

fn severity(kind: Kind, spec: &MonitorSpec) -> Severity {
    let overrides = overrides(spec);
    let (chosen, usual) = match kind {
        Kind::JobFailed => (overrides.job_failed, Severity::Critical),
        Kind::DeadManTriggered => (overrides.dead_man_triggered, Severity::Critical),
        Kind::SuccessRate | Kind::MaxDuration => (overrides.sla_breached, Severity::Warning),
        Kind::DurationRegression => (overrides.duration_regression, Severity::Warning),
        Kind::SuspendedTooLong => (None, Severity::Warning),
        Kind::Test => (None, Severity::Info),
    };
    chosen.map_or(usual, Into::into)
}

//! The result of checking a CronJob for one kind of alert.

use jiff::Timestamp;

use crate::crd::Severity;
use crate::crd::monitor::{MonitorSpec, SeverityOverrides};
use crate::model::{AlertContext, Kind, OpenAlert};

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// It must not contain an elapsed time, or the alert would be rewritten at every evaluation.
    pub message: String,
    pub timing: Timing,
    pub context: AlertContext,
    pub job_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Timing {
    /// It happened once, at this time. It is sent again only if it occurs again.
    Occurred(Timestamp),
    /// It is still the case, and is sent again periodically.
    Ongoing,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CheckResult {
    Firing(Box<Finding>),
    /// The problem has been over since this time.
    Resolved(Timestamp),
    /// The alert is neither raised nor resolved.
    Unchanged,
}

impl Finding {
    pub fn new(kind: Kind, spec: &MonitorSpec, timing: Timing, message: String) -> Self {
        let (severity, context) = (severity(kind, spec), AlertContext::default());
        Self { kind, severity, message, timing, context, job_name: None }
    }

    pub fn about(self, job_name: Option<&str>) -> Self {
        Self { job_name: job_name.map(Into::into), ..self }
    }

    /// Rebuilds the finding of an open alert, so that a change of its severity or channels takes effect.
    pub fn again(OpenAlert { alert, latest, .. }: &OpenAlert, spec: &MonitorSpec) -> Self {
        let context = AlertContext {
            exit_code: alert.exit_code,
            reason: alert.reason.clone(),
            suggested_fix: alert.suggested_fix.clone(),
            ..AlertContext::default()
        };
        let finding = Self::new(alert.kind, spec, Timing::Occurred(*latest), alert.message.clone());
        Self { context, ..finding }.about(alert.job_name.as_deref())
    }
}

impl From<Finding> for CheckResult {
    fn from(finding: Finding) -> Self {
        Self::Firing(Box::new(finding))
    }
}

impl CheckResult {
    /// Silencing keeps an alert from being raised, but not from being resolved.
    pub fn silenced_if(self, is_silenced: bool) -> Self {
        if is_silenced && matches!(self, Self::Firing(_)) { Self::Unchanged } else { self }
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

//! Opening, repeating and closing alerts.

use std::time::Duration;

use jiff::Timestamp;

use super::finding::{Finding, Timing};
use super::routing::Repeat;
use super::update::StateUpdate;
use crate::cluster::Monitor;
use crate::crd::monitor::MonitorSpec;
use crate::crd::{Span, Time};
use crate::model::{Alert, Effect, Kind, KnownCause, OpenAlert, Ref, Run};
use crate::settings::Settings;

impl StateUpdate {
    pub(super) fn open_alert(&self, monitor: &Ref, kind: Kind) -> Option<&OpenAlert> {
        self.position(monitor, kind).map(|index| &self.state.alerts[index])
    }

    fn position(&self, monitor: &Ref, kind: Kind) -> Option<usize> {
        self.state.alerts.iter().position(|open| open.alert.monitor == *monitor && open.alert.kind == kind)
    }

    pub(super) fn raise(&mut self, monitor: &Monitor, finding: Finding, settings: &Settings) {
        let (index, repeat) = match self.position(&monitor.metadata.id(), finding.kind) {
            Some(index) => {
                (index, self.repeat(index, &finding, suppression_time(&monitor.spec, &finding, settings)))
            }
            None => (self.open(monitor, &finding), Repeat::New),
        };
        self.notify(index, &monitor.spec, finding, repeat);
    }

    fn open(&mut self, monitor: &Monitor, finding: &Finding) -> usize {
        let since = match finding.timing {
            Timing::Occurred(at) => at.min(self.now),
            Timing::Ongoing => self.now,
        };
        let delay = monitor.spec.alerting.as_ref().and_then(|alerting| alerting.alert_delay);
        let due = since + delay.unwrap_or_default().duration();
        let alert = alert_from(format!("{:032x}", fastrand::u128(..)), monitor.metadata.id(), since, finding);
        self.add_event(finding.kind.type_name(), &finding.message);
        self.effects.push(Effect::SaveAlert(alert.clone()));
        let latest = if let Timing::Occurred(at) = finding.timing { at } else { Time::from(since).0 };
        self.state.alerts.push(OpenAlert {
            alert,
            latest,
            due,
            notified_at: due.max(self.now),
            channels: Vec::new(),
            covered: Vec::new(),
            earlier_cause: None,
        });
        self.state.alerts.len() - 1
    }

    fn repeat(&mut self, index: usize, finding: &Finding, suppression: Duration) -> Repeat {
        let is_failure = finding.kind == Kind::JobFailed;
        let open = &mut self.state.alerts[index];
        let old = open.alert.clone();
        let new = alert_from(old.id.clone(), old.monitor.clone(), old.since, finding);
        let occurs_again = match finding.timing {
            // After an outage, runs are recorded in any order. The alert keeps showing the latest one.
            Timing::Occurred(at) if at < open.latest => {
                return if suppression.is_zero() && is_failure { Repeat::New } else { Repeat::Duplicate };
            }
            Timing::Occurred(at) => {
                std::mem::replace(&mut open.latest, at) < at || new.message != old.message
            }
            Timing::Ongoing => false,
        };
        let is_suppressed = self.now < open.notified_at + suppression;
        let (before, cause) = (known_cause(&old).or(open.earlier_cause.take()), known_cause(&new));
        let has_other_cause =
            cause.as_ref().is_some_and(|new| before.as_ref().is_none_or(|old| differ(old, new)));
        open.earlier_cause = before.filter(|_| cause.is_none());
        let repeat = if new.severity > old.severity || occurs_again && (!is_suppressed || has_other_cause) {
            Repeat::New
        } else if !is_suppressed && finding.timing == Timing::Ongoing {
            Repeat::Reminder
        } else {
            Repeat::Duplicate
        };
        if new != old {
            open.alert = new.clone();
            self.effects.push(Effect::SaveAlert(new));
        }
        if occurs_again {
            self.add_event(finding.kind.type_name(), &finding.message);
        }
        repeat
    }

    pub(super) fn close(&mut self, monitor: &Ref, kind: Kind, at: Timestamp, why: &str) {
        let Some(index) = self.position(monitor, kind) else { return };
        let open = self.state.alerts.remove(index);
        let at = at.max(open.alert.since);
        let resolutions = self.resolutions(&open, at, why);
        self.effects.push(Effect::Close { alert_id: open.alert.id, at, resolutions });
        if self.state.alerts.iter().all(|open| open.alert.kind != kind) {
            self.add_event("AlertResolved", &format!("{}: {why}", kind.name()));
        }
    }

    pub(super) fn close_all(&mut self, why: &str, is_over: impl Fn(&Alert) -> bool) {
        let alerts = self.state.alerts.iter().map(|open| &open.alert).filter(|alert| is_over(alert));
        for (monitor, kind) in alerts.map(|alert| (alert.monitor.clone(), alert.kind)).collect::<Vec<_>>() {
            self.close(&monitor, kind, self.now, why);
        }
    }
}

fn alert_from(id: String, monitor: Ref, since: Timestamp, finding: &Finding) -> Alert {
    Alert {
        id,
        monitor,
        since,
        kind: finding.kind,
        severity: finding.severity,
        message: finding.message.clone(),
        exit_code: finding.context.exit_code,
        reason: finding.context.reason.clone(),
        suggested_fix: finding.context.suggested_fix.clone(),
        job_name: finding.job_name.clone(),
        occurred: if let Timing::Occurred(at) = finding.timing { Some(at) } else { None },
    }
}

/// How long duplicates are suppressed. An ongoing problem is found in every reconcile, so it needs a minimum.
fn suppression_time(spec: &MonitorSpec, finding: &Finding, settings: &Settings) -> Duration {
    let chosen = spec.alerting.as_ref().and_then(|alerting| alerting.suppress_duplicates_for);
    let suppression = chosen.unwrap_or(Span::new(settings.rate_limits.default_suppress_duplicates_for));
    match finding.timing {
        Timing::Occurred(_) => suppression.duration(),
        Timing::Ongoing => suppression.max(Span::new(settings.scheduler.dead_man_switch_interval)).duration(),
    }
}

/// These reasons only mean that the Pod was not seen, so they are no sign of a new cause.
fn known_cause(alert: &Alert) -> Option<KnownCause> {
    let is_vague = matches!(alert.reason.as_deref(), None | Some("BackoffLimitExceeded" | Run::NO_SUCCESS));
    (alert.exit_code.is_some() || !is_vague)
        .then(|| KnownCause { exit_code: alert.exit_code, reason: alert.reason.clone() })
}

fn differ(old: &KnownCause, new: &KnownCause) -> bool {
    let class = |code: i32| match code {
        0 | 137 | 143 => code,
        128.. => 128,
        _ => 1,
    };
    old.exit_code.zip(new.exit_code).is_some_and(|(old, new)| class(old) != class(new))
        || old.reason.as_ref().zip(new.reason.as_ref()).is_some_and(|(old, new)| old != new)
}

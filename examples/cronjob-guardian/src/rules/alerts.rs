//! Opening, repeating and closing alerts.

use std::time::Duration;

use jiff::Timestamp;

use super::draft::Draft;
use super::finding::{Cadence, Finding};
use super::routing::Repeat;
use crate::cluster::Monitor;
use crate::crd::monitor::MonitorSpec;
use crate::crd::{Span, Time};
use crate::model::{Alert, Effect, Kind, OpenAlert, Ref};
use crate::settings::Settings;

impl Draft {
    pub(super) fn open_alert(&self, monitor: &Ref, kind: Kind) -> Option<&OpenAlert> {
        self.position(monitor, kind).map(|index| &self.dossier.alerts[index])
    }

    fn position(&self, monitor: &Ref, kind: Kind) -> Option<usize> {
        self.dossier.alerts.iter().position(|open| open.alert.monitor == *monitor && open.alert.kind == kind)
    }

    pub(super) fn raise(&mut self, monitor: &Monitor, finding: Finding, settings: &Settings) {
        let (index, repeat) = match self.position(&monitor.metadata.id(), finding.kind) {
            Some(index) => {
                (index, self.repeat(index, &finding, quiet_time(&monitor.spec, &finding, settings)))
            }
            None => (self.open(monitor, &finding), Repeat::News),
        };
        self.tell(index, &monitor.spec, finding, repeat);
    }

    fn open(&mut self, monitor: &Monitor, finding: &Finding) -> usize {
        let since = match finding.cadence {
            Cadence::Occurred(at) => at.min(self.now),
            Cadence::Standing => self.now,
        };
        let delay = monitor.spec.alerting.as_ref().and_then(|alerting| alerting.alert_delay);
        let due = since + delay.unwrap_or_default().duration();
        let alert = described(format!("{:032x}", fastrand::u128(..)), monitor.metadata.id(), since, finding);
        self.announce(finding.kind.type_name(), &finding.message);
        self.effects.push(Effect::Note(alert.clone()));
        let latest = if let Cadence::Occurred(at) = finding.cadence { at } else { Time::from(since).0 };
        self.dossier.alerts.push(OpenAlert {
            alert,
            latest,
            due,
            told: due.max(self.now),
            channels: Vec::new(),
            covered: Vec::new(),
        });
        self.dossier.alerts.len() - 1
    }

    fn repeat(&mut self, index: usize, finding: &Finding, quiet: Duration) -> Repeat {
        let is_failure = finding.kind == Kind::JobFailed;
        let open = &mut self.dossier.alerts[index];
        let old = open.alert.clone();
        let new = described(old.id.clone(), old.monitor.clone(), old.since, finding);
        let occurs_again = match finding.cadence {
            // Runs are recorded in any order after an outage, and the alert shows the latest.
            Cadence::Occurred(at) if at < open.latest => {
                return if quiet.is_zero() && is_failure { Repeat::News } else { Repeat::Duplicate };
            }
            Cadence::Occurred(at) => {
                std::mem::replace(&mut open.latest, at) < at || new.message != old.message
            }
            Cadence::Standing => false,
        };
        let is_quiet = self.now < open.told + quiet;
        let repeat =
            if new.severity > old.severity || occurs_again && (!is_quiet || has_other_cause(&old, &new)) {
                Repeat::News
            } else if !is_quiet && finding.cadence == Cadence::Standing {
                Repeat::Reminder
            } else {
                Repeat::Duplicate
            };
        if new != old {
            open.alert = new.clone();
            self.effects.push(Effect::Note(new));
        }
        if occurs_again {
            self.announce(finding.kind.type_name(), &finding.message);
        }
        repeat
    }

    pub(super) fn close(&mut self, monitor: &Ref, kind: Kind, at: Timestamp, why: &str) {
        let Some(index) = self.position(monitor, kind) else { return };
        let open = self.dossier.alerts.remove(index);
        let at = at.max(open.alert.since);
        let farewells = self.farewells(&open, at, why);
        self.effects.push(Effect::Close { alert_id: open.alert.id, at, farewells });
        if self.dossier.alerts.iter().all(|open| open.alert.kind != kind) {
            self.announce("AlertResolved", &format!("{}: {why}", kind.name()));
        }
    }

    pub(super) fn close_all(&mut self, why: &str, is_over: impl Fn(&Alert) -> bool) {
        let alerts = self.dossier.alerts.iter().map(|open| &open.alert).filter(|alert| is_over(alert));
        for (monitor, kind) in alerts.map(|alert| (alert.monitor.clone(), alert.kind)).collect::<Vec<_>>() {
            self.close(&monitor, kind, self.now, why);
        }
    }
}

fn described(id: String, monitor: Ref, since: Timestamp, finding: &Finding) -> Alert {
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
    }
}

/// What lasts is looked at in every pass, so it needs a floor.
fn quiet_time(spec: &MonitorSpec, finding: &Finding, settings: &Settings) -> Duration {
    let chosen = spec.alerting.as_ref().and_then(|alerting| alerting.suppress_duplicates_for);
    let quiet = chosen.unwrap_or(Span::new(settings.rate_limits.default_suppress_duplicates_for));
    match finding.cadence {
        Cadence::Occurred(_) => quiet.duration(),
        Cadence::Standing => quiet.max(Span::new(settings.scheduler.dead_man_switch_interval)).duration(),
    }
}

fn has_other_cause(old: &Alert, new: &Alert) -> bool {
    let class = |code: Option<i32>| match code.unwrap_or(0) {
        code @ (0 | 137 | 143) => code,
        128.. => 128,
        _ => 1,
    };
    class(old.exit_code) != class(new.exit_code)
        || old.reason.as_ref().zip(new.reason.as_ref()).is_some_and(|(old, new)| old != new)
}

//! Which channel is told what. Where two monitors would tell it the same, one speaks for both.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::draft::Draft;
use super::finding::{Cadence, Finding};
use super::stats::shown_days;
use crate::crd::monitor::MonitorSpec;
use crate::model::{Alert, AlertContext, Effect, Notice, OpenAlert, Parcel, Ref, Severity};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    /// Only channels that have not heard of it are told.
    Duplicate,
    Reminder,
    News,
}

impl Draft {
    pub(super) fn tell(&mut self, index: usize, spec: &MonitorSpec, finding: Finding, repeat: Repeat) {
        let Finding { message, cadence, mut context, severity, .. } = finding;
        let at = if let Cadence::Occurred(at) = cadence { at } else { self.now };
        context.success_rate =
            self.dossier.stats_over(shown_days(spec)).and_then(|stats| stats.success_rate());
        context.last_duration = context.last_duration.or(self.dossier.last_run().map(|run| run.duration));
        let mut covered = Vec::new();
        for channel in channels(spec, severity) {
            let is_covered = self.is_covered(&self.dossier.alerts[index], &channel, repeat);
            let open = &mut self.dossier.alerts[index];
            let first = !open.channels.contains(&channel);
            if repeat != Repeat::Duplicate || first && !is_covered {
                open.told = open.due.max(self.now);
            }
            if is_covered {
                covered.extend(first.then_some(channel));
            } else if first || repeat != Repeat::Duplicate {
                open.channels.extend(first.then(|| channel.clone()));
                self.effects.push(Effect::Send(Parcel {
                    alert_id: open.alert.id.clone(),
                    channel,
                    due: open.due,
                    first,
                    is_reminder: !first && repeat == Repeat::Reminder,
                    notice: Notice {
                        context: context.clone(),
                        ..notice(&self.id, &open.alert, at, &message)
                    },
                }));
            }
        }
        self.dossier.alerts[index].covered = covered;
    }

    /// Whether another monitor's alert tells the channel as much, as soon. News counts as told only if it is
    /// in this very change, so that one monitor's quiet times do not hold for another.
    fn is_covered(&self, open: &OpenAlert, channel: &String, repeat: Repeat) -> bool {
        let sends = |other: &OpenAlert| {
            self.effects.iter().any(|effect| {
                matches!(effect, Effect::Send(parcel) if parcel.alert_id == other.alert.id && parcel.channel == *channel)
            })
        };
        self.dossier.alerts.iter().any(|other| {
            other.alert.id != open.alert.id
                && other.alert.kind == open.alert.kind
                && other.alert.severity >= open.alert.severity
                && other.due <= open.due.max(self.now)
                && other.channels.contains(channel)
                && (repeat == Repeat::Duplicate || sends(other))
        })
    }

    /// For an alert that has just been taken out. A channel for which another is still open passes to that one.
    pub(super) fn farewells(&mut self, closed: &OpenAlert, at: Timestamp, why: &str) -> Vec<Parcel> {
        let mut farewells = Vec::new();
        for channel in &closed.channels {
            let mut others =
                self.dossier.alerts.iter_mut().filter(|other| other.alert.kind == closed.alert.kind);
            // What is still within its delay is withdrawn, and so has told the channel nothing.
            let heir = others.find(|other| {
                other.covered.contains(channel) || other.channels.contains(channel) && other.due <= at
            });
            match heir.filter(|_| closed.due <= at) {
                Some(heir) => heir.channels.extend(heir.covered.extract_if(.., |one| one == channel)),
                None => farewells.push(Parcel {
                    alert_id: closed.alert.id.clone(),
                    channel: channel.clone(),
                    due: self.now,
                    first: false,
                    is_reminder: false,
                    notice: Notice { resolved: true, ..notice(&self.id, &closed.alert, at, why) },
                }),
            }
        }
        farewells
    }
}

fn notice(cronjob: &Ref, alert: &Alert, at: Timestamp, message: &str) -> Notice {
    Notice {
        kind: alert.kind,
        severity: alert.severity,
        resolved: false,
        message: message.to_owned(),
        at,
        cronjob: cronjob.clone(),
        monitor: alert.monitor.clone(),
        context: AlertContext::default(),
    }
}

fn channels(spec: &MonitorSpec, severity: Severity) -> BTreeSet<String> {
    let alerting = spec.alerting.iter().filter(|alerting| alerting.enabled != Some(false));
    let routes = alerting.flat_map(|alerting| &alerting.channel_refs);
    let taken = routes.filter(|route| route.severities.is_empty() || route.severities.contains(&severity));
    taken.map(|route| route.name.clone()).collect()
}

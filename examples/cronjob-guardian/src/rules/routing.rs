//! Decides which channels are notified of an alert. If two monitors would send a channel the same alert, only one does.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::finding::{Finding, Timing};
use super::stats::shown_days;
use super::update::StateUpdate;
use crate::crd::Severity;
use crate::crd::monitor::MonitorSpec;
use crate::model::{Alert, AlertContext, Effect, Notification, OpenAlert, OutboxMessage, Ref};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    /// Only channels that have not received the alert yet are notified.
    Duplicate,
    Reminder,
    New,
}

impl StateUpdate {
    pub(super) fn notify(&mut self, index: usize, spec: &MonitorSpec, finding: Finding, repeat: Repeat) {
        let Finding { message, timing, mut context, severity, .. } = finding;
        let at = if let Timing::Occurred(at) = timing { at } else { self.now };
        context.success_rate = self.state.stats_over(shown_days(spec)).and_then(|stats| stats.success_rate());
        context.last_duration = context.last_duration.or(self.state.last_run().map(|run| run.duration));
        let mut covered = Vec::new();
        for channel in channels(spec, severity) {
            let is_covered = self.is_covered(&self.state.alerts[index], &channel, repeat);
            let open = &mut self.state.alerts[index];
            let first = !open.channels.contains(&channel);
            if repeat != Repeat::Duplicate || first && !is_covered {
                open.notified_at = open.due.max(self.now);
            }
            if is_covered {
                covered.extend(first.then_some(channel));
            } else if first || repeat != Repeat::Duplicate {
                open.channels.extend(first.then(|| channel.clone()));
                self.effects.push(Effect::Send(OutboxMessage {
                    alert_id: open.alert.id.clone(),
                    channel,
                    due: open.due,
                    first,
                    is_reminder: !first && repeat == Repeat::Reminder,
                    notification: Notification {
                        context: context.clone(),
                        ..notification(&self.id, &open.alert, at, &message)
                    },
                }));
            }
        }
        self.state.alerts[index].covered = covered;
    }

    /// Whether another monitor's alert notifies the channel at least as severely and as soon. A new occurrence
    /// or a reminder is covered only by a message in this same update, so that one monitor's suppression does
    /// not apply to another.
    fn is_covered(&self, open: &OpenAlert, channel: &String, repeat: Repeat) -> bool {
        let sends = |other: &OpenAlert| {
            self.effects.iter().any(|effect| {
                matches!(effect, Effect::Send(message) if message.alert_id == other.alert.id && message.channel == *channel)
            })
        };
        self.state.alerts.iter().any(|other| {
            other.alert.id != open.alert.id
                && other.alert.kind == open.alert.kind
                && other.alert.severity >= open.alert.severity
                && other.due <= open.due.max(self.now)
                && other.channels.contains(channel)
                && (repeat == Repeat::Duplicate || sends(other))
        })
    }

    /// Builds the resolution messages of an alert that was just closed. If another open alert of the same kind
    /// applies to a channel, it takes the channel over, and no resolution is sent yet.
    pub(super) fn resolutions(&mut self, closed: &OpenAlert, at: Timestamp, why: &str) -> Vec<OutboxMessage> {
        let mut resolutions = Vec::new();
        for channel in &closed.channels {
            let mut others =
                self.state.alerts.iter_mut().filter(|other| other.alert.kind == closed.alert.kind);
            // An alert that is still within its delay has sent nothing, so no channel moves to or from it.
            let successor = others.find(|other| {
                other.covered.contains(channel) || other.channels.contains(channel) && other.due <= at
            });
            match successor.filter(|_| closed.due <= at) {
                Some(successor) => {
                    successor.channels.extend(successor.covered.extract_if(.., |one| one == channel))
                }
                None => resolutions.push(OutboxMessage {
                    alert_id: closed.alert.id.clone(),
                    channel: channel.clone(),
                    due: self.now,
                    first: false,
                    is_reminder: false,
                    notification: Notification {
                        resolved: true,
                        ..notification(&self.id, &closed.alert, at, why)
                    },
                }),
            }
        }
        resolutions
    }
}

fn notification(cronjob: &Ref, alert: &Alert, at: Timestamp, message: &str) -> Notification {
    Notification {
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

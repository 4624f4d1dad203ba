//! What the routes and the metrics show of the Events that CRs have not handled.

use std::collections::BTreeMap;

use jiff::Timestamp;
use orkestra_core::events::SetAsideEvent;
use orkestra_core::{Object, well_known};
use serde::Serialize;
use serde_json::{Value, json};

use super::Controller;

const CRS_NAMED: usize = 20;

/// The backlogs of all the CRs of an operator. An Event counts once for each CR.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BacklogTotals {
    pub pending: usize,
    pub oldest_pending_seconds: u64,
    pub set_aside_count: usize,
    pub gap_cr_count: usize,
    /// The CRs with a gap, or with Events that are set aside.
    undelivered_cr_count: usize,
    undelivered_crs: Vec<Value>,
}

impl Controller {
    /// `None` if the operator does not read `pending`.
    pub fn backlog_totals(&self) -> Option<BacklogTotals> {
        if !self.operator.reads_pending() {
            return None;
        }
        let (mut totals, mut named, now) = (BacklogTotals::default(), BTreeMap::new(), Timestamp::now());
        self.scheduler.read(|scheduler| {
            for (cr, backlog) in scheduler.backlogs() {
                totals.pending += backlog.pending;
                totals.oldest_pending_seconds = totals.oldest_pending_seconds.max(age(backlog.oldest, now));
                totals.set_aside_count += backlog.set_aside.len();
                totals.gap_cr_count += usize::from(backlog.has_gap);
                if backlog.has_gap || !backlog.set_aside.is_empty() {
                    totals.undelivered_cr_count += 1;
                    named.insert(cr.key().clone(), (backlog.set_aside.len(), backlog.has_gap));
                    if named.len() > CRS_NAMED {
                        named.pop_last();
                    }
                }
            }
        });
        for (cr, (count, has_gap)) in named {
            totals.undelivered_crs.push(json!({"cr": *cr, "setAsideCount": count, "hasGap": has_gap}));
        }
        Some(totals)
    }

    /// `None` also before the CR's first reconcile, as on a standby.
    pub fn backlog_of(&self, cr: &Object) -> Option<Value> {
        let backlog = self.scheduler.read(|scheduler| scheduler.backlog_of(&cr.uid).cloned());
        let backlog = backlog.filter(|_| self.operator.reads_pending())?;
        Some(json!({
            "pending": backlog.pending,
            "oldestPendingSeconds": age(backlog.oldest, Timestamp::now()),
            "setAside": backlog.set_aside.iter().map(set_aside).collect::<Vec<_>>(),
            "hasGap": backlog.has_gap,
            "replayCommand": annotate(cr, well_known::REPLAY),
            "dismissCommand": annotate(cr, well_known::DISMISS),
        }))
    }
}

/// Never negative, though the time is by the API server's clock.
fn age(time: Option<Timestamp>, now: Timestamp) -> u64 {
    time.and_then(|time| now.duration_since(time).as_secs().try_into().ok()).unwrap_or(0)
}

fn set_aside(SetAsideEvent { subscription, occurrence, error }: &SetAsideEvent) -> Value {
    json!({
        "subscription": subscription,
        "id": occurrence.id(),
        "summary": occurrence.summary(),
        "time": occurrence.arrived.to_string(),
        "error": Some(error).filter(|error| !error.is_empty()),
    })
}

/// The command that sets an annotation of a CR to `all`.
fn annotate(cr: &Object, annotation: &str) -> String {
    let target = shell_word(&format!("{}/{}", cr.kind().resource(), cr.name()));
    let scope = if cr.namespace().is_empty() { String::new() } else { format!(" -n {}", cr.namespace()) };
    format!("kubectl annotate {target}{scope} --overwrite {annotation}=all")
}

/// The names of some built-in kinds may contain what a shell would run.
fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "./-:".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use orkestra_core::Reads;

    use super::*;
    use crate::cluster::built_in;

    #[test]
    fn a_command_names_its_cr_as_one_word() {
        for (kind, metadata, target) in [
            (("v1", "ConfigMap"), json!({"name": "a", "namespace": "home"}), "configmaps/a -n home"),
            (
                ("rbac.authorization.k8s.io/v1", "ClusterRole"),
                json!({"name": "it's $(id)"}),
                r"'clusterroles.rbac.authorization.k8s.io/it'\''s $(id)'",
            ),
        ] {
            let text = json!({"metadata": metadata}).to_string();
            let cr = Object::decode(&built_in(kind.0, kind.1), &text, &Reads::default()).unwrap();
            assert_eq!(annotate(&cr, "key"), format!("kubectl annotate {target} --overwrite key=all"));
        }
    }
}

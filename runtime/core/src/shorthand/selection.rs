//! Makes a shorthand Service or PodDisruptionBudget select the Pods of workloads that are written as
//! manifests.
//!
//! A shorthand's selector includes its CR's labels, so that it never selects another CR's Pods. The Pods of a
//! manifest lack those labels. So either we add them to the Pods, or we leave them out of the selector. A
//! workload's own selector is immutable, and is never changed.

use std::collections::{BTreeMap, HashMap};

use crate::schema::Kind;
use crate::well_known::{SERVING, is_own_key};

pub type Labels = BTreeMap<String, String>;

/// What is changed in a child's manifest, by the child's id.
pub type SelectorChanges = HashMap<String, SelectorChange>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SelectorChange {
    /// The Service selects by these labels alone.
    AsWritten(Labels),
    /// The workload's Pods get their CR's labels. With `serving`, they also get the label of long-running
    /// Pods.
    Labelled { serving: bool },
    /// The Go runtime made this workload, or one that this child selects. Its Pods have only the CR's name as a
    /// label, and another label would restart them.
    TakenOver,
    /// It depends on labels that cannot be evaluated, so the child must stay as it is.
    Unknown(String),
}

/// A shorthand Service, or a shorthand budget without a selector.
pub struct Selecting {
    pub id: String,
    pub namespace: String,
    /// Its `selector`.
    pub chosen: Labels,
    /// Whether the selector's template reads the CR's name. A literal value could contain that name by
    /// chance.
    pub reads_name: bool,
}

/// A child that runs Pods.
pub struct Workload {
    pub id: String,
    pub namespace: String,
    /// The labels that the Katalog gives its Pods.
    pub labels: Labels,
    pub is_shorthand: bool,
    pub keeps_running: bool,
}

/// The children of one CR that select or run Pods. Those whose `when` is false are included, so that a change
/// of a condition never redirects traffic.
#[derive(Default)]
pub struct PodSelection {
    pub selecting: Vec<Selecting>,
    pub workloads: Vec<Workload>,
    /// Whether some entry is a shorthand for long-running Pods, even if it produces no child now.
    pub has_shorthand_servers: bool,
    /// Whether the Pods that a selector means may be made by someone else.
    pub expects_other_pods: bool,
}

/// Where an object of this kind has the labels of its Pods.
pub fn pod_labels_path(kind: &Kind) -> Option<&'static [&'static str]> {
    match (kind.type_ref.group(), kind.type_ref.kind.as_str()) {
        ("", "Pod") => Some(&["metadata", "labels"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template", "metadata", "labels"]),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => Some(&["spec", "template", "metadata", "labels"]),
        _ => None,
    }
}

impl Workload {
    fn has(&self, chosen: &Labels) -> bool {
        chosen
            .iter()
            .all(|(key, value)| self.labels.get(key) == Some(value) || (self.is_shorthand && is_own_key(key)))
    }

    fn contradicts(&self, chosen: &Labels) -> bool {
        chosen.iter().any(|(key, value)| self.labels.get(key).is_some_and(|own| own != value))
    }
}

impl PodSelection {
    pub fn changes(&self, cr_name: &str) -> SelectorChanges {
        let mut changes = SelectorChanges::new();
        for Selecting { id, namespace, chosen, reads_name } in &self.selecting {
            let mut selected: Vec<_> =
                self.workloads.iter().filter(|one| one.namespace == *namespace && one.has(chosen)).collect();
            if chosen.is_empty() || selected.iter().any(|one| one.keeps_running) {
                selected.retain(|one| one.keeps_running);
            }
            if chosen.is_empty() {
                // If the Service selects some Pods already, the others may be workers that must get no
                // traffic.
                if !self.has_shorthand_servers && selected.iter().all(|one| !one.labels.contains_key(SERVING))
                {
                    changes.extend(
                        selected
                            .iter()
                            .map(|one| (one.id.clone(), SelectorChange::Labelled { serving: true })),
                    );
                }
                continue;
            }
            let needs_no_labels = match selected.is_empty() {
                true => self.expects_other_pods,
                false => {
                    selected.iter().all(|one| !one.is_shorthand)
                        && *reads_name
                        && chosen.values().any(|value| has_name(value, cr_name))
                }
            };
            if needs_no_labels {
                changes.insert(id.clone(), SelectorChange::AsWritten(chosen.clone()));
                continue;
            }
            if selected.is_empty() {
                // The other labels may come later, as a StatefulSet's `pod-name` or a database's `role` does.
                let may_be_selected = |one: &&Workload| {
                    one.namespace == *namespace && one.keeps_running && !one.contradicts(chosen)
                };
                selected.extend(self.workloads.iter().filter(may_be_selected));
            }
            for workload in selected.iter().filter(|one| !one.is_shorthand) {
                changes.entry(workload.id.clone()).or_insert(SelectorChange::Labelled { serving: false });
            }
        }
        changes
    }
}

/// Whether a label's value has the name between dashes or its ends, and so differs from CR to CR.
fn has_name(value: &str, name: &str) -> bool {
    format!("-{value}-").contains(&format!("-{name}-"))
}

//! How a shorthand Service or budget reaches Pods that no shorthand has labelled.
//!
//! Its selector has the labels of its CR, which keep two CRs apart. Either a manifest's Pods get those labels
//! too, or the selector goes without them. A workload's own selector, which cannot change, is left alone.

use std::collections::{BTreeMap, HashMap};

use crate::schema::Kind;
use crate::well_known::{OWNER_NAME, SERVING};

pub type Labels = BTreeMap<String, String>;

/// What is changed in a child's manifest, by the child's id.
pub type SelectorChanges = HashMap<String, SelectorChange>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SelectorChange {
    /// The Service selects by these labels alone.
    AsWritten(Labels),
    /// The workload's Pods get the labels of their CR, and with `serving`, that of Pods that keep running.
    Labelled { serving: bool },
    /// It depends on labels that cannot be evaluated, so the child must stay as it is.
    Unknown(String),
}

/// A shorthand Service, or a shorthand budget without a selector.
pub struct Selecting {
    pub id: String,
    pub namespace: String,
    /// Its `selector`.
    pub chosen: Labels,
    /// Whether that is made from the CR's name, which a fixed value may hold by chance.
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

/// The children of one CR that select or run Pods, wanted or not, so that a `when` moves no traffic.
#[derive(Default)]
pub struct PodSelection {
    pub selecting: Vec<Selecting>,
    pub workloads: Vec<Workload>,
    /// Whether an entry is a shorthand for Pods that keep running, even if it names no child now.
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
        let is_ours = |key: &str| key == OWNER_NAME || key.starts_with("orkestra.orkspace.io/");
        chosen
            .iter()
            .all(|(key, value)| self.labels.get(key) == Some(value) || (self.is_shorthand && is_ours(key)))
    }

    fn contradicts(&self, chosen: &Labels) -> bool {
        chosen.iter().any(|(key, value)| self.labels.get(key).is_some_and(|own| own != value))
    }
}

impl PodSelection {
    pub fn changes(&self, cr_name: &str) -> SelectorChanges {
        let mut ties = SelectorChanges::new();
        for Selecting { id, namespace, chosen, reads_name } in &self.selecting {
            let mut meant: Vec<_> =
                self.workloads.iter().filter(|one| one.namespace == *namespace && one.has(chosen)).collect();
            if chosen.is_empty() || meant.iter().any(|one| one.keeps_running) {
                meant.retain(|one| one.keeps_running);
            }
            if chosen.is_empty() {
                // Beside Pods that it selects already, the others may be workers that serve nothing.
                if !self.has_shorthand_servers && meant.iter().all(|one| !one.labels.contains_key(SERVING)) {
                    ties.extend(
                        meant.iter().map(|one| (one.id.clone(), SelectorChange::Labelled { serving: true })),
                    );
                }
                continue;
            }
            let needs_no_labels = match meant.is_empty() {
                true => self.expects_other_pods,
                false => {
                    meant.iter().all(|one| !one.is_shorthand)
                        && *reads_name
                        && chosen.values().any(|value| has_name(value, cr_name))
                }
            };
            if needs_no_labels {
                ties.insert(id.clone(), SelectorChange::AsWritten(chosen.clone()));
                continue;
            }
            if meant.is_empty() {
                // The other labels may come later, as a StatefulSet's `pod-name` or a database's `role` does.
                let may_be_meant = |one: &&Workload| {
                    one.namespace == *namespace && one.keeps_running && !one.contradicts(chosen)
                };
                meant.extend(self.workloads.iter().filter(may_be_meant));
            }
            for workload in meant.iter().filter(|one| !one.is_shorthand) {
                ties.entry(workload.id.clone()).or_insert(SelectorChange::Labelled { serving: false });
            }
        }
        ties
    }
}

/// Whether a label's value has the name between dashes or its ends, and so differs from CR to CR.
fn has_name(value: &str, name: &str) -> bool {
    format!("-{value}-").contains(&format!("-{name}-"))
}

//! The labels that tie Pods to their workload, and Services to Pods.

use orkestra_katalog::shorthand::Shorthand;
use sha2::{Digest, Sha256};

use super::{Context, Entry, Labels};
use crate::well_known::{MANAGED, OWNER_NAME, SERVING, WORKLOAD};

const MAX_LABEL_VALUE: usize = 63;
const HASH_BYTES: usize = 5;

/// `text` if it is a valid label value, else as much of it as fits and a hash that keeps it distinct.
pub fn label_value(text: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let is_mark = |c: char| !c.is_ascii_alphanumeric();
    if text.len() <= MAX_LABEL_VALUE && text.chars().all(is_allowed) && text.trim_matches(is_mark) == text {
        return text.to_owned();
    }
    let hash: String =
        Sha256::digest(text).iter().take(HASH_BYTES).map(|byte| format!("{byte:02x}")).collect();
    let room = MAX_LABEL_VALUE - hash.len() - 1;
    let prefix: String = text.chars().map(|c| if is_allowed(c) { c } else { '-' }).take(room).collect();
    match prefix.trim_matches(is_mark) {
        "" => hash,
        prefix => format!("{prefix}-{hash}"),
    }
}

/// Selects the Pods of this workload and no others.
pub(super) fn workload_selector(entry: &Entry<'_>) -> Labels {
    let workload = format!("{}-{}", entry.shorthand.kind().to_ascii_lowercase(), entry.name);
    let mut selector = entry.scope.pod_owner.clone();
    selector.insert(WORKLOAD.to_owned(), label_value(&workload));
    selector
}

/// The labels of this workload's Pods. Ours replace the entry's where they clash.
pub(super) fn pod_labels(entry: &Entry<'_>) -> Labels {
    let mut labels = entry.labels.clone();
    labels.insert(MANAGED.to_owned(), "true".to_owned());
    labels.insert(OWNER_NAME.to_owned(), label_value(entry.scope.cr_name));
    if !matches!(entry.shorthand, Shorthand::Jobs | Shorthand::CronJobs) {
        labels.insert(SERVING.to_owned(), "true".to_owned());
    }
    labels.extend(workload_selector(entry));
    labels
}

/// Selects the resource's Pods that have the `chosen` labels, or without any, those that keep running.
pub(super) fn owned_selector(scope: &Context<'_>, mut chosen: Labels) -> Labels {
    if chosen.is_empty() {
        chosen.insert(SERVING.to_owned(), "true".to_owned());
    }
    chosen.extend(scope.pod_owner.clone());
    chosen
}

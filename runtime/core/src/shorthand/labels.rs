//! The labels that tie Pods to their workload, and Services to Pods.

use orkestra_katalog::shorthand::Shorthand;

use super::{Context, Expansion, Labels};
use crate::well_known::{MANAGED, OWNER_NAME, SERVING, WORKLOAD, short_hash};

const MAX_LABEL_VALUE: usize = 63;

/// `text` if it is a valid label value, else as much of it as fits and a hash that keeps it distinct.
pub fn label_value(text: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let is_punctuation = |c: char| !c.is_ascii_alphanumeric();
    if text.len() <= MAX_LABEL_VALUE
        && text.chars().all(is_allowed)
        && text.trim_matches(is_punctuation) == text
    {
        return text.to_owned();
    }
    let hash = short_hash(text);
    let room = MAX_LABEL_VALUE - hash.len() - 1;
    let prefix: String = text.chars().map(|c| if is_allowed(c) { c } else { '-' }).take(room).collect();
    match prefix.trim_matches(is_punctuation) {
        "" => hash,
        prefix => format!("{prefix}-{hash}"),
    }
}

/// Selects the Pods of this workload and no others.
pub(super) fn workload_selector(expansion: &Expansion<'_>) -> Labels {
    let workload = format!("{}-{}", expansion.shorthand.kind().to_ascii_lowercase(), expansion.name);
    let mut selector = expansion.context.pod_owner.clone();
    selector.insert(WORKLOAD.to_owned(), label_value(&workload));
    selector
}

/// The labels of this workload's Pods. Ours replace the entry's where they clash.
pub(super) fn pod_labels(expansion: &Expansion<'_>) -> Labels {
    let mut labels = expansion.labels.clone();
    labels.insert(MANAGED.to_owned(), "true".to_owned());
    labels.insert(OWNER_NAME.to_owned(), label_value(expansion.context.cr_name));
    if !matches!(expansion.shorthand, Shorthand::Jobs | Shorthand::CronJobs) {
        labels.insert(SERVING.to_owned(), "true".to_owned());
    }
    labels.extend(workload_selector(expansion));
    labels
}

/// Selects the CR's Pods that have the `chosen` labels. If there are none, it selects the Pods that are not a
/// Job's.
pub(super) fn owned_selector(context: &Context<'_>, mut chosen: Labels) -> Labels {
    if chosen.is_empty() {
        chosen.insert(SERVING.to_owned(), "true".to_owned());
    }
    chosen.extend(context.pod_owner.clone());
    chosen
}

//! Every decision, as pure functions of what is stored, what is in the cluster, and the time.

mod alerts;
mod dead_man;
pub mod diagnosis;
pub mod draft;
mod failure;
mod finding;
pub mod fixes;
mod maintenance;
pub mod record;
pub mod report;
pub mod retention;
pub mod review;
mod routing;
pub mod selection;
mod sla;
pub mod stats;
pub mod status;
mod stuck;
#[cfg(test)]
mod tests;
mod tracking;
pub mod validate;

use jiff::Timestamp;

use crate::cluster::CronJob;
use crate::model::Dossier;

/// Kubernetes also knows of successes whose Jobs were gone before they could be recorded.
fn last_success(cronjob: &CronJob, dossier: &Dossier) -> Option<Timestamp> {
    dossier.last_success.map(|run| run.ended).max(cronjob.status.last_successful_time)
}

/// The start of a text, of at most so many bytes.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The end of a text, of at most so many bytes.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

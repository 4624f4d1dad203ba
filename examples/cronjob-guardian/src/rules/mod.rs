//! Guardian's decisions, as pure functions of the stored state, the cluster and the time.

mod alerts;
pub mod cronjob_status;
mod dead_man;
pub mod diagnosis;
pub mod evaluate;
mod failure;
mod finding;
pub mod fixes;
mod maintenance;
pub mod monitor_status;
pub mod record;
pub mod recovery;
pub mod retention;
mod routing;
mod sla;
pub mod snapshot;
pub mod stats;
mod stuck;
#[cfg(test)]
mod tests;
mod tracking;
pub mod update;
pub mod validate;

//! The resource type of the CronJob and Job reconcilers.

use serde::Deserialize;

use crate::cluster::Meta;

/// An object of which a reconciler reads only the name. The rest comes from the caches, whose changes wake it.
#[derive(Deserialize)]
pub struct Named {
    pub metadata: Meta,
}

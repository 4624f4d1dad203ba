//! The error of every operation that needs the database or the cluster.

use crate::cluster::fetch::FetchError;
use crate::model::Ref;
use crate::store::StoreError;

/// The database or the cluster cannot be used right now. The caller retries later.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Cluster(#[from] orkestra::Error),
    #[error("cannot read from the cluster: {0}")]
    Fetch(#[from] FetchError),
    #[error("the watch has yet to show the latest change of {0}")]
    Behind(Ref),
}

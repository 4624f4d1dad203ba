//! What is known of CronJobs, runs and alerts. All that is serialized here is stored in the database, so a
//! later release must still read it.

mod alert;
mod channel;
mod dossier;
mod effect;
mod run;

use std::fmt;

pub use alert::{Alert, AlertContext, Kind, Notice, Severity};
pub use channel::{Bucket, ChannelState, Deliveries, Trial};
pub use dossier::{Announcement, Dossier, LastCause, LastRun, OpenAlert, Retention, Stats};
pub use effect::{Effect, Parcel};
pub use run::{Details, Run, Sample};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The namespace and name of a CronJob or a monitor.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Ref {
    pub namespace: String,
    pub name: String,
}

impl Ref {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

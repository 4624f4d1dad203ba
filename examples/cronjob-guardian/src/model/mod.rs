//! The data model: CronJob states, runs and alerts. Every serializable type here is stored in the database, so
//! later releases must still read it. Where a field has `serde(rename)`, that is its stored name.

mod alert;
mod channel;
mod effect;
mod reference;
mod run;
mod state;

pub use alert::{Alert, AlertContext, Kind, Notification};
pub use channel::{Bucket, ChannelState, Deliveries, TestResult};
pub use effect::{Effect, OutboxMessage};
pub use reference::Ref;
pub use run::{Details, Run, Sample};
pub use state::{CronJobState, EventOccurrence, KnownCause, LastCause, LastRun, OpenAlert, Retention, Stats};

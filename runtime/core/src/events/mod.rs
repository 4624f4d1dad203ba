//! Kubernetes Events: deciding which of ours to write, and which of anyone's a CR receives.

// Recording ours.
mod history;
mod identity;
mod manifest;
mod recorder;

// Receiving anyone's.
mod backlog;
pub mod copies;
mod observed;
mod occurrence;
mod occurrence_index;
mod position;
mod retries;
mod subscription;

pub(crate) use backlog::Progress;
pub use backlog::{Backlog, SetAsideEvent};
pub use history::History;
pub use identity::Identity;
pub(crate) use identity::is_id;
pub use manifest::{ActiveEvent, Reporter, SKIPPED, UNDELIVERED, WORD_LIMIT, namespace_for};
pub use observed::Observed;
pub use occurrence::{Found, Occurrence};
pub(crate) use occurrence_index::Entry;
pub use occurrence_index::{OccurrenceIndex, Occurrences, Query};
pub(crate) use recorder::Recovered;
pub use recorder::{EventWrite, Reconciled, Recorder, WriteResult};
pub(crate) use retries::{Retries, Selected, is_refusal};
pub(crate) use subscription::Interests;
pub use subscription::{
    ANY_NAMESPACE, Change, Filter, Interest, JobLimits, Route, Routing, Subscription, Topic, Trigger,
    is_namespace,
};

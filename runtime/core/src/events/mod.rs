//! Kubernetes Events: deciding which of ours to write, and which of anyone's a CR receives.

mod history;
mod manifest;
mod observed;
mod recorder;
mod subscription;

pub use history::History;
pub use manifest::{ActiveEvent, Reporter, SKIPPED, WORD_LIMIT, namespace_for};
pub use observed::Observed;
pub use recorder::{EventWrite, Reconciled, Recorder, WriteResult};
pub(crate) use subscription::Interests;
pub use subscription::{
    ANY_NAMESPACE, Change, Filter, Interest, Route, Routing, Subscription, Topic, Trigger, is_namespace,
};

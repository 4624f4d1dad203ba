//! Kubernetes Events: deciding which of ours to write, and which of anyone's a CR hears.

mod history;
mod ledger;
mod manifest;
mod observed;
mod subscription;

pub use history::History;
pub use ledger::{Delivery, Dispatch, Ledger, Occasion};
pub(crate) use manifest::SKIPPED;
pub(crate) use manifest::WORD_LIMIT;
pub use manifest::{Holding, Sender, namespace_for};
pub use observed::Observed;
pub(crate) use subscription::Filter;
pub(crate) use subscription::{ANY_NAMESPACE, Interests, is_namespace};
pub use subscription::{Change, Interest, Route, Routing, Subscription, Topic, Trigger};

//! Kubernetes Events: deciding which of ours to write, and which of anyone's a CR hears.

mod history;
mod ledger;
mod manifest;
mod observed;
mod subscription;

pub use history::History;
pub use ledger::{Delivery, Dispatch, Ledger, Occasion};
pub use manifest::{Holding, SKIPPED, Sender, WORD_LIMIT, namespace_for};
pub use observed::Observed;
pub(crate) use subscription::Interests;
pub use subscription::{
    ANY_NAMESPACE, Change, Filter, Interest, Route, Routing, Subscription, Topic, Trigger, is_namespace,
};

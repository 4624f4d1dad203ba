//! Kubernetes objects as the runtime sees them: what is cached of each, who owns it, whether it has drifted,
//! and what the runtime stores on it.

mod cached;
pub mod drift;
pub(crate) mod event_record;
mod intern;
pub mod inventory;
mod label_selector;
mod managed_fields;
mod metadata;
mod ownership;
mod reads;
pub(crate) mod record;
mod reference;
mod sentinels;
pub mod unique;

pub use cached::{Object, is_name, key};
pub use event_record::EventKey;
pub use label_selector::LabelSelector;
pub(crate) use ownership::is_second_owner;
pub use ownership::{Keep, Ownership, Share, Uid};
pub use reads::Reads;
pub use reference::ObjectRef;
pub use sentinels::Sentinels;

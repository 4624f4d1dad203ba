//! The compiled operator: one entry of a Katalog, checked and immutable.

mod access;
mod compiled;
mod description;
mod enrichment;
pub mod restrictions;
pub mod steps;
pub mod webhooks;

pub use access::{Access, OwnRule, Resource};
pub use compiled::{Awaited, ChildKind, Installation, Manifest, Operator, Primary, Replica, Tuning, Watch};
pub use description::Description;
pub use enrichment::Enrichment;
pub use restrictions::Restrictions;

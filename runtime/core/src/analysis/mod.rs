//! What follows from a compiled operator without running it. Watches, RBAC rules and lints build on this.

mod constants;
mod inventory;
mod namespaces;
mod read_paths;

pub use constants::Constants;
pub use inventory::inventory_of;
pub use namespaces::WatchNamespaces;
pub use read_paths::{ReadPaths, event_dependencies, leaves};

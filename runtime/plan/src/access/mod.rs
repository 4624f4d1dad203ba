//! Where the runtime reads and writes in a cluster.

mod scope;

pub use scope::Scope;

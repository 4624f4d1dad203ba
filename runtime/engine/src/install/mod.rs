//! Puts what comes with a Katalog into the cluster: CRDs, `setup` and `crFiles`.

mod crds;
mod samples;

pub use self::crds::{CrdPolicy, install_crds};
pub use self::samples::SampleInstaller;

/// The field manager for these manifests. It differs from the runtime's, because they are the user's objects
/// and not children.
const MANAGER: &str = "orkestra-apply";

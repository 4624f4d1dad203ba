//! Reads the CRDs and manifests that a Katalog names, and finds the kind that each entry reconciles.

mod charts;
mod entries;
mod known_kinds;
mod manifests;

pub(crate) use charts::{add_chart_crds, check_charts, guess_resources};
pub(crate) use entries::{DeclaredEntry, Entries};
pub(crate) use known_kinds::KnownKinds;
pub use known_kinds::crds_in;
pub(crate) use manifests::{kind_named, read_manifests};

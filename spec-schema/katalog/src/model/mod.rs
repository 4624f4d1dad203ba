//! The newest layout of a Katalog, key for key. Older layouts and includes are folded into it on loading.
//!
//! The doc comments on keys are also their descriptions in editors.

pub mod adapter;
mod admission;
mod autoscale;
mod child;
mod condition;
mod conversion;
mod crd;
mod document;
mod emit;
mod entry;
mod external;
mod gate;
mod import;
mod lifecycle;
mod macros;
mod observe;
mod operator_box;
mod patch;
mod profile;
mod reconcile;
mod remote;
mod security;
pub mod simulation;
mod values;

pub use admission::*;
pub use autoscale::*;
pub use child::*;
pub use condition::*;
pub use conversion::*;
pub use crd::*;
pub use document::*;
pub use emit::*;
pub use entry::*;
pub use external::*;
pub use gate::*;
pub use import::*;
pub use lifecycle::*;
use macros::{blocks, words};
pub use observe::*;
pub use operator_box::*;
pub use patch::*;
pub use profile::*;
pub use reconcile::*;
pub use remote::*;
pub use security::*;
pub use values::*;

//! The Katalog format for Orkestra: model, loading, diagnostics. Internal: no stable API.

mod decode;
mod diagnostic;
mod duration;
pub mod model;
mod narrow;
mod node;
pub mod shorthand;
mod sources;
mod span;

pub use diagnostic::{Diagnostic, Severity, did_you_mean};
pub use duration::parse_duration;
pub use model::Katalog;
pub use node::{Node, NodeKind, Scalar};
pub use sources::{Location, Sources};
pub use span::{FileId, Map, Span, Spanned, Text};

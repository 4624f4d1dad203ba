//! The Katalog format for Orkestra: model, loading, diagnostics. Internal: no stable API.

mod check;
mod code;
mod decode;
mod diagnostic;
mod duration;
mod editor;
mod embedded;
pub mod imports;
mod layout;
pub mod limits;
mod load;
pub mod model;
mod names;
mod narrow;
mod node;
mod report;
mod schema;
pub mod shorthand;
mod sources;
mod span;
mod yaml;

pub use code::{Code, Severity};
pub use diagnostic::{Diagnostic, did_you_mean};
pub use duration::parse_duration;
pub use editor::for_editors;
pub use embedded::Embedded;
pub use load::{Adapters, LoadOptions, Loaded, Simulations, load, load_adapters, load_simulations, load_str};
pub use model::Katalog;
pub use names::{is_dns_subdomain, is_label_key, is_label_value};
pub use node::{Node, NodeKind, Scalar};
pub use schema::{adapter_schema, katalog_schema, motif_schema, simulate_schema};
pub use sources::{Location, Sources};
pub use span::{FileId, Map, Span, Spanned, Text};
pub use yaml::{Comment, comments_with, parse_documents, parse_generated, read_documents};

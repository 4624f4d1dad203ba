//! The Katalog format for Orkestra: model, loading, diagnostics. Internal: no stable API.

pub mod shorthand;

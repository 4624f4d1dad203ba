//! The black-box tests that need no control plane and no other tool, a module for each behaviour.
//!
//! `cargo test-quick` runs them, and fails one that starts a control plane. Such a test belongs in `blackbox`.

mod charts;
mod corpus;
mod docs;
mod eval;
mod findings_schema;
mod findings_types;
mod findings_wiring;
mod graph;
mod imports;
mod lifecycle;
mod overlay;
mod own_notes;
mod packaging;
mod patches;
mod permissions_printed;
mod published;
mod render;
mod scaling_and_sources;
mod scan_adapters;
mod schema;
mod simulate;
mod validate;
mod variables;
mod versions;
mod webhooks;

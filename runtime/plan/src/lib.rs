//! Compiles Katalogs and decides each pass for Orkestra. Internal: no stable API.

pub mod notes;
pub mod readiness;
pub mod schedule;

pub mod schema;
pub mod shorthand;

//! A cluster in memory, for Orkestra's `render` and `simulate`. Internal: no stable API.

pub mod sandbox;
pub mod simulate;

//! The functions that Orkestra's templates can call, with readiness and cron. Internal: no stable API.

pub mod cron;
mod notes;
pub mod readiness;

pub use notes::*;

//! The functions that Orkestra's templates can call, with readiness and cron. Internal: no stable API.

pub mod cron;
pub mod notes;
pub mod readiness;

//! Guardian's settings. clap defines, parses and documents them as flags; variables and the file are read as flags too.

mod conflicts;
mod file;
mod flags;
mod load;
mod parsers;
mod runtime;
mod server;
mod sources;
#[cfg(test)]
mod tests;

pub use flags::{Database, History, RateLimits, Scheduler, Settings, Storage};
pub use load::{DEFAULT_FILES, Loaded, load};
pub use server::{Password, Server, SslMode};
pub use sources::with_flags;

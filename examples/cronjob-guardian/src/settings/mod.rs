//! Guardian's settings, from flags, environment variables and a file.

mod build;
mod conflicts;
mod file;
mod keys;
mod kind;
mod load;
mod raw;
#[cfg(test)]
mod tests;
mod types;
mod values;

pub use load::{DEFAULT_FILES, Loaded, load};
pub use raw::with_flags;
pub use types::{Database, History, Password, RateLimits, Scheduler, Server, Settings, SslMode, Storage};

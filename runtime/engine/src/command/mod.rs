//! The `run` command, which the `orkestra` program and users' own programs share.
//!
//! Its errors are messages for the user. Nothing decides by them.

mod arguments;
#[cfg(feature = "dev")]
mod dev;
mod invocation;
mod load;
mod logging;
mod panics;
mod reload;
mod requirements;
mod run;
mod snapshot;
mod supervise;
mod variables;

pub use self::arguments::{Files, Run, Target, assignment};
pub use self::load::{fetch_imports_with, read_document, read_documents, report};
pub use self::logging::exit_code;
pub use self::run::{run, run_with};
pub use self::variables::parse_arguments;
pub use requirements::check_deprecations;

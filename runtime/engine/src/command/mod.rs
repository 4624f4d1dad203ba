//! The `run` command line, which the `orkestra` program and users' own programs share.

pub mod arguments;
pub(crate) mod connect;
#[cfg(feature = "dev")]
mod dev;
pub mod katalogs;
mod logging;
mod panics;
mod reload;
mod run;
mod snapshot;
mod supervise;
pub mod terminal;
pub mod variables;

use std::process::ExitCode;

pub use run::run;

/// How a command ended; an error is a message for the user.
pub type Outcome = Result<(), String>;

/// Shows the error, if there is one.
pub fn exit_code(outcome: Outcome) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            logging::fatal(&message);
            ExitCode::FAILURE
        }
    }
}

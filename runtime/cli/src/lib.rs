//! The orkestra program. Its library is internal: no stable API.

mod arguments;
mod connect;
mod dev;
mod eval;
mod katalogs;
mod logging;
mod run;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use self::arguments::{Arguments, Command};

/// A message for the user, who gets exit code 1.
type Outcome = Result<(), String>;

/// Runs the command line.
pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Validate(files) => katalogs::validate(&files),
        Command::Eval { template, data } => eval::eval(&template, data.as_deref()),
        Command::Notes { word } => eval::notes(word.as_deref()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            logging::fatal(&message);
            ExitCode::FAILURE
        }
    }
}

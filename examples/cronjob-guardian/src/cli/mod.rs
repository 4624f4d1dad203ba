//! The command line.

mod demo;
mod error;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{ArgMatches, Command};
use cronjob_guardian::settings::{self, Loaded};
use cronjob_guardian::{assemble, crd};
use serde_json::Value;

use self::error::CliError;

fn command() -> Command {
    let with_settings = |name, about| settings::with_flags(Command::new(name).about(about));
    Command::new("cronjob-guardian")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Monitoring, SLAs and alerts for Kubernetes CronJobs")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(with_settings("run", "Watch CronJobs until SIGINT or SIGTERM"))
        .subcommand(with_settings(
            "settings",
            "Check the settings of `run`, and print them without passwords",
        ))
        .subcommand(Command::new("crds").about("Print the CustomResourceDefinitions, for kubectl apply"))
        .subcommand(demo::command())
}

pub async fn main() -> ExitCode {
    let outcome = match command().get_matches().subcommand() {
        Some(("run", flags)) => run(flags).await,
        Some(("demo", arguments)) => demo::run(arguments).await,
        Some(("settings", flags)) => load(flags).and_then(|loaded| print(&[loaded.settings.shown])),
        _ => print(&crd::definitions()),
    };
    let (problems, code) = match outcome {
        Ok(code) => return code,
        Err(CliError::Usage(problems)) => (problems, 2),
        Err(CliError::Failed(why)) => (vec![why], 1),
    };
    for problem in problems {
        let _ = writeln!(std::io::stderr(), "error: {problem}");
    }
    code.into()
}

fn load(flags: &ArgMatches) -> Result<Loaded, CliError> {
    settings::load(flags, &Vec::from_iter(std::env::vars_os()), &settings::DEFAULT_FILES)
        .map_err(CliError::Usage)
}

async fn run(flags: &ArgMatches) -> Result<ExitCode, CliError> {
    let loaded = load(flags)?;
    Ok(assemble::run(assemble::runtime(loaded.settings)?, loaded.runtime_arguments).await)
}

fn print(documents: &[Value]) -> Result<ExitCode, CliError> {
    match std::io::stdout().write_all(serde_saphyr::to_string_multiple(documents)?.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print: {error}").into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

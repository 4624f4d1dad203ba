//! The command line.

mod demo;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{ArgMatches, Command};
use cronjob_guardian::settings::{self, Loaded};
use cronjob_guardian::{assemble, crd};
use orkestra::Runtime;
use serde_json::Value;

/// Why a command ends early.
enum Stop {
    /// The command line or the settings are wrong, in each of these ways.
    Usage(Vec<String>),
    Failed(String),
}

impl<E: std::fmt::Display> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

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
        Err(Stop::Usage(problems)) => (problems, 2),
        Err(Stop::Failed(why)) => (vec![why], 1),
    };
    for problem in problems {
        let _ = writeln!(std::io::stderr(), "error: {problem}");
    }
    code.into()
}

fn load(flags: &ArgMatches) -> Result<Loaded, Stop> {
    settings::load(flags, &Vec::from_iter(std::env::vars_os()), &settings::USUAL_FILES).map_err(Stop::Usage)
}

async fn run(flags: &ArgMatches) -> Result<ExitCode, Stop> {
    let loaded = load(flags)?;
    Ok(hand_over(assemble::runtime(loaded.settings)?, loaded.runtime_arguments).await)
}

async fn hand_over(runtime: Runtime, arguments: Vec<String>) -> ExitCode {
    runtime.main_with([assemble::KATALOG.to_owned()].into_iter().chain(arguments)).await
}

fn print(documents: &[Value]) -> Result<ExitCode, Stop> {
    match std::io::stdout().write_all(serde_saphyr::to_string_multiple(documents)?.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print: {error}").into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

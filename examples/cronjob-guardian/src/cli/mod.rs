//! The command line.

mod demo;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgMatches, Command};
use cronjob_guardian::{assemble, crd, settings};
use orkestra::Runtime;

/// As clap's own, for a command line that is wrong.
const USAGE: u8 = 2;

fn command() -> Command {
    Command::new("cronjob-guardian")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Monitoring, SLAs and alerts for Kubernetes CronJobs")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(settings::with_flags(Command::new("run").about("Watch CronJobs until SIGINT or SIGTERM")))
        .subcommand(Command::new("crds").about("Print the CustomResourceDefinitions, for kubectl apply"))
        .subcommand(demo::command())
}

pub async fn main() -> ExitCode {
    let outcome = match command().get_matches().subcommand() {
        Some(("run", flags)) => run(flags).await,
        Some(("demo", arguments)) => demo::run(arguments).await,
        _ => print_crds(),
    };
    outcome.unwrap_or_else(|why| {
        complain(&why);
        ExitCode::FAILURE
    })
}

async fn run(flags: &ArgMatches) -> Result<ExitCode, String> {
    let variables: Vec<_> = std::env::vars_os().collect();
    let loaded = match settings::load(flags, &variables, &settings::USUAL_FILES) {
        Ok(loaded) => loaded,
        Err(problems) => return Ok(refuse(&problems)),
    };
    let runtime = assemble::runtime(loaded.settings).map_err(|error| error.to_string())?;
    Ok(hand_over(runtime, loaded.runtime_arguments).await)
}

async fn hand_over(runtime: Runtime, arguments: Vec<String>) -> ExitCode {
    runtime.main_with([assemble::KATALOG.to_owned()].into_iter().chain(arguments)).await
}

fn refuse(problems: &[String]) -> ExitCode {
    problems.iter().for_each(|problem| complain(problem));
    USAGE.into()
}

fn print_crds() -> Result<ExitCode, String> {
    let text = serde_saphyr::to_string_multiple(&crd::definitions()).map_err(|error| error.to_string())?;
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the CRDs: {error}"))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn complain(problem: &str) {
    let _ = writeln!(std::io::stderr(), "error: {problem}");
}

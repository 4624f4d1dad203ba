//! `cronjob-guardian demo`: the program on a local control plane, with the samples and a receiver for their alerts.

mod output;
mod receiver;
mod samples;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};
use cronjob_guardian::{assemble, settings};

use self::output::print_line;
use super::error::CliError;

pub fn command() -> Command {
    let flags = Arg::new("flags")
        .value_name("FLAG")
        .num_args(0..)
        .allow_hyphen_values(true)
        .help("Flags of `run`, such as --log-level=info. Variables and config.yaml do not count");
    Command::new("demo")
        .about("Watch sample CronJobs on a local control plane; no cluster is needed")
        .arg(flags)
}

pub async fn run(arguments: &ArgMatches) -> Result<ExitCode, CliError> {
    let scratch =
        tempfile::tempdir().map_err(|error| format!("cannot make a folder for the database: {error}"))?;
    let cannot_listen = |error| format!("cannot listen on loopback: {error}");
    let own = [
        "demo".into(),
        "--dev".into(),
        "--log-level=warn".into(),
        "--secret-namespaces=default".into(),
        "--scheduler.startup-grace-period=0s".into(),
        "--scheduler.dead-man-switch-interval=1s".into(),
        "--scheduler.sla-recalculation-interval=30s".into(),
        format!("--listen={}", free_address().map_err(cannot_listen)?),
        format!("--storage.sqlite.path={}", scratch.path().join("guardian.db").display()),
    ];
    let extra = arguments.get_many::<String>("flags").into_iter().flatten().cloned();
    let command = Command::new("demo").override_usage("cronjob-guardian demo [FLAG]...");
    let flags = settings::with_flags(command).get_matches_from(own.into_iter().chain(extra));
    let loaded = settings::load(&flags, &[], &[]).map_err(CliError::Usage)?;
    if loaded.settings.shown["dev"] != true {
        return Err(CliError::Usage(vec!["the demo runs only on its own control plane; use `run`".into()]));
    }
    let address = loaded.settings.shown["listen"].as_str().unwrap_or_default().to_owned();
    let page = format!("http://{}{address}/", if address.starts_with(':') { "127.0.0.1" } else { "" });
    let receiver = receiver::start().await.map_err(cannot_listen)?;

    print_line(
        "Starting a local control plane. The first time, its programs are fetched, which can take minutes.",
    );
    let runtime = assemble::runtime(loaded.settings)?;
    let handle = runtime.handle();
    let runtime = runtime.task("demo", move || samples::show(handle.clone(), receiver.clone(), page.clone()));
    Ok(assemble::run(runtime, loaded.runtime_arguments).await)
}

/// Picks port 8080, or any free port if that is taken.
fn free_address() -> std::io::Result<SocketAddr> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    bind(8080).or_else(|_| bind(0))?.local_addr()
}

//! Gives every flag an environment variable: `--log-level` has `ORKESTRA_LOG_LEVEL`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command, Parser};

use super::logging;

const PREFIX: &str = "ORKESTRA_";
const OFF: [&str; 6] = ["0", "f", "false", "n", "no", "off"];

/// Parses a command line and the environment. After printing help or a usage error, it returns the exit code
/// as the error.
pub fn parse_arguments<T: Parser>(words: impl IntoIterator<Item = OsString>) -> Result<T, ExitCode> {
    let (command, words) = (with_variables(T::command(), None), Vec::from_iter(words));
    let matches = match command.clone().try_get_matches_from(&words) {
        // Positional files are another spelling of `--file`, so they too override its variable.
        Ok(matches) if names_files(&matches) => {
            with_variables(T::command(), Some("file")).try_get_matches_from(&words)
        }
        other => other,
    };
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|usage| {
        let _ = usage.print();
        if !usage.use_stderr() {
            return ExitCode::SUCCESS;
        }
        let message = usage.to_string();
        let first_line = message.lines().next().unwrap_or_default();
        let is_blamed =
            |flag: &&str| [" ", "'"].iter().any(|end| first_line.contains(&format!("--{flag}{end}")));
        for name in flags(&command).into_iter().filter(is_blamed).map(name_of) {
            if std::env::var_os(&name).is_some() {
                logging::print_error(&format!("note: {name} is set, and stands for that flag"));
            }
        }
        ExitCode::from(2)
    })
}

/// Finds variables that look like a misspelling of a flag's, and returns each with the likely name. Other
/// names with our prefix are ignored, because Kubernetes sets some for a Service named `orkestra`.
pub(super) fn misspelt(command: &Command) -> Vec<(String, String)> {
    let known: Vec<_> =
        flags(command).into_iter().map(|flag| name_of(flag)[PREFIX.len()..].to_owned()).collect();
    let misspelling = |(name, _): (OsString, _)| {
        let word =
            name.to_str()?.strip_prefix(PREFIX).filter(|word| known.iter().all(|known| known != word))?;
        let meant = orkestra_katalog::did_you_mean(word, known.iter().map(String::as_str))?;
        Some((format!("{PREFIX}{word}"), format!("{PREFIX}{meant}")))
    };
    std::env::vars_os().filter_map(misspelling).collect()
}

fn name_of(flag: &str) -> String {
    format!("{PREFIX}{}", flag.replace('-', "_").to_uppercase())
}

fn flags(command: &Command) -> Vec<&str> {
    let own = command.get_arguments().filter_map(Arg::get_long);
    let mut flags: Vec<_> = own.chain(command.get_subcommands().flat_map(flags)).collect();
    flags.sort_unstable();
    flags.dedup();
    flags
}

fn names_files(matches: &ArgMatches) -> bool {
    matches.try_contains_id("positional").unwrap_or(false)
        || matches.subcommand().is_some_and(|(_, matches)| names_files(matches))
}

fn with_variables(command: Command, but: Option<&str>) -> Command {
    command
        .mut_args(|argument| if argument.get_long() == but { argument } else { with_variable(argument) })
        .mut_subcommands(|command| with_variables(command, but))
}

fn with_variable(argument: Arg) -> Arg {
    let Some(name) = argument.get_long().map(name_of) else { return argument };
    let value = std::env::var_os(&name).map(|value| value.to_string_lossy().to_lowercase());
    let argument = match (argument.get_action(), value.as_deref()) {
        // An empty or false variable counts as unset, so that it conflicts with no other flag.
        (_, Some("")) => return argument,
        (ArgAction::SetTrue, Some(value)) if OFF.contains(&value) => return argument,
        (ArgAction::SetTrue, Some(_)) => argument.value_parser(BoolishValueParser::new()),
        (ArgAction::Append, Some(value)) if value.contains('\n') => argument.value_delimiter('\n'),
        _ => argument,
    };
    argument.env(name).hide_env_values(true)
}

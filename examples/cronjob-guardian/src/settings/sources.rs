//! The table of all flags, and what a user has given for them on the command line and in variables.

use std::any::TypeId;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, value_parser};
use regex::Regex;

use super::flags::{DatabaseChoice, Settings};
use super::parsers::Names;
use super::runtime::Runtime;
use super::server;

pub const CONFIG_VARIABLE: &str = "GUARDIAN_CONFIG";
const ONE_PORT: &str = "the page, the probes and the metrics share one port; use listen";
const LEASE_TIMES: &str = "it follows from leader-election.lease-duration; set that";
const NO_WEBHOOK: &str = "there is no admission webhook; remove it. For HTTPS, use metrics.cert-path";

/// Keys of iLLeniumStudios/cronjob-guardian that are not supported here, each with what to do instead.
pub const REFUSED: [(&str, &str); 10] = [
    ("probes.bind-address", ONE_PORT),
    ("metrics.bind-address", ONE_PORT),
    ("leader-election.renew-deadline", LEASE_TIMES),
    ("leader-election.retry-period", LEASE_TIMES),
    ("storage.postgres.pool.max-idle-conns", "use storage.postgres.pool.conn-max-idle-time"),
    ("storage.mysql.pool.max-idle-conns", "use storage.mysql.pool.conn-max-idle-time"),
    ("webhook.cert-path", NO_WEBHOOK),
    ("webhook.cert-name", NO_WEBHOOK),
    ("webhook.cert-key", NO_WEBHOOK),
    ("webhook.enable-http2", NO_WEBHOOK),
];

/// The runtime would obey these variables while the rest of Guardian ignored them, so they are rejected.
const FOREIGN_VARIABLES: [(&str, &str); 2] = [
    ("ORKESTRA_NAMESPACE", "use GUARDIAN_NAMESPACES"),
    ("ORKESTRA_SELECTOR", "there are no shards; give each install its own GUARDIAN_NAMESPACES"),
];

/// Every setting as a flag, which parses its value.
pub static FLAGS: LazyLock<Command> = LazyLock::new(|| {
    let command = DatabaseChoice::augment_args(Settings::augment_args(Command::new("settings")));
    let command = command
        .args(server::flags("postgres", "5432", "require"))
        .args(server::flags("mysql", "3306", "prefer"));
    let refuse = |(key, advice): (&'static str, &'static str)| {
        let parser = move |_: &str| Err::<String, _>(format!("this has no meaning here: {advice}"));
        Arg::new(key).long(key).hide(true).num_args(0..=1).default_missing_value("-").value_parser(parser)
    };
    let switch = |flag: Arg| {
        let flag = flag.action(ArgAction::Set).num_args(0..=1).default_missing_value("true");
        flag.value_parser(BoolishValueParser::new())
    };
    Runtime::augment_args(command)
        .no_binary_name(true)
        .mut_args(|flag| if is_of::<bool>(&flag) { switch(flag) } else { flag.ignore_case(true) })
        .args(REFUSED.map(refuse))
});

pub fn is_of<T: 'static>(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == TypeId::of::<T>()
}

pub fn key_of(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}

pub fn flag(key: &str) -> Option<&'static Arg> {
    FLAGS.get_arguments().find(|flag| key_of(flag) == key)
}

/// The environment variable of a key: `GUARDIAN_SCHEDULER_PRUNE_INTERVAL` for `scheduler.prune-interval`.
pub fn variable(key: &str) -> String {
    format!("GUARDIAN_{}", key.replace(['.', '-'], "_").to_uppercase())
}

/// A later one wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    File,
    Variable,
    Flag,
}

/// One setting as the user wrote it. Its key may be unknown and its value invalid.
#[derive(Clone)]
pub struct Given {
    pub key: String,
    pub text: String,
    pub source: Source,
    /// Where it was set, for errors.
    pub place: String,
}

/// Never shows the value.
impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

/// Adds the flags to a command. There they take any text, so that the mistakes of all sources are reported together.
pub fn with_flags(command: Command) -> Command {
    let config = Arg::new("config")
        .long("config")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("A YAML file of settings [default: config.yaml in /etc/cronjob-guardian, or else here]");
    let lenient = |flag: &Arg| {
        let choices: Vec<_> =
            flag.get_possible_values().iter().map(|one| one.get_name().to_owned()).collect();
        let placeholder = if is_of::<bool>(flag) { "true|false".into() } else { choices.join("|") };
        (flag.clone().value_parser(value_parser!(String)).allow_negative_numbers(true))
            .value_name(if placeholder.is_empty() { "VALUE".into() } else { placeholder })
            .hide_default_value(flag.get_default_values().iter().all(|value| value.is_empty()))
            .action(if is_of::<Names>(flag) { ArgAction::Append } else { ArgAction::Set })
    };
    command.args_override_self(true).arg(config).args(FLAGS.get_arguments().map(lenient)).after_help(
        "Each flag is also a variable and a nested key of the file, which count in that order:\n\
         --scheduler.prune-interval is GUARDIAN_SCHEDULER_PRUNE_INTERVAL, and prune-interval under scheduler.",
    )
}

pub fn from_flags(matches: &ArgMatches) -> Vec<Given> {
    let given = |flag: &Arg| {
        let (id, key) = (flag.get_id().as_str(), key_of(flag));
        matches.value_source(id).filter(|source| *source == ValueSource::CommandLine)?;
        let text = matches.get_many::<String>(id)?.map(String::as_str).collect::<Vec<_>>().join(",");
        Some(Given { key: key.into(), text, source: Source::Flag, place: format!("flag --{key}") })
    };
    FLAGS.get_arguments().filter_map(given).collect()
}

/// An empty variable counts as unset.
pub fn from_variables(variables: &[(OsString, OsString)], problems: &mut Vec<String>) -> Vec<Given> {
    let mut all = Vec::new();
    for (name, text) in variables.iter().filter(|(_, text)| !text.is_empty()) {
        let (name, place) = (name.to_string_lossy(), format!("variable {}", name.display()));
        if let Some((_, advice)) = FOREIGN_VARIABLES.iter().find(|(foreign, _)| *foreign == name) {
            problems.push(format!("{place}: this has no meaning here: {advice}"));
        }
        let Some(rest) = name.strip_prefix("GUARDIAN_") else { continue };
        if name == CONFIG_VARIABLE || is_service_link(&name, &text.to_string_lossy()) {
            continue;
        }
        // An unknown name is kept in upper case, so that it cannot match a key.
        let key = FLAGS.get_arguments().map(key_of).find(|key| variable(key) == name);
        let key = key.map_or_else(|| rest.to_uppercase(), str::to_owned);
        match text.to_str() {
            Some(text) => all.push(Given { key, text: text.into(), source: Source::Variable, place }),
            None => problems.push(format!("{place}: its value is not UTF-8")),
        }
    }
    all
}

/// Whether Kubernetes injected this variable for a Service whose name begins with `guardian`.
fn is_service_link(variable: &str, text: &str) -> bool {
    let link = "(_SERVICE_(HOST|PORT(_[A-Z0-9_]+)?)|_PORT_[0-9]+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$";
    let is_endpoint = ["tcp://", "udp://", "sctp://"].iter().any(|scheme| text.starts_with(scheme));
    (variable.ends_with("_PORT") && is_endpoint) || Regex::new(link).is_ok_and(|link| link.is_match(variable))
}

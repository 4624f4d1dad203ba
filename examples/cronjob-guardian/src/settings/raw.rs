//! Unvalidated settings with their sources, and reading them from flags and environment variables.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use regex::Regex;

use super::keys::{self, FLAG_ALIASES, Key, REFUSED, SECTIONS};
use super::kind::Kind;

pub const CONFIG_VARIABLE: &str = "GUARDIAN_CONFIG";

/// The runtime would obey these variables while the rest of Guardian ignored them, so they are rejected.
const FOREIGN_VARIABLES: [(&str, &str); 2] = [
    ("ORKESTRA_NAMESPACE", "use GUARDIAN_NAMESPACES"),
    ("ORKESTRA_SELECTOR", "there are no shards; give each install its own GUARDIAN_NAMESPACES"),
];

#[derive(Debug, Clone)]
pub enum Source {
    File(PathBuf, u64),
    Variable(String),
    Flag,
}

impl Source {
    /// The source with the higher rank wins.
    pub fn rank(&self) -> u8 {
        match self {
            Self::File(..) => 1,
            Self::Variable(_) => 2,
            Self::Flag => 3,
        }
    }
}

/// One setting as the user wrote it. Its name may be unknown and its value invalid.
#[derive(Clone)]
pub struct RawSetting {
    pub name: String,
    pub text: String,
    pub source: Source,
}

/// Shows where it was set, and never the value.
impl fmt::Display for RawSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::File(path, line) => write!(f, "{}:{line}: {}", path.display(), self.name.escape_debug()),
            Source::Variable(name) => write!(f, "variable {name}"),
            Source::Flag => write!(f, "flag --{}", self.name),
        }
    }
}

/// Adds a flag for each key.
pub fn with_flags(command: Command) -> Command {
    let config = Arg::new("config")
        .long("config")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("A YAML file of settings [default: config.yaml in /etc/cronjob-guardian, or else here]");
    let flags =
        SECTIONS.iter().flat_map(|(heading, keys)| keys.iter().map(|key| flag(key).help_heading(*heading)));
    let refused =
        REFUSED.map(|(name, _)| Arg::new(name).long(name).num_args(0..=1).default_missing_value(""));
    command.args_override_self(true).arg(config).args(flags).args(refused.map(|flag| flag.hide(true))).after_help(
        "Each flag is also a variable and a nested key of the file, which count in that order:\n\
         --scheduler.prune-interval is GUARDIAN_SCHEDULER_PRUNE_INTERVAL, and prune-interval under scheduler.",
    )
}

fn flag(key: &Key) -> Arg {
    let default = if key.default.is_empty() { String::new() } else { format!(" [default: {}]", key.default) };
    let aliases = FLAG_ALIASES.iter().filter(|(name, _)| *name == key.name).map(|(_, alias)| *alias);
    let flag = Arg::new(key.name)
        .long(key.name)
        .aliases(aliases)
        .value_name(key.kind.placeholder())
        .allow_negative_numbers(true)
        .help(format!("{}{default}", key.help));
    match key.kind {
        Kind::Switch => flag.num_args(0..=1).default_missing_value("true"),
        kind if kind.is_list() => flag.action(ArgAction::Append),
        _ => flag,
    }
}

pub fn from_flags(matches: &ArgMatches) -> Vec<RawSetting> {
    let raw = |name: &str| {
        let texts: Vec<_> = matches.get_many::<String>(name)?.map(String::as_str).collect();
        Some(RawSetting { name: name.into(), text: texts.join(","), source: Source::Flag })
    };
    keys::names().filter_map(raw).collect()
}

/// An empty variable counts as unset.
pub fn from_variables(variables: &[(OsString, OsString)], problems: &mut Vec<String>) -> Vec<RawSetting> {
    let mut raw = Vec::new();
    for (variable, text) in variables.iter().filter(|(_, text)| !text.is_empty()) {
        let variable = variable.to_string_lossy();
        if let Some((_, advice)) = FOREIGN_VARIABLES.iter().find(|(name, _)| *name == variable) {
            problems.push(format!("variable {variable}: this has no meaning here: {advice}"));
        }
        let Some(rest) = variable.strip_prefix("GUARDIAN_") else { continue };
        if variable == CONFIG_VARIABLE || is_service_link(&variable, &text.to_string_lossy()) {
            continue;
        }
        let Some(text) = text.to_str() else {
            problems.push(format!("variable {variable}: its value is not UTF-8"));
            continue;
        };
        // An unknown name is kept in upper case, so that it cannot match a key.
        let name = keys::names().find(|name| keys::variable(name) == variable);
        let name = name.map_or_else(|| rest.to_uppercase(), str::to_owned);
        raw.push(RawSetting { name, text: text.into(), source: Source::Variable(variable.into()) });
    }
    raw
}

/// Whether Kubernetes injected this variable for a Service whose name begins with `guardian`.
fn is_service_link(variable: &str, text: &str) -> bool {
    let link = "(_SERVICE_(HOST|PORT(_[A-Z0-9_]+)?)|_PORT_[0-9]+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$";
    let is_endpoint = ["tcp://", "udp://", "sctp://"].iter().any(|scheme| text.starts_with(scheme));
    (variable.ends_with("_PORT") && is_endpoint) || Regex::new(link).is_ok_and(|link| link.is_match(variable))
}

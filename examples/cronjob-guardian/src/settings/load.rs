//! Merges the file, the variables and the flags, and has clap parse the result.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, FromArgMatches, Parser};
use serde_json::{Value, json};

use super::conflicts::{Merged, conflicts};
use super::file;
use super::flags::{Database, DatabaseChoice, Settings};
use super::parsers::Names;
use super::runtime::Runtime;
use super::server::{Password, Server};
use super::sources::{self, CONFIG_VARIABLE, FLAGS, Given, Source, flag, is_of, key_of};

/// Where the file is looked for if none is named.
pub const DEFAULT_FILES: [&str; 2] = ["/etc/cronjob-guardian/config.yaml", "config.yaml"];

#[derive(Debug)]
pub struct Loaded {
    pub settings: Settings,
    /// The flags of `orkestra run` that the settings stand for.
    pub runtime_arguments: Vec<String>,
}

/// `flags` come from a command built by [`super::with_flags`]. The error lists every problem with its source.
pub fn load(
    flags: &ArgMatches,
    variables: &[(OsString, OsString)],
    default_files: &[&str],
) -> Result<Loaded, Vec<String>> {
    let by_variable = variables.iter().find(|(name, path)| name == CONFIG_VARIABLE && !path.is_empty());
    let path = (flags.get_one::<PathBuf>("config").cloned())
        .or_else(|| by_variable.map(|(_, path)| path.into()))
        .or_else(|| default_files.iter().map(PathBuf::from).find(|path| path.exists()));
    let mut problems = Vec::new();
    let mut all = path.as_deref().map(read).transpose().map_err(|problem| vec![problem])?.unwrap_or_default();
    all.extend(sources::from_variables(variables, &mut problems));
    all.extend(sources::from_flags(flags));
    let given = merge(all, &mut problems);
    if !problems.is_empty() {
        return Err(problems);
    }
    let matches = parse(given.values()).map_err(|error| vec![error.to_string()])?;
    let (shown, defaults) = (shown(&matches), Settings::default().shown);
    match conflicts(&Merged { given: &given, values: &shown, defaults: &defaults }) {
        problems if problems.is_empty() => build(&matches).map_err(|error| vec![error.to_string()]),
        problems => Err(problems),
    }
}

impl Default for Settings {
    fn default() -> Self {
        parse([]).and_then(|matches| build(&matches)).expect("a test reads the defaults").settings
    }
}

/// Keeps for each key what its highest source says. What that overrides is checked too.
fn merge(all: Vec<Given>, problems: &mut Vec<String>) -> BTreeMap<String, Given> {
    let mut merged = BTreeMap::<_, Given>::new();
    for given in all {
        match (mistake_in(&given), merged.get(&given.key)) {
            (Some(why), _) => problems.push(format!("{given}: {why}")),
            (None, Some(first)) if first.source == given.source => {
                problems.push(format!("{given}: this is set twice; see {first}"));
            }
            (None, _) => drop(merged.insert(given.key.clone(), given)),
        }
    }
    merged
}

fn parse<'a>(all: impl IntoIterator<Item = &'a Given>) -> clap::error::Result<ArgMatches> {
    let argument = |Given { key, text, .. }: &Given| {
        let flag = flag(key)?;
        // An empty text unsets a key that has no default, and a choice may be in any case.
        let is_set = !text.is_empty() || !flag.get_default_values().is_empty() || flag.is_hide_set();
        let text = if flag.get_possible_values().is_empty() { text.clone() } else { text.to_lowercase() };
        is_set.then(|| format!("--{key}={text}"))
    };
    FLAGS.clone().try_get_matches_from(all.into_iter().filter_map(argument))
}

fn mistake_in(given: &Given) -> Option<String> {
    let Some(flag) = flag(&given.key) else {
        return Some(format!("there is no such setting; {}", advice(given)));
    };
    let (error, text) = (parse([given]).err()?, &given.text);
    let choices: Vec<_> = flag.get_possible_values().iter().map(|one| one.get_name().to_owned()).collect();
    Some(match error.source() {
        _ if is_of::<bool>(flag) => format!("{text:?} is not true or false"),
        Some(cause) => cause.to_string(),
        None if choices.is_empty() => "it needs a value".into(),
        None => format!("{text:?} is not one of {}", choices.join(", ")),
    })
}

/// Suggests the key or section that was probably meant: one with a similar spelling, or one that ends with it.
fn advice(given: &Given) -> String {
    let plain = |name: &str| name.to_lowercase().replace(['.', '-', '_'], "");
    let written = plain(&given.key);
    let keys = || FLAGS.get_arguments().filter(|flag| !flag.is_hide_set()).map(key_of);
    let sections = keys().flat_map(|key| key.match_indices('.').map(|(end, _)| &key[..end]));
    let distances =
        keys().chain(sections).map(|key| (strsim::damerau_levenshtein(&written, &plain(key)), key));
    let alike = distances.min().filter(|(distance, _)| *distance <= (written.len() / 4).max(1));
    match alike
        .map(|(_, key)| key)
        .or_else(|| keys().find(|key| written.len() > 3 && plain(key).ends_with(&written)))
    {
        Some(key) if given.source == Source::Variable => format!("did you mean {}?", sources::variable(key)),
        Some(key) => format!("did you mean {key}?"),
        None => "`cronjob-guardian run --help` lists them".into(),
    }
}

fn build(matches: &ArgMatches) -> clap::error::Result<Loaded> {
    let mut settings = Settings { shown: shown(matches), ..Settings::from_arg_matches(matches)? };
    let DatabaseChoice { storage_type, sqlite_path } = DatabaseChoice::from_arg_matches(matches)?;
    let of_server = |flag: &Arg| {
        let name = key_of(flag).strip_prefix(&format!("storage.{storage_type}."))?;
        Some(format!("--{name}={}", text_of(flag, matches)?))
    };
    let server = || Server::try_parse_from(FLAGS.get_arguments().filter_map(of_server));
    settings.storage.database = match &*storage_type {
        "postgres" => Database::Postgres(server()?),
        "mysql" => Database::Mysql(server()?),
        _ => Database::Sqlite(sqlite_path.into()),
    };
    Ok(Loaded {
        runtime_arguments: Runtime::from_arg_matches(matches)?.arguments(&settings.namespaces),
        settings,
    })
}

fn text_of<'a>(flag: &Arg, matches: &'a ArgMatches) -> Option<&'a str> {
    matches.get_raw(flag.get_id().as_str())?.next()?.to_str()
}

/// All values except passwords, nested as in the file.
fn shown(matches: &ArgMatches) -> Value {
    fn typed<T: Into<Value> + Clone + Send + Sync + 'static>(
        flag: &Arg,
        matches: &ArgMatches,
    ) -> Option<Value> {
        matches.try_get_one::<T>(flag.get_id().as_str()).ok()?.cloned().map(Into::into)
    }
    let mut shown = json!({});
    for flag in FLAGS.get_arguments().filter(|flag| !flag.is_hide_set() && !is_of::<Password>(flag)) {
        let readers = [typed::<bool>, typed::<u16>, typed::<u32>, typed::<Names>];
        let text = || text_of(flag, matches).filter(|text| !text.is_empty()).into();
        let value = readers.iter().find_map(|read| read(flag, matches)).unwrap_or_else(text);
        *key_of(flag).split('.').fold(&mut shown, |section, part| &mut section[part]) = value;
    }
    shown
}

fn read(path: &Path) -> Result<Vec<Given>, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read the settings in {}: {error}", path.display()))?;
    file::parse(path, &text)
}

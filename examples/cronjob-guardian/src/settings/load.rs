//! Gathers the flags, the variables and the file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::raw::{self, CONFIG_VARIABLE, RawSetting};
use super::types::Settings;
use super::values::Values;
use super::{build, conflicts, file};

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
    all.extend(raw::from_variables(variables, &mut problems));
    all.extend(raw::from_flags(flags));
    let values = Values::check(all, &mut problems);
    if problems.is_empty() {
        problems = conflicts::conflicts(&values);
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(Loaded { settings: build::settings(&values), runtime_arguments: build::runtime_arguments(&values) })
}

fn read(path: &Path) -> Result<Vec<RawSetting>, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read the settings in {}: {error}", path.display()))?;
    file::parse(path, &text)
}

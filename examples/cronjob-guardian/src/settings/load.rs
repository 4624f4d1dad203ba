//! Gathers the flags, the variables and the file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::given::{self, CONFIG_VARIABLE, Given};
use super::values::Values;
use super::{Settings, build, conflicts, file};

/// Where the file is looked for if none is named.
pub const USUAL_FILES: [&str; 2] = ["/etc/cronjob-guardian/config.yaml", "config.yaml"];

#[derive(Debug)]
pub struct Loaded {
    pub settings: Settings,
    /// The flags of `orkestra run` that the settings stand for.
    pub runtime_arguments: Vec<String>,
}

/// `flags` are matches of [`super::with_flags`]. The error lists every problem, each with its place.
pub fn load(
    flags: &ArgMatches,
    variables: &[(OsString, OsString)],
    usual_files: &[&str],
) -> Result<Loaded, Vec<String>> {
    let by_variable = variables.iter().find(|(name, path)| name == CONFIG_VARIABLE && !path.is_empty());
    let path = (flags.get_one::<PathBuf>("config").cloned())
        .or_else(|| by_variable.map(|(_, path)| path.into()))
        .or_else(|| usual_files.iter().map(PathBuf::from).find(|path| path.exists()));
    let mut problems = Vec::new();
    let mut all = path.as_deref().map(read).transpose().map_err(|problem| vec![problem])?.unwrap_or_default();
    all.extend(given::from_variables(variables, &mut problems));
    all.extend(given::from_flags(flags));
    let values = Values::check(all, &mut problems);
    if problems.is_empty() {
        problems = conflicts::conflicts(&values);
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(Loaded { settings: build::settings(&values), runtime_arguments: build::runtime_arguments(&values) })
}

fn read(path: &Path) -> Result<Vec<Given>, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read the settings in {}: {error}", path.display()))?;
    file::parse(path, &text)
}

//! `orkestra update`.

use std::path::PathBuf;

use clap::Args;
use orkestra::internal::{Files, report};
use orkestra_katalog::imports::{Lock, lock_path};
use orkestra_katalog::{Code, Sources};

use crate::terminal::{self, count};

/// The arguments of `orkestra update`.
#[derive(Args)]
pub struct Update {
    /// Katalog files [default: katalog.yaml, else komposer.yaml]
    #[arg(value_name = "FILE")]
    positional: Vec<PathBuf>,
    /// A Katalog file; may be repeated
    #[arg(short, long, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// Update only the imports whose reference has this text in it; may be repeated [default: all]
    #[arg(long, value_name = "TEXT")]
    pub only: Vec<String>,
}

pub fn update(arguments: &Update) -> Result<(), String> {
    let pinned = pin_imports([&arguments.positional[..], &arguments.file].concat())?;
    match arguments.only.iter().find(|part| pinned.iter().all(|name| !name.contains(*part))) {
        Some(part) => Err(format!("no import has `{part}` in its reference")),
        None => Ok(()),
    }
}

/// Loads Katalogs for the sake of their imports, and returns the names of those.
pub(super) fn pin_imports(positional: Vec<PathBuf>) -> Result<Vec<String>, String> {
    let files = Files { positional, ..Files::default() };
    let paths = files.paths()?;
    let mut loaded = orkestra_katalog::load(&paths, &files.options()?);
    // No import depends on an input, and none is given here.
    loaded.diagnostics.retain(|finding| finding.is_error() && finding.code != Code::MissingInput);
    report(&loaded.diagnostics, &loaded.sources)?;
    let mut names = Vec::new();
    for path in &paths {
        let pinned = lock_of(path).imports;
        terminal::print(&match pinned.len() {
            0 => format!("{} imports nothing from elsewhere", path.display()),
            all => format!("{} pins {}", lock_path(path).display(), count(all, "import")),
        });
        names.extend(pinned.into_keys());
    }
    Ok(names)
}

/// The lock of a Katalog that has just been loaded.
pub(super) fn lock_of(katalog: &std::path::Path) -> Lock {
    Lock::read(&lock_path(katalog), &mut Sources::default()).unwrap_or_default()
}

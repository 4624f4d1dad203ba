//! `orkestra pull`.

use std::path::{Path, PathBuf};

use clap::Args;
use orkestra_katalog::imports::{Role, Source, Wanted};

use super::cache::write_files;
use super::fetcher::download;
use super::update::pin_imports;
use crate::terminal::{self, count};

/// The arguments of `orkestra pull`.
#[derive(Args)]
pub struct Pull {
    /// An artifact, as in oci://registry.example.com/team/web:1.0.0, or a git repository, as in git+URL@VERSION
    #[arg(value_name = "REFERENCE")]
    reference: Option<String>,
    /// Also copy its files into this folder
    #[arg(long, short = 'o', value_name = "FOLDER", requires = "reference")]
    output_dir: Option<PathBuf>,
    /// Look for a short name among the Motifs
    #[arg(long, requires = "reference")]
    motif: bool,
    /// Without a REFERENCE: fetch all that this Katalog imports; may be repeated [default: katalog.yaml, else komposer.yaml]
    #[arg(short, long, value_name = "FILE")]
    file: Vec<PathBuf>,
}

pub fn pull(arguments: &Pull) -> Result<(), String> {
    let Some(reference) = &arguments.reference else { return pin_imports(arguments.file.clone()).map(drop) };
    let is_katalog = Role::Katalog.file_names().iter().any(|name| Path::new(reference).join(name).is_file());
    if Path::new(reference).is_file()
        || (is_katalog && !reference.contains('/'))
        || !arguments.file.is_empty()
    {
        return Err("give either the reference of an artifact, or a Katalog with -f".into());
    }
    let source = parse_reference(reference, None, if arguments.motif { Role::Motif } else { Role::Katalog })?;
    let wanted = Wanted { source: &source, pin: None, auth: None, folder: Path::new("") };
    let (pin, fetched) =
        download(&wanted).map_err(|why| format!("cannot pull {source}: {}", String::from(why)))?;
    let paths: Vec<_> = fetched.artifact.files().map(|(path, _)| path).collect();
    if paths.is_empty() {
        return Err(format!("{source} has no files; it may be an image or a chart"));
    }
    if let Some(folder) = &arguments.output_dir {
        if let Some(path) =
            paths.iter().map(|path| folder.join(path)).find(|path| path.symlink_metadata().is_ok())
        {
            return Err(format!(
                "{} exists, and nothing was written\nhelp: name an empty folder",
                path.display()
            ));
        }
        write_files(&fetched.artifact, folder)
            .map_err(|why| format!("cannot write to {}: {why}", folder.display()))?;
    }
    terminal::print(&format!("pulled {source}: {}\ndigest: {}", count(paths.len(), "file"), pin.digest));
    Ok(())
}

/// A reference on the command line, where `HOST/PATH` is an artifact, as it is for other tools.
pub(super) fn parse_reference(written: &str, version: Option<&str>, role: Role) -> Result<Source, String> {
    let is_git = written.contains("://")
        || written.starts_with(['.', '/'])
        || written.starts_with("git+")
        || written.starts_with("git@");
    let variable = role.registry_variable();
    Source::parse(written, version, !is_git, || {
        let unset =
            || format!("`{written}` names no registry\nhelp: write `oci://HOST/PATH:TAG`, or set {variable}");
        std::env::var(variable).ok().filter(|value| !value.is_empty()).ok_or_else(unset)
    })
}

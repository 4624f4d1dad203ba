//! `orkestra push`.

use std::path::{Path, PathBuf};

use clap::Args;
use orkestra::internal::{Files, assignment};
use orkestra_katalog::imports::{Role, Source};

use super::layout::manifest_of;
use super::oci::Repository;
use super::package::{Package, local_files};
use super::pull::parse_reference;
use crate::block_on::block_on;
use crate::{simulate, terminal};

const SIMULATION: &str = "simulate.yaml";

/// The arguments of `orkestra push`.
#[derive(Args)]
pub struct Push {
    /// Where to push, as in oci://registry.example.com/team/web; the tag is `metadata.version`
    #[arg(value_name = "REFERENCE")]
    reference: String,
    /// The folder with katalog.yaml, komposer.yaml or motif.yaml
    #[arg(value_name = "FOLDER", default_value = ".")]
    folder: PathBuf,
    /// Push motif.yaml, although the folder has a Katalog too
    #[arg(long)]
    motif: bool,
    /// Set one of the Katalog's inputs for the checks; may be repeated. It is not pushed
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// A YAML file of inputs for the checks; may be repeated
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Do not run simulate.yaml, and leave it out
    #[arg(long)]
    no_simulate: bool,
    /// Push files that have a Secret with its values
    #[arg(long)]
    include_secrets: bool,
    /// Move the tag, if it exists with other contents
    #[arg(long)]
    force: bool,
}

pub fn push(arguments: &Push) -> Result<(), String> {
    let values = arguments.values.iter().map(std::path::absolute).collect::<Result<_, _>>();
    let inputs = Files {
        set: arguments.set.clone(),
        values: values.map_err(|why| why.to_string())?,
        ..Files::default()
    };
    // From here on, every path is as it will be in the artifact.
    std::env::set_current_dir(&arguments.folder)
        .map_err(|why| format!("cannot open the folder {}: {why}", arguments.folder.display()))?;
    let has = |role: Role| role.file_names().iter().any(|name| Path::new(name).is_file());
    let role = if arguments.motif || (has(Role::Motif) && !has(Role::Katalog)) {
        Role::Motif
    } else {
        Role::Katalog
    };
    let mut package = Package::of(role, &inputs)?;

    // A tag cannot have a `+`, and Helm writes `_` for it too.
    let declared = package.header.metadata.version.as_ref().map(|version| version.replace('+', "_"));
    let declared = declared.as_deref();
    let source = parse_reference(&arguments.reference, declared, role)?;
    let Source::Oci { registry, repository, version } = &source else {
        return Err("only an OCI registry can be pushed to\nhelp: write `oci://HOST/PATH:TAG`".into());
    };
    check_tag(version, declared)?;
    let is_wanted = !arguments.no_simulate && package.header.publish.tests.simulate != Some(false);
    let is_simulated = is_wanted && Path::new(SIMULATION).is_file();
    if is_simulated {
        let read = simulate::run(&[SIMULATION.into()], &inputs, false)
            .map_err(|why| format!("{why}, so nothing was pushed"))?;
        if let Err(path) = package.add(read.iter().flat_map(|sources| local_files(sources))) {
            terminal::complain(&format!(
                "note: {SIMULATION} is left out, since `{}` is outside the folder",
                path.display()
            ));
        }
    }
    if let Some(path) = package.file_with_secret().filter(|_| !arguments.include_secrets) {
        let help = "take it out, or add --include-secrets if everyone who can pull may read it";
        return Err(format!(
            "{} has a Secret with its values, so nothing was pushed\nhelp: {help}",
            path.display()
        ));
    }

    let artifact = package.artifact()?;
    let manifest = manifest_of(&artifact, package.role, &package.header, is_simulated);
    let push = async {
        let repository = Repository::open(registry, repository, version, None).await?;
        Ok(repository.push(&artifact, &manifest, arguments.force).await?)
    };
    let digest = block_on(push).map_err(|why| format!("cannot push {source}: {why}"))?;
    let paths: Vec<_> = artifact.files().map(|(path, _)| path).collect();
    terminal::print(&format!("pushed {source}: {}\ndigest: {digest}", paths.join(", ")));
    Ok(())
}

/// `lifecycle.accept` goes by `metadata.version`, so a tag must not claim another.
fn check_tag(tag: &str, declared: Option<&str>) -> Result<(), String> {
    match declared {
        _ if tag.contains(':') => Err("a digest cannot be pushed to\nhelp: write a tag".into()),
        Some(declared) if declared.trim_start_matches('v') != tag.trim_start_matches('v') => Err(format!(
            "the tag is `{tag}`, and `metadata.version` is `{declared}`\nhelp: change one, or leave the tag out"
        )),
        _ => Ok(()),
    }
}

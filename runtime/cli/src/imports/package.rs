//! Checks the Katalog or Motif in the current folder, and collects the files that it reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use orkestra::internal::{Files, read_document, report};
use orkestra_compiler::Program;
use orkestra_katalog::imports::{Artifact, Role, Source, join_inside};
use orkestra_katalog::model::Header;
use orkestra_katalog::{Loaded, Node, Sources, load, load_str, read_documents};
use serde_json::{Map, json};

use super::update::lock_of;
use crate::terminal;

/// These go along if they exist. Nothing else does unless it is read, so that no `.env` is published.
const BESIDE_THE_KATALOG: [&str; 5] = ["README.md", "LICENSE", "crd.yaml", "cr.yaml", "e2e.yaml"];

/// What is to be pushed.
pub struct Package {
    pub role: Role,
    /// That of its main file.
    pub header: Header,
    /// Relative to the current folder, and without `.` or `..`.
    paths: BTreeSet<PathBuf>,
}

impl Package {
    pub fn of(role: Role, inputs: &Files) -> Result<Self, String> {
        let mains: Vec<_> =
            role.file_names().iter().map(PathBuf::from).filter(|path| path.is_file()).collect();
        let mut package = None;
        for main in &mains {
            let options = inputs.options()?;
            let loaded = match role {
                Role::Katalog => load(std::slice::from_ref(main), &options),
                Role::Motif => load_str("motif.importer", &importer_of_motif(main)?, &options),
            };
            let (header, named) = (header_of(&loaded, role), named_manifests(&loaded));
            let program = Program::compile(loaded);
            report(&program.diagnostics, &program.sources)?;
            check_imports(main)?;
            let package = package.get_or_insert(Self { role, header, paths: BTreeSet::new() });
            let paths = local_files(&program.sources).chain(named.iter().map(PathBuf::as_path));
            package.add(paths).map_err(|path| {
                let help = "move it inside and name it by a relative path, with no link that leads out; or push it as a Motif of its own";
                format!("the path `{}` leaves the folder that is pushed\nhelp: {help}", path.display())
            })?;
        }
        let mut package = package.ok_or_else(|| format!("there is no {} to push", role.file_names()[0]))?;
        for path in BESIDE_THE_KATALOG.iter().map(Path::new).filter(|path| path.is_file()) {
            if package.add([path].into_iter()).is_err() {
                terminal::complain(&format!(
                    "note: {} is left out, since it is a link out of the folder",
                    path.display()
                ));
            }
        }
        Ok(package)
    }

    /// Adds all of these files, or else returns one that is outside the folder, or is a link to what is.
    pub fn add<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) -> Result<(), PathBuf> {
        let is_inside =
            |path: &Path| Some(path.canonicalize().ok()?.starts_with(Path::new(".").canonicalize().ok()?));
        let inside = paths.map(|path| {
            join_inside(Path::new(""), path)
                .filter(|_| is_inside(path) == Some(true))
                .ok_or_else(|| path.to_owned())
        });
        self.paths.extend(inside.collect::<Result<Vec<_>, _>>()?);
        Ok(())
    }

    /// A file that has a Secret with values of its own, as a sample or a `setup` file may.
    pub fn file_with_secret(&self) -> Option<&Path> {
        let has_values = |object: &Node| {
            let values = ["data", "stringData"].into_iter().filter_map(|key| object.get(key)?.as_map());
            object.get("kind").and_then(Node::as_str) == Some("Secret")
                && values
                    .flat_map(|map| map.values())
                    .any(|value| !value.is_template() && value.as_str() != Some(""))
        };
        let has_secret = |path: &&Path| {
            let documents = read_documents(path, None, &mut Sources::default()).unwrap_or_default();
            let items = documents.iter().filter_map(|list| list.get("items")?.as_list()).flatten();
            documents.iter().chain(items).any(has_values)
        };
        self.paths.iter().map(PathBuf::as_path).find(has_secret)
    }

    pub fn artifact(&self) -> Result<Artifact, String> {
        let mut artifact = Artifact::default();
        for path in &self.paths {
            artifact.add(
                path,
                std::fs::read(path).map_err(|why| format!("cannot read {}: {why}", path.display()))?,
            )?;
        }
        Ok(artifact)
    }
}

/// The files that were read, apart from those of imports.
pub fn local_files(sources: &Sources) -> impl Iterator<Item = &Path> {
    sources.paths_on_disk().filter(|path| path.is_file() && sources.import_of(path).is_none())
}

/// Those of disabled entries are not read, but an importer may enable them.
fn named_manifests(loaded: &Loaded) -> Vec<PathBuf> {
    let entries = loaded.katalogs.iter().flat_map(|katalog| katalog.spec.crds.values());
    let paths =
        entries.flat_map(|entry| entry.crd_file.iter().chain(&entry.cr_files).chain(&entry.setup.apply));
    let is_local = |path: &PathBuf| path.is_file() && loaded.sources.import_of(path).is_none();
    paths.map(|path| path.value.clone()).filter(is_local).collect()
}

fn header_of(loaded: &Loaded, role: Role) -> Header {
    let header = loaded.katalogs.first().and_then(|katalog| match role {
        Role::Katalog => katalog.importers.last().cloned().or_else(|| Some(katalog.header())),
        Role::Motif => {
            Some(katalog.spec.crds.values().next()?.operator_box.reconcile.imports.first()?.header.clone())
        }
    });
    header.unwrap_or_default()
}

/// A Katalog that imports the Motif, since only a Katalog can be compiled.
fn importer_of_motif(motif: &Path) -> Result<String, String> {
    let inputs = read_document(motif)?.to_json()["inputs"].take();
    let unset = inputs.as_array().into_iter().flatten().filter(|input| input["default"].is_null());
    let with: Map<_, _> = unset
        .filter_map(|input| Some((input["name"].as_str()?.to_owned(), "{{ .spec.any }}".into())))
        .collect();
    let entry = json!({"operatorBox": {"reconcile": {"imports": [{"motif": motif, "with": with}]}}});
    Ok(json!({"spec": {"crds": {"importer": entry}}}).to_string())
}

/// Refuses what works here, and would be refused once it is imported.
fn check_imports(main: &Path) -> Result<(), String> {
    let lock = lock_of(main);
    let registries = [Role::Katalog, Role::Motif].map(Role::registry_variable);
    let variable = lock.variables.keys().find(|name| !registries.contains(&name.as_str()));
    let on_disk =
        lock.imports.keys().find(|name| Source::git(name, None).is_ok_and(|source| source.is_on_disk()));
    match variable.map(|name| format!("${name}")).or(on_disk.cloned()) {
        Some(name) => Err(format!("{} imports {name}, which exists only on this machine", main.display())),
        None => Ok(()),
    }
}

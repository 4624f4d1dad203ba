//! What a Pod must be given to load a Katalog as this process does.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use orkestra::internal::{Files, check_deprecations};
use orkestra_compiler::Program;
use orkestra_katalog::imports::Imports;
use orkestra_katalog::{Code, LoadOptions, Sources};
use serde_json::Value;

use super::crd::{crds, without_server_fields};
use crate::terminal;

/// The file that holds the inputs, beside the Katalog's own.
pub const INPUTS: &str = ".inputs.json";
const CONFIG_MAP_LIMIT: usize = 1 << 20;
/// In place of `setup` and `crFiles`, which may hold Secrets, and must only exist.
const LEFT_OUT: &str = "# Left out: a Pod applies no setup and no samples.\n";

/// A Katalog, ready for a ConfigMap.
pub struct Packed {
    pub program: Program,
    /// The paths of the files that are run.
    pub katalogs: Vec<String>,
    /// Each text, by its path below the folder that holds them all.
    pub files: BTreeMap<String, String>,
    pub inputs: Value,
}

impl Packed {
    pub fn of(arguments: &Files) -> Result<Self, String> {
        let program = arguments.load()?;
        check_deprecations(&program.requirements)?;
        let (paths, options) = (arguments.paths()?, arguments.options()?);
        let loaded = orkestra_katalog::load(&paths, &options);
        let entries = || loaded.katalogs.iter().flat_map(|katalog| katalog.spec.crds.values());
        let applied = entries().flat_map(|entry| entry.setup.apply.iter().chain(&entry.cr_files));
        let mut applied: HashSet<_> = applied.map(|path| tidy(&path.value)).collect();
        for crd in entries().filter_map(|entry| entry.crd_file.as_ref()) {
            applied.remove(&tidy(&crd.value));
        }
        // Compiled without --crd, whose files the Pod does not read.
        let sources = Program::compile(loaded).sources;
        let mut texts = BTreeMap::new();
        let own = sources.texts().map(|(path, text)| (path.to_owned(), text));
        for (path, text) in own.chain(chart_texts(&sources)?) {
            let text = if applied.contains(&tidy(&path)) { LEFT_OUT } else { text };
            if in_pod(&path, &sources)
                .any(|path| texts.insert(tidy(&path), text).is_some_and(|other| other != text))
            {
                return Err(format!(
                    "{} leads through a link to another file than it seems to",
                    path.display()
                ));
            }
        }
        // `../a/b.yaml`, written in `a`, needs the folder above `a`.
        let is_parent_step =
            |part: &&Path| part.ends_with("..") && !paths.iter().any(|given| given.starts_with(part));
        let local = read_paths(&sources).filter(|path| sources.import_of(path).is_none());
        let visited = local.flat_map(Path::ancestors).filter(is_parent_step);
        let root = common_folder(
            texts.keys().filter_map(|path| path.parent()).map(Into::into).chain(visited.map(tidy)),
        );
        let relative = |path: &Path| path.strip_prefix(&root).unwrap_or(path).display().to_string();
        let mut seen = HashSet::new();
        let katalogs = paths.iter().map(|path| relative(&tidy(path)));
        let packed = Self {
            program,
            katalogs: katalogs.filter(|path| seen.insert(path.clone())).collect(),
            files: texts.into_iter().map(|(path, text)| (relative(&path), text.to_owned())).collect(),
            inputs: options.inputs.clone().into_iter().collect(),
        };
        packed.check_size()?;
        packed.check_loading(&options)?;
        for location in packed.setup_left_out() {
            terminal::complain(&format!("note: `setup` is no part of an install; apply {location} yourself"));
        }
        Ok(packed)
    }

    /// Whether the Pod runs `helm`, and so needs a folder to write to.
    pub fn has_charts(&self) -> bool {
        self.program.sources.charts().next().is_some()
    }

    /// A CRD that is also a `crdFile` is installed, and Helm would refuse it if it were applied by hand.
    fn setup_left_out(&self) -> BTreeSet<&str> {
        let crds = crds(&self.program);
        let setup = self.program.operators.iter().flat_map(|operator| &operator.installation.setup);
        let left_out = setup.filter(|manifest| !crds.contains(&without_server_fields(manifest.body.clone())));
        left_out.map(|manifest| manifest.location.as_str()).collect()
    }

    fn check_size(&self) -> Result<(), String> {
        let size = self.files.values().map(String::len).sum::<usize>() + self.inputs.to_string().len();
        match self.files.iter().max_by_key(|(_, text)| text.len()) {
            Some((largest, text)) if size > CONFIG_MAP_LIMIT => Err(format!(
                "the files and inputs are {size} bytes, and a ConfigMap holds 1 MiB; the largest is {largest}, with {}\n\
                 help: split the Katalog over several installs; or name a large CRD's kind with `apiTypes`, and install it apart",
                text.len()
            )),
            _ => Ok(()),
        }
    }

    /// Loads a copy, so that a reference which only works on this machine shows now and not in the Pod.
    fn check_loading(&self, options: &LoadOptions) -> Result<(), String> {
        if let Some(path) = self.files.keys().find(|path| path.starts_with("..") || *path == INPUTS) {
            return Err(format!("a file from a ConfigMap cannot be named {path}\nhelp: rename it"));
        }
        let copy =
            self.copy().map_err(|error| format!("cannot write a temporary copy of the files: {error}"))?;
        let paths: Vec<_> = self.katalogs.iter().map(|path| copy.path().join(path)).collect();
        let options = LoadOptions { imports: Imports::Embedded, ..options.clone() };
        let Program { sources, diagnostics, .. } = Program::compile(orkestra_katalog::load(&paths, &options));
        if let Some(error) = diagnostics.iter().find(|finding| finding.code == Code::Import) {
            return Err(format!("a Pod would fail: {}", error.message));
        }
        let is_absent = |path: &&Path| !path.starts_with(copy.path()) || !path.exists();
        match read_paths(&sources).find(is_absent) {
            None => Ok(()),
            Some(path) => Err(format!(
                "a Pod would not find {}\nhelp: name it by the shortest relative path from the file that refers to it",
                path.strip_prefix(copy.path()).unwrap_or(path).display()
            )),
        }
    }

    fn copy(&self) -> std::io::Result<tempfile::TempDir> {
        let folder = tempfile::tempdir()?;
        for (path, text) in &self.files {
            let path = folder.path().join(path);
            path.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
            std::fs::write(path, text)?;
        }
        Ok(folder)
    }
}

/// Where a Pod has a file: an import's goes beside the Katalog, and any other stays where it is.
fn in_pod(path: &Path, sources: &Sources) -> impl Iterator<Item = PathBuf> + use<> {
    let embedded = sources.embedded_paths(path);
    embedded.is_empty().then(|| path.to_owned()).into_iter().chain(embedded)
}

fn read_paths(sources: &Sources) -> impl Iterator<Item = &Path> {
    sources.paths().chain(sources.charts().map(|(path, _)| path))
}

/// The files of the charts. An archive becomes a folder of its name, which loads as the same chart.
fn chart_texts(sources: &Sources) -> Result<Vec<(PathBuf, &str)>, String> {
    let mut texts = Vec::new();
    for (chart, files) in sources.charts() {
        for (file, bytes) in files.0.iter() {
            let path = chart.join(file);
            let text = str::from_utf8(bytes).map_err(|_| {
                format!(
                    "{} is not UTF-8 text, and only text is put into the ConfigMap\n\
                     help: list it in the chart's .helmignore, or put the Katalog and the chart into your image",
                    path.display()
                )
            })?;
            texts.push((path, text));
        }
    }
    Ok(texts)
}

/// The absolute path without `.` and `..`. Links stay as they are named, since a Pod gets them as files.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}

fn common_folder(folders: impl Iterator<Item = PathBuf>) -> PathBuf {
    let common = |a: PathBuf, b: PathBuf| {
        a.components().zip(b.components()).take_while(|(a, b)| a == b).map(|(part, _)| part).collect()
    };
    folders.reduce(common).unwrap_or_default()
}

/// A top-level YAML key that maps names to texts. Those that a block keeps exactly are blocks, for diffs.
pub fn texts_as_yaml(key: &str, texts: &BTreeMap<String, String>) -> String {
    let is_odd =
        |letter: char| letter.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(letter);
    let quoted = |text: &str| {
        let escape =
            |letter| if is_odd(letter) { format!("\\u{:04x}", letter as u32) } else { String::from(letter) };
        Value::from(text).to_string().chars().map(escape).collect::<String>()
    };
    let entry = |(name, text): (&String, &String)| {
        let is_plain = |body: &&str| {
            !body.is_empty()
                && body.trim() == *body
                && !body.contains(|letter| letter != '\n' && is_odd(letter))
        };
        let Some(body) = text.strip_suffix('\n').filter(is_plain) else {
            return format!("  {}: {}\n", quoted(name), quoted(text));
        };
        let lines =
            body.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") });
        format!("  {}: |\n{}", quoted(name), lines.collect::<String>())
    };
    format!("{key}:\n{}", texts.iter().map(entry).collect::<String>())
}

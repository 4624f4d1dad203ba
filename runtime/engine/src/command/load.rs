//! Loads the Katalogs that the command line names.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use orkestra_compiler::Program;
use orkestra_katalog::imports::{Fetcher, Imports};
use orkestra_katalog::{Diagnostic, LoadOptions, Node, Sources};
use serde_json::Value;

use super::arguments::Files;
use super::logging;

const DEFAULT_FILES: [&str; 4] = ["katalog.yaml", "katalog.yml", "komposer.yaml", "komposer.yml"];

static FETCHER: OnceLock<Arc<dyn Fetcher>> = OnceLock::new();

/// Lets this process fetch imports. Otherwise it finds only those that are cached or embedded.
pub fn fetch_imports_with(fetcher: Arc<dyn Fetcher>) {
    FETCHER.get_or_init(|| fetcher);
}

impl Files {
    /// The paths of the Katalogs. A folder stands for the Katalog in it.
    pub fn paths(&self) -> Result<Vec<PathBuf>, String> {
        let default_in = |folder: &Path| {
            let candidates = DEFAULT_FILES.map(|name| folder.join(name));
            let embedded = candidates.iter().find(|path| self.embedded.has(path));
            embedded.or_else(|| candidates.iter().find(|path| path.is_file())).cloned()
        };
        let named: Vec<_> = self
            .positional
            .iter()
            .chain(&self.file)
            .map(|path| default_in(path).unwrap_or_else(|| path.clone()))
            .collect();
        if !named.is_empty() {
            return Ok(named);
        }
        let missing = || {
            "there is no katalog.yaml in this folder\nhelp: name the file, as in `orkestra run path/to/katalog.yaml`".to_owned()
        };
        default_in(Path::new("")).map(|path| vec![path]).ok_or_else(missing)
    }

    /// The inputs of `--values` and `--set`, and the embedded files.
    pub fn options(&self) -> Result<LoadOptions, String> {
        let imports = FETCHER.get().cloned().map_or(Imports::Cached, Imports::Fetched);
        let mut options = LoadOptions { embedded: self.embedded.clone(), imports, ..LoadOptions::default() };
        for path in &self.values {
            let mut values = read_document(path)?;
            values.as_map_mut().into_iter().flat_map(|map| map.values_mut()).for_each(Node::keep_spelling);
            match values.to_json() {
                Value::Object(values) => options.inputs.extend(values),
                Value::Null => {}
                _ => {
                    return Err(format!(
                        "{} must be a map from the names of inputs to their values",
                        path.display()
                    ));
                }
            }
        }
        options.inputs.extend(self.set.iter().map(|(name, value)| (name.clone(), value.clone().into())));
        Ok(options)
    }

    /// Loads and compiles the Katalogs. The program may have errors, and its diagnostics are not shown.
    pub fn compile(&self) -> Result<Program, String> {
        Ok(Program::compile_with(orkestra_katalog::load(&self.paths()?, &self.options()?), &self.crd))
    }

    /// As [`Self::compile`], but fetches nothing: a download would hold up the reconciles and the Lease.
    pub(super) fn compile_again(&self) -> Result<Program, String> {
        let options = LoadOptions { imports: Imports::Cached, ..self.options()? };
        Ok(Program::compile_with(orkestra_katalog::load(&self.paths()?, &options), &self.crd))
    }

    /// Loads and compiles the Katalogs, shows the diagnostics, and fails if any is an error.
    pub fn load(&self) -> Result<Program, String> {
        let program = self.compile()?;
        report(&program.diagnostics, &program.sources)?;
        Ok(program)
    }
}

/// Shows diagnostics on standard error, and fails if any of them is an error.
pub fn report(diagnostics: &[Diagnostic], sources: &Sources) -> Result<(), String> {
    diagnostics.iter().for_each(|diagnostic| logging::diagnostic(diagnostic, sources));
    match diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count() {
        0 => Ok(()),
        1 => Err("found 1 error".into()),
        errors => Err(format!("found {errors} errors")),
    }
}

/// The documents of a file that are not empty; `-` is standard input.
pub fn read_documents(path: &Path, sources: &mut Sources) -> Result<Vec<Node>, String> {
    let documents = if path == Path::new("-") {
        let text = std::io::read_to_string(std::io::stdin())
            .map_err(|error| format!("cannot read standard input: {error}"))?;
        orkestra_katalog::parse_documents("standard input", &text, sources)
    } else {
        orkestra_katalog::read_documents(path, None, sources)
    };
    let mut documents = documents.map_err(|errors| {
        errors.iter().for_each(|error| logging::diagnostic(error, sources));
        format!("cannot read {}", path.display())
    })?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// The only YAML or JSON document of a file; `-` is standard input.
pub fn read_document(path: &Path) -> Result<Node, String> {
    let mut sources = Sources::default();
    let mut documents = read_documents(path, &mut sources)?;
    match &documents[..] {
        [_, second, ..] => Err(format!(
            "{}: a second document starts here, and only one can be used",
            sources.location(second.span)
        )),
        _ => Ok(documents.pop().unwrap_or_default()),
    }
}

//! Finds the folder of each import of one Katalog, at the version that its lock file pins.

use std::path::{Path, PathBuf};

use super::{Artifact, EMBEDDED_FOLDER, Imports, Lock, Pin, Role, Source, Wanted, cache_folder, lock_path};
use crate::model::ImportAuth;
use crate::{Code, Diagnostic, Sources, Span, read_documents};

const PULL: &str = "run `orkestra pull -f` with this Katalog";

/// An import whose files are on disk.
#[derive(Clone)]
pub(crate) struct Opened {
    pub source: Source,
    pub root: PathBuf,
    /// What it was fetched with. Its own imports from the same host get that too.
    pub auth: Option<ImportAuth>,
}

/// The imports of one file that was given to `load`.
#[derive(Default)]
pub(crate) struct Pins {
    imports: Imports,
    lock_path: PathBuf,
    /// Read on first use, so that a Katalog without imports needs no such file.
    stored: Option<Result<Lock, Diagnostic>>,
    used: Lock,
    opened: Vec<Opened>,
}

impl Pins {
    pub fn new(katalog: &Path, imports: &Imports) -> Self {
        Self { imports: imports.clone(), lock_path: lock_path(katalog), ..Self::default() }
    }

    /// The folder of the Katalog and its lock file.
    pub fn folder(&self) -> &Path {
        self.lock_path.parent().unwrap_or(Path::new(""))
    }

    /// The import that a file belongs to.
    pub fn origin_of(&self, file: &Path) -> Option<&Opened> {
        self.opened.iter().find(|opened| file.starts_with(&opened.root))
    }

    /// The value of an environment variable, or else the value that it had when the lock was written.
    pub fn variable(&mut self, name: &str, sources: &mut Sources) -> Result<Option<String>, Diagnostic> {
        let set = std::env::var(name)
            .ok()
            .filter(|it| !it.is_empty() && !matches!(self.imports, Imports::Embedded));
        let value = set.or(self.stored(sources)?.variables.get(name).cloned());
        if value.as_ref().is_some_and(|value| value.contains(['?', '@'])) {
            let message =
                format!("`${name}` has a `?` or an `@`, and may hold a secret that the lock file would show");
            return Err(
                Diagnostic::new(Code::Import, None, message).with_help("give credentials with `auth`")
            );
        }
        self.used.variables.extend(value.clone().map(|value| (name.to_owned(), value)));
        Ok(value)
    }

    /// The folder of an import that is named at `span`.
    pub fn open(
        &mut self,
        source: Source,
        auth: Option<ImportAuth>,
        span: Span,
        sources: &mut Sources,
    ) -> Result<PathBuf, Diagnostic> {
        if let Some(opened) = self.opened.iter().find(|opened| opened.source == source) {
            return Ok(opened.root.clone());
        }
        let is_updated = matches!(&self.imports, Imports::Fetched(fetcher) if fetcher.updates(&source));
        let pin = self.stored(sources)?.imports.get(&source.to_string()).filter(|_| !is_updated).cloned();
        let pin = pin.or_else(|| self.pin_of_publisher(&source, sources.path(span.file)));
        let (pin, root) = self.find(&source, pin, auth.as_ref(), sources).map_err(|problem| {
            let (why, help) = problem.split_once("\nhelp: ").map_or((&*problem, None), |(a, b)| (a, Some(b)));
            let error = Diagnostic::new(Code::Import, span, format!("cannot import {source}: {why}"));
            Diagnostic { help: help.map(Into::into), ..error }
        })?;
        sources.add_import(&root, self.folder().join(EMBEDDED_FOLDER).join(pin.folder_name(&source)));
        self.used.imports.insert(source.to_string(), pin);
        self.opened.push(Opened { source, root: root.clone(), auth });
        Ok(root)
    }

    /// Writes the lock file if it lacks something. Pins that were not used are dropped only if `is_complete`,
    /// since an error may have hidden their imports.
    pub fn save(mut self, is_complete: bool, sources: &mut Sources) -> Result<(), Diagnostic> {
        let Imports::Fetched(fetcher) = self.imports.clone() else { return Ok(()) };
        if self.stored.is_none() && !(fetcher.drops_unused_pins() && self.lock_path.exists()) {
            return Ok(());
        }
        let before = self.stored(sources)?.clone();
        if before.includes(&self.used) && !fetcher.drops_unused_pins() {
            return Ok(());
        }
        let mut after = if is_complete { Lock::default() } else { before.clone() };
        after.extend(self.used);
        if after != before {
            fetcher
                .save(&self.lock_path, &before, &after)
                .map_err(|why| Diagnostic::new(Code::Import, None, why))?;
            sources.add(&self.lock_path, after.to_string());
        }
        Ok(())
    }

    fn stored(&mut self, sources: &mut Sources) -> Result<&Lock, Diagnostic> {
        let path = &self.lock_path;
        let stored = self.stored.get_or_insert_with(|| {
            if !sources.embedded().has(path) && !path.exists() {
                sources.watch(path);
                return Ok(Lock::default());
            }
            read_lock(path, sources)
                .map_err(|error| error.with_help("restore the file, or delete it to pin every import anew"))
        });
        stored.as_ref().map_err(Diagnostic::clone)
    }

    /// What an artifact was tested with, by the lock file that was pushed with it.
    fn pin_of_publisher(&self, source: &Source, importer: &Path) -> Option<Pin> {
        let root = &self.origin_of(importer)?.root;
        let pin = |file| {
            read_lock(&lock_path(&root.join(file)), &mut Sources::default())
                .ok()?
                .imports
                .remove(&source.to_string())
        };
        Role::Katalog.file_names().iter().find_map(pin)
    }

    fn find(
        &self,
        source: &Source,
        pin: Option<Pin>,
        auth: Option<&ImportAuth>,
        sources: &mut Sources,
    ) -> Result<(Pin, PathBuf), String> {
        if let Some(pin) = &pin {
            let name = pin.folder_name(source);
            let embedded = self.folder().join(EMBEDDED_FOLDER).join(&name);
            if embedded.is_dir() || !sources.embedded().names_in(&embedded).is_empty() {
                return Ok((pin.clone(), embedded));
            }
            if let Some(cache) = cache_folder().ok().filter(|_| !matches!(self.imports, Imports::Embedded)) {
                let cached = cache.join(name);
                if cached.is_dir() {
                    return check_cached(&cached, pin).map(|()| (pin.clone(), cached));
                }
                sources.watch(&cached);
            }
        }
        let Imports::Fetched(fetcher) = &self.imports else {
            return Err(match pin {
                Some(_) => format!("it is not in the cache\nhelp: {PULL}"),
                None => format!("{} does not pin it\nhelp: {PULL}", self.lock_path.display()),
            });
        };
        let pin = fetcher.fetch(&Wanted { source, pin: pin.as_ref(), auth, folder: self.folder() })?;
        let cached = cache_folder()?.join(pin.folder_name(source));
        Ok((pin, cached))
    }
}

fn read_lock(path: &Path, sources: &mut Sources) -> Result<Lock, Diagnostic> {
    let documents = read_documents(path, None, sources).map_err(|mut errors| errors.remove(0))?;
    Lock::parse(&documents).map_err(|why| {
        let message = format!("`{}` is not a lock file: {why}", path.display());
        Diagnostic::new(Code::Import, documents.first().map(|document| document.span), message)
    })
}

fn check_cached(folder: &Path, pin: &Pin) -> Result<(), String> {
    let why = match Artifact::read(folder) {
        Ok(artifact) if artifact.digest() == pin.files => return Ok(()),
        Ok(_) => "has changed under its pin".to_owned(),
        Err(why) => format!("cannot be used: {why}"),
    };
    Err(format!("its copy in the cache {why}\nhelp: delete {}, and it is fetched again", folder.display()))
}

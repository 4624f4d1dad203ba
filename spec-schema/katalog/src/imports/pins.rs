//! Finds the folder of each import of one Katalog, at the version that its lock file pins.

use std::path::{Path, PathBuf};

use super::{EMBEDDED_FOLDER, Imports, Lock, Pin, Source, Wanted, cache_folder, diagnostic, lock_path};
use crate::model::ImportAuth;
use crate::{Code, Diagnostic, Sources, Span};

const PULL: &str = "run `orkestra pull -f` with this Katalog";

/// An import whose files are on disk.
#[derive(Clone)]
pub(crate) struct Opened {
    pub source: Source,
    pub root: PathBuf,
    /// What it was fetched with. Its own imports from the same host get that too.
    pub auth: Option<ImportAuth>,
    /// As the lock file has it.
    name: String,
    pin: Pin,
    /// What its publisher tested it with: its own lock file, over those of the imports that led to it.
    lock: Lock,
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

    /// The value of a variable that is named at `span`: the one that a publisher has locked, or else the
    /// environment's, or else the one in the lock file.
    pub fn variable(
        &mut self,
        name: &str,
        span: Span,
        sources: &mut Sources,
    ) -> Result<Option<String>, Diagnostic> {
        if let Some(value) =
            self.origin_of(sources.path(span.file)).and_then(|it| it.lock.variables.get(name))
        {
            return Ok(Some(value.clone()));
        }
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
        let origin = self.origin_of(sources.path(span.file)).cloned();
        let mut name = source.to_string();
        // Two publishers may have locked one tag at different versions, so each has a name of its own here.
        let published = origin.as_ref().and_then(|it| Some((&it.name, it.lock.imports.get(&name)?.clone())));
        let pin = match &published {
            Some((publisher, pin)) => {
                name += &format!(" for {publisher}");
                Some(pin.clone())
            }
            None => self.own_pin(&source, sources)?,
        };
        let opened = self.opened.iter().find(|it| it.source == source && Some(&it.pin) == pin.as_ref());
        let found = opened.map(|it| Ok((it.pin.clone(), it.root.clone())));
        let (pin, root) =
            found.unwrap_or_else(|| self.find(&source, pin, auth.as_ref(), sources)).map_err(|problem| {
                let error = diagnostic(Some(span), &format!("cannot import {source}: {problem}"));
                match published.filter(|_| problem.contains("`orkestra update`")) {
                    Some((publisher, _)) => error.with_help(format!(
                        "the pin comes with {publisher}, so import another version of that"
                    )),
                    None => error,
                }
            })?;
        self.used.imports.insert(name.clone(), pin.clone());
        if self.opened.iter().all(|opened| opened.root != root) {
            sources.add_import(
                &source,
                &root,
                self.folder().join(EMBEDDED_FOLDER).join(pin.folder_name(&source)),
            );
            let lock = origin.map(|origin| origin.lock).unwrap_or_default();
            self.opened.push(Opened { source, root: root.clone(), auth, name, pin, lock });
        }
        Ok(root)
    }

    /// Reads the lock file that came with a file of an import.
    pub fn read_published_lock(&mut self, path: &Path, sources: &mut Sources) -> Result<(), Diagnostic> {
        let lock = Lock::read(path, sources)?;
        let origin = self.opened.iter_mut().find(|opened| path.starts_with(&opened.root));
        origin.into_iter().for_each(|origin| origin.lock.extend(lock.clone()));
        Ok(())
    }

    /// Writes the lock file if it is not up to date.
    pub fn save(mut self, sources: &mut Sources) -> Result<(), Diagnostic> {
        let Imports::Fetched(fetcher) = self.imports.clone() else { return Ok(()) };
        if self.stored.is_none() && !(fetcher.is_strict() && self.lock_path.exists()) {
            return Ok(());
        }
        let before = self.stored(sources)?.clone();
        // Otherwise an import that is commented out for a moment would lose its pin.
        if before != self.used && (fetcher.is_strict() || !before.includes(&self.used)) {
            let saved = fetcher.save(&self.lock_path, &before, &self.used);
            saved.map_err(|why| diagnostic(None, &why))?;
            sources.add(&self.lock_path, self.used.to_string());
        }
        Ok(())
    }

    fn own_pin(&mut self, source: &Source, sources: &mut Sources) -> Result<Option<Pin>, Diagnostic> {
        let is_updated = matches!(&self.imports, Imports::Fetched(fetcher) if fetcher.updates(source));
        let stored = self.stored(sources)?.imports.get(&source.to_string()).filter(|_| !is_updated).cloned();
        Ok(self.used.imports.get(&source.to_string()).cloned().or(stored))
    }

    fn stored(&mut self, sources: &mut Sources) -> Result<&Lock, Diagnostic> {
        let path = &self.lock_path;
        let stored = self.stored.get_or_insert_with(|| {
            if !sources.embedded().has(path) && !path.exists() {
                sources.watch(path);
                return Ok(Lock::default());
            }
            let help = "restore the file, or delete it to pin every import anew";
            Lock::read(path, sources)
                .map_err(|error| Diagnostic { help: error.help.clone().or(Some(help.into())), ..error })
        });
        stored.as_ref().map_err(Diagnostic::clone)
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
            let is_strict = matches!(&self.imports, Imports::Fetched(fetcher) if fetcher.is_strict());
            if (embedded.is_dir() && !is_strict) || !sources.embedded().names_in(&embedded).is_empty() {
                return Ok((pin.clone(), embedded));
            }
            if let Some(cache) = cache_folder().ok().filter(|_| !matches!(self.imports, Imports::Embedded)) {
                let cached = cache.join(name);
                if cached.is_dir() {
                    pin.check(&cached).map_err(|why| {
                        format!(
                            "its copy in the cache {why}\nhelp: delete {}, and it is fetched again",
                            cached.display()
                        )
                    })?;
                    return Ok((pin.clone(), cached));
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

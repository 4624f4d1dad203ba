//! Turns what a Katalog writes in place of a file into a path on disk, importing the file if it is elsewhere.
//!
//! An imported file is confined. It cannot name a path outside its artifact, nor the environment's variables.

use std::path::{Component, Path, PathBuf};

use crate::diagnostic::excerpt;
use crate::imports::{Opened, Role, Source, is_short_name, join_inside, lock_path};
use crate::model::{Import, ImportAuth, RegistryImport, UrlImport};
use crate::report::Report;
use crate::{Code, Diagnostic, Span, Spanned};

type Located<T = PathBuf> = Result<T, Diagnostic>;

/// A path or a URL, or `None` once the reason has been reported.
pub(super) fn file(written: impl AsRef<Path>, span: Span, report: &mut Report) -> Option<PathBuf> {
    Locator { span, report }.reporting(|it| it.file(written.as_ref(), None))
}

/// An item of `imports.files`.
pub(super) fn katalog_file(import: &UrlImport, report: &mut Report) -> Option<PathBuf> {
    Locator { span: import.url.span, report }.reporting(|it| {
        let written = match import.url.strip_prefix('$') {
            Some(name) => it.variable(name.trim_matches(['{', '}']))?,
            None => import.url.value.clone(),
        };
        it.file(Path::new(&written), import.auth.as_ref())
    })
}

/// An item of `imports.registry`.
pub(super) fn katalog_artifact(import: &RegistryImport, report: &mut Report) -> Option<PathBuf> {
    let RegistryImport { url, version, oci, use_komposer, auth } = import;
    let names = &Role::Katalog.file_names()[usize::from(*use_komposer)..];
    Locator { span: url.span, report }.reporting(|it| {
        let source = it.source(url, version.as_ref().map(|it| it.as_str()), *oci, Role::Katalog)?;
        it.file_in(source, auth.as_ref(), names)
    })
}

/// The file of a Motif.
pub(super) fn motif(import: &Import, report: &mut Report) -> Option<PathBuf> {
    let (written, version) = (import.motif.to_string_lossy(), import.version.as_ref().map(|it| it.as_str()));
    Locator { span: import.motif.span, report }.reporting(|it| {
        if import.oci || version.is_some() || it.names_artifact(&written)? {
            let source = it.source(&written, version, import.oci, Role::Motif)?;
            return it.file_in(source, import.auth.as_ref(), Role::Motif.file_names());
        }
        let path = it.file(&import.motif, import.auth.as_ref())?;
        let inside = path.join("motif.yaml");
        let embedded = it.report.sources.embedded();
        Ok(if !embedded.has(&path) && (embedded.has(&inside) || path.is_dir()) { inside } else { path })
    })
}

struct Locator<'a> {
    /// Where the reference is written.
    span: Span,
    report: &'a mut Report,
}

impl Locator<'_> {
    fn reporting(mut self, locate: impl FnOnce(&mut Self) -> Located) -> Option<PathBuf> {
        // Nothing more can be read then, so nothing more is fetched.
        if self.report.budget.is_spent() {
            return None;
        }
        locate(&mut self).map_err(|error| self.report.add(error)).ok()
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Code::Import, self.span, message)
    }

    /// The import that the reference is written in.
    fn origin(&self) -> Option<&Opened> {
        self.report.pins.origin_of(self.report.sources.path(self.span.file))
    }

    fn leaves(&self, path: &str, origin: &Opened) -> Diagnostic {
        self.error(format!("the path `{}` leaves {}", excerpt(path), origin.source))
            .with_help("an import can name only its own files, and other imports")
    }

    fn exists(&self, path: &Path) -> bool {
        let embedded = self.report.sources.embedded();
        embedded.has(path) || !embedded.names_in(path).is_empty() || path.exists()
    }

    /// Whether a `motif` is in a registry or a git repository. What exists on disk is always a path.
    fn names_artifact(&mut self, written: &str) -> Located<bool> {
        let path = written.split('?').next().unwrap_or_default();
        let is_file = [".yaml", ".yml"].iter().any(|ending| path.ends_with(ending));
        if is_file || self.exists(&self.report.sources.resolve(written, self.span)) {
            return Ok(false);
        }
        if written.contains([':', '@']) {
            return Ok(true);
        }
        if !is_short_name(written) {
            return Ok(written.split('/').next().is_some_and(|first| first.trim_matches('.').contains('.')));
        }
        Ok(self
            .report
            .pins
            .variable(Role::Motif.registry_variable(), self.span, &mut self.report.sources)?
            .is_some())
    }

    fn variable(&mut self, name: &str) -> Located<String> {
        let is_registry = [Role::Katalog, Role::Motif].iter().any(|role| role.registry_variable() == name);
        if let Some(origin) = self.origin().filter(|_| !is_registry) {
            return Err(self.error(format!("{} is an import, and so cannot read `${name}`", origin.source)));
        }
        let value = self.report.pins.variable(name, self.span, &mut self.report.sources)?;
        value.ok_or_else(|| {
            let error = self.error(format!("the environment variable `{}` is not set", excerpt(name)));
            if is_registry {
                error.with_help("set it to where short names are, or write `oci://HOST/PATH:TAG`")
            } else {
                error
            }
        })
    }

    fn source(&mut self, written: &str, version: Option<&str>, is_oci: bool, role: Role) -> Located<Source> {
        let registry = is_short_name(written).then(|| self.variable(role.registry_variable())).transpose()?;
        let source = Source::parse(written, version, is_oci, || Ok(registry.unwrap_or_default()));
        let mut source = source.map_err(|why| self.error(why))?;
        if let Some(origin) =
            self.origin().filter(|origin| source.is_on_disk() && !origin.source.is_on_disk())
        {
            return Err(self.leaves(written, origin));
        }
        if let Source::Git { url, .. } = &mut source
            && url.starts_with('.')
        {
            if let Some(origin) = self.origin() {
                return Err(self.leaves(written, origin));
            }
            // From the lock file's folder, so that its name is the same wherever the program runs.
            let path = self.report.sources.resolve(&url, self.span);
            let from_top = self.report.pins.folder().components().filter(|part| *part != Component::CurDir);
            let path = path.strip_prefix(from_top.collect::<PathBuf>()).unwrap_or(&path);
            *url = Path::new(if path.starts_with("..") { "" } else { "." }).join(path).display().to_string();
        }
        Ok(source)
    }

    fn file(&mut self, written: &Path, auth: Option<&Spanned<ImportAuth>>) -> Located {
        let text = written.to_string_lossy();
        let url = match self.origin() {
            _ if text.contains("://") => text.into_owned(),
            Some(origin) if written.has_root() => return Err(self.leaves(&text, origin)),
            Some(origin @ Opened { source: Source::Https(base), .. }) => {
                let url = base.join(&text).ok().filter(|url| url.origin() == base.origin());
                url.ok_or_else(|| self.leaves(&text, origin))?.into()
            }
            Some(origin) => {
                let importer = self.report.sources.path(self.span.file).strip_prefix(&origin.root).ok();
                let inside = importer.and_then(Path::parent).and_then(|folder| join_inside(folder, written));
                return inside
                    .map(|inside| origin.root.join(inside))
                    .ok_or_else(|| self.leaves(&text, origin));
            }
            None => {
                let warning = |auth: &Spanned<_>| {
                    Diagnostic::new(Code::NoEffect, auth.span, "a local file needs no `auth`")
                };
                auth.map(warning).into_iter().for_each(|warning| self.report.add(warning));
                return Ok(self.report.sources.resolve(written, self.span));
            }
        };
        if url.starts_with("oci://") {
            let error = self.error("this names an artifact, and a file is needed here");
            return Err(error.with_help("a Komposer lists artifacts under `imports.registry`"));
        }
        let source = Source::https(&url).map_err(|why| self.error(why))?;
        let name = source.name().to_owned();
        self.file_in(source, auth, &[&name])
    }

    /// The first of these files that an import has.
    fn file_in(&mut self, source: Source, auth: Option<&Spanned<ImportAuth>>, names: &[&str]) -> Located {
        let auth = match self.origin().cloned() {
            None => auth.map(|auth| auth.value.clone()),
            Some(origin) => {
                // Otherwise whoever publishes it could have any variable sent to any host.
                if let Some(auth) = auth {
                    let warning =
                        Diagnostic::new(Code::NoEffect, auth.span, "`auth` has no effect in an import");
                    self.report.add(
                        warning.with_help("an import has the `auth` of its importer, for the same host"),
                    );
                }
                origin.auth.filter(|_| origin.source.host() == source.host())
            }
        };
        let shown = source.to_string();
        let root = self.report.pins.open(source, auth, self.span, &mut self.report.sources)?;
        let found = names.iter().map(|name| root.join(name)).find(|path| self.exists(path));
        let found = found.ok_or_else(|| {
            let help = "a Komposer imports Katalogs, and an entry imports Motifs; the file must be at the top of the \
                        artifact, or of the `//FOLDER` in git";
            self.error(format!("{shown} has no {}", names[0])).with_help(help)
        })?;
        let lock = lock_path(&found);
        if lock != found && self.exists(&lock) {
            self.report.pins.read_published_lock(&lock, &mut self.report.sources)?;
        }
        Ok(found)
    }
}

//! The files that were read, and how a position in them is shown to a person.

use std::fmt;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use indexmap::{IndexMap, IndexSet};

use crate::model::ChartFiles;
use crate::{Diagnostic, Embedded, FileId, Severity, Span};

/// Longer lines are not quoted, so that a one-line file of megabytes stays cheap to report on.
const LONGEST_QUOTED_LINE: usize = 4096;

/// The files that were read. Cloning shares their text.
#[derive(Clone, Default)]
pub struct Sources {
    files: Vec<Arc<File>>,
    latest: IndexMap<PathBuf, FileId>,
    embedded: Embedded,
    /// The folders that were listed, and the files that were read without being parsed.
    watched: IndexSet<PathBuf>,
    charts: IndexMap<PathBuf, ChartFiles>,
    /// The name of each import, by its folder and where that goes if it is embedded beside its Katalog.
    imports: IndexMap<(PathBuf, PathBuf), String>,
}

struct File {
    path: PathBuf,
    text: String,
    line_starts: Vec<usize>,
}

/// A position for people; it prints as `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1.
    pub line: usize,
    /// The character in the line, from 1.
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path.display(), self.line, self.column)
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.paths()).finish()
    }
}

impl File {
    /// The index of the line that contains `offset`, and its byte range without the line break.
    fn line(&self, offset: usize) -> (usize, Range<usize>) {
        let index = self.line_starts.partition_point(|start| *start <= offset) - 1;
        let start = self.line_starts[index];
        let end = self.line_starts.get(index + 1).copied().unwrap_or(self.text.len());
        (index, start..start + self.text[start..end].trim_end_matches(['\r', '\n']).len())
    }

    fn range(&self, span: Span) -> Range<usize> {
        let start = self.text.floor_char_boundary(span.start as usize);
        start..self.text.floor_char_boundary(span.end as usize).max(start)
    }
}

impl Sources {
    /// An empty set, which reads `embedded` files in preference to those on disk.
    pub(crate) fn with(embedded: &Embedded) -> Self {
        Self { embedded: embedded.clone(), ..Self::default() }
    }

    pub(crate) fn embedded(&self) -> &Embedded {
        &self.embedded
    }

    /// Adds a file, so that spans can point into it.
    pub fn add(&mut self, path: impl Into<PathBuf>, text: impl Into<String>) -> FileId {
        let (path, text) = (path.into(), text.into());
        if let Some(&known) = self.latest.get(&path).filter(|known| self.text(**known) == text) {
            return known;
        }
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.files.push(Arc::new(File { path: path.clone(), text, line_starts }));
        let id = FileId(self.files.len() as u32);
        self.latest.insert(path, id);
        id
    }

    /// A path written at `span`, resolved against the folder of that file.
    pub(crate) fn resolve(&self, path: impl AsRef<Path>, span: Span) -> PathBuf {
        let joined = self.path(span.file).parent().unwrap_or(Path::new("")).join(path);
        let tidy: PathBuf = joined.components().filter(|part| *part != Component::CurDir).collect();
        if tidy.as_os_str().is_empty() { ".".into() } else { tidy }
    }

    /// A path that is the same however the file was reached.
    pub(crate) fn identity(&self, path: &Path) -> PathBuf {
        let embedded = self.embedded.find(path).map(|(path, _)| path.to_owned());
        embedded.or_else(|| path.canonicalize().ok()).unwrap_or_else(|| path.to_owned())
    }

    fn file(&self, id: FileId) -> Option<&File> {
        self.files.get((id.0 as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    /// Every file that was read or looked for, each once, in the order of reading.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.latest.keys().map(PathBuf::as_path)
    }

    /// The files and folders whose change can change what was loaded.
    pub fn paths_on_disk(&self) -> impl Iterator<Item = &Path> {
        self.paths().chain(self.watched.iter().map(PathBuf::as_path)).filter(|path| !self.embedded.has(path))
    }

    /// Adds a path to [`Self::paths_on_disk`].
    pub(crate) fn watch(&mut self, path: &Path) {
        self.watched.insert(path.to_owned());
    }

    pub(crate) fn add_chart(&mut self, path: &Path, files: &ChartFiles) {
        self.charts.insert(path.to_owned(), files.clone());
    }

    /// Each chart that was read, with its path.
    pub fn charts(&self) -> impl Iterator<Item = (&Path, &ChartFiles)> {
        self.charts.iter().map(|(path, files)| (path.as_path(), files))
    }

    pub(crate) fn add_import(&mut self, name: &impl ToString, root: &Path, embedded_at: PathBuf) {
        self.imports.insert((root.to_owned(), embedded_at), name.to_string());
    }

    /// The name of the import that a file belongs to. A local file has none.
    pub fn import_of(&self, file: &Path) -> Option<&str> {
        self.imports.iter().find(|((root, _), _)| file.starts_with(root)).map(|(_, name)| name.as_str())
    }

    /// Where a file of an import goes if it is embedded: once for each Katalog that imports it. There is no such
    /// place for a local file.
    pub fn embedded_paths(&self, file: &Path) -> Vec<PathBuf> {
        let moved = |(root, at): &(PathBuf, PathBuf)| Some(at.join(file.strip_prefix(root).ok()?));
        self.imports.keys().filter_map(moved).collect()
    }

    /// Each of [`Self::paths`] with its text.
    pub fn texts(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.latest.iter().map(|(path, file)| (path.as_path(), self.text(*file)))
    }

    /// The path of a file.
    pub fn path(&self, file: FileId) -> &Path {
        self.file(file).map_or(Path::new("<unknown>"), |file| &file.path)
    }

    /// The text of a file.
    pub fn text(&self, file: FileId) -> &str {
        self.file(file).map_or("", |file| &file.text)
    }

    /// The latest version of each file that was read.
    pub(crate) fn files(&self) -> impl Iterator<Item = FileId> {
        self.latest.values().copied()
    }

    /// The line on which `span` starts, unless it is too long to quote.
    pub fn line(&self, span: Span) -> Option<&str> {
        let file = self.file(span.file)?;
        let (_, line) = file.line(file.range(span).start);
        (line.len() <= LONGEST_QUOTED_LINE).then(|| &file.text[line])
    }

    /// Where `span` starts.
    pub fn location(&self, span: Span) -> Location {
        let (line, column) = self.file(span.file).map_or((0, 0), |file| {
            let start = file.range(span).start;
            let (index, line) = file.line(start);
            (index, file.text[line.start..start].chars().count())
        });
        Location { path: self.path(span.file).to_owned(), line: line + 1, column: column + 1 }
    }

    /// The position in the file of `range`, which is a part of `decoded`, the text of the scalar at `scalar`.
    ///
    /// It accounts for quotes, escapes and folded lines. Where that fails, it returns the whole scalar.
    pub fn narrow(&self, scalar: Span, decoded: &str, range: Range<usize>) -> Span {
        let narrowed = self.file(scalar.file).and_then(|file| {
            let written = file.range(scalar);
            let inside = crate::narrow::narrow(&file.text[written.clone()], decoded, range)?;
            Some(Span::new(scalar.file, written.start + inside.start, written.start + inside.end))
        });
        narrowed.unwrap_or(scalar)
    }

    /// A diagnostic as a person reads it: message, `file:line:column`, the source line and the fix.
    pub fn render(&self, diagnostic: &Diagnostic, color: bool) -> String {
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group =
            Group::with_title(level.primary_title(&diagnostic.message).id(diagnostic.code.name()));
        if let Some((span, file)) = diagnostic.span.and_then(|span| Some((span, self.file(span.file)?))) {
            let marked = file.range(span);
            let (index, line) = file.line(marked.start);
            let path = file.path.display().to_string();
            group = if line.is_empty() || line.len() > LONGEST_QUOTED_LINE {
                group.element(Origin::path(path).line(index + 1).char_column(self.location(span).column))
            } else {
                let marked = marked.start.min(line.end) - line.start..marked.end.min(line.end) - line.start;
                let snippet = Snippet::source(&file.text[line]).line_start(index + 1).path(path);
                group.element(snippet.annotation(AnnotationKind::Primary.span(marked)))
            };
            if let Some(name) = self.import_of(&file.path) {
                group = group.element(Level::NOTE.message(format!("this file is imported from {name}")));
            }
        }
        if let Some(help) = &diagnostic.help {
            group = group.element(Level::HELP.message(help));
        }
        if color { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

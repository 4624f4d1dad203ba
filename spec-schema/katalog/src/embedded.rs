//! Files that are compiled into a program.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// Texts by path, which are used in preference to files on disk. Cloning shares them.
#[derive(Clone, Default)]
pub struct Embedded(BTreeMap<PathBuf, Arc<str>>);

impl Embedded {
    /// Adds a file, in place of any other with that path.
    pub fn add(&mut self, path: &Path, text: String) {
        self.0.insert(plain(path), text.into());
    }

    /// The normalized path of a file, and its text.
    pub fn find(&self, path: &Path) -> Option<(&Path, &str)> {
        self.0.get_key_value(&plain(path)).map(|(path, text)| (path.as_path(), &**text))
    }

    /// The names in a folder, each with whether it is a folder itself.
    pub(crate) fn names_in(&self, folder: &Path) -> BTreeMap<String, bool> {
        let folder = plain(folder);
        let inside = self.0.keys().filter_map(|path| path.strip_prefix(&folder).ok());
        let first = |path: &Path| Some((path.iter().next()?.to_str()?.to_owned(), path.iter().count() > 1));
        inside.filter_map(first).collect()
    }

    /// Whether there is such a file.
    pub fn has(&self, path: &Path) -> bool {
        self.find(path).is_some()
    }
}

/// Removes `.` and `..` from a path. That is safe here, because embedded files have no symbolic links.
fn plain(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.into_iter().collect()
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

//! Notices that files have changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A file counts as completely written once it has stayed the same for this long.
const SETTLING: Duration = Duration::from_millis(150);

/// The contents of some files and folders, with `None` for one that cannot be read. They are polled, because change
/// notifications fail for a mounted ConfigMap, for editors that replace the file, and for shared folders.
#[derive(Default, PartialEq)]
pub struct Snapshot(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Snapshot {
    pub fn include<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        for path in paths {
            self.0.entry(path.to_owned()).or_insert_with(|| contents(path));
        }
    }

    /// Waits until a file has changed and is no longer being written, and names it.
    pub async fn changed(&mut self, poll: Duration) -> PathBuf {
        let mut last = None;
        loop {
            tokio::time::sleep(if last.is_some() { SETTLING } else { poll }).await;
            let mut now = Self::default();
            now.include(self.0.keys().map(PathBuf::as_path));
            let differing = now.0.iter().find(|(path, contents)| self.0[*path] != **contents);
            match differing.map(|(path, _)| path.clone()) {
                Some(path) if last.as_ref() == Some(&now) => {
                    *self = now;
                    return path;
                }
                differing => last = differing.map(|_| now),
            }
        }
    }
}

/// The contents of a folder are its names, without the hidden ones and the backups that editors make.
fn contents(path: &Path) -> Option<Vec<u8>> {
    // Only a regular file can be read twice.
    if path.is_file() {
        return std::fs::read(path).ok();
    }
    let names = path.read_dir().ok()?.flatten().map(|entry| entry.file_name().into_encoded_bytes());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with(b".") && !name.ends_with(b"~")).collect();
    names.sort();
    Some(names.join(&b'/'))
}

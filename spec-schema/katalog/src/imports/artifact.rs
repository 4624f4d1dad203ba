//! The files of one import, in memory. No path in it leads out of it, and its size is bounded.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::diagnostic::excerpt;
use crate::limits::Budget;
use crate::yaml;

/// Putting links in order takes cubic time at worst.
const MAX_LINKS: usize = 256;

/// The contents of files, by their paths with `/` between the names.
#[derive(Default)]
pub struct Artifact {
    files: BTreeMap<String, Vec<u8>>,
    budget: Budget,
}

impl Artifact {
    /// What is said of an artifact that is too large.
    pub const TOO_LARGE: &str = "it goes past the size limit of 8 MiB";

    /// Reads a folder of the cache.
    pub fn read(root: &Path) -> Result<Self, String> {
        let (mut artifact, mut open) = (Self::default(), vec![PathBuf::new()]);
        while let Some(folder) = open.pop() {
            for entry in root.join(&folder).read_dir().map_err(|why| why.to_string())? {
                let (name, kind) = entry
                    .and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))
                    .map_err(|why| why.to_string())?;
                let path = folder.join(name);
                if kind.is_dir() {
                    open.push(path);
                } else if kind.is_file() {
                    artifact.add(&path, yaml::bytes(&root.join(&path)).map_err(|why| why.to_string())?)?;
                } else {
                    return Err(format!("`{}` is not a plain file", path.display()));
                }
            }
        }
        Ok(artifact)
    }

    /// Adds a file.
    pub fn add(&mut self, path: &Path, bytes: Vec<u8>) -> Result<(), String> {
        let refuse = |why: &str| format!("the path `{}` {why}", excerpt(&path.to_string_lossy()));
        let inside = join_inside(Path::new(""), path).ok_or_else(|| refuse("leaves the artifact"))?;
        // Git would run what is in a `.git`, once the files are copied into a working tree.
        let is_plain = |name: &str| {
            !name.eq_ignore_ascii_case(".git")
                && !name.contains(|letter: char| letter.is_control() || letter == '\\')
        };
        let name = inside.to_str().filter(|name| !name.is_empty() && name.split('/').all(is_plain));
        let name = name.ok_or_else(|| refuse("is not allowed in an artifact"))?;
        if !self.budget.read(bytes.len()) {
            return Err(format!("with `{}`, {}", excerpt(name), Self::TOO_LARGE));
        }
        match self.files.insert(name.to_owned(), bytes) {
            Some(_) => Err(refuse("is in the artifact twice")),
            None => Ok(()),
        }
    }

    /// Adds a copy of what each symbolic link leads to. A link is its path and its target, in any order.
    pub fn add_links(&mut self, links: &[(PathBuf, PathBuf)]) -> Result<(), String> {
        let refuse =
            |path: &Path, why: &str| format!("the link `{}` {why}", excerpt(&path.to_string_lossy()));
        if let Some((path, _)) = links.get(MAX_LINKS) {
            return Err(refuse(path, &format!("goes past the limit of {MAX_LINKS} links")));
        }
        let mut open = Vec::new();
        for (path, target) in links {
            let inside =
                join_inside(Path::new(""), path).zip(join_inside(path.parent().unwrap_or(path), target));
            open.push(inside.ok_or_else(|| refuse(path, "leaves the artifact"))?);
        }
        while let Some((first, _)) = open.first() {
            let is_whole = |target: &Path| {
                !open.iter().any(|(path, _)| path.starts_with(target) || target.starts_with(path))
            };
            let next = open.iter().position(|(_, target)| is_whole(target));
            let next = next.ok_or_else(|| refuse(first, "leads in a circle"))?;
            let (path, target) = open.remove(next);
            if !self.copy(&target, &path)? {
                return Err(refuse(&path, "leads to no file"));
            }
        }
        Ok(())
    }

    /// Copies a file or a folder, and returns whether it exists.
    fn copy(&mut self, from: &Path, to: &Path) -> Result<bool, String> {
        let below = |(name, bytes): (&String, &Vec<u8>)| {
            Some((to.join(Path::new(name).strip_prefix(from).ok()?), bytes.clone()))
        };
        let copies: Vec<_> = self.files.iter().filter_map(below).collect();
        let exists = !copies.is_empty();
        copies.into_iter().try_for_each(|(path, bytes)| self.add(&path, bytes)).map(|()| exists)
    }

    /// Each path with its contents, sorted.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }

    /// A digest of the paths and contents. Unlike that of a manifest or a commit, it can be checked offline.
    pub fn digest(&self) -> String {
        let lines = self.files().map(|(path, bytes)| format!("{}  {path}\n", sha256(bytes)));
        sha256(lines.collect::<String>().as_bytes())
    }
}

/// A digest as OCI writes it.
pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// Joins a path to a folder of an artifact, without `.` and `..`. None if any step of it is outside the artifact.
pub fn join_inside(folder: &Path, path: &Path) -> Option<PathBuf> {
    let mut joined = PathBuf::new();
    for part in folder.components().chain(path.components()) {
        match part {
            Component::Normal(name) => joined.push(name),
            Component::CurDir => {}
            Component::ParentDir if joined.pop() => {}
            _ => return None,
        }
    }
    Some(joined)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::MAX_BYTES;

    #[test]
    fn a_file_that_is_outside_repeated_or_too_large_is_refused_by_name() {
        for (path, size, why) in [
            ("../a", 1, "`../a` leaves the artifact"),
            ("/etc/a", 1, "`/etc/a` leaves the artifact"),
            ("b/../../b/a", 1, "leaves the artifact"),
            (".GIT/config", 1, "is not allowed"),
            ("..\\a", 1, "is not allowed"),
            (".", 1, "is not allowed"),
            ("./first", 1, "`./first` is in the artifact twice"),
            ("large", MAX_BYTES, "with `large`, it goes past the size limit"),
        ] {
            let mut artifact = Artifact::default();
            artifact.add(Path::new("first"), Vec::new()).unwrap();
            let error = artifact.add(Path::new(path), vec![0; size]).unwrap_err();
            assert!(error.contains(why), "{path}: {error}");
        }
    }

    fn with_links(links: &[(&str, &str)]) -> Result<String, String> {
        let mut artifact = Artifact::default();
        artifact.add(Path::new("base/a"), b"a".to_vec())?;
        artifact
            .add_links(&Vec::from_iter(links.iter().map(|(path, target)| (path.into(), target.into()))))?;
        Ok(Vec::from_iter(artifact.files().map(|(path, _)| path)).join(" "))
    }

    #[test]
    fn links_become_copies_in_any_order() {
        let mut links = [("file", "x/folder/b"), ("./x/folder", "../base"), ("base/b", "a")];
        for _ in 0..links.len() {
            links.rotate_left(1);
            assert_eq!(with_links(&links).unwrap(), "base/a base/b file x/folder/a x/folder/b");
        }
    }

    #[test]
    fn a_link_that_leaves_or_ends_nowhere_is_refused_by_name() {
        for (links, why) in [
            (&[("l", "../base")][..], "leaves the artifact"),
            (&[("l", "bas")], "leads to no file"),
            (&[("l", "m"), ("m", "l")], "leads in a circle"),
            (&[("l", ".")], "leads in a circle"),
            (&[("l", "base"); MAX_LINKS + 1], "goes past the limit of 256 links"),
        ] {
            assert_eq!(with_links(links), Err(format!("the link `l` {why}")));
        }
    }
}

//! The lock file, which pins each import of a Katalog to one version.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Artifact, Source, diagnostic, sha256};
use crate::{Diagnostic, Node, Sources, read_documents};

const VERSION: u32 = 1;

/// The lock file of a Katalog or Komposer: `katalog.lock` for `katalog.yaml`.
pub fn lock_path(katalog: &Path) -> PathBuf {
    katalog.with_extension("lock")
}

/// The contents of a lock file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lock {
    /// The environment variables that imports are named by. These values are used where a variable is not set.
    pub variables: BTreeMap<String, String>,
    /// By the text of each [`Source`]. One that a publisher has pinned is followed by `for` and the publisher.
    pub imports: BTreeMap<String, Pin>,
}

/// One version of an import.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The digest of the OCI manifest or of the file, or the git commit.
    pub digest: String,
    /// The [digest of its files](super::Artifact::digest).
    pub files: String,
}

impl Pin {
    /// Fails unless a folder has exactly the pinned files. The error says what is wrong with it.
    pub fn check(&self, folder: &Path) -> Result<(), String> {
        match Artifact::read(folder) {
            Ok(artifact) if artifact.digest() == self.files => Ok(()),
            Ok(_) => Err("has changed under its pin".into()),
            Err(why) => Err(format!("cannot be used: {why}")),
        }
    }

    /// The name of the folder that has this version. It covers the whole pin, so an edited one finds nothing.
    pub fn folder_name(&self, source: &Source) -> String {
        let hash = sha256(format!("{source} {} {}", self.digest, self.files).as_bytes());
        let name = source.name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        format!("{name:.40}-{}", &hash[hash.len() - 16..])
    }
}

impl Lock {
    /// Reads a lock file.
    pub fn read(path: &Path, sources: &mut Sources) -> Result<Self, Diagnostic> {
        let documents = read_documents(path, None, sources).map_err(|mut errors| errors.remove(0))?;
        Self::parse(&documents).map_err(|why| {
            diagnostic(None, &format!("`{}` cannot be read as a lock file: {why}", path.display()))
        })
    }

    fn parse(documents: &[Node]) -> Result<Self, String> {
        let [document] = documents else { return Err("it must have exactly one document".into()) };
        let mut value = document.to_json();
        match value.as_object_mut().and_then(|keys| keys.remove("version")) {
            Some(version) if version == VERSION => {}
            Some(Value::Number(version)) => {
                return Err(format!(
                    "it has version {version}, and this program reads {VERSION}\nhelp: upgrade Orkestra"
                ));
            }
            _ => return Err("it has no `version` that is a number".into()),
        }
        for (name, pin) in value["imports"].as_object().into_iter().flatten() {
            Pin::deserialize(pin).map_err(|why| format!("the pin of {name}: {why}"))?;
        }
        let lock = Self::deserialize(value).map_err(|why| why.to_string())?;
        // A digest becomes an argument of git, and a part of a URL.
        let is_digest = |text: &str| {
            let hex = text.strip_prefix("sha256:").unwrap_or(text);
            [40, 64].contains(&hex.len()) && hex.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        match lock.imports.iter().find(|(_, pin)| !is_digest(&pin.digest) || !is_digest(&pin.files)) {
            Some((name, _)) => Err(format!("the pin of {name} is not a digest")),
            None => Ok(lock),
        }
    }

    /// Whether it has all that `other` has.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.variables.iter().all(|(name, value)| self.variables.get(name) == Some(value))
            && other.imports.iter().all(|(name, pin)| self.imports.get(name) == Some(pin))
    }

    /// Adds all that `other` has.
    pub(crate) fn extend(&mut self, other: Self) {
        self.variables.extend(other.variables);
        self.imports.extend(other.imports);
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| Value::from(text);
        writeln!(
            f,
            "# Written by orkestra. Commit this file; `orkestra update` changes it.\nversion: {VERSION}"
        )?;
        if !self.variables.is_empty() {
            writeln!(f, "variables:")?;
        }
        for (name, value) in &self.variables {
            writeln!(f, "  {}: {}", quoted(name), quoted(value))?;
        }
        writeln!(f, "imports:{}", if self.imports.is_empty() { " {}" } else { "" })?;
        for (name, Pin { digest, files }) in &self.imports {
            writeln!(f, "  {}:\n    digest: {}\n    files: {}", quoted(name), quoted(digest), quoted(files))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_documents;

    fn parse(text: &str) -> Result<Lock, String> {
        Lock::parse(&parse_documents("lock", text, &mut Sources::default()).unwrap())
    }

    #[test]
    fn a_lock_reads_as_it_was_written() {
        let mut lock = Lock::default();
        assert_eq!(parse(&lock.to_string()), Ok(lock.clone()));
        lock.variables.insert("A".into(), "b: #c".into());
        lock.imports.insert("git+a@b".into(), Pin { digest: "1".repeat(40), files: sha256(b"") });
        assert_eq!(parse(&lock.to_string()), Ok(lock));
    }

    #[test]
    fn another_version_an_unknown_key_and_an_option_for_git_are_refused() {
        for (text, why) in [
            ("version: 2", "version 2"),
            ("{version: 1, imports: {a: {digest: b}}}", "the pin of a: missing field `files`"),
            ("imports: {}", "no `version`"),
            ("{version: 1, pins: {}}", "unknown field `pins`"),
            (
                "{version: 1, imports: {a: {digest: --upload-pack=x, files: b}}}",
                "the pin of a is not a digest",
            ),
        ] {
            assert!(parse(text).unwrap_err().contains(why), "{text}");
        }
    }
}

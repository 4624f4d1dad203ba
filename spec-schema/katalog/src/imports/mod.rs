//! Files that come from a registry, a git repository or a URL: how they are named, pinned and found on disk.
//!
//! Nothing here uses the network. The program supplies a [`Fetcher`] for that.

mod artifact;
mod lock;
mod pins;
mod source;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use artifact::{Artifact, join_inside, sha256};
pub use lock::{Lock, Pin, lock_path};
pub(crate) use pins::{Opened, Pins};
pub(crate) use source::is_short_name;
pub use source::{Role, Source, is_loopback};

use crate::model::ImportAuth;
use crate::{Code, Diagnostic, Span};

/// The folder beside a lock file in which `generate` puts the imports. It has only a part of each, so it cannot
/// be checked against the pins.
pub const EMBEDDED_FOLDER: &str = ".imports";

/// How far loading goes to find an import.
#[derive(Clone, Debug, Default)]
pub enum Imports {
    /// Only to [`EMBEDDED_FOLDER`], as in a Pod. The environment is not read.
    #[default]
    Embedded,
    /// Also to the cache.
    Cached,
    /// What is not there or not pinned is fetched.
    Fetched(Arc<dyn Fetcher>),
}

/// An import to fetch.
pub struct Wanted<'a> {
    /// Where it is.
    pub source: &'a Source,
    /// The version that it must have, if it is pinned.
    pub pin: Option<&'a Pin>,
    /// The variables that hold its credentials.
    pub auth: Option<&'a ImportAuth>,
    /// Where the relative path of a git repository starts.
    pub folder: &'a Path,
}

/// Fills the cache, and writes lock files.
pub trait Fetcher: Debug + Send + Sync {
    /// Puts an import into the cache, and returns its pin. An error may end in a line that starts with `help: `.
    fn fetch(&self, wanted: &Wanted<'_>) -> Result<Pin, String>;

    /// Whether the lock file must say exactly what is loaded. Then unused pins are dropped, and
    /// [`EMBEDDED_FOLDER`] is not used.
    fn is_strict(&self) -> bool;

    /// Whether to resolve an import again although it is pinned.
    fn updates(&self, source: &Source) -> bool;

    /// Stores a lock that has changed.
    fn save(&self, path: &Path, before: &Lock, after: &Lock) -> Result<(), String>;
}

/// The folder that has a folder for each version of an import.
pub fn cache_folder() -> Result<PathBuf, String> {
    let folder = |name| std::path::absolute(std::env::var_os(name)?).ok();
    folder("ORKESTRA_CACHE_DIR")
        .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("orkestra")))
        .or_else(|| Some(folder("HOME")?.join(".cache/orkestra")))
        .map(|cache| cache.join("imports"))
        .ok_or_else(|| "there is no folder for the cache; set ORKESTRA_CACHE_DIR".into())
}

/// A problem may end in a line that starts with `help: `.
fn diagnostic(span: Option<Span>, problem: &str) -> Diagnostic {
    match problem.split_once("\nhelp: ") {
        Some((why, help)) => Diagnostic::new(Code::Import, span, why).with_help(help),
        None => Diagnostic::new(Code::Import, span, problem),
    }
}

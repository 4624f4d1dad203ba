//! Fetches an import by its protocol, holds it to its pin, and writes lock files.

use std::path::Path;

use orkestra_katalog::imports::{Fetcher, Lock, Pin, Source, Wanted};

use super::oci::Repository;
use super::transfer::{DEADLINE, FetchError, Fetched};
use super::{cache, git, https};
use crate::block_on::block_on;
use crate::terminal;

/// The program's [`Fetcher`].
#[derive(Debug, Default)]
pub struct Downloader {
    /// Whether a lock file must stay as it is.
    pub is_locked: bool,
    /// Whether the command is about the lock file, or hands it on.
    pub is_about_lock: bool,
    /// For `orkestra update`: the imports to resolve again, by parts of their names. An empty list means all.
    pub updates: Option<Vec<String>>,
}

/// Fetches an import, and puts it into the cache.
pub fn download(wanted: &Wanted<'_>) -> Result<(Pin, Fetched), FetchError> {
    let fetch = async || match wanted.source {
        Source::Https(url) => https::fetch(url, wanted).await,
        Source::Git { url, folder, version } => git::fetch(url, folder, version, wanted),
        Source::Oci { registry, repository, version } => {
            let repository = Repository::open(registry, repository, version, wanted.auth).await?;
            repository.pull(wanted.pin.map(|pin| pin.digest.as_str())).await
        }
    };
    let late =
        |_| FetchError::Unreachable(format!("it has not arrived within {} seconds", DEADLINE.as_secs()));
    let fetch = async || tokio::time::timeout(DEADLINE, fetch()).await.map_err(late)?;
    // Loading is not asynchronous, but its caller may be, and a runtime cannot start inside another.
    let fetched = std::thread::scope(|scope| scope.spawn(|| block_on(async { Ok(fetch().await) })).join());
    let fetched = fetched.unwrap_or_else(|panic| std::panic::resume_unwind(panic))??;
    let pin = Pin { digest: fetched.digest.clone(), files: fetched.artifact.digest() };
    if let Some(change) = wanted.pin.and_then(|pinned| difference(pinned, &pin)) {
        let help = "if you trust the change, `orkestra update` pins it";
        return Err(format!("it has changed under its pin, {change}\nhelp: {help}").into());
    }
    cache::store(wanted.source, &pin, &fetched.artifact)?;
    // A relative path means another repository in each project.
    if wanted.pin.is_none() && !wanted.source.is_on_disk() {
        cache::note_resolved(wanted.source, &pin)?;
    }
    Ok((pin, fetched))
}

impl Fetcher for Downloader {
    fn fetch(&self, wanted: &Wanted<'_>) -> Result<Pin, String> {
        match download(wanted) {
            Ok((pin, _)) => Ok(pin),
            Err(FetchError::Unreachable(why)) if wanted.pin.is_none() && self.updates.is_none() => {
                let pin = cache::last_resolved(wanted.source).ok_or_else(|| why.clone())?;
                let why = why.lines().next().unwrap_or_default();
                terminal::complain(&format!(
                    "note: {} is taken from the cache, because: {why}",
                    wanted.source
                ));
                Ok(pin)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn is_strict(&self) -> bool {
        self.is_locked || self.is_about_lock
    }

    fn updates(&self, source: &Source) -> bool {
        let name = source.to_string();
        self.updates
            .as_ref()
            .is_some_and(|parts| parts.is_empty() || parts.iter().any(|part| name.contains(part)))
    }

    fn save(&self, path: &Path, before: &Lock, after: &Lock) -> Result<(), String> {
        let changes = changes(before, after);
        if self.is_locked {
            return Err(format!(
                "{} would change, and --locked forbids that: {}\nhelp: `orkestra pull -f` brings it up to date",
                path.display(),
                changes.join("; ")
            ));
        }
        cache::replace_file(path, &after.to_string())?;
        changes.iter().for_each(|change| terminal::complain(&format!("{}: {change}", path.display())));
        Ok(())
    }
}

fn difference(old: &Pin, new: &Pin) -> Option<String> {
    let (from, to) =
        [(&old.digest, &new.digest), (&old.files, &new.files)].into_iter().find(|(a, b)| a != b)?;
    Some(format!("from {from} to {to}"))
}

fn changes(before: &Lock, after: &Lock) -> Vec<String> {
    let variables = after.variables.iter().filter(|(name, value)| before.variables.get(*name) != Some(value));
    let removed = before.imports.keys().filter(|name| !after.imports.contains_key(*name));
    let pinned = after.imports.iter().filter_map(|(name, pin)| match before.imports.get(name) {
        None => Some(format!("pin {name} to {}", pin.digest)),
        Some(old) => difference(old, pin).map(|change| format!("move {name} {change}")),
    });
    (variables.map(|(name, value)| format!("set {name} to {value}")))
        .chain(removed.map(|name| format!("drop {name}")))
        .chain(pinned)
        .collect()
}

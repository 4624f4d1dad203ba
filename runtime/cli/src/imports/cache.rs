//! Writes imports to the cache. A version appears there whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orkestra_katalog::Sources;
use orkestra_katalog::imports::{Artifact, Lock, Pin, Source, cache_folder, sha256};

/// Stores a version of an import.
pub fn store(source: &Source, pin: &Pin, artifact: &Artifact) -> Result<(), String> {
    let cache = cache_folder()?;
    let folder = cache.join(pin.folder_name(source));
    let store = || {
        fs::create_dir_all(&cache)?;
        let staging = tempfile::tempdir_in(&cache)?;
        let prepared = staging.path().join("new");
        write_files(artifact, &prepared)?;
        if folder.exists() && pin.check(&folder).is_err() {
            fs::rename(&folder, staging.path().join("damaged"))?;
        }
        // Another process may have stored it meanwhile.
        fs::rename(prepared, &folder).or_else(|why| pin.check(&folder).or(Err(why)))
    };
    store().map_err(|why| {
        format!("cannot write {}: {why}\nhelp: ORKESTRA_CACHE_DIR names another cache", folder.display())
    })
}

/// Notes what a tag, a branch or a URL led to, for [`last_resolved`].
pub fn note_resolved(source: &Source, pin: &Pin) -> Result<(), String> {
    let lock = Lock { imports: [(source.to_string(), pin.clone())].into(), ..Lock::default() };
    replace_file(&resolved_path(source)?, &lock.to_string())
}

/// The version that an import had when it was last resolved, if that is in the cache.
pub fn last_resolved(source: &Source) -> Option<Pin> {
    let mut lock = Lock::read(&resolved_path(source).ok()?, &mut Sources::default()).ok()?;
    let pin = lock.imports.remove(&source.to_string())?;
    pin.check(&cache_folder().ok()?.join(pin.folder_name(source))).is_ok().then_some(pin)
}

fn resolved_path(source: &Source) -> Result<PathBuf, String> {
    Ok(cache_folder()?.join(sha256(source.to_string().as_bytes()).replace(':', "-") + ".lock"))
}

pub fn write_files(artifact: &Artifact, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (path, bytes) in artifact.files() {
        let path = folder.join(path);
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        fs::File::create_new(path)?.write_all(bytes)?;
    }
    Ok(())
}

/// Writes a file so that no reader sees a part of it.
pub fn replace_file(path: &Path, text: &str) -> Result<(), String> {
    let replace = || {
        // Through a link, so that it stays one.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.with_file_name("");
        let mut file =
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|why: io::Error| format!("cannot write {}: {}", path.display(), why.kind()))
}

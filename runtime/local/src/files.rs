//! File locks and private files.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::Error;

/// Locks the file at `path`, making it if need be, unless someone else holds it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().create(true).append(true).open(path)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(cause)) => return Err(cause),
    }
    // The last holder may have removed the file between our open and our lock.
    let locked = file.metadata()?.ino();
    Ok(fs::metadata(path).is_ok_and(|current| current.ino() == locked).then_some(file))
}

/// Puts a file that only this user can read at `path`, whole or not at all.
pub fn write_private(path: &Path, text: &str) -> Result<(), Error> {
    let write = || {
        let path = std::path::absolute(path)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(text.as_bytes())?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(Error::at("write", path))
}

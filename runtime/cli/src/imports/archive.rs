//! Reads a tar archive into an artifact.

use std::io::{self, Read};
use std::path::PathBuf;

use orkestra_katalog::imports::Artifact;
use orkestra_katalog::limits::MAX_BYTES;
use tar::EntryType;

/// Folders and headers are not counted as files are, so the stream has a limit of its own.
const MAX_STREAM_BYTES: u64 = 4 * MAX_BYTES as u64;

/// Each with its path and its target.
pub type Links = Vec<(PathBuf, PathBuf)>;

/// Adds the files, and returns the links, which may lead to what another archive has.
pub fn unpack(archive: impl Read, into: &mut Artifact) -> Result<Links, String> {
    let mut archive = tar::Archive::new(archive.take(MAX_STREAM_BYTES));
    let unpacked = add_entries(&mut archive, into);
    if archive.into_inner().limit() == 0 { Err(Artifact::TOO_LARGE.into()) } else { unpacked }
}

fn add_entries(archive: &mut tar::Archive<impl Read>, into: &mut Artifact) -> Result<Links, String> {
    let broken = |why: io::Error| format!("its archive cannot be read: {why}");
    let mut links = Vec::new();
    for entry in archive.entries().map_err(broken)? {
        let mut entry = entry.map_err(broken)?;
        let path = entry.path().map_err(broken)?.into_owned();
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Symlink => {
                links.push((path, entry.link_name().map_err(broken)?.unwrap_or_default().into_owned()))
            }
            EntryType::Regular => {
                let mut bytes = Vec::new();
                entry.by_ref().take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(broken)?;
                into.add(&path, bytes)?;
            }
            _ => return Err(format!("`{}` is not a plain file", path.display())),
        }
    }
    Ok(links)
}

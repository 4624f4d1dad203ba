//! Sets `cfg(corpus)` if the corpus is beside the repository, so that the tests which read it are reported
//! as ignored where it is not.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

fn main() -> io::Result<()> {
    let [package, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"]
        .map(|name| PathBuf::from(env::var_os(name).expect("cargo sets the variable")));
    let corpus = package.join("../../shared/corpus");
    println!("cargo::rustc-env=CORPUS={}", corpus.display());
    println!("cargo::rustc-check-cfg=cfg(corpus)");
    let watched = if corpus.is_dir() {
        println!("cargo::rustc-cfg=corpus");
        corpus
    } else {
        folder_that_changes_with(&corpus, &out)?
    };
    println!("cargo::rerun-if-changed={}", watched.display());
    Ok(())
}

/// Makes a folder in `out` that cargo sees as changed once the folder `absent` exists.
///
/// Cargo cannot watch `absent` itself, since a missing path makes it rebuild every time. In a watched folder,
/// though, it follows links and skips broken ones. So the folder has one link, which leads through `absent`
/// and back to a file that is dated in the future. That works even if `absent` arrives with old dates.
fn folder_that_changes_with(absent: &Path, out: &Path) -> io::Result<PathBuf> {
    const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);
    let (folder, future) = (out.join("watched"), out.join("future"));
    File::create(&future)?.set_modified(SystemTime::now() + CENTURY)?;
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    // The root is its own parent, so too many steps up do no harm.
    let root = absent.join("../".repeat(64));
    std::os::unix::fs::symlink(root.join(future.strip_prefix("/").unwrap_or(&future)), folder.join("link"))?;
    // Cargo would take a folder that is newer than the start of this build as changed already.
    File::open(&folder)?.set_modified(SystemTime::UNIX_EPOCH)?;
    Ok(folder)
}

//! The folder that keeps installed programs between runs. An entry appears whole or not at all.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tracing::info;

use crate::Error;
use crate::files::try_lock;
use crate::supervisor::Supervisor;

/// Our cache folder, which need not exist yet.
pub struct Cache(PathBuf);

impl Cache {
    /// The cache at `root`.
    pub fn new(root: PathBuf) -> Self {
        Self(root)
    }

    /// The folder that contains the programs of `entry`.
    pub fn bin(&self, entry: &str) -> PathBuf {
        self.entry(entry).join("bin")
    }

    /// Waits for the lock on installing, which is released when the returned file is dropped.
    pub async fn lock(&self) -> Result<File, Error> {
        fs::create_dir_all(&self.0).map_err(Error::doing(format!(
            "make the cache folder {} (ORKESTRA_CACHE_DIR names another)",
            self.0.display()
        )))?;
        let path = self.0.join("install.lock");
        let mut logged = false;
        loop {
            if let Some(lock) = try_lock(&path).map_err(Error::at("lock", &path))? {
                return Ok(lock);
            }
            if !std::mem::replace(&mut logged, true) {
                info!("Waiting for another run to install the control plane's programs");
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// A temporary folder to prepare an entry, on the cache's own file system, that cleans up after itself.
    pub fn staging(&self) -> Result<Supervisor, Error> {
        Supervisor::new(&self.0, None)
    }

    /// Makes the folder `prepared` the cache's `entry`, in place of a damaged one.
    pub fn publish(&self, prepared: &Path, entry: &str) -> Result<(), Error> {
        let target = self.entry(entry);
        if target.exists() {
            fs::remove_dir_all(&target).map_err(Error::at("remove", &target))?;
        }
        fs::rename(prepared, &target).map_err(Error::at("fill", &target))
    }

    fn entry(&self, entry: &str) -> PathBuf {
        self.0.join(format!("{entry}-{OS}-{ARCH}"))
    }
}

//! Finds the control plane's programs, and installs them if this machine has none.

mod cache;
mod conda;
mod download;
mod envtest;
mod executables;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use tracing::info;

use self::cache::Cache;
pub use self::download::with_causes;
pub use self::executables::{API_SERVER, CONTROLLER_MANAGER, ETCD};
use self::executables::{KUBECTL, executable};
use crate::Error;

/// Where the programs came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The folder that `KUBEBUILDER_ASSETS` names.
    Assets(PathBuf),
    /// The folders on `PATH`.
    Path,
    /// A folder of our cache, filled by an earlier run.
    Cache(PathBuf),
    /// conda-forge, just now, through the named installer.
    Conda(&'static str),
    /// The official envtest release, just now.
    Envtest,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Assets(folder) => write!(f, "KUBEBUILDER_ASSETS ({})", folder.display()),
            Self::Path => f.write_str("PATH"),
            Self::Cache(folder) => write!(f, "the cache ({})", folder.display()),
            Self::Conda(installer) => write!(f, "conda-forge (through {installer})"),
            Self::Envtest => write!(f, "the envtest release {}", envtest::VERSION),
        }
    }
}

/// The programs to run, by absolute path.
#[derive(Debug)]
pub struct Programs {
    pub source: Source,
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: Option<PathBuf>,
    /// Just `kubectl` if one is on `PATH`.
    pub kubectl: PathBuf,
}

/// Finds or installs the programs as this process's environment directs.
pub async fn find() -> Result<Programs, Error> {
    Locator::from_variables(|name| env::var_os(name)).find().await
}

/// Searches the sources of the programs, in order.
struct Locator {
    assets: Option<PathBuf>,
    path: Vec<PathBuf>,
    cache: Option<Cache>,
    envtest_index: String,
}

impl Locator {
    fn from_variables(get: impl Fn(&str) -> Option<OsString>) -> Self {
        // The programs run in another folder, and `absolute` also refuses an empty value.
        let folder = |name| std::path::absolute(get(name)?).ok();
        let cache = folder("ORKESTRA_CACHE_DIR")
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("orkestra")))
            .or_else(|| Some(folder("HOME")?.join(".cache/orkestra")));
        Self {
            assets: folder("KUBEBUILDER_ASSETS"),
            path: env::split_paths(&get("PATH").unwrap_or_default())
                .filter_map(|folder| std::path::absolute(folder).ok())
                .collect(),
            cache: cache.map(Cache::new),
            envtest_index: envtest::INDEX.to_owned(),
        }
    }

    async fn find(&self) -> Result<Programs, Error> {
        if let Some(folder) = &self.assets {
            return self.programs_in(&[folder], Source::Assets(folder.clone())).map_err(|missing| {
                Error::IncompleteAssets { folder: folder.clone(), missing: missing.to_owned() }
            });
        }
        if let Ok(programs) = self.programs_in(&self.path, Source::Path) {
            return Ok(programs);
        }
        let cache = self.cache.as_ref().ok_or(Error::NoCache)?;
        if let Some(programs) = self.cached(cache) {
            return Ok(programs);
        }
        let _lock = cache.lock().await?;
        // Whoever held the lock before us was installing the same programs.
        match self.cached(cache) {
            Some(programs) => Ok(programs),
            None => self.install(cache).await,
        }
    }

    fn cached(&self, cache: &Cache) -> Option<Programs> {
        [conda::ENTRY, envtest::ENTRY].into_iter().find_map(|entry| {
            let folder = cache.bin(entry);
            self.programs_in(&[&folder], Source::Cache(folder.clone())).ok()
        })
    }

    async fn install(&self, cache: &Cache) -> Result<Programs, Error> {
        let installed = |entry, source| {
            self.programs_in(&[cache.bin(entry)], source)
                .map_err(|missing| Error::Install(format!("what was installed has no {missing}")))
        };
        let from_conda = conda::install(&self.path, cache).await;
        let conda = match from_conda.and_then(|name| installed(conda::ENTRY, Source::Conda(name))) {
            Ok(programs) => return Ok(programs),
            Err(cause) => cause.to_string(),
        };
        info!("Not using conda-forge: {conda}");
        envtest::install(&self.envtest_index, cache)
            .await
            .and_then(|()| installed(envtest::ENTRY, Source::Envtest))
            .map_err(|cause| Error::Unavailable { conda, envtest: cause.to_string() })
    }

    /// The programs in `folders`, or the name of the first that is missing.
    fn programs_in(&self, folders: &[impl AsRef<Path>], source: Source) -> Result<Programs, &'static str> {
        let need = |name| executable(folders, name).ok_or(name);
        Ok(Programs {
            source,
            etcd: need(ETCD)?,
            api_server: need(API_SERVER)?,
            controller_manager: executable(folders, CONTROLLER_MANAGER),
            kubectl: match executable(&self.path, KUBECTL) {
                Some(_) => KUBECTL.into(),
                None => need(KUBECTL)?,
            },
        })
    }
}

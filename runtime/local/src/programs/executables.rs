//! The names of the programs, and the search for one in a list of folders.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub const ETCD: &str = "etcd";
pub const API_SERVER: &str = "kube-apiserver";
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";
pub const KUBECTL: &str = "kubectl";

/// The first executable file called `name` in `folders`.
pub fn executable(folders: &[impl AsRef<Path>], name: &str) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.as_ref().join(name)).find(|path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    })
}

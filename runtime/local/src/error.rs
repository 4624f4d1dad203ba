//! What can go wrong with a local control plane.

use std::io;
use std::path::{Path, PathBuf};

/// Why the control plane could not start, go on or answer. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or process operation failed.
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },

    /// `KUBEBUILDER_ASSETS` names a folder that lacks a program.
    #[error(
        "KUBEBUILDER_ASSETS is {}, which has no executable {missing}; point it at a folder with \
         etcd, kube-apiserver and kubectl, or unset it",
        folder.display()
    )]
    IncompleteAssets { folder: PathBuf, missing: String },

    /// There is no folder in which to install the programs.
    #[error("there is no cache folder for the control plane's programs; set ORKESTRA_CACHE_DIR")]
    NoCache,

    /// No source had the programs.
    #[error(
        "cannot get etcd and kube-apiserver:\n- conda-forge: {conda}\n- envtest: {envtest}\n\
         Put etcd, kube-apiserver and kubectl on PATH, or in the folder that KUBEBUILDER_ASSETS names."
    )]
    Unavailable { conda: String, envtest: String },

    /// An installation gave no usable programs.
    #[error("{0}")]
    Install(String),

    /// Another control plane owns the kubeconfig.
    #[error(
        "{} belongs to another local control plane that is still running; stop that one, or \
         start this one in another folder",
        .0.display()
    )]
    KubeconfigInUse(PathBuf),

    /// A key, a certificate or a client that uses them could not be made.
    #[error("cannot make credentials: {0}")]
    Credentials(String),

    /// A program ended by itself.
    #[error("{program} ended ({status}); the end of its log:\n{log}")]
    Exited { program: String, status: String, log: String },

    /// The API server kept running but never became ready.
    #[error("kube-apiserver was not ready after {seconds} s ({cause}); the end of its log:\n{log}")]
    NotReady { seconds: u64, cause: String, log: String },

    /// The audit log was asked for but is not kept.
    #[error("there is no audit log; start the control plane with `audit: true`")]
    AuditOff,
}

impl Error {
    /// For `map_err`: "cannot `verb` `path`: cause".
    pub(crate) fn at(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        Self::doing(format!("{verb} {}", path.display()))
    }

    /// For `map_err`: "cannot `action`: cause".
    pub(crate) fn doing<A: Into<String>>(action: A) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }
}

impl From<rcgen::Error> for Error {
    fn from(cause: rcgen::Error) -> Self {
        Self::Credentials(cause.to_string())
    }
}

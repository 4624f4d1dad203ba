//! The error of the public API.

use std::sync::Arc;

use orkestra_core::ApiError;

/// Why the operators could not be started, or why the runtime cannot answer a question.
///
/// Decide what to do by its [`kind`](Self::kind). The message names the cause and, where there is one, the
/// fix; its wording may change. [`source`](std::error::Error::source) gives the underlying error, if there is
/// one.
///
/// ```
/// use orkestra::{ErrorKind, Runtime};
///
/// # async fn example(client: orkestra::kube::Client) {
/// match Runtime::new().run(["katalog.yaml"], client, std::future::pending()).await {
///     Ok(()) => {}
///     Err(error) if error.kind() == ErrorKind::Connection => eprintln!("try again later: {error}"),
///     Err(error) => eprintln!("{error}"),
/// }
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The class of an [`Error`]. More may be added, so a `match` needs a wildcard arm.
///
/// ```
/// use orkestra::{Cache, Error, ErrorKind};
/// use serde_json::Value;
///
/// /// Counts no certificates in a cluster without cert-manager.
/// fn count(certificates: &Cache<Value>) -> Result<usize, Error> {
///     match certificates.list(None) {
///         Err(error) if error.kind() == ErrorKind::KindNotInstalled => Ok(0),
///         listed => Ok(listed?.len()),
///     }
/// }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A Katalog, or a file that it names, cannot be read or has errors.
    InvalidKatalog,
    /// The program has set up the [`Runtime`](crate::Runtime) wrongly: its reconcilers do not match the
    /// Katalog's entries, its routes or caches are not valid, or it reads a cache that it never registered.
    InvalidSetup,
    /// The API server could not be reached, or did not answer in time.
    Connection,
    /// The API server does not accept the credentials (status 401).
    Unauthorized,
    /// The account lacks a permission (status 403).
    Forbidden,
    /// The API server answered with another error.
    Api,
    /// The runtime has not connected yet, or has stopped.
    NotRunning,
    /// The cache has not finished its first list.
    NotSynced,
    /// The cluster does not serve the cache's kind.
    KindNotInstalled,
    /// The namespace is not among those of `--namespace`.
    NamespaceNotWatched,
    /// An object does not deserialize to the cache's Rust type.
    Deserialize,
}

impl ErrorKind {
    pub(crate) fn of(error: &ApiError) -> Self {
        match error.code {
            0 => Self::Connection,
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            _ => Self::Api,
        }
    }
}

impl Error {
    /// The class of this error.
    ///
    /// ```
    /// let error = orkestra::Runtime::new().handle().client().err().unwrap();
    /// assert_eq!(error.kind(), orkestra::ErrorKind::NotRunning);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    pub(crate) fn from_api(message: impl Into<String>, source: ApiError) -> Self {
        Self::new(ErrorKind::of(&source), message).with_source(source)
    }

    pub(crate) fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

// Written by hand because a derived `source` would return the `Arc`, which a caller cannot downcast.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

//! The public cache: a mirror, read as a Rust type.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use orkestra_core::Object;
use serde::de::DeserializeOwned;

use super::mirror::{Held, Mirror};
use super::query::Query;
use super::sync::OnChange;
use crate::error::{Error, ErrorKind};

/// The objects of one kind, kept in memory by a watch, so that reading them costs no request. It is filled
/// once it is given to [`Runtime::cache`](crate::Runtime::cache) or [`Runtime::watch`](crate::Runtime::watch),
/// in the namespaces of `--namespace`. The account needs `list` and `watch` on the kind.
///
/// Clones share the contents. The methods that take `self` make another cache, which shares nothing, so
/// call them first. Objects are held as compact text. What [`list`](Self::list) returns is kept as a `T` too,
/// until it changes; of other objects, [`get`](Self::get) makes one each time.
///
/// ```
/// use orkestra::k8s_openapi::api::batch::v1::Job;
/// use orkestra::{Cache, Runtime};
///
/// let jobs = Cache::<Job>::new("batch/v1", "Job").reading(["metadata.ownerReferences", "status"]);
/// let runtime = Runtime::new().cache(&jobs);
/// ```
pub struct Cache<T> {
    mirror: Arc<Mirror>,
    object: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + Send + Sync + 'static> Cache<T> {
    /// A cache of all objects of this kind, whole but for `managedFields`. A kind that is not installed is
    /// picked up when it is.
    ///
    /// ```
    /// let nodes = orkestra::Cache::<serde_json::Value>::new("v1", "Node");
    /// ```
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self::of(Query::new(api_version, kind))
    }

    /// Only the objects that this label selector matches, in place of an earlier one. The API server
    /// applies it.
    ///
    /// ```
    /// let pods = orkestra::Cache::<serde_json::Value>::new("v1", "Pod").with_labels("tier in (web,db)");
    /// ```
    #[must_use]
    pub fn with_labels(self, selector: &str) -> Self {
        Self::of(Query { labels: selector.to_owned(), ..self.mirror.query.clone() })
    }

    /// Only the objects that this field selector matches, in place of an earlier one. The API server
    /// applies it.
    ///
    /// ```
    /// let pods = orkestra::Cache::<serde_json::Value>::new("v1", "Pod").with_fields("status.phase=Failed");
    /// ```
    #[must_use]
    pub fn with_fields(self, selector: &str) -> Self {
        Self::of(Query { fields: selector.to_owned(), ..self.mirror.query.clone() })
    }

    /// Only what is under these paths, in place of earlier ones: the rest takes no memory, and a change to it
    /// is none. A path is keys with dots between them, and `*` stands for each element of a list or map. A
    /// malformed one is an error at the start. `apiVersion`, `kind`, and the name, namespace and uid are
    /// always there.
    ///
    /// ```
    /// let pods = orkestra::Cache::<serde_json::Value>::new("v1", "Pod")
    ///     .reading(["metadata.labels", "spec.containers.*.image"]);
    /// ```
    #[must_use]
    pub fn reading(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::of(self.mirror.query.clone().reading(paths))
    }

    /// The object of this name, if there is one. The namespace of a cluster-scoped object is `""`.
    ///
    /// # Errors
    ///
    /// If that cannot be told: the cache is not registered or not filled yet, its kind is forbidden or not
    /// installed, or the namespace is not watched. Also if the object does not fit `T`.
    ///
    /// ```
    /// # fn example(maps: &orkestra::Cache<serde_json::Value>) -> Result<(), orkestra::Error> {
    /// let is_there = maps.get("default", "settings")?.is_some();
    /// # Ok(())
    /// # }
    /// ```
    pub fn get(&self, namespace: &str, name: &str) -> Result<Option<Arc<T>>, Error> {
        let held = self.mirror.get(namespace, name).map_err(|why| Error::new(ErrorKind::NotSynced, why))?;
        held.map(|held| self.typed(&held)).transpose().map_err(|why| Error::new(ErrorKind::NotSynced, why))
    }

    /// The objects of one namespace or of all, sorted by `namespace/name`. One that does not fit `T` is left
    /// out, with a warning in the log.
    ///
    /// # Errors
    ///
    /// If the cache is not registered or not filled yet, its kind is forbidden or not installed, or the
    /// namespace is not watched.
    ///
    /// ```
    /// # fn example(jobs: &orkestra::Cache<serde_json::Value>) -> Result<(), orkestra::Error> {
    /// let (here, everywhere) = (jobs.list(Some("default"))?.len(), jobs.list(None)?.len());
    /// # Ok(())
    /// # }
    /// ```
    pub fn list(&self, namespace: Option<&str>) -> Result<Vec<Arc<T>>, Error> {
        let all = self
            .mirror
            .list(namespace.unwrap_or_default())
            .map_err(|why| Error::new(ErrorKind::NotSynced, why))?;
        let fitting = |held: Held| {
            let typed =
                self.typed(&held).map_err(|misfit| self.mirror.warn_once(&held.object, &misfit)).ok()?;
            if held.memo.is_none() {
                self.mirror.memoize(&held.object, typed.clone());
            }
            Some(typed)
        };
        Ok(all.into_iter().filter_map(fitting).collect())
    }

    /// Decodes for the length of the call, so that what nobody reads stays text.
    pub(crate) fn listener(on_change: impl Fn(Option<&T>, Option<&T>) + Send + Sync + 'static) -> OnChange {
        Arc::new(move |mirror, change| {
            let old = change.old.as_ref().and_then(|old| decode(mirror, old).ok());
            let new = change
                .new
                .as_ref()
                .and_then(|new| decode(mirror, new).map_err(|misfit| mirror.warn_once(new, &misfit)).ok());
            if old.is_some() || new.is_some() {
                on_change(old.as_ref(), new.as_ref());
            }
        })
    }

    fn of(query: Query) -> Self {
        Self { mirror: Arc::new(Mirror::new(query)), object: PhantomData }
    }

    fn typed(&self, held: &Held) -> Result<Arc<T>, String> {
        let known = held.memo.clone().and_then(|memo| memo.downcast().ok());
        known.map_or_else(|| decode(&self.mirror, &held.object).map(Arc::new), Ok)
    }
}

fn decode<T: DeserializeOwned>(mirror: &Mirror, object: &Object) -> Result<T, String> {
    match &object.unreadable {
        Some(cause) => Err(format!("{object} cannot be read: {cause}")),
        None => crate::typed::read(&mirror.query.view(object), &object.to_string()),
    }
}

impl<T> Cache<T> {
    pub(super) fn mirror(&self) -> &Arc<Mirror> {
        &self.mirror
    }
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self { mirror: self.mirror.clone(), object: PhantomData }
    }
}

/// Shows no content, which may be a Secret's.
impl<T> fmt::Debug for Cache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Query { type_ref, labels, fields, .. } = &self.mirror.query;
        f.debug_struct("Cache")
            .field("kind", &format_args!("{type_ref}"))
            .field("labels", labels)
            .field("fields", fields)
            .finish_non_exhaustive()
    }
}

//! The public cache, which reads objects as a Rust type.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use kube::Resource;
use orkestra_core::Object;
use orkestra_core::schema::{Kind, Shape};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::contents::{CacheContents, Entry};
use super::query::Query;
use super::sync::{OnChange, watch_error};
use crate::error::{Error, ErrorKind};

/// The objects of one kind, kept in memory by a watch, so that reading them costs no request. It is filled
/// once it is given to [`Runtime::cache`](crate::Runtime::cache) or [`Runtime::watch`](crate::Runtime::watch),
/// in the namespaces of `--namespace`. The account needs `list` and `watch` on the kind.
///
/// Clones share the contents. The methods that take `self` return a new cache that shares nothing, so call
/// them before you clone or register it. Objects are stored as compact text. [`list`](Self::list) also keeps
/// each decoded `T` until its object changes; [`get`](Self::get) reuses that, or else decodes on each call.
///
/// ```
/// use orkestra::k8s_openapi::api::batch::v1::Job;
/// use orkestra::{Cache, Runtime};
///
/// let jobs = Cache::<Job>::all().reading(["metadata.ownerReferences", "status"]);
/// let runtime = Runtime::new().cache(&jobs);
/// ```
pub struct Cache<T> {
    contents: Arc<CacheContents>,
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
        Self::from_query(Query::new(api_version, kind))
    }

    /// As [`Self::new`], for the kind that `T` is: a type of `k8s-openapi`, or one that derives
    /// `kube::CustomResource`.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::batch::v1::Job;
    ///
    /// let jobs = orkestra::Cache::<Job>::all();
    /// ```
    pub fn all() -> Self
    where
        T: Resource<DynamicType = ()>,
    {
        Self::all_with(&())
    }

    /// As [`Self::all`], for a type whose kind is known only at run time, such as `DynamicObject`.
    ///
    /// ```
    /// use orkestra::kube::api::{ApiResource, DynamicObject, GroupVersionKind};
    ///
    /// let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("cert-manager.io", "v1", "Certificate"));
    /// let certificates = orkestra::Cache::<DynamicObject>::all_with(&resource);
    /// ```
    pub fn all_with(dynamic_type: &T::DynamicType) -> Self
    where
        T: Resource,
    {
        Self::new(&T::api_version(dynamic_type), &T::kind(dynamic_type))
    }

    /// As [`Self::new`], for the kind that `K` is. The objects are still read as `T`, which can be a small
    /// struct with only the fields that you need.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::core::v1::Pod;
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Labelled {
    ///     metadata: orkestra::kube::api::ObjectMeta,
    /// }
    /// let pods = orkestra::Cache::<Labelled>::of::<Pod>().reading(["metadata.labels"]);
    /// ```
    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::new(&K::api_version(&()), &K::kind(&()))
    }

    /// Only the objects that this label selector matches, in place of an earlier one. The API server
    /// applies it.
    ///
    /// ```
    /// let pods = orkestra::Cache::<serde_json::Value>::new("v1", "Pod").with_labels("tier in (web,db)");
    /// ```
    #[must_use]
    pub fn with_labels(self, selector: &str) -> Self {
        Self::from_query(Query { labels: selector.to_owned(), ..self.contents.query.clone() })
    }

    /// Only the objects that this field selector matches, in place of an earlier one. The API server
    /// applies it.
    ///
    /// ```
    /// let pods = orkestra::Cache::<serde_json::Value>::new("v1", "Pod").with_fields("status.phase=Failed");
    /// ```
    #[must_use]
    pub fn with_fields(self, selector: &str) -> Self {
        Self::from_query(Query { fields: selector.to_owned(), ..self.contents.query.clone() })
    }

    /// Keeps only the fields under these paths, in place of earlier ones. The others take no memory, and a
    /// change to them calls no `on_change`. A path is keys separated by dots, in which `*` stands for each
    /// element of a list or map. A malformed path is an error at the start. `apiVersion`, `kind`, and the
    /// name, namespace and uid are always kept.
    ///
    /// ```
    /// let pods = orkestra::Cache::<serde_json::Value>::new("v1", "Pod")
    ///     .reading(["metadata.labels", "spec.containers.*.image"]);
    /// ```
    #[must_use]
    pub fn reading(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::from_query(self.contents.query.clone().reading(paths))
    }

    /// A cache that has exactly these objects and needs no runtime, for a unit test. Each object is a Rust
    /// value or JSON, and is found under the namespace and name in its metadata.
    ///
    /// Call it last. The paths of [`reading`](Self::reading) apply as they do in a cluster, so a test notices
    /// a field that the cache does not keep. Selectors do not apply: give only objects that they would match.
    /// Giving such a cache to a [`Runtime`](crate::Runtime) is an error at the start.
    ///
    /// # Panics
    ///
    /// If an object cannot be written as JSON or has no name, or a path of `reading` is malformed.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::batch::v1::Job;
    /// use serde_json::json;
    ///
    /// let job = json!({"metadata": {"namespace": "shop", "name": "backup"}, "status": {"failed": 2}});
    /// let jobs = orkestra::Cache::<Job>::all().reading(["status"]).with_objects([job]);
    /// assert_eq!(jobs.list(Some("shop"))?.len(), 1);
    /// assert!(jobs.get("shop", "report")?.is_none());
    /// # Ok::<(), orkestra::Error>(())
    /// ```
    #[must_use]
    pub fn with_objects(self, objects: impl IntoIterator<Item = impl Serialize>) -> Self {
        let query = self.contents.query.clone();
        if let Some(problem) = query.problem() {
            panic!("{problem}");
        }
        // Decoding uses only the `apiVersion` and `kind`. The rest would come from discovery.
        let kind = Arc::new(Kind {
            type_ref: query.type_ref.clone(),
            plural: String::new(),
            namespaced: true,
            has_status: false,
            built_in: false,
            schema: Arc::new(Shape::Any.into()),
        });
        let decode = |object| {
            let object =
                serde_json::to_string(&object).and_then(|text| Object::decode(&kind, &text, &query.reads));
            let object = object.expect("a test's object is JSON with valid metadata");
            assert!(!object.name().is_empty(), "a test's object needs a metadata.name");
            Arc::new(object)
        };
        let objects: Vec<_> = objects.into_iter().map(decode).collect();
        Self { contents: Arc::new(CacheContents::fixed(query, &objects)), object: PhantomData }
    }

    /// The object of this name, if there is one. The namespace of a cluster-scoped object is `""`.
    ///
    /// # Errors
    ///
    /// As for [`Self::list`], and [`ErrorKind::Deserialize`] if the object does not fit `T`.
    ///
    /// ```
    /// # fn example(maps: &orkestra::Cache<serde_json::Value>) -> Result<(), orkestra::Error> {
    /// let is_there = maps.get("default", "settings")?.is_some();
    /// # Ok(())
    /// # }
    /// ```
    pub fn get(&self, namespace: &str, name: &str) -> Result<Option<Arc<T>>, Error> {
        let entry = self.contents.get(namespace, name)?;
        entry.map(|entry| self.typed(&entry)).transpose()
    }

    /// The objects of one namespace or of all, sorted by `namespace/name`. One that does not fit `T` is left
    /// out, with a warning in the log.
    ///
    /// # Errors
    ///
    /// If the cache cannot know the answer. The kind says why: [`InvalidSetup`](ErrorKind::InvalidSetup) if
    /// it was never given to the runtime, [`NotSynced`](ErrorKind::NotSynced),
    /// [`KindNotInstalled`](ErrorKind::KindNotInstalled),
    /// [`NamespaceNotWatched`](ErrorKind::NamespaceNotWatched), or that of the failed request, such as
    /// [`Forbidden`](ErrorKind::Forbidden).
    ///
    /// ```
    /// # fn example(jobs: &orkestra::Cache<serde_json::Value>) -> Result<(), orkestra::Error> {
    /// let (here, everywhere) = (jobs.list(Some("default"))?.len(), jobs.list(None)?.len());
    /// # Ok(())
    /// # }
    /// ```
    pub fn list(&self, namespace: Option<&str>) -> Result<Vec<Arc<T>>, Error> {
        let all = self.contents.list(namespace.unwrap_or_default())?;
        let fitting = |entry: Entry| {
            let typed =
                self.typed(&entry).map_err(|error| self.contents.warn_once(&entry.object, &error)).ok()?;
            if entry.typed.is_none() {
                self.contents.store_typed(&entry.object, typed.clone());
            }
            Some(typed)
        };
        Ok(all.into_iter().filter_map(fitting).collect())
    }

    /// Checks that its watch is running. While the API server is unreachable, [`get`](Self::get) and
    /// [`list`](Self::list) answer with what was last seen, so call this before you act on something that is
    /// absent. It sends no request. A connection that has gone silent is noticed only after 75 seconds.
    ///
    /// # Errors
    ///
    /// As for [`Self::list`], or the reason why the watch is interrupted, such as
    /// [`Connection`](ErrorKind::Connection).
    ///
    /// ```
    /// # fn example(jobs: &orkestra::Cache<serde_json::Value>) -> Result<(), orkestra::Error> {
    /// jobs.check_current()?;
    /// let is_missing = jobs.get("default", "backup")?.is_none();
    /// # Ok(())
    /// # }
    /// ```
    pub fn check_current(&self) -> Result<(), Error> {
        self.contents.check_readable()?;
        self.contents.upstreams.stale_reasons().first().map(watch_error).map_or(Ok(()), Err)
    }

    /// Wraps an `on_change`. The objects are decoded only for the call, so that the cache keeps them as text.
    pub(crate) fn listener(on_change: impl Fn(Option<&T>, Option<&T>) + Send + Sync + 'static) -> OnChange {
        Arc::new(move |contents, change| {
            let old = change.old.as_ref().and_then(|old| decode(contents, old).ok());
            let new = change
                .new
                .as_ref()
                .and_then(|new| decode(contents, new).map_err(|error| contents.warn_once(new, &error)).ok());
            if old.is_some() || new.is_some() {
                on_change(old.as_ref(), new.as_ref());
            }
        })
    }

    fn from_query(query: Query) -> Self {
        Self { contents: Arc::new(CacheContents::new(query)), object: PhantomData }
    }

    fn typed(&self, entry: &Entry) -> Result<Arc<T>, Error> {
        let known = entry.typed.clone().and_then(|typed| typed.downcast().ok());
        known.map_or_else(|| decode(&self.contents, &entry.object).map(Arc::new), Ok)
    }
}

fn decode<T: DeserializeOwned>(contents: &CacheContents, object: &Object) -> Result<T, Error> {
    match &object.unreadable {
        Some(cause) => Err(Error::new(ErrorKind::Deserialize, format!("{object} cannot be read: {cause}"))),
        None => crate::typed::read(&contents.query.view(object), &object.to_string()),
    }
}

impl<T> Cache<T> {
    pub(super) fn contents(&self) -> &Arc<CacheContents> {
        &self.contents
    }
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self { contents: self.contents.clone(), object: PhantomData }
    }
}

/// Shows no content, which may be a Secret's.
impl<T> fmt::Debug for Cache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Query { type_ref, labels, fields, .. } = &self.contents.query;
        f.debug_struct("Cache")
            .field("kind", &format_args!("{type_ref}"))
            .field("labels", labels)
            .field("fields", fields)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
    use serde_json::{Value, json};

    use super::*;

    fn object(namespace: &str, name: &str, data: Value) -> Value {
        json!({"metadata": {"namespace": namespace, "name": name, "labels": {"a": "b"}}, "data": data})
    }

    #[test]
    fn a_filled_cache_is_read_by_namespace_and_name() {
        let maps = [("b", "x"), ("a", "y"), ("ab", "z"), ("a", "x")]
            .map(|(namespace, name)| object(namespace, name, json!({})));
        let maps = Cache::<ConfigMap>::all().with_objects(maps);
        let names = |namespace| {
            maps.list(namespace).unwrap().iter().flat_map(|map| map.metadata.name.clone()).collect::<String>()
        };
        assert_eq!([names(None), names(Some("a")), names(Some("c"))], ["xyzx", "xy", ""]);
        assert!(maps.get("a", "y").unwrap().is_some() && maps.get("b", "y").unwrap().is_none());

        let namespaces = Cache::<Namespace>::all().with_objects([json!({"metadata": {"name": "shop"}})]);
        assert!(namespaces.get("", "shop").unwrap().is_some());
    }

    #[test]
    fn a_filled_cache_keeps_only_what_it_reads() {
        let map = object("a", "x", json!({"read": "1", "unread": "2"}));
        let maps = Cache::<Value>::of::<ConfigMap>().reading(["data.read"]).with_objects([map]);
        let map = maps.get("a", "x").unwrap().unwrap();
        assert_eq!((&map["kind"], &map["data"]), (&json!("ConfigMap"), &json!({"read": "1"})));
        assert!(map["metadata"]["labels"].is_null());
    }

    #[test]
    fn an_object_that_does_not_fit_keeps_its_source_unless_it_is_a_secret() {
        let objects = [object("a", "x", json!("hunter2"))];
        let error = Cache::<ConfigMap>::all().with_objects(&objects).get("a", "x").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deserialize);
        assert!(error.source().unwrap().is::<serde_json::Error>());

        let error = Cache::<Secret>::all().with_objects(&objects).get("a", "x").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deserialize);
        assert!(!format!("{error:?}").contains("hunter2"));
    }

    #[test]
    fn an_unfilled_cache_is_an_error_and_not_empty() {
        let maps = Cache::<ConfigMap>::all();
        assert_eq!(maps.list(None).unwrap_err().kind(), ErrorKind::InvalidSetup);
        maps.contents.register();
        assert_eq!(maps.list(None).unwrap_err().kind(), ErrorKind::NotSynced);
    }

    #[test]
    #[should_panic(expected = "needs a metadata.name")]
    fn an_object_without_a_name_is_rejected() {
        drop(Cache::<ConfigMap>::all().with_objects([ConfigMap::default()]));
    }
}

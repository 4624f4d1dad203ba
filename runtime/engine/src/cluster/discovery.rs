//! Discovery of kinds and their schemas. It asks only about the group that it needs, so an unavailable
//! aggregated API does not affect it.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::schema::{Kind, Schema, Shape, TypeRef};
use orkestra_core::{ApiError, Backoff, KindName, ObjectRef, schema};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use super::client::{Cluster, group_path};
use super::errors::unreadable;

/// Kubernetes 1.29 has only `v2beta1`, which has the same fields.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,\
                          application/json";
/// How long the result "not installed" is cached.
const NOT_INSTALLED_TTL: Duration = Duration::from_millis(900);
/// Milliseconds to wait before each request for a schema. A new CRD appears in discovery a moment before its
/// schema is published.
const SCHEMA_WAITS: [u64; 6] = [0, 50, 100, 200, 400, 800];

/// How often to look again for a kind that is not installed.
pub const KIND_POLL: Backoff = Backoff::doubling(Duration::from_secs(1), Duration::from_secs(5));
/// The code of the error for a name that matches several kinds.
pub const AMBIGUOUS_KIND: u16 = 300;

/// A kind of Kubernetes that the runtime itself uses.
pub fn built_in(api_version: &str, kind: &str) -> Arc<Kind> {
    schema::built_in(&TypeRef::new(api_version, kind)).expect("the table of built-in kinds has this kind")
}

/// The CustomResourceDefinition of this name.
pub fn crd_ref(name: &str) -> ObjectRef {
    ObjectRef::new(&built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition"), "", name)
}

impl Cluster {
    /// The kind, or `None` if it is not installed.
    pub async fn find_kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        self.find_kind_within(name, Duration::MAX).await
    }

    /// As [`Self::find_kind`], but a cached result is used only if it is younger than `age`.
    pub(crate) async fn find_kind_within(
        &self,
        name: &KindName,
        age: Duration,
    ) -> Result<Option<Arc<Kind>>, ApiError> {
        if let Some(kind) = name.exact().as_ref().and_then(schema::built_in) {
            return Ok(Some(kind));
        }
        let cached = self.discovered.lock().entry(name.clone()).or_default().clone();
        let mut cached = cached.lock().await;
        if let Some((kind, at)) = &*cached
            && at.elapsed() < if kind.is_some() { age } else { age.min(NOT_INSTALLED_TTL) }
        {
            return Ok(kind.clone());
        }
        let kind = self.discover(name).await?;
        *cached = Some((kind.clone(), Instant::now()));
        Ok(kind)
    }

    /// Waits, up to a deadline, until the server serves a kind for which `is_current` is true.
    pub(crate) async fn wait_for_kind(
        &self,
        name: &KindName,
        is_current: impl Fn(&Kind) -> bool,
    ) -> Option<Arc<Kind>> {
        // How long the server may take to serve a CRD that it has stored.
        let (deadline, mut age) = (Instant::now() + Duration::from_secs(10), Duration::MAX);
        loop {
            let kind = self.find_kind_within(name, age).await.ok().flatten();
            if kind.as_deref().is_some_and(&is_current) || Instant::now() > deadline {
                return kind;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
            age = Duration::ZERO;
        }
    }

    /// The `APIResourceList` of one version of a group, or `None` if that version is not served.
    pub async fn api_resources<T: DeserializeOwned>(&self, api_version: &str) -> Result<Option<T>, ApiError> {
        self.json(&group_path(api_version), None).await
    }

    async fn discover(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        let type_ref = match name.exact() {
            Some(exact) => exact,
            None => match self.search(name).await? {
                Some(found) => found,
                None => return Ok(None),
            },
        };
        if let Some(kind) = schema::built_in(&type_ref) {
            return Ok(Some(kind));
        }
        let Some(list) = self.api_resources::<Value>(&type_ref.api_version).await? else { return Ok(None) };
        let resources = items(&list["resources"]);
        let matches_name = |resource: &&Value| {
            !text(&resource["name"]).contains('/')
                && is_named(&type_ref.kind, [&resource["kind"], &resource["name"], &resource["singularName"]])
        };
        let Some(resource) = resources.iter().find(matches_name) else { return Ok(None) };
        let type_ref = TypeRef::new(type_ref.api_version, text(&resource["kind"]));
        let plural = text(&resource["name"]).to_owned();
        Ok(Some(Arc::new(Kind {
            has_status: resources.iter().any(|other| other["name"] == format!("{plural}/status")),
            namespaced: resource["namespaced"] == true,
            built_in: false,
            schema: self.schema(&type_ref).await?,
            plural,
            type_ref,
        })))
    }

    /// Searches every group for a kind whose group or version is not given.
    async fn search(&self, name: &KindName) -> Result<Option<TypeRef>, ApiError> {
        let mut matches = Vec::new();
        for root in ["/api", "/apis"] {
            let document = self
                .json::<Value>(root, Some(AGGREGATED))
                .await?
                .filter(|document| document["kind"] == "APIGroupDiscoveryList");
            let unsupported = || {
                ApiError::new(
                    "this API server has no aggregated discovery to search by name: give the group, version and kind",
                )
            };
            matches.extend(
                items(&document.ok_or_else(unsupported)?["items"])
                    .iter()
                    .filter_map(|group| find_in(group, name)),
            );
        }
        if matches.len() > 1 {
            let listed: Vec<_> = matches.iter().map(ToString::to_string).collect();
            let message = format!("`{name}` could be {}: choose one with `apiTypes`", listed.join(" or "));
            return Err(ApiError { code: AMBIGUOUS_KIND, message });
        }
        Ok(matches.pop())
    }

    /// Reads the OpenAPI schema of a kind. If it publishes none, the schema accepts any value.
    async fn schema(&self, type_ref: &TypeRef) -> Result<Arc<Schema>, ApiError> {
        let path = format!("/openapi/v3{}", group_path(&type_ref.api_version));
        for wait in SCHEMA_WAITS {
            tokio::time::sleep(Duration::from_millis(wait)).await;
            match self.document(&path, None).await {
                Ok(document) => match schema::from_openapi(document.as_bytes(), type_ref) {
                    Ok(Some(schema)) => return Ok(schema),
                    Ok(None) => {}
                    Err(_) => break,
                },
                Err(ApiError { code: 404, .. }) => {}
                Err(ApiError { code: 403, .. }) => break,
                Err(error) => return Err(error),
            }
        }
        tracing::warn!(
            "The cluster gives no schema for {type_ref}, so values for it are sent as they are rendered"
        );
        Ok(Arc::new(Shape::Any.into()))
    }

    async fn json<T: DeserializeOwned>(
        &self,
        path: &str,
        accept: Option<&str>,
    ) -> Result<Option<T>, ApiError> {
        match self.document(path, accept).await {
            Ok(text) => serde_json::from_str(&text).map(Some).map_err(unreadable),
            Err(ApiError { code: 404, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// The kind in the most preferred version of a group that has it.
fn find_in(group: &Value, name: &KindName) -> Option<TypeRef> {
    let group_name = text(&group["metadata"]["name"]);
    name.group.as_ref().is_none_or(|wanted| wanted == group_name).then_some(())?;
    let mut versions = items(&group["versions"])
        .iter()
        .filter(|version| name.version.as_ref().is_none_or(|wanted| version["version"] == *wanted));
    versions.find_map(|version| {
        let matches_name = |resource: &&Value| {
            is_named(
                &name.name,
                [&resource["responseKind"]["kind"], &resource["resource"], &resource["singularResource"]],
            ) && items(&resource["verbs"]).iter().any(|verb| verb == "watch")
        };
        let kind = text(&items(&version["resources"]).iter().find(matches_name)?["responseKind"]["kind"]);
        KindName {
            group: Some(group_name.into()),
            version: Some(text(&version["version"]).into()),
            name: kind.into(),
        }
        .exact()
    })
}

/// Compares without case or hyphens, because the name may be that of an entry, such as `web-site` for
/// `WebSite`.
fn is_named(wanted: &str, names: [&Value; 3]) -> bool {
    names.iter().any(|name| text(name).replace('-', "").eq_ignore_ascii_case(&wanted.replace('-', "")))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

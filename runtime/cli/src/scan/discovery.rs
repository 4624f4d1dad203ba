//! Finds which of the adapters' kinds a cluster serves. It asks only about groups that are there and wanted.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use orkestra::internal::{Cluster, unreadable};
use orkestra_core::schema::{Kind, Shape, TypeRef};
use orkestra_core::{ApiError, KindName};
use tokio::sync::OnceCell;

/// The kind if it is served; or the type that could not be asked about, and why.
pub type Found = Result<Option<Arc<Kind>>, (TypeRef, ApiError)>;

pub struct Discovery {
    cluster: Cluster,
    /// The versions of each group, the preferred one first.
    groups: HashMap<String, Vec<Version>>,
}

struct Version {
    api_version: String,
    resources: OnceCell<Result<Option<APIResourceList>, ApiError>>,
}

impl Discovery {
    /// Lists the groups, in one request.
    pub async fn start(cluster: &Cluster) -> Result<Self, ApiError> {
        let list: APIGroupList =
            serde_json::from_str(&cluster.document("/apis", None).await?).map_err(unreadable)?;
        let version = |api_version| Version { api_version, resources: OnceCell::new() };
        let mut groups = HashMap::from([(String::new(), vec![version("v1".to_owned())])]);
        for mut group in list.groups {
            group.versions.sort_by_key(|one| Some(one) != group.preferred_version.as_ref());
            groups
                .insert(group.name, group.versions.into_iter().map(|it| version(it.group_version)).collect());
        }
        Ok(Self { cluster: cluster.clone(), groups })
    }

    /// An adapter's kind: at the version that it names, or else at the most preferred one that has it.
    pub async fn by_plural(&self, name: &KindName, plural: &str) -> Found {
        let versions = name.group.as_ref().and_then(|group| self.groups.get(group));
        let mut versions: Vec<_> = versions.into_iter().flatten().collect();
        versions.sort_by_key(|version| version.api_version.rsplit('/').next() != name.version.as_deref());
        for Version { api_version, resources } in versions {
            let list = match resources.get_or_init(|| self.cluster.api_resources(api_version)).await {
                Ok(Some(list)) => list,
                Ok(None) => continue,
                Err(error) => return Err((TypeRef::new(api_version, &name.name), error.clone())),
            };
            if let Some(resource) = list.resources.iter().find(|resource| resource.name == plural) {
                return Ok(Some(Arc::new(Kind {
                    type_ref: TypeRef::new(api_version, &resource.kind),
                    plural: plural.to_owned(),
                    namespaced: resource.namespaced,
                    // Listing needs none of the remaining fields.
                    has_status: false,
                    built_in: false,
                    schema: Arc::new(Shape::Any.into()),
                })));
            }
        }
        Ok(None)
    }

    /// A Katalog's kind, found as `run` finds it.
    pub async fn by_name(&self, name: &KindName) -> Found {
        if name.group.as_ref().is_some_and(|group| !self.groups.contains_key(group)) {
            return Ok(None);
        }
        let wanted = || name.exact().unwrap_or_else(|| TypeRef::new("unknown version", &name.name));
        self.cluster.find_kind(name).await.map_err(|error| (wanted(), error))
    }
}

//! Lists from the cluster, each requested only once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use orkestra::internal::{Cluster, Selection, unreadable};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, Object, Reads};

/// Whole objects, by their key.
pub type Listing = Arc<BTreeMap<Arc<str>, Arc<Object>>>;
type CachedList = Arc<tokio::sync::OnceCell<Result<Listing, ApiError>>>;

pub struct Lists {
    cluster: Cluster,
    cached: parking_lot::Mutex<HashMap<(TypeRef, Selection), CachedList>>,
}

impl Lists {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, cached: parking_lot::Mutex::default() }
    }

    pub async fn get(&self, kind: &Arc<Kind>, mut selection: Selection) -> Result<Listing, ApiError> {
        if !kind.namespaced {
            selection.namespace.clear();
        }
        let cell = self.cached.lock().entry((kind.type_ref.clone(), selection.clone())).or_default().clone();
        cell.get_or_init(|| self.request(kind, &selection)).await.clone()
    }

    async fn request(&self, kind: &Arc<Kind>, selection: &Selection) -> Result<Listing, ApiError> {
        let (mut objects, reads) = (Vec::new(), Reads::whole());
        self.cluster.list(kind, selection, |text| objects.push(Object::decode(kind, text, &reads))).await?;
        let keyed =
            objects.into_iter().map(|object| object.map(|object| (object.key().clone(), Arc::new(object))));
        keyed.collect::<Result<_, _>>().map(Arc::new).map_err(unreadable)
    }
}

//! The cluster as one inspected reconcile sees it: the snapshot, overlaid with that reconcile's own writes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use orkestra::internal::Selection;
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, Object, ObjectRef};
use parking_lot::Mutex;

use super::difference::Edit;
use super::inspector::Inspector;
use super::lists::Listing;
use super::snapshot::Snapshot;

pub struct Preview<'a> {
    pub inspector: &'a Inspector<'a>,
    pub snapshot: &'a Snapshot,
    pub cr: &'a Arc<Object>,
    pub edits: Mutex<Vec<Edit>>,
    /// A request that failed for this command and might not fail for the runtime. It makes the result
    /// unreliable.
    pub own_error: Mutex<Option<ApiError>>,
    /// Whether the CR's status says that its deletions wait for approval.
    pub was_waiting: AtomicBool,
    /// The children that were found where only an earlier Katalog puts them.
    pub earlier_children: Mutex<Vec<Arc<Object>>>,
}

impl<'a> Preview<'a> {
    pub fn new(inspector: &'a Inspector<'a>, snapshot: &'a Snapshot, cr: &'a Arc<Object>) -> Self {
        Self {
            inspector,
            snapshot,
            cr,
            edits: Mutex::default(),
            own_error: Mutex::default(),
            was_waiting: AtomicBool::new(false),
            earlier_children: Mutex::default(),
        }
    }

    /// The CR's children of the kinds and namespaces that the Katalog names, before any write.
    pub fn declared_children(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.snapshot.children.iter().flatten().flat_map(|index| index.of(self.cr))
    }

    pub fn edit_at(&self, target: &ObjectRef) -> Option<Edit> {
        self.edits.lock().iter().find(|edit| is_same(&edit.target, target)).cloned()
    }

    pub fn record_error<T>(&self, result: Result<T, ApiError>) -> Result<T, ApiError> {
        result.inspect_err(|error| *self.own_error.lock() = Some(error.clone()))
    }

    /// The object as it is in the cluster, without this reconcile's writes.
    pub async fn stored(&self, target: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let is_there = |object: &&Arc<Object>| is_same(&ObjectRef::of(object), target);
        let known = self.declared_children().chain([self.cr]).find(is_there).cloned();
        if let Some(known) = known.or_else(|| self.earlier_children.lock().iter().find(is_there).cloned()) {
            return Ok(Some(known));
        }
        let listing = self.listing(&target.kind, Selection::named(&target.namespace, &target.name)).await?;
        Ok(listing.get(target.key().as_str()).cloned())
    }

    /// A list that has at least the selected objects. For a diff it is the whole kind, so that one request
    /// serves all CRs.
    pub async fn listing(&self, kind: &Arc<Kind>, narrow: Selection) -> Result<Listing, ApiError> {
        let Inspector { lists, single_namespace, namespaces, .. } = self.inspector;
        if single_namespace.is_none() {
            let namespace = if namespaces.is_empty() { String::new() } else { narrow.namespace.clone() };
            if let Ok(listing) = lists.get(kind, Selection { namespace, ..Selection::default() }).await {
                return Ok(listing);
            }
        }
        self.record_error(lists.get(kind, narrow).await)
    }

    /// The objects of a kind that are picked, as the reconcile's writes have left them.
    pub fn overlaid(
        &self,
        kind: &Kind,
        mut objects: Vec<Arc<Object>>,
        is_picked: impl Fn(&Object) -> bool,
    ) -> Vec<Arc<Object>> {
        for edit in self.edits.lock().iter().filter(|edit| edit.target.kind.type_ref == kind.type_ref) {
            objects.retain(|object| **object.key() != edit.target.key());
            objects.extend(edit.after.clone());
        }
        objects.retain(|object| is_picked(object));
        objects.sort_by(|a, b| a.key().cmp(b.key()));
        objects
    }
}

pub fn is_same(a: &ObjectRef, b: &ObjectRef) -> bool {
    a.name == b.name && a.namespace == b.namespace && a.kind.type_ref == b.kind.type_ref
}

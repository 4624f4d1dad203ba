//! Watches of our own objects that only some reconciles need, and that the first of those starts: of the children
//! that an earlier Katalog left, of those of a CR in a namespace that is no longer watched, and of the
//! ControllerRevisions that deal with a deletion's cascade.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, ChildKind, Object, Reads, Uid, well_known};
use parking_lot::RwLock;

use super::{Controller, listeners};
use crate::cluster::{Selection, selector};
use crate::informer::{InformerHandle, ListenerConfig, Store, SyncState};

#[derive(Default)]
pub struct ExtraWatches {
    running: RwLock<Vec<Arc<InformerHandle>>>,
    /// What came of looking for an earlier Katalog's children of each kind, which is done once.
    searched: tokio::sync::Mutex<HashMap<TypeRef, Result<(), ApiError>>>,
}

impl ExtraWatches {
    pub fn store(&self, type_ref: &TypeRef, namespace: &str) -> Option<Arc<Store>> {
        find(&self.running.read(), type_ref, namespace).map(|watch| watch.store().clone())
    }

    pub fn stores(&self, type_ref: &TypeRef) -> Vec<Arc<Store>> {
        let running = self.running.read();
        running
            .iter()
            .map(|watch| watch.store().clone())
            .filter(|store| store.kind.type_ref == *type_ref)
            .collect()
    }
}

fn find<'a>(
    running: &'a [Arc<InformerHandle>],
    type_ref: &TypeRef,
    namespace: &str,
) -> Option<&'a Arc<InformerHandle>> {
    let covers = |store: &Store| {
        store.kind.type_ref == *type_ref && ["", namespace].contains(&store.selection.namespace.as_str())
    };
    running.iter().find(|watch| covers(watch.store()))
}

impl Controller {
    /// The store of the watch that the Katalog itself asks for.
    pub(super) fn declared_store(&self, type_ref: &TypeRef, namespace: &str) -> Option<Arc<Store>> {
        let watched =
            self.child_watches().into_iter().find(|watched| watched.kind().type_ref == *type_ref)?;
        watched.informers.store_for(namespace).cloned()
    }

    /// A CR's children of one kind that only an extra watch shows.
    pub(super) fn extra_children(&self, type_ref: &TypeRef, cr: &Uid) -> Vec<Arc<Object>> {
        let mut children = Vec::new();
        for store in self.extra_watches.stores(type_ref) {
            // Of two stores that hold an object, only the first receives our writes at once.
            let is_first = |child: &Arc<Object>| {
                self.declared_store(type_ref, child.namespace()).is_none()
                    && self
                        .extra_watches
                        .store(type_ref, child.namespace())
                        .is_some_and(|first| Arc::ptr_eq(&first, &store))
            };
            children.extend(
                store.read(|contents| contents.labelled_with(cr).to_vec()).into_iter().filter(is_first),
            );
        }
        children
    }

    /// Watches a kind wherever it has children of this operator that no other watch shows.
    pub(super) async fn watch_undeclared(&self, kind: &Arc<Kind>) -> Result<(), ApiError> {
        let mut searched = self.extra_watches.searched.lock().await;
        if let Some(result) = searched.get(&kind.type_ref) {
            return result.clone();
        }
        let everywhere = [String::new()];
        let mut result = self.watch_undeclared_in(kind, &everywhere).await;
        if kind.namespaced
            && matches!(result, Err(ApiError { code: 403, .. }))
            && self.scope().crs() != everywhere
        {
            let own: BTreeSet<_> =
                self.scope().crs().into_iter().chain(self.shared.namespaces.clone()).collect();
            result = self.watch_undeclared_in(kind, &Vec::from_iter(own)).await;
        }
        if matches!(result, Ok(()) | Err(ApiError { code: 403, .. })) {
            searched.insert(kind.type_ref.clone(), result.clone());
        }
        result
    }

    async fn watch_undeclared_in(&self, kind: &Arc<Kind>, namespaces: &[String]) -> Result<(), ApiError> {
        for namespace in namespaces {
            let is_unseen = |child: Object| {
                child.ownership.owner_uid.as_ref().is_some_and(|owner| self.scheduler.contains(owner))
                    && self.declared_store(&kind.type_ref, child.namespace()).is_none()
            };
            let mut has_any = false;
            let look =
                |text: &str| has_any |= Object::decode(kind, text, &Reads::default()).is_ok_and(is_unseen);
            self.shared.cluster.list_metadata(kind, &self.own_objects(namespace), look).await?;
            if has_any {
                self.watch_extra(kind, namespace).await?;
            }
        }
        Ok(())
    }

    /// A CR whose namespace the entry no longer names needs its children for its clean-up.
    pub(super) async fn watch_children_of_deselected(&self, cr: &Object) -> Result<(), ApiError> {
        if self.primary.informers.store_for(cr.namespace()).is_some() {
            return Ok(());
        }
        for kind in self.child_watches().iter().map(|watched| watched.kind()) {
            if self.declared_store(&kind.type_ref, cr.namespace()).is_none() {
                self.watch_extra(&kind, cr.namespace()).await?;
            }
        }
        Ok(())
    }

    /// The store of the ControllerRevisions of a namespace.
    pub(super) async fn cascade_store(&self, namespace: &str) -> Result<Arc<Store>, ApiError> {
        let kind = &self.shared.revision_kind;
        let is_new = self.extra_watches.store(&kind.type_ref, namespace).is_none();
        let is_everywhere = self.scope().own_events() == [""];
        let store = self.watch_extra(kind, if is_everywhere { "" } else { namespace }).await?;
        if is_new {
            let owners: Vec<_> = store
                .read(|contents| contents.all().filter_map(|one| one.ownership.owner_uid.clone()).collect());
            owners.into_iter().for_each(|owner| self.revision_owners.push(owner));
        }
        Ok(store)
    }

    async fn watch_extra(&self, kind: &Arc<Kind>, namespace: &str) -> Result<Arc<Store>, ApiError> {
        let watch = self.start_extra(kind, namespace);
        let health = watch.until(|health| *health != SyncState::Syncing).await;
        if let SyncState::Failed(error) = health { Err(error) } else { Ok(watch.store().clone()) }
    }

    fn start_extra(&self, kind: &Arc<Kind>, namespace: &str) -> Arc<InformerHandle> {
        let mut running = self.extra_watches.running.write();
        if let Some(watch) = find(&running, &kind.type_ref, namespace) {
            return watch.clone();
        }
        let mut reads = ChildKind::least_reads(kind);
        reads.merge(&Reads::of(&[
            &["metadata", "annotations", well_known::OWNER],
            &["metadata", "labels", well_known::SHARD],
        ]));
        let mut declared = self.operator.child_kinds.iter();
        declared
            .find(|it| it.name.may_mean(&kind.type_ref))
            .into_iter()
            .for_each(|it| reads.merge(&it.reads(kind)));
        let listener = Arc::new(listeners::ChildListener {
            scheduler: self.scheduler.clone(),
            reads: reads.clone(),
            is_shard: false,
            wakes_all: false,
            revision_owners: (kind.type_ref == self.shared.revision_kind.type_ref)
                .then(|| self.revision_owners.clone()),
        });
        let config = ListenerConfig { listener, reads, filters: false };
        let watch = Arc::new(self.shared.informers.register(kind, self.own_objects(namespace), config));
        running.push(watch.clone());
        watch
    }

    fn own_objects(&self, namespace: &str) -> Selection {
        let labels = selector([(well_known::OPERATOR, &self.operator.label)]);
        Selection { namespace: namespace.to_owned(), labels, ..Selection::default() }
    }
}

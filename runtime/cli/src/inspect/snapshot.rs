//! The objects that the reconciles of one operator read, listed beforehand and indexed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use orkestra::internal::{Selection, built_in, selector};
use orkestra_core::analysis::WatchNamespaces;
use orkestra_core::events::copies::Copies;
use orkestra_core::events::{Observed, Occurrence, OccurrenceIndex, Topic};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::shorthand::label_value;
use orkestra_core::{ApiError, Object, Operator, Uid, well_known};

use super::inspector::Inspector;

/// The children of one kind, indexed by their CR.
pub struct ChildIndex {
    pub kind: Arc<Kind>,
    /// By the uid of their CR.
    labelled: HashMap<Uid, Vec<Arc<Object>>>,
    /// Those without a controller, as after a restore, by the name of their CR.
    ownerless: HashMap<String, Vec<Arc<Object>>>,
}

impl ChildIndex {
    /// Those that are labelled with the CR's uid, or have no controller and are labelled with its name.
    pub fn of<'a>(&'a self, cr: &'a Object) -> impl Iterator<Item = &'a Arc<Object>> {
        let named = self.ownerless.get(&label_value(cr.name())).into_iter().flatten();
        let restored = named.filter(|child| child.ownership.owner_uid.as_ref() != Some(&cr.uid));
        self.labelled.get(&cr.uid).into_iter().flatten().chain(restored)
    }
}

#[derive(Default)]
pub struct Snapshot {
    /// For each kind of child; absent if it is not installed.
    pub children: Vec<Option<ChildIndex>>,
    /// The labels by which children are listed.
    selectors: Vec<String>,
    /// Where the operator's CRs are.
    namespaces: Vec<String>,
    /// The kinds in which a reconcile has looked for an earlier Katalog's children.
    earlier_children: tokio::sync::Mutex<HashMap<TypeRef, Result<Arc<ChildIndex>, ApiError>>>,
    /// For each subscription.
    pub events: Vec<HashMap<Topic, Vec<Arc<Object>>>>,
    pub occurrences: Vec<OccurrenceIndex>,
    /// The CRs that have each `unique` key.
    pub unique: HashMap<String, Vec<Arc<Object>>>,
}

impl Inspector<'_> {
    /// The CRs that an operator selects.
    pub(super) async fn crs(
        &self,
        operator: &Operator,
        kind: &Arc<Kind>,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let namespaces = WatchNamespaces::new(operator, &self.namespaces, kind.namespaced).crs();
        self.list(kind, &namespaces, &selection_of(operator)).await
    }

    /// Lists what the reconciles of `crs` will read.
    pub(super) async fn snapshot(
        &self,
        operator: &Operator,
        kind: &Arc<Kind>,
        crs: &[Arc<Object>],
    ) -> Result<Snapshot, ApiError> {
        let (scope, mut snapshot) =
            (WatchNamespaces::new(operator, &self.namespaces, kind.namespaced), Snapshot::default());
        snapshot.namespaces = scope.crs();
        snapshot.selectors = match (&self.single_namespace, crs) {
            (Some(_), [cr]) => vec![
                selector([(well_known::OWNER_UID, &*cr.uid)]),
                selector([
                    (well_known::OPERATOR, &operator.label),
                    (well_known::OWNER_NAME, &label_value(cr.name())),
                ]),
            ],
            // The same for every operator, so that they share the list.
            _ => {
                let all: Vec<_> = self.program.operators.iter().map(|operator| &*operator.label).collect();
                vec![format!("{} in ({})", well_known::OPERATOR, all.join(","))]
            }
        };
        for child_kind in &operator.child_kinds {
            let index = match self.cluster.find_kind(&child_kind.name).await? {
                Some(kind) => Some(self.index_children(&snapshot, &kind, &scope.children(child_kind)).await?),
                None => None,
            };
            snapshot.children.push(index);
        }
        let copies = self.copies(operator, &scope).await?;
        for subscription in &operator.subscriptions {
            let selection =
                Selection { fields: selector(subscription.server_side()), ..Selection::default() };
            let (mut by_topic, mut occurrences) = (HashMap::<_, Vec<_>>::new(), OccurrenceIndex::default());
            for event in
                self.list(&self.event_kind, &scope.observed(subscription.namespace()), &selection).await?
            {
                let value = event.value();
                let topics = subscription.topics(Observed(&value), kind);
                for topic in &topics {
                    by_topic.entry(topic.clone()).or_default().push(event.clone());
                }
                if let Some(occurrence) = Occurrence::of(&event, &value) {
                    occurrences.add_event(occurrence, topics, false);
                }
            }
            snapshot.events.push(by_topic);
            copies.iter().for_each(|copies| drop(occurrences.add_copies(copies, subscription, kind)));
            snapshot.occurrences.push(occurrences);
        }
        if crs.iter().any(|cr| !operator.unique_keys(cr).is_empty()) {
            for cr in self.crs(operator, kind).await? {
                for key in operator.unique_keys(&cr) {
                    snapshot.unique.entry(key).or_default().push(cr.clone());
                }
            }
        }
        Ok(snapshot)
    }

    /// The copies of the operator's pending and recent Events. A person need not be allowed to read them.
    async fn copies(
        &self,
        operator: &Operator,
        scope: &WatchNamespaces<'_>,
    ) -> Result<Vec<Copies>, ApiError> {
        if !operator.lists_occurrences() {
            return Ok(Vec::new());
        }
        let selection = Selection {
            labels: selector([(well_known::SUBSCRIBER, &operator.label)]),
            ..Selection::default()
        };
        match self.list(&built_in("apps/v1", "ControllerRevision"), &scope.own_events(), &selection).await {
            Err(ApiError { code: 403, .. }) => Ok(Vec::new()),
            listed => Ok(listed?.iter().map(|revision| Copies::read(revision)).collect()),
        }
    }

    /// The children of a kind in every namespace that this account may read, since an earlier Katalog may
    /// have put them anywhere.
    pub(super) async fn earlier_children(
        &self,
        snapshot: &Snapshot,
        kind: &Arc<Kind>,
    ) -> Result<Arc<ChildIndex>, ApiError> {
        let mut searched = snapshot.earlier_children.lock().await;
        if let Some(found) = searched.get(&kind.type_ref) {
            return found.clone();
        }
        let mut found = self.index_children(snapshot, kind, &[String::new()]).await;
        if matches!(found, Err(ApiError { code: 403, .. })) {
            let own: BTreeSet<_> = snapshot.namespaces.iter().chain(&self.namespaces).cloned().collect();
            found = self.index_children(snapshot, kind, &Vec::from_iter(own)).await;
        }
        searched.entry(kind.type_ref.clone()).or_insert(found.map(Arc::new)).clone()
    }

    async fn index_children(
        &self,
        snapshot: &Snapshot,
        kind: &Arc<Kind>,
        namespaces: &[String],
    ) -> Result<ChildIndex, ApiError> {
        let mut all = BTreeMap::new();
        for labels in snapshot.selectors.iter().cloned() {
            let listed = self.list(kind, namespaces, &Selection { labels, ..Selection::default() }).await?;
            all.extend(listed.into_iter().map(|child| (child.key().clone(), child)));
        }
        let mut index =
            ChildIndex { kind: kind.clone(), labelled: HashMap::new(), ownerless: HashMap::new() };
        for child in all.into_values() {
            if let Some(name) = ownerless_name(&child) {
                index.ownerless.entry(name.to_owned()).or_default().push(child.clone());
            }
            if let Some(owner) = child.ownership.owner_uid.clone() {
                index.labelled.entry(owner).or_default().push(child);
            }
        }
        Ok(index)
    }

    async fn list(
        &self,
        kind: &Arc<Kind>,
        namespaces: &[String],
        selection: &Selection,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let within = |namespace: &str| Selection { namespace: namespace.to_owned(), ..selection.clone() };
        let mut objects = Vec::new();
        for namespace in namespaces.iter().take(if kind.namespaced { usize::MAX } else { 1 }) {
            let listing = match (self.lists.get(kind, within(namespace)).await, &self.single_namespace) {
                // A user who may read only their own namespace can still explain a CR in it.
                (Err(ApiError { code: 403, .. }), Some(home)) if namespace.is_empty() => {
                    self.lists.get(kind, within(home)).await
                }
                (listing, _) => listing,
            };
            objects.extend(listing?.values().cloned());
        }
        Ok(objects)
    }
}

/// The name of the CR that an object without a controller is labelled with.
pub fn ownerless_name(child: &Object) -> Option<&str> {
    child.ownership.owner_name.as_deref().filter(|_| child.ownership.controller.is_none())
}

/// The operator's own selectors.
pub fn selection_of(operator: &Operator) -> Selection {
    Selection {
        labels: selector(operator.primary.labels.clone()),
        fields: selector(operator.primary.fields.clone()),
        ..Selection::default()
    }
}

//! The cluster as one reconcile sees it, with that pass's writes laid over it and stored nowhere.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use orkestra::internal::System;
use orkestra::internal::{Selection, selector};
use orkestra_core::events::{Interest, namespace_for};
use orkestra_core::explain::Edit;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::shorthand::label_value;
use orkestra_core::{
    ApiError, Children, Count, Figures, KindName, Lookup, Object, ObjectRef, Pick, Reply, Request, World,
    Write, well_known,
};
use orkestra_functions::Host;
use parking_lot::Mutex;
use serde_json::Value;

use super::Inspector;
use super::lists::{Listing, built_in};
use super::survey::{Survey, ownerless_name};

pub struct Preview<'a> {
    pub inspector: &'a Inspector<'a>,
    pub survey: &'a Survey,
    pub cr: &'a Arc<Object>,
    pub edits: Mutex<Vec<Edit>>,
    /// A request that failed for us and need not for the runtime, which makes the result worthless.
    pub trouble: Mutex<Option<ApiError>>,
    /// Whether the CR's status says that a runtime holds its deletions.
    pub was_held: AtomicBool,
    /// The children that were found where only an earlier Katalog puts them.
    former: Mutex<Vec<Arc<Object>>>,
}

impl<'a> Preview<'a> {
    pub fn new(inspector: &'a Inspector<'a>, survey: &'a Survey, cr: &'a Arc<Object>) -> Self {
        Self {
            inspector,
            survey,
            cr,
            edits: Mutex::default(),
            trouble: Mutex::default(),
            was_held: AtomicBool::new(false),
            former: Mutex::default(),
        }
    }

    /// The CR's children of the kinds and namespaces that the Katalog names, before any write.
    fn surveyed(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.survey.children.iter().flatten().flat_map(|brood| brood.of(self.cr))
    }

    pub fn edit_at(&self, place: &ObjectRef) -> Option<Edit> {
        self.edits.lock().iter().find(|edit| is_same(&edit.place, place)).cloned()
    }

    pub fn noting<T>(&self, result: Result<T, ApiError>) -> Result<T, ApiError> {
        result.inspect_err(|refusal| *self.trouble.lock() = Some(refusal.clone()))
    }

    /// What the cluster holds at a place.
    pub async fn stored(&self, place: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let is_there = |object: &&Arc<Object>| is_same(&ObjectRef::of(object), place);
        let known = self.surveyed().chain([self.cr]).find(is_there).cloned();
        if let Some(known) = known.or_else(|| self.former.lock().iter().find(is_there).cloned()) {
            return Ok(Some(known));
        }
        let listing = self.listing(&place.kind, Selection::named(&place.namespace, &place.name)).await?;
        Ok(listing.get(place.key().as_str()).cloned())
    }

    /// At least the selected objects. Where many CRs will ask, one list of the kind answers them all.
    async fn listing(&self, kind: &Arc<Kind>, narrow: Selection) -> Result<Listing, ApiError> {
        let Inspector { lists, focus, namespaces, .. } = self.inspector;
        if focus.is_none() {
            let namespace = if namespaces.is_empty() { String::new() } else { narrow.namespace.clone() };
            if let Ok(listing) = lists.get(kind, Selection { namespace, ..Selection::default() }).await {
                return Ok(listing);
            }
        }
        self.noting(lists.get(kind, narrow).await)
    }

    /// The objects of a kind that are picked, as the reconcile's writes have left them.
    fn overlaid(
        &self,
        kind: &Kind,
        mut objects: Vec<Arc<Object>>,
        is_picked: impl Fn(&Object) -> bool,
    ) -> Vec<Arc<Object>> {
        for edit in self.edits.lock().iter().filter(|edit| edit.place.kind.type_ref == kind.type_ref) {
            objects.retain(|object| **object.key() != edit.place.key());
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

impl Host for Preview<'_> {
    fn now(&self) -> Timestamp {
        System.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        System.fill_random(bytes);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        let asked = TypeRef::new(api_version, kind);
        self.inspector.operators().any(|(operator, own)| {
            own.type_ref.kind == kind && own.type_ref.group() == asked.group() && operator.reports_ready(own)
        })
    }
}

impl World for Preview<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        self.inspector.cluster.find_kind(name).await
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError> {
        let name = label_value(self.cr.name());
        let is_own = |child: &Object| {
            child.ownership.owner_uid.as_ref() == Some(&self.cr.uid) || ownerless_name(child) == Some(&name)
        };
        Ok(self.survey.children[child_kind].as_ref().map(|brood| Children {
            kind: brood.kind.clone(),
            objects: self.overlaid(&brood.kind, brood.of(self.cr).cloned().collect(), is_own),
        }))
    }

    async fn children_elsewhere(&self, kind: &Arc<Kind>) -> Result<Vec<Arc<Object>>, ApiError> {
        let brood = match self.inspector.former(self.survey, kind).await {
            // With no child to name the earlier kinds, the reconcile tries many that were never used.
            Err(ApiError { code: 403, .. }) if self.surveyed().next().is_none() => {
                self.inspector.unsearched.lock().insert(kind.plural.clone());
                return Ok(Vec::new());
            }
            found => self.noting(found)?,
        };
        let is_elsewhere = |child: &&Arc<Object>| {
            child.ownership.owner_uid.as_ref() == Some(&self.cr.uid)
                && self.surveyed().all(|known| known.uid != child.uid)
        };
        let found: Vec<_> = brood.of(self.cr).filter(is_elsewhere).cloned().collect();
        self.former.lock().extend(found.iter().cloned());
        Ok(self.overlaid(kind, found.clone(), |child| found.iter().any(|one| one.uid == child.uid)))
    }

    /// A diff shows the deletions, and counts afterwards. An explanation sees one CR, and so goes by its status.
    fn count_deletion(&self, was_held: bool) -> Count {
        self.was_held.fetch_or(was_held, Ordering::Relaxed);
        if was_held && self.inspector.focus.is_some() { Count::Many } else { Count::Few }
    }

    async fn cascade_objects(&self) -> Result<Option<Vec<Arc<Object>>>, ApiError> {
        let labels = [(well_known::OWNER_UID.to_owned(), self.cr.uid.to_string())].into();
        let (namespace, reads) = (namespace_for(self.cr).to_owned(), Arc::default());
        let kind = built_in("apps/v1", "ControllerRevision");
        self.look_up(Lookup { kind, namespace, pick: Pick::Labels(labels), reads, whole_kind: false })
            .await
            .map(Some)
    }

    fn take_deleted_jobs(&self) -> Option<Vec<Arc<Object>>> {
        Some(Vec::new())
    }

    async fn managed_fields(&self, place: &ObjectRef) -> Result<Vec<Value>, ApiError> {
        self.noting(self.inspector.cluster.managed_fields(place).await)
    }

    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        let by_topic = &self.survey.events[subscription];
        let mut matches: Vec<_> =
            interest.topics.iter().filter_map(|topic| by_topic.get(topic)).flatten().cloned().collect();
        matches.sort_by_key(|event| event.version);
        Ok(matches)
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        let all = self.survey.unique.get(unique_key).into_iter().flatten();
        all.filter(|other| other.uid != self.cr.uid).cloned().collect()
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        let Lookup { kind, namespace, pick, .. } = lookup;
        let labels = match pick {
            Pick::Name(name) => {
                return Ok(self
                    .fetch(&ObjectRef::new(&kind, &namespace, &name))
                    .await?
                    .into_iter()
                    .collect());
            }
            Pick::Labels(labels) => labels,
        };
        let narrow =
            Selection { namespace: namespace.clone(), labels: selector(&labels), fields: String::new() };
        let listed = self.listing(&kind, narrow).await?.values().cloned().collect();
        Ok(self.overlaid(&kind, listed, |object| {
            (namespace.is_empty() || object.namespace() == namespace) && object.has_labels(&labels)
        }))
    }

    async fn fetch(&self, place: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        match self.edit_at(place) {
            Some(edit) => Ok(edit.after),
            None => self.stored(place).await,
        }
    }

    async fn write(&self, place: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        self.pretend(place, write).await
    }

    async fn dry_run_create(&self, place: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.inspector.cluster.dry_run_create(place, body).await.map(drop)
    }

    async fn call(&self, request: &Request) -> Result<Reply, String> {
        self.inspector.http.call(request).await
    }

    /// Pauses only space out writes and retries.
    async fn sleep(&self, _: Duration) {}

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn home_namespace(&self) -> &str {
        self.inspector.cluster.client().default_namespace()
    }

    fn figures(&self) -> Figures {
        Figures::default()
    }
}

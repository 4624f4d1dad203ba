//! One reconcile as manifests, among objects that were observed somewhere else.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::reconcile::Report;
use orkestra_core::{ObjectRef, Operator, json, well_known};
use serde_json::Value;

use super::Sandbox;
use crate::action::{Action, WriteVerb};
use crate::store::{SERVER_OWNED, Stored};

/// What one reconcile leaves behind, without what a server would add.
pub struct Rendering {
    /// How the reconcile went.
    pub report: Report,
    /// The CR, with its status; `None` if the reconcile has deleted it.
    pub cr: Option<Value>,
    /// Its children as they are applied, in the order in which they would be created.
    pub children: Vec<Value>,
    /// What it applies to other objects with `patches`.
    pub patches: Vec<Value>,
    /// The Events that the reconcile emits.
    pub events: Vec<Value>,
}

impl Rendering {
    /// Takes out all that rests on the CR's uid. If that is made up, a cluster would collect the children.
    pub fn disown(&mut self) {
        for child in &mut self.children {
            json::remove(child, &["metadata", "ownerReferences"]);
            json::remove(child, &["metadata", "labels", well_known::OWNER_UID]);
            json::remove(child, &["metadata", "annotations", well_known::OWNER]);
            json::remove(child, &["metadata", "annotations", well_known::HASH]);
            if child["metadata"]["annotations"].as_object().is_some_and(|left| left.is_empty()) {
                json::remove(child, &["metadata", "annotations"]);
            }
        }
        self.events.iter_mut().for_each(|event| drop(json::remove(event, &["regarding", "uid"])));
    }
}

impl Sandbox {
    /// Like [`Self::load`], but if a CR would create an object of this name, this one is its child.
    pub fn observe(&mut self, object: &Value) -> Result<ObjectRef, String> {
        let target = self.load(object)?;
        let store = self.store.get_mut();
        if let Some(loaded) = store.get(&target).cloned() {
            store.insert(Stored { unclaimed: true, ..Stored::clone(&loaded) });
        }
        Ok(target)
    }

    /// Shows a CR's first reconcile, and leaves nothing of it but the claims on observed children.
    pub fn render(&mut self, operator: &Operator, cr: &ObjectRef) -> Option<Rendering> {
        let mut ranks = HashMap::new();
        // Only a reconcile can name the children, and it must see them from its start. So it is run
        // again until it claims no more of them.
        loop {
            self.restart();
            let mut before = self.store.get_mut().clone();
            let report = self.reconcile(operator, cr)?;
            let mut patches = Vec::new();
            for action in self.take_actions() {
                if let Action::Wrote { target, verb, body } = action {
                    // Of all patches, only those of `patches` name their kind.
                    patches.extend((verb == WriteVerb::Patch && body["kind"].is_string()).then_some(body));
                    let next = ranks.len();
                    ranks.entry(target.to_string()).or_insert(next);
                }
            }
            let store = self.store.get_mut();
            let was_unclaimed = |one: &Stored| before.get(&one.target).is_some_and(|old| old.unclaimed);
            let claimed: Vec<_> =
                store.all().filter(|one| !one.unclaimed && was_unclaimed(one)).cloned().collect();
            if !claimed.is_empty() {
                before.version = store.version;
                claimed.into_iter().for_each(|one| drop(before.insert(Arc::unwrap_or_clone(one))));
                *store = before;
                continue;
            }
            let after = std::mem::replace(store, before);
            let is_child =
                |one: &&Arc<Stored>| one.value["metadata"]["labels"][well_known::OWNER_UID] == *report.cr.uid;
            let mut children: Vec<_> = after.all().filter(is_child).collect();
            children.sort_by_cached_key(|child| ranks.get(&child.target.to_string()));
            let emitted = after.events().into_iter().filter(|event| event.born > store.version);
            return Some(Rendering {
                cr: after.get(cr).map(|cr| manifest(cr)),
                children: children.iter().filter_map(|child| Some(child.ours.as_ref()?.0.clone())).collect(),
                events: emitted.filter(|event| event.ours.is_none()).map(|event| manifest(event)).collect(),
                patches,
                report,
            });
        }
    }
}

fn manifest(stored: &Stored) -> Value {
    let mut manifest = stored.value.clone();
    SERVER_OWNED.iter().for_each(|key| drop(json::remove(&mut manifest, &["metadata", key])));
    manifest
}

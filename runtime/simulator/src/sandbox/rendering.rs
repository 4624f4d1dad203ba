//! One reconcile as manifests, among objects that were observed somewhere else.

use std::collections::HashMap;

use orkestra_core::reconcile::Report;
use orkestra_core::{ObjectRef, Operator, json, well_known};
use serde_json::Value;

use super::Sandbox;
use crate::action::{Action, WriteVerb};
use crate::store::{SERVER_OWNED, StoreChange, Stored};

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
            let savepoint = self.store.get_mut().save();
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
            let changes = store.changed_since_save();
            let was_unclaimed = |change: &&StoreChange| change.old.as_ref().is_some_and(|old| old.unclaimed);
            let claimed = changes.iter().filter(was_unclaimed).filter_map(|change| change.new.as_deref());
            let claimed: Vec<_> = claimed.filter(|one| !one.unclaimed).cloned().collect();
            if !claimed.is_empty() {
                let version = store.version;
                store.restore(savepoint);
                store.version = version;
                claimed.into_iter().for_each(|one| drop(store.insert(one)));
                continue;
            }
            let mut children: Vec<_> = store.labelled_with(&report.cr).collect();
            children.sort_by_cached_key(|child| ranks.get(&child.target.to_string()));
            let event_kind = store.event_kind();
            let is_emitted =
                |one: &&Stored| one.is_of(&event_kind) && one.born > savepoint.version && one.ours.is_none();
            let mut events: Vec<_> =
                changes.iter().filter_map(|it| it.new.as_deref()).filter(is_emitted).collect();
            events.sort_by_key(|event| event.born);
            let rendering = Rendering {
                cr: store.get(cr).map(|cr| manifest(cr)),
                children: children
                    .iter()
                    .filter_map(|child| Some(Value::clone(&child.ours.as_ref()?.body)))
                    .collect(),
                events: events.into_iter().map(manifest).collect(),
                patches,
                report,
            };
            store.restore(savepoint);
            return Some(rendering);
        }
    }
}

fn manifest(stored: &Stored) -> Value {
    let mut manifest = stored.value.clone();
    SERVER_OWNED.iter().for_each(|key| drop(json::remove(&mut manifest, &["metadata", key])));
    manifest
}

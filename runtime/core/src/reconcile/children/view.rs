//! The value of `.children`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Roster, Target};
use crate::expr::{Needs, Scope, derived_from_secrets};
use crate::object::drift::is_secret;
use crate::operator::steps::Entry;
use crate::reconcile::Pass;
use crate::schema::{self, TypeRef};
use crate::{Lookup, Object, Pick, World, json};

pub(super) fn placeholder() -> Value {
    json!({"_placeholder": true, "status": {}})
}

pub(super) fn with_status(mut child: Value) -> Value {
    json::map_at(&mut child, "status");
    child
}

impl<W: World> Pass<'_, W> {
    /// With `expecting`, a child that is wanted and does not exist yet takes the singular key, so that
    /// an earlier one cannot be taken for it.
    pub(super) fn show_children(&mut self, roster: &Roster, expecting: bool) {
        let children = &self.steps.children;
        let Some(reads) = &children.reads else { return };
        if self.steps.reconciler.is_some() {
            return self.scope.set_objects("children", roster.view_by_kind(|_| true, |_| {}));
        }
        let shown = |target: &Target| {
            let live = roster.live(target)?;
            let mut child = with_status(live.value());
            if children.reads_endpoints && *live.type_ref() == TypeRef::new("v1", "Service") {
                child["endpoints"] = endpoints(roster.slices.get(&target.id).map_or(&[], Vec::as_slice));
            }
            Some(child)
        };
        let (mut view, mut visible) = (json!({}), Vec::new());
        for (entry, named) in children.entries.iter().zip(&roster.entries) {
            let (one, many) = entry.keys.as_ref().map(|(one, many)| (one, many)).unzip();
            let is_read = |key: &&String| reads.at(key).is_some();
            let singular: Vec<_> = one
                .into_iter()
                .chain(entry.id.iter().filter(|_| !entry.is_repeated()))
                .filter(is_read)
                .collect();
            let plural: Vec<_> = many
                .into_iter()
                .chain(entry.id.iter().filter(|_| entry.is_repeated()))
                .filter(is_read)
                .collect();
            if !singular.is_empty() || !plural.is_empty() {
                visible.push((entry, &named.targets));
            }
            for key in &singular {
                json::map(&mut view).entry(*key).or_insert_with(placeholder);
            }
            for key in &plural {
                let children = named
                    .targets
                    .iter()
                    .filter_map(|target| Some((target.place.name.clone(), shown(target)?)));
                json::map_at(&mut view, key).extend(children);
            }
            if let Some(last) = named
                .targets
                .iter()
                .rfind(|target| roster.live(target).is_some() || (expecting && target.wanted))
            {
                for key in singular {
                    view[key] = shown(last).unwrap_or_else(placeholder);
                }
            }
        }
        if children.slice_reads.is_some() {
            show_slices(roster, &mut view);
        }
        self.scope.set_objects("children", view);
        for (entry, targets) in visible {
            self.conceal_derived(entry, targets, roster);
        }
    }

    /// A password is as secret in a Deployment's `env` as in the Secret that the template took it from.
    fn conceal_derived(&mut self, entry: &Entry, targets: &[Target], roster: &Roster) {
        if !self.scope.has_secrets() || !entry.body.needs().any_of(Needs::CHILDREN | Needs::CROSS) {
            return;
        }
        let mut derived = HashMap::new();
        for target in targets {
            let Some(live) = roster.live(target).filter(|live| !is_secret(live.kind())) else { continue };
            let find = |scope: &Scope<'_>| Ok(derived_from_secrets(&entry.body, scope));
            let texts = self.scope.within(entry.import, &target.bindings, find).unwrap_or_default();
            derived.extend((!texts.is_empty()).then_some((&*live.uid, texts)));
        }
        self.scope.conceal_in_children(&derived);
    }

    /// Looks up the EndpointSlices of each Service, if anything reads them.
    pub(super) async fn find_endpoint_slices(&mut self, roster: &mut Roster) -> Result<(), String> {
        let Some(reads) = &self.steps.children.slice_reads else { return Ok(()) };
        let Some(kind) = schema::built_in(&TypeRef::new("discovery.k8s.io/v1", "EndpointSlice")) else {
            return Ok(());
        };
        for (id, service) in roster.owned.iter().chain(&roster.found) {
            if *service.type_ref() != TypeRef::new("v1", "Service") || roster.slices.contains_key(id) {
                continue;
            }
            let label = ("kubernetes.io/service-name".to_owned(), service.name().to_owned());
            let lookup = Lookup {
                kind: kind.clone(),
                namespace: service.namespace().to_owned(),
                pick: Pick::Labels(BTreeMap::from([label])),
                reads: reads.clone(),
                whole_kind: false,
            };
            let found = self.world.look_up(lookup).await.map_err(|refusal| refusal.message)?;
            roster.slices.insert(id.clone(), found);
        }
        Ok(())
    }
}

/// Adds the first EndpointSlice of each Service.
fn show_slices(roster: &Roster, view: &mut Value) {
    let (mut last, mut by_service) = (placeholder(), Map::new());
    let targets = roster.entries.iter().flat_map(|named| &named.targets);
    for target in targets.filter(|target| roster.live(target).is_some()) {
        let Some(slices) = roster.slices.get(&target.id) else { continue };
        last = slices.first().map_or_else(placeholder, |slice| with_status(slice.value()));
        by_service.extend(slices.first().map(|_| (target.place.name.clone(), last.clone())));
    }
    view["endpointslice"] = last;
    view["endpointslices"] = by_service.into();
}

/// The endpoints of all of a Service's slices.
fn endpoints(slices: &[Arc<Object>]) -> Value {
    slices.iter().filter_map(|slice| slice.value()["endpoints"].as_array().cloned()).flatten().collect()
}

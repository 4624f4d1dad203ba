//! The value of `.children`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Roster;
use crate::pass::Pass;
use crate::schema::{self, TypeRef};
use crate::{Lookup, Pick, World, json};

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
        let family = &self.steps.family;
        let Some(reads) = &family.reads else { return };
        if self.steps.reconciler.is_some() {
            return self.scope.set_objects("children", roster.view_by_kind(|_| true, |_| {}));
        }
        let mut view = json!({});
        for (entry, named) in family.entries.iter().zip(&roster.entries) {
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
            for key in &singular {
                json::map(&mut view).entry(*key).or_insert_with(placeholder);
            }
            for key in &plural {
                json::map_at(&mut view, key);
                for child in named.targets.iter().filter_map(|target| roster.live(target)) {
                    view[key][child.name()] = with_status(child.value());
                }
            }
            if let Some(last) = named
                .targets
                .iter()
                .rfind(|target| roster.live(target).is_some() || (expecting && target.wanted))
            {
                for key in singular {
                    view[key] =
                        roster.live(last).map_or_else(placeholder, |child| with_status(child.value()));
                }
            }
        }
        self.scope.set_objects("children", view);
    }

    /// Adds the first EndpointSlice of each Service, if any is read.
    pub(super) async fn show_endpoint_slices(&mut self, roster: &Roster) -> Result<(), String> {
        let Some(reads) = &self.steps.family.slice_reads else { return Ok(()) };
        let Some(kind) = schema::built_in(&TypeRef::new("discovery.k8s.io/v1", "EndpointSlice")) else {
            return Ok(());
        };
        let (mut last, mut slices) = (placeholder(), Map::new());
        let children =
            roster.entries.iter().flat_map(|named| &named.targets).filter_map(|target| roster.live(target));
        let services: Vec<_> =
            children.filter(|child| *child.type_ref() == TypeRef::new("v1", "Service")).collect();
        for service in services {
            let pick = Pick::Labels(BTreeMap::from([(
                "kubernetes.io/service-name".to_owned(),
                service.name().to_owned(),
            )]));
            let lookup = Lookup {
                kind: kind.clone(),
                namespace: service.namespace().to_owned(),
                pick,
                reads: reads.clone(),
            };
            let found = self.world.look_up(lookup).await.map_err(|refusal| refusal.message)?;
            last = found.first().map_or_else(placeholder, |slice| with_status(slice.value()));
            slices.extend(found.first().map(|_| (service.name().to_owned(), last.clone())));
        }
        let mut view = self.scope.data()["children"].clone();
        view["endpointslice"] = last;
        view["endpointslices"] = slices.into();
        self.scope.set_objects("children", view);
        Ok(())
    }
}

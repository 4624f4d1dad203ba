//! What an operator asks of the API server for its children.

use orkestra_core::expr::{Needs, Text, cast};
use orkestra_core::operator::steps::Entry;
use orkestra_core::reconcile::holds_data;
use orkestra_core::{ChildKind, KindName};

use super::survey::{Places, READ, Survey, built_in, is_own_namespace, or_else};

/// An apply is a `patch`, which also takes `create` if nothing is there yet.
const APPLY: &[&str] = &["create", "patch"];

/// Where the children of an entry may be.
struct Reach {
    places: Places,
    /// Whether one may be where its CR cannot own it.
    strays: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn children(&mut self) {
        let steps = &self.operator.steps;
        for (index, kind) in self.operator.child_kinds.iter().enumerate() {
            let watched = self.scope.children(kind);
            self.add(&kind.name, "", &watched, READ);
            if steps.reconciler.is_some() {
                self.returned(kind);
            } else if !steps.all_entries().any(|entry| entry.may_be(index)) {
                // It is listed so that what an earlier Katalog made is pruned.
                self.add(&kind.name, "", &watched, &["delete"]);
            }
            for entry in steps.children.entries.iter().filter(|entry| entry.may_be(index)) {
                self.declared(entry, kind);
            }
            for job in steps.on_delete.jobs.iter().filter(|entry| entry.may_be(index)) {
                // A Job that is left from a CR of the same name is deleted first.
                self.add(&kind.name, "", &self.reach(job, kind).places, &["create", "patch", "delete"]);
            }
            let grouped = steps.on_delete.groups.iter().flat_map(|(_, entries)| entries);
            for entry in grouped.filter(|entry| entry.may_be(index)) {
                self.add(&kind.name, "", &self.reach(entry, kind).places, &["delete"]);
            }
        }
    }

    fn declared(&mut self, entry: &'a Entry, kind: &ChildKind) {
        let (Reach { places, strays }, name) = (self.reach(entry, kind), &kind.name);
        self.add(name, "", &places, APPLY);
        if entry.writes_status && entry.body.field("status").is_some() {
            self.add(name, "status", &places, &["patch"]);
        }

        let may = |text: &Option<Text>, value, default| self.may_be(entry, text.as_ref(), value, default);
        let is_precious = entry.once || name.exact().is_some_and(|type_ref| holds_data(&type_ref));
        let goes_with_cr = may(&entry.retain, false, false);
        let is_pruned = goes_with_cr && may(&entry.prune, true, !is_precious);
        // Where the cluster enforces permissions on owner references, changing one takes `delete`.
        let changes_owner = goes_with_cr
            && (entry.shared || may(&entry.adopt, true, false) || may(&entry.retain, true, false));
        if is_pruned || changes_owner || entry.recreate || (goes_with_cr && strays) {
            self.add(name, "", &places, &["delete"]);
        }
        if goes_with_cr {
            self.owning(name, &places, strays);
        }

        if let Some(source) = &entry.source {
            let constants = self.constants.within(entry);
            let from = self.places(constants, source.namespace.as_ref(), self.homes());
            self.read(name, &from, constants.texts(&source.name));
        }
        self.endpoint_slices(name, &places);
        self.granting(name, Some(entry), &places);
    }

    /// The user's reconciler may return any child of the kind, wherever a CR may steer it.
    fn returned(&mut self, kind: &ChildKind) {
        let (places, name) = (self.writable(self.computed(Needs::CR), kind), &kind.name);
        self.add(name, "", &places, &["create", "patch", "delete"]);
        self.add(name, "status", &places, &["patch"]);
        self.owning(
            name,
            &places,
            self.is_namespaced && (self.has_targets() || self.is_cluster_scoped(name)),
        );
        self.endpoint_slices(name, &places);
        self.granting(name, None, &places);
    }

    /// What it takes for children to go with their CR.
    fn owning(&mut self, kind: &KindName, places: &[String], strays: bool) {
        if strays {
            self.on_crs("", &["patch"]);
        }
        if strays || self.may_clean_up() {
            let (revisions, homes) = (built_in("apps/v1", "ControllerRevision"), self.scope.own_events());
            self.add(&revisions, "", &homes, &["list", "watch", "create", "patch", "delete"]);
        }
        // The owners of a child change when a second one joins, or when its data is left behind.
        if self.may_clean_up() {
            self.add(kind, "", places, &["delete"]);
        }
        if self.has_built_in_crs() {
            return;
        }
        let owners = match self.is_namespaced {
            true if self.is_cluster_scoped(kind) => Vec::new(),
            true => common(places.to_vec(), &self.homes()),
            false => vec![String::new()],
        };
        // For `blockOwnerDeletion`, where the cluster enforces permissions on owner references.
        self.add(&self.operator.primary.kind, "finalizers", &owners, &["update"]);
    }

    fn endpoint_slices(&mut self, kind: &KindName, places: &[String]) {
        if self.operator.steps.children.slice_reads.is_some() && *kind == built_in("v1", "Service") {
            self.add(&built_in("discovery.k8s.io/v1", "EndpointSlice"), "", places, READ);
        }
    }

    fn reach(&self, entry: &'a Entry, kind: &ChildKind) -> Reach {
        let homes = self.homes();
        let (places, leaves_home) = match (self.constants.namespaces(entry), &entry.to_namespaces) {
            (Some(names), _) => {
                let leaves_home = names.iter().any(|name| !name.is_empty() && homes != [name.clone()]);
                (or_else(names, &homes), leaves_home)
            }
            (None, Some(list)) => (self.computed(list.needs()), self.may_leave_home(list.needs())),
            (None, None) => {
                let text = entry.namespace.as_ref();
                let leaves_home =
                    text.is_some_and(|text| !is_own_namespace(text) && self.may_leave_home(text.needs()));
                (self.places(self.constants.within(entry), text, homes), leaves_home)
            }
        };
        let strays = self.is_namespaced && (leaves_home || self.is_cluster_scoped(&kind.name));
        Reach { places: self.writable(places, kind), strays }
    }

    fn may_leave_home(&self, chosen_by: Needs) -> bool {
        self.has_targets() || !chosen_by.any_of(Needs::UNTRUSTED)
    }

    fn has_targets(&self) -> bool {
        self.operator.steps.restrictions.target_namespaces.as_ref().is_some_and(|targets| !targets.is_empty())
    }

    /// A child is written only where its kind is watched.
    fn writable(&self, places: Places, kind: &ChildKind) -> Places {
        if self.is_cluster_scoped(&kind.name) {
            return vec![String::new()];
        }
        self.unbarred(common(places, &self.scope.children(kind)))
    }

    /// Whether `adopt`, `prune` or `retain` can have this value.
    fn may_be(&self, entry: &'a Entry, switch: Option<&Text>, value: bool, default: bool) -> bool {
        let words = switch.map_or(Some(vec![String::new()]), |text| self.constants.within(entry).texts(text));
        words.is_none_or(|words| words.iter().any(|word| cast::boolean(word).unwrap_or(default) == value))
    }
}

/// The namespaces that are among both.
fn common(places: Places, others: &[String]) -> Places {
    let mut places = or_else(places, others);
    places.retain(|place| others.iter().any(|other| other.is_empty() || other == place));
    places
}

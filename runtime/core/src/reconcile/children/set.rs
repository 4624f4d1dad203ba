//! The data that a reconcile keeps about a CR's children: those that exist, and the targets that declarations name.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::status::ChildStatus;
use crate::chart::ChartObject;
use crate::events::Occurrence;
use crate::expr::Bindings;
use crate::object::Share;
use crate::operator::steps::Declaration;
use crate::schema::{Kind, TypeRef};
use crate::shorthand::{SelectorChange, SelectorChanges};
use crate::{Keep, Object, ObjectRef, Ownership};

/// One object that a declaration names.
#[derive(Clone)]
pub(crate) struct Target {
    pub object_ref: ObjectRef,
    /// Its group, kind, namespace and name. It is the same for every version of the kind.
    pub id: String,
    pub bindings: Bindings,
    /// For a Job: the pending Event that it is to handle.
    pub event: Option<Arc<Occurrence>>,
    /// Whether its conditions are true.
    pub wanted: bool,
    /// Whether it is kept up to date, and deleted when it is not wanted. If not, it is only created.
    pub managed: bool,
    /// Whether it would be wanted if its declaration had no [`DeclarationTargets::blocker`].
    pub is_blocked: bool,
    /// Whether another target names the same object, and takes precedence.
    pub is_overridden: bool,
    /// The Secret in another of `toNamespaces` whose generated values it takes.
    pub original: Option<Arc<Object>>,
    /// How its selector or Pod labels are changed, so that the CR's Services and budgets select its Pods.
    pub selector_change: Option<SelectorChange>,
    /// Its manifest, if a chart has rendered that.
    pub rendered: Option<Arc<ChartObject>>,
}

impl Target {
    /// A target that is not wanted, and is kept.
    pub fn new(object_ref: ObjectRef, bindings: &Bindings) -> Self {
        Self {
            id: id_of(&object_ref.kind.type_ref, &object_ref.key()),
            object_ref,
            bindings: bindings.clone(),
            event: None,
            wanted: false,
            managed: false,
            is_blocked: false,
            is_overridden: false,
            original: None,
            selector_change: None,
            rendered: None,
        }
    }
}

/// The targets of one declaration.
#[derive(Default)]
pub(crate) struct DeclarationTargets {
    pub targets: Vec<Target>,
    /// What kept the declaration from naming all of them.
    pub blocker: Option<ChildStatus>,
    /// Whether it may have other children too, because it has a blocker, or is switched off and keeps them.
    pub is_partial: bool,
    /// The pending Events that get no Job yet, each with the error that is to blame, if any.
    pub postponed: Vec<(Arc<Occurrence>, Option<String>)>,
    /// For a chart: the keys of the releases that the targets come from.
    pub releases: Vec<String>,
}

/// The values of those labels and annotations of ours that differ among the children of one CR.
#[derive(Clone)]
pub(crate) struct ChildMarks {
    pub keep: Keep,
    pub declaration: Option<Box<str>>,
    pub share: Option<Share>,
    pub revision: Option<Arc<str>>,
}

impl ChildMarks {
    /// The marks that a declaration gives a child.
    pub fn of(declaration: &Declaration, object_ref: &ObjectRef, keep: Keep) -> Self {
        let is_traced =
            object_ref.kind.is_job() || declaration.evaluates_prune_policy || declaration.chart.is_some();
        Self {
            keep,
            declaration: is_traced.then(|| declaration.label.as_str().into()),
            share: declaration.shared.then_some(Share::Held),
            revision: Some(declaration.revision.clone()),
        }
    }

    pub fn found_on(child: &Object) -> Self {
        let Ownership { keep, declaration, share, revision, .. } = (*child.ownership).clone();
        Self { keep, declaration, share, revision }
    }
}

/// The children of one CR. Every map is keyed by [`Target::id`].
#[derive(Default)]
pub(crate) struct ChildSet {
    /// For each of the operator's child kinds: the kind, or why it cannot be used.
    pub kinds: Vec<Result<Arc<Kind>, ChildStatus>>,
    /// The children that we own.
    pub owned: BTreeMap<String, Arc<Object>>,
    /// The objects that have a target's name, and that the watch of this CR's children does not show.
    pub found: HashMap<String, Arc<Object>>,
    /// The EndpointSlices of each Service, if anything reads them.
    pub slices: HashMap<String, Vec<Arc<Object>>>,
    /// A stand-in for each Job that has run and no longer exists.
    pub removed_jobs: BTreeMap<String, Arc<Object>>,
    /// The targets of each declaration, in the order of the declarations.
    pub declarations: Vec<DeclarationTargets>,
    /// The marks that this reconcile has chosen for a child. Other children keep theirs.
    pub marks: HashMap<String, ChildMarks>,
    /// The wanted children that could not be written, each with the index of its declaration.
    pub unwritten: Vec<(usize, Target)>,
    /// The value of the inventory label.
    pub inventory: Arc<str>,
    /// The children that only an earlier Katalog names, each with the item of the inventory that led to it.
    pub former: HashMap<String, String>,
    /// The items of the inventory whose children cannot be read.
    pub unread: Vec<String>,
    /// Whether the CR's current generation was reconciled before, and yet none of its wanted children exists.
    pub has_lost_every_child: bool,
    /// The ids of all targets.
    pub(super) named: HashSet<String>,
}

impl ChildSet {
    /// The object that has a target's name, whether or not we own it.
    pub fn live(&self, target: &Target) -> Option<&Arc<Object>> {
        let id = &target.id;
        self.removed_jobs.get(id).or_else(|| self.owned.get(id)).or_else(|| self.found.get(id))
    }

    /// The children that we own and the stand-ins for removed Jobs, in the order of their ids.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        BTreeMap::from_iter(self.owned.iter().chain(&self.removed_jobs)).into_values()
    }

    /// Copies the owned children that match, so that the set can be updated while they are visited.
    pub fn owned_where(&self, matches: impl Fn(&String, &Object) -> bool) -> Vec<(String, Arc<Object>)> {
        let selected = self.owned.iter().filter(|(id, child)| matches(id, child));
        selected.map(|(id, child)| (id.clone(), child.clone())).collect()
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.declarations.iter().flat_map(|declaration| &declaration.targets)
    }

    /// Whether a declaration names this object, wanted or not.
    pub fn is_named(&self, id: &str) -> bool {
        self.named.contains(id)
    }

    /// Why the children of some kind cannot be read.
    pub fn read_error(&self) -> Option<&String> {
        self.kinds
            .iter()
            .find_map(|kind| if let Err(ChildStatus::Error(error)) = kind { Some(error) } else { None })
    }

    pub fn can_read_jobs(&self) -> bool {
        self.kinds.iter().flatten().any(|kind| kind.is_job())
    }

    /// Whether a declaration can have children of this child's kind.
    pub fn may_come_from(&self, child: &Object, declaration: &Declaration) -> bool {
        let mut kinds = self
            .kinds
            .iter()
            .enumerate()
            .filter(|(at, _)| declaration.may_be(*at))
            .flat_map(|(_, kind)| kind);
        kinds.any(|kind| kind.type_ref == *child.type_ref())
    }

    /// UniqueRecords the child as the API server now has it, or that it no longer exists.
    pub fn update(&mut self, id: &str, object: Option<Arc<Object>>) {
        self.found.remove(id);
        match object {
            Some(object) => self.owned.insert(id.to_owned(), object),
            None => self.owned.remove(id),
        };
    }

    pub fn set_selector_changes(&mut self, changes: &SelectorChanges) {
        for target in self.declarations.iter_mut().flat_map(|declaration| &mut declaration.targets) {
            target.selector_change = changes.get(&target.id).cloned();
        }
    }

    /// Where several targets name one object, marks all but one as overridden. A wanted target wins over an
    /// unwanted one. Among the wanted, the last that manages the object wins, or else the first that creates it.
    /// Among the unwanted, one that keeps the object wins over one that would delete it. A Job for an Event
    /// stays with that Event.
    pub fn resolve_duplicates(&mut self) {
        let mut best: HashMap<&str, (u8, usize, usize)> = HashMap::new();
        for (declaration, named) in self.declarations.iter().enumerate() {
            for (at, target) in named.targets.iter().enumerate() {
                let running_for = self.owned.get(&target.id).and_then(|job| job.ownership.event);
                let has_job = target.event.as_ref().is_some_and(|event| running_for == Some(event.key));
                let rank = 2 * u8::from(target.wanted) + u8::from(target.wanted == target.managed || has_job);
                let winner = best.entry(&target.id).or_insert((rank, declaration, at));
                if rank > winner.0 || (rank == winner.0 && target.managed) {
                    *winner = (rank, declaration, at);
                }
            }
        }
        self.named = best.keys().map(|id| (*id).to_owned()).collect();
        let winners: HashSet<_> = best.into_values().map(|(_, declaration, at)| (declaration, at)).collect();
        for (declaration, named) in self.declarations.iter_mut().enumerate() {
            for (at, target) in named.targets.iter_mut().enumerate() {
                target.is_overridden = !winners.contains(&(declaration, at));
            }
        }
    }
}

pub(crate) fn id_of(type_ref: &TypeRef, key: &str) -> String {
    format!("{}/{}/{key}", type_ref.group(), type_ref.kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The index of the winner among declarations that name one object, each given as `(wanted, managed)`.
    fn winner(declarations: &[(bool, bool)]) -> Option<usize> {
        let kind = crate::schema::built_in_named("ConfigMap").unwrap();
        let declaration = |&(wanted, managed)| DeclarationTargets {
            targets: vec![Target {
                wanted,
                managed,
                ..Target::new(ObjectRef::new(&kind, "a", "b"), &Vec::new())
            }],
            ..DeclarationTargets::default()
        };
        let mut children =
            ChildSet { declarations: declarations.iter().map(declaration).collect(), ..ChildSet::default() };
        children.resolve_duplicates();
        assert_eq!(children.targets().filter(|target| !target.is_overridden).count(), 1);
        children.targets().position(|target| !target.is_overridden)
    }

    #[test]
    fn one_target_wins_each_object() {
        assert_eq!(winner(&[(true, false), (false, true)]), Some(0));
        assert_eq!(winner(&[(true, true), (true, true), (true, false)]), Some(1));
        assert_eq!(winner(&[(true, false), (true, false)]), Some(0));
        assert_eq!(winner(&[(false, false), (false, true)]), Some(0));
    }
}

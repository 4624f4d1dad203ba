//! Which children the entries name and which exist, worked out before anything is written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::Standing;
use super::stamp::Marks;
use crate::expr::{Bindings, ForEach, Needs, Scope};
use crate::object::{self, inventory};
use crate::operator::steps::{Entry, EntryKind};
use crate::reconcile::{Pass, may_reach, needs_of, rendered_or};
use crate::schema::{Kind, Schema, TypeRef};
use crate::{Object, ObjectRef, World, shorthand};

/// One object that an entry names.
#[derive(Clone)]
pub(in crate::reconcile) struct Target {
    pub place: ObjectRef,
    /// The same for every version of its kind.
    pub id: String,
    pub bindings: Bindings,
    /// Whether its conditions hold.
    pub wanted: bool,
    /// Whether it is brought up to date, and deleted when it is not wanted.
    pub managed: bool,
    /// Whether it would be wanted, but for an obstacle of its entry.
    pub is_blocked: bool,
    /// Whether another entry has the say over this object.
    pub yields: bool,
    /// The Secret in another of `toNamespaces` whose generated values it takes.
    pub original: Option<Arc<Object>>,
}

/// What one entry names.
#[derive(Default)]
pub(in crate::reconcile) struct Named {
    pub targets: Vec<Target>,
    /// What kept it from naming all of them.
    pub obstacle: Option<Standing>,
    /// Whether it may have children besides its targets: it has an error, or is switched off and keeps them.
    pub is_partial: bool,
}

/// The children of one CR.
#[derive(Default)]
pub(in crate::reconcile) struct Roster {
    /// For each of the operator's child kinds: the kind, or why there is none to use.
    pub(super) kinds: Vec<Result<Arc<Kind>, Standing>>,
    /// Our children, by [`Target::id`].
    pub owned: BTreeMap<String, Arc<Object>>,
    /// What was found at a target's place outside the watch of our children.
    pub found: HashMap<String, Arc<Object>>,
    /// The EndpointSlices of each Service, by [`Target::id`], if anything reads them.
    pub(super) slices: HashMap<String, Vec<Arc<Object>>>,
    /// What stands in for each Job that has run and is gone.
    pub removed_jobs: BTreeMap<String, Arc<Object>>,
    pub entries: Vec<Named>,
    /// The marks that this reconcile wants on a child, where it has a say in them.
    pub(super) marks: HashMap<String, Marks>,
    /// The wanted children that could not be written, each with the index of its entry.
    pub(super) unwritten: Vec<(usize, Target)>,
    /// The value of the label of kinds.
    pub(super) inventory: Arc<str>,
    /// The children that only an earlier Katalog names, each with the item of that label that leads to it.
    pub(super) former: HashMap<String, String>,
    /// The items of that label whose children cannot be read.
    pub(super) unread: Vec<String>,
    /// Whether the CR was reconciled as it is now, and yet none of the children that it wants existed.
    pub(super) has_lost_every_child: bool,
    named: HashSet<String>,
}

impl Roster {
    pub fn live(&self, target: &Target) -> Option<&Arc<Object>> {
        let id = &target.id;
        self.removed_jobs.get(id).or_else(|| self.owned.get(id)).or_else(|| self.found.get(id))
    }

    /// Our children, and what stands in for removed Jobs, in the order of their ids.
    pub fn children(&self) -> impl Iterator<Item = &Arc<Object>> {
        BTreeMap::from_iter(self.owned.iter().chain(&self.removed_jobs)).into_values()
    }

    pub fn names(&self, id: &str) -> bool {
        self.named.contains(id)
    }

    /// Why some kind of child cannot be read.
    pub fn blindness(&self) -> Option<&String> {
        self.kinds.iter().find_map(|kind| if let Err(Standing::Error(why)) = kind { Some(why) } else { None })
    }

    /// Whether an entry's children can be of this kind.
    pub fn may_come_from(&self, child: &Object, entry: &Entry) -> bool {
        let mut kinds =
            self.kinds.iter().enumerate().filter(|(at, _)| entry.may_be(*at)).flat_map(|(_, kind)| kind);
        kinds.any(|kind| kind.type_ref == *child.type_ref())
    }

    /// Records what the server now holds at a place.
    pub fn update(&mut self, id: &str, object: Option<Arc<Object>>) {
        self.found.remove(id);
        match object {
            Some(object) => self.owned.insert(id.to_owned(), object),
            None => self.owned.remove(id),
        };
    }

    /// Gives each object to one target: a wanted one before an unwanted, the last that manages it
    /// before the first that only creates it, and one that keeps it before one that would delete it.
    pub(super) fn settle_rivals(&mut self) {
        let mut best: HashMap<&str, (u8, usize, usize)> = HashMap::new();
        for (entry, named) in self.entries.iter().enumerate() {
            for (at, target) in named.targets.iter().enumerate() {
                let rank = 2 * u8::from(target.wanted) + u8::from(target.wanted == target.managed);
                let holder = best.entry(&target.id).or_insert((rank, entry, at));
                if rank > holder.0 || (rank == holder.0 && target.managed) {
                    *holder = (rank, entry, at);
                }
            }
        }
        self.named = best.keys().map(|id| (*id).to_owned()).collect();
        let holders: HashSet<_> = best.into_values().map(|(_, entry, at)| (entry, at)).collect();
        for (entry, named) in self.entries.iter_mut().enumerate() {
            named
                .targets
                .iter_mut()
                .enumerate()
                .for_each(|(at, target)| target.yields = !holders.contains(&(entry, at)));
        }
    }
}

pub(super) fn id_of(type_ref: &TypeRef, key: &str) -> String {
    format!("{}/{}/{key}", type_ref.group(), type_ref.kind)
}

/// A place whose namespace and name are safe to put into a URL.
pub(in crate::reconcile) fn checked_place(
    kind: &Arc<Kind>,
    namespace: &str,
    name: &str,
) -> Result<ObjectRef, String> {
    let place = ObjectRef::new(kind, namespace, name);
    let problem = match name {
        "" => "its name is empty".to_owned(),
        _ if !object::is_name(name) => format!("{:?} is not a valid name", crate::json::shorten(name, 300)),
        _ if kind.namespaced && !object::is_name(namespace) => {
            format!("{:?} is not a valid namespace", crate::json::shorten(namespace, 80))
        }
        _ => return Ok(place),
    };
    Err(format!("cannot name this {}: {problem}", kind.type_ref.kind))
}

impl<W: World> Pass<'_, W> {
    /// Our children as they stand, with no entry looked at.
    pub(in crate::reconcile) fn bare_roster(&mut self) -> Roster {
        let mut owned = BTreeMap::new();
        let kinds = self.operator.child_kinds.iter().enumerate().map(|(at, child_kind)| {
            let children = self.world.children(at).map_err(|refusal| Standing::Error(refusal.message))?;
            let children = children.ok_or_else(|| {
                Standing::Held(format!("{} is not installed in the cluster", child_kind.name))
            })?;
            owned.extend(
                children
                    .objects
                    .into_iter()
                    .filter(|child| self.is_own_child(child))
                    .map(|child| (id_of(child.type_ref(), child.key()), child)),
            );
            Ok(children.kind)
        });
        let kinds = kinds.collect();
        let mut inventory = self.steps.children.inventory.clone();
        for other in owned.values().filter_map(|child| child.ownership.kinds.as_ref()) {
            if *other != inventory {
                let items = inventory::items(&inventory).chain(inventory::items(other));
                inventory = inventory::join(items.map(str::to_owned)).into();
            }
        }
        let mut roster = Roster { kinds, owned, inventory, ..Roster::default() };
        self.review_jobs(&mut roster);
        roster
    }

    /// Whether this operator has made an object for this CR.
    pub(super) fn is_own_child(&self, child: &Object) -> bool {
        child.belongs_to(&self.cr().uid) && child.ownership.operator.as_deref() == Some(&self.operator.label)
    }

    /// Names the children of every entry, and leaves `.children` in the context.
    pub(in crate::reconcile) async fn roster(&mut self) -> Roster {
        let children = &self.steps.children;
        let mut roster = self.bare_roster();
        if let Some(why) = roster.blindness() {
            self.scope.withhold(Needs::CHILDREN, why);
        } else if let Err(why) = self.find_endpoint_slices(&mut roster).await {
            self.scope.withhold(Needs::CHILDREN, &why);
        }
        // Names and conditions may read `.children`, which in turn needs the names: first those that
        // do not, then those that read such children, then the conditions that read any.
        let rounds = if children.entries.iter().any(|entry| entry.identity_needs.any_of(Needs::CHILDREN)) {
            3
        } else {
            1
        };
        for _ in 0..rounds {
            let open: Vec<_> = children.blocks.iter().map(|block| block.are_true(&self.scope)).collect();
            let mut room = children.max_children;
            roster.entries = children
                .entries
                .iter()
                .map(|entry| self.name_all(entry, &open[entry.block], &mut room, &roster))
                .collect();
            self.recall_unlabelled(&mut roster).await;
            self.show_children(&roster, false);
        }
        roster.settle_rivals();
        roster
    }

    /// Reads again the places where earlier reconciles found an object that the watch of our children
    /// does not show.
    pub(super) async fn recall_unlabelled(&mut self, roster: &mut Roster) {
        let mut declared = self.steps.children.entries.iter();
        for named in &mut roster.entries {
            let entry = declared.next();
            for target in named.targets.iter().filter(|target| !roster.owned.contains_key(&target.id)) {
                if entry.is_some_and(|entry| self.find_shared(entry, target, &mut roster.found)) {
                    continue;
                }
                if self.memory.rare_if_any().is_some_and(|rare| rare.unlabelled.contains(&target.id)) {
                    match self.look_up(&target.place, &super::sync::EVERYTHING).await {
                        Ok(found) => roster.found.extend(found.map(|found| (target.id.clone(), found))),
                        Err(error) => named.obstacle = Some(Standing::Error(error)),
                    }
                }
            }
        }
    }

    /// `room` is how many more children the CR may have.
    pub(in crate::reconcile) fn name_all(
        &mut self,
        entry: &Entry,
        open: &Result<bool, String>,
        room: &mut usize,
        roster: &Roster,
    ) -> Named {
        let mut named = Named::default();
        let result = match open {
            Ok(open) => self.name_each(entry, *open, room, roster, &mut named),
            Err(error) => Err(Standing::Error(error.clone())),
        };
        match result {
            // Its names may have changed since its block was last open.
            _ if *open == Ok(false) => named.is_partial = true,
            Err(obstacle) => (named.obstacle, named.is_partial) = (Some(obstacle), true),
            Ok(()) => {}
        }
        // Part of a list is not written when the rest cannot be, but it stays in `.children`.
        for target in named.targets.iter_mut().filter(|target| named.obstacle.is_some() && target.wanted) {
            (target.wanted, target.managed, target.is_blocked) = (false, false, true);
        }
        named
    }

    fn name_each(
        &mut self,
        entry: &Entry,
        open: bool,
        room: &mut usize,
        roster: &Roster,
        named: &mut Named,
    ) -> Result<(), Standing> {
        let (steps, cr) = (self.steps, self.cr().clone());
        let repetitions =
            self.scope.within(entry.import, &[], |scope| ForEach::expand(entry.for_each.as_ref(), scope));
        let mut seen = HashSet::new();
        for bindings in repetitions.map_err(Standing::Error)? {
            let name = |scope: &Scope<'_>| {
                let wanted = open && entry.when.are_true(scope)?;
                Ok((wanted, places(entry, &cr, roster, scope)))
            };
            let (wanted, places) =
                self.scope.within(entry.import, &bindings, name).map_err(Standing::Error)?;
            let places = match places {
                Ok(places) => places,
                Err(obstacle) if wanted => return Err(obstacle),
                Err(_) => {
                    named.is_partial |= !entry.managed;
                    continue;
                }
            };
            // A CR whose namespace has been barred since it got the finalizer is still cleaned up.
            let is_barred = |place: &ObjectRef| {
                steps.restrictions.excludes_namespace(&place.namespace)
                    && !(cr.terminating && place.namespace == cr.namespace())
            };
            for place in places.into_iter().filter(|place| !is_barred(place)) {
                let id = id_of(&place.kind.type_ref, &place.key());
                if wanted {
                    let fail = |problem: String| Standing::Error(self.scope.error(entry.span, &problem));
                    let chosen_by = needs_of(entry.namespace.as_ref())
                        | entry.to_namespaces.as_ref().map(|list| list.needs()).unwrap_or_default();
                    if place.kind.namespaced
                        && let Err(problem) = may_reach(steps, &cr, chosen_by, &place.namespace)
                    {
                        named
                            .obstacle
                            .get_or_insert(Standing::Error(format!("{place} is barred: {problem}")));
                    }
                    if !seen.insert(id.clone()) {
                        return Err(fail(format!("this entry names {place} twice")));
                    }
                    let limit = steps.children.max_children;
                    let over = || {
                        fail(format!(
                            "this is over the limit of {limit} children per CR, which runtime.maxChildren raises"
                        ))
                    };
                    *room = room.checked_sub(1).ok_or_else(over)?;
                }
                let managed = open && entry.managed && !place.kind.is_job();
                named.targets.push(Target {
                    place,
                    id,
                    bindings: bindings.clone(),
                    wanted,
                    managed,
                    is_blocked: false,
                    yields: false,
                    original: None,
                });
            }
        }
        Ok(())
    }
}

/// The places of one repetition of an entry.
fn places(
    entry: &Entry,
    cr: &Object,
    roster: &Roster,
    scope: &Scope<'_>,
) -> Result<Vec<ObjectRef>, Standing> {
    let fail = |problem: String| Standing::Error(scope.error(entry.span, &problem));
    let kind = match &entry.kind {
        EntryKind::Fixed(at) => roster.kinds[*at].clone()?,
        EntryKind::Templated { api_version, kind } => {
            let [api_version, kind] =
                [api_version, kind].map(|text| text.render_public(scope).map_err(Standing::Error));
            let wanted = TypeRef::new(api_version?, kind?);
            let listed = roster.kinds.iter().flatten().find(|kind| kind.type_ref == wanted).cloned();
            let unusable = || roster.kinds.iter().find_map(|kind| kind.clone().err());
            listed.ok_or_else(|| {
                unusable().unwrap_or_else(|| fail(format!("{wanted} is not in reconcile.managedResources")))
            })?
        }
    };
    let default_name = match entry.shorthand {
        Some(_) if entry.certificate.is_some() => Some(format!("{}-orkestra-tls", cr.name())),
        shorthand => shorthand.and_then(|shorthand| shorthand::default_name(shorthand, cr.name())),
    };
    let name = rendered_or(entry.name.as_ref(), &default_name.unwrap_or_default(), scope)
        .map_err(Standing::Error)?;
    let home = if cr.namespace().is_empty() { "default" } else { cr.namespace() };
    let namespaces = match &entry.to_namespaces {
        Some(list) => {
            crate::json::strings(&list.evaluate_nonsecret(scope, Schema::any()).map_err(Standing::Error)?)
        }
        None => vec![rendered_or(entry.namespace.as_ref(), home, scope).map_err(Standing::Error)?],
    };
    namespaces.iter().map(|namespace| checked_place(&kind, namespace, &name).map_err(fail)).collect()
}

//! One operator in a sandbox. It does what the engine's informers do: it selects the changes that each watch would
//! see, and passes them to the scheduler.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::events::Observed;
use orkestra_core::rollout::Turn;
use orkestra_core::scheduler::{Clock, ObjectChange, OperatorStats, Origin, Scheduler, WatchId};
use orkestra_core::schema::Kind;
use orkestra_core::{Lookup, Object, ObjectRef, Operator, Reads};
use orkestra_functions::Host;

use crate::store::{Store, StoreChange, Stored};

pub struct Controller {
    pub scheduler: Scheduler<()>,
    pub stats: OperatorStats,
    operator: Arc<Operator>,
    /// The only CR to reconcile, if there is such a limit.
    only: Option<ObjectRef>,
    /// What reconciles have looked up, by [`WatchId`].
    lookups: Vec<(Arc<Kind>, Reads)>,
}

/// What a controller needs of its sandbox.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub store: &'a Store,
    /// For the `enqueueGate` of a watch or a subscription.
    pub host: &'a (dyn Host + Sync),
}

impl Controller {
    /// Starts an operator that has been running all along: its CRs are new to it, and the Events are not.
    pub fn start(
        operator: &Arc<Operator>,
        kind: Arc<Kind>,
        only: Option<ObjectRef>,
        clock: Arc<dyn Clock>,
        environment: Environment<'_>,
    ) -> Self {
        let stats = OperatorStats::running(clock.now());
        let mut scheduler = Scheduler::new(operator.clone(), kind.clone(), clock);
        scheduler.start(HashMap::new());
        let mut controller = Self { scheduler, stats, operator: operator.clone(), only, lookups: Vec::new() };
        let listed = |stored: &Arc<Stored>| StoreChange { old: None, new: Some(stored.clone()) };
        if !operator.subscriptions.is_empty() {
            for event in environment.store.events() {
                controller.event_changed(
                    &listed(event),
                    Origin { is_initial: true, is_shard: false },
                    environment,
                );
            }
        }
        let crs = match &controller.only {
            Some(cr) => Vec::from_iter(environment.store.get(cr)),
            None => environment.store.list(&kind).collect(),
        };
        crs.into_iter().for_each(|cr| controller.cr_changed(&listed(cr), environment.store));
        controller
    }

    /// The one CR of a `render` does not wait for a wave.
    pub fn rollout_turn(&self, cr: &Object) -> Turn {
        if self.only.is_some() { Turn::ALONE } else { self.scheduler.rollout_turn(&cr.uid) }
    }

    /// The watch that a lookup reads through.
    pub fn watch_for(&mut self, lookup: &Lookup) -> WatchId {
        let reads = lookup.watched_reads();
        let is_alike = |(kind, known): &(Arc<Kind>, Reads)| {
            kind.type_ref == lookup.kind.type_ref && known.includes(&reads) && reads.includes(known)
        };
        self.lookups.iter().position(is_alike).unwrap_or_else(|| {
            self.lookups.push((lookup.kind.clone(), reads));
            self.lookups.len() - 1
        })
    }

    /// Any object has changed.
    pub fn changed(&mut self, change: &StoreChange, environment: Environment<'_>) {
        let (operator, store) = (self.operator.clone(), environment.store);
        self.cr_changed(change, store);
        self.event_changed(change, Origin::default(), environment);
        for child_kind in &operator.child_kinds {
            let kind = store.kinds.find_or_assume(&child_kind.name);
            if change.is_of(&kind) {
                let reads = child_kind.reads(&kind);
                if let Some(change) = seen(change, store, &kind, &reads, |_| true) {
                    self.scheduler.child_changed(&change, &reads, Origin::default());
                }
            }
        }
        for (index, watch) in operator.watches.iter().enumerate() {
            let is_watched = |one: &Stored| {
                let is_in =
                    |namespace: &String| !one.target.kind.namespaced || *namespace == one.target.namespace;
                watch.namespace.as_ref().is_none_or(is_in)
                    && watch.name.as_ref().is_none_or(|name| *name == one.target.name)
            };
            if let Some(change) =
                seen(change, store, &store.kinds.find_or_assume(&watch.kind), &watch.reads, is_watched)
            {
                self.scheduler.observed_object_changed(index, &change, environment.host);
            }
        }
        for (watch, (kind, reads)) in self.lookups.iter().enumerate() {
            if let Some(change) = seen(change, store, kind, reads, |_| true) {
                self.scheduler.lookup_changed(watch, &change, reads);
            }
        }
    }

    fn cr_changed(&mut self, change: &StoreChange, store: &Store) {
        let primary = &self.operator.primary;
        let is_selected = |cr: &Stored| {
            self.only.as_ref().is_none_or(|only| only.key() == cr.target.key()) && primary.selects(&cr.value)
        };
        if let Some(change) =
            seen(change, store, &store.kinds.find_or_assume(&primary.kind), &primary.reads, is_selected)
        {
            self.stats.health.cr_changed(&change);
            self.scheduler.cr_changed(&change, Origin::default());
        }
    }

    fn event_changed(
        &mut self,
        change: &StoreChange,
        origin: Origin,
        Environment { store, host }: Environment<'_>,
    ) {
        for (index, subscription) in self.operator.subscriptions.iter().enumerate() {
            let matches = |event: &Stored| subscription.matches(Observed(&event.value));
            if let Some(change) = seen(change, store, &store.event_kind(), &Observed::reads(), matches) {
                self.scheduler.event_changed(index, &change, origin, host);
            }
        }
    }
}

/// A change as a watch of this kind and selection sees it, if at all.
fn seen(
    change: &StoreChange,
    store: &Store,
    kind: &Arc<Kind>,
    reads: &Reads,
    is_selected: impl Fn(&Stored) -> bool,
) -> Option<ObjectChange> {
    if !change.is_of(kind) {
        return None;
    }
    let [old, new] = [&change.old, &change.new].map(|stored| {
        store.decode(stored.as_deref().filter(|stored| is_selected(stored))?, kind, reads).ok()
    });
    (old.is_some() || new.is_some()).then_some(ObjectChange { old, new })
}

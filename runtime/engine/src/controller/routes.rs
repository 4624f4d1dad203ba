//! Which CRs wake when a CR, a child or a watched object changes.

use std::sync::Arc;

use orkestra_core::events::Route;
use orkestra_core::reconcile::GateInput;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{Object, Operator, Reads, Uid, events};

use super::audience::Audience;
use super::departures::Departures;
use super::desk::Desk;
use super::journal::Journal;
use super::papers::{Echo, Wake};
use super::spur::Spur;
use crate::host::System;
use crate::informer::{Change, Listener};
use crate::queue::{Backlog, Priority};

impl Change {
    /// Whether a reader of `reads` could notice it.
    pub fn shows_in(&self, reads: &Reads) -> bool {
        self.old.as_ref().zip(self.new.as_ref()).is_none_or(|(old, new)| old.differs(new, reads))
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.old.iter().chain(&self.new)
    }

    /// What it is in the terms of `on`, and the object to judge it by. Listing again is no change.
    pub fn as_observed(&self) -> Option<(events::Change, &Arc<Object>)> {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) if old.uid == new.uid => {
                (old.version != new.version).then_some((events::Change::Update, new))
            }
            (_, Some(new)) => Some((events::Change::Create, new)),
            (old, None) => Some((events::Change::Delete, old.as_ref()?)),
        }
    }

    pub fn echo(&self) -> Option<Echo> {
        let written = self.new.as_ref().map(|new| Echo::Written(new.uid.clone(), new.version));
        written.or_else(|| self.old.as_ref().map(|old| Echo::Deleted(old.uid.clone())))
    }
}

/// The operator's own CRs.
pub struct Primaries {
    pub operator: Arc<Operator>,
    pub desk: Arc<Desk>,
    /// The CRs that have each value of a `unique` path.
    pub unique: Arc<Audience<String>>,
    pub departures: Arc<Departures>,
    pub to_sweep: Arc<Backlog<Uid>>,
    pub is_shard: bool,
    /// Whether a CR that has had a reconcile shows that in its status.
    pub marks_status: bool,
}

impl Listener for Primaries {
    fn changed(&self, change: &Change, initial: bool) {
        let Self { operator, desk, unique, is_shard, marks_status, .. } = self;
        let old = change.old.as_ref().filter(|old| change.new.as_ref().is_some_and(|new| new.uid == old.uid));
        if let (Some(gone), None) = (&change.old, old) {
            desk.dismiss(gone);
            self.departures.suspect(gone);
            self.to_sweep.push(gone.uid.clone());
        }
        let [old_keys, new_keys] = [&change.old, &change.new]
            .map(|cr| cr.as_ref().map(|cr| operator.unique_keys(cr)).unwrap_or_default());
        if let Some(cr) = &change.new {
            let sentinels = operator.sentinels(old.map(|old| &**old), cr);
            let prompted =
                old.is_none_or(|old| old.generation != cr.generation || old.terminating != cr.terminating);
            let wakes = prompted || !sentinels.is_empty() || change.shows_in(&operator.primary.reads);
            let seats = new_keys.iter().map(|key| unique.join(key.clone(), &cr.uid)).collect();
            // To a selected watch, a CR that is relabelled looks like a new one.
            let is_untouched = *marks_status && cr.status_written.is_none() && !cr.terminating;
            let gathers = *is_shard && old.is_none() && !initial && !is_untouched;
            let wake = wakes.then_some(Wake {
                cause: GateInput { sentinels, ..GateInput::NONE },
                prompted,
                gathers,
                retells: false,
            });
            let spur = match old {
                None if gathers => Spur::Handover,
                None => Spur::Created,
                Some(old) if old.terminating != cr.terminating => Spur::Deleting,
                Some(_) if prompted => Spur::Edited,
                Some(_) => Spur::Touched,
            };
            let wake = wake.map(|wake| (wake, spur));
            desk.admit(cr, seats, wake, if initial { Priority::Routine } else { Priority::Fresh });
        }
        if !initial
            && (old_keys != new_keys || !new_keys.is_empty() && change.shows_in(&operator.unique_reads()))
        {
            desk.wake(
                old_keys.iter().chain(&new_keys).flat_map(|key| unique.of(key)),
                Wake::CARRY_ON,
                &Spur::of(change, Spur::Rival),
                change.echo().as_ref(),
            );
        }
    }
}

/// The CRs that want a `shared` child which another holds, by its kind and key.
pub type Sharers = Arc<Audience<(TypeRef, String)>>;

/// The children of one kind.
pub struct Children {
    pub desk: Arc<Desk>,
    pub reads: Reads,
    pub sharers: Sharers,
    pub is_shard: bool,
    /// False for a watch that a reconcile starts, and waits for.
    pub wakes_all: bool,
    /// Where to name the CR of each new object, for a kind of which a restore brings those of CRs that are gone.
    pub to_sweep: Option<Arc<Backlog<Uid>>>,
}

impl Listener for Children {
    fn changed(&self, change: &Change, initial: bool) {
        if let (Some(to_sweep), None, Some(new), false) = (&self.to_sweep, &change.old, &change.new, initial)
        {
            new.ownership.owner_uid.iter().for_each(|owner| to_sweep.push(owner.clone()));
        }
        let drifted = change
            .old
            .as_ref()
            .zip(change.new.as_ref())
            .is_some_and(|(old, new)| old.ownership != new.ownership);
        if !initial && (drifted || change.shows_in(&self.reads)) {
            let owners = change.objects().filter_map(|child| child.ownership.owner_uid.clone());
            let sharers =
                change.objects().next().map(|child| (child.type_ref().clone(), child.key().to_string()));
            let owners = owners.chain(sharers.map(|place| self.sharers.of(&place)).unwrap_or_default());
            // A late write by the CR's last shard takes a child out of our watch.
            let wake = Wake { gathers: self.is_shard && change.new.is_none(), ..Wake::CARRY_ON };
            self.desk.wake(owners, wake, &Spur::of(change, Spur::Child), change.echo().as_ref());
        }
    }

    fn saw_last_state(&self, child: &Arc<Object>) {
        if child.kind().is_job() {
            self.desk.note_deleted_job(child);
        }
    }

    fn sync_state_changed(&self) {
        if self.wakes_all {
            self.desk.wake_all();
        }
    }
}

/// The objects of an entry of `observe.watch`.
pub struct Watched {
    pub operator: Arc<Operator>,
    pub index: usize,
    pub primary: Arc<Kind>,
    pub desk: Arc<Desk>,
    pub journal: Journal,
}

impl Listener for Watched {
    fn changed(&self, change: &Change, initial: bool) {
        let trigger = &self.operator.watches[self.index].trigger;
        let Some((_, object)) = change.as_observed().filter(|(how, _)| !initial && trigger.fires_on(*how))
        else {
            return;
        };
        let value = object.value();
        let (admits, error) = self.operator.admits_watched(trigger, &value, &System);
        if let Some(error) = error {
            let effect = if admits { "is let through" } else { "wakes no CR" };
            let notice = format!(
                "{object} {effect}, because the enqueueGate of its watch cannot be evaluated: {error}"
            );
            self.journal.notice(&self.operator, &notice);
        }
        if admits {
            // An object that moves to another CR concerns the one that it leaves, too.
            let mut routes: Vec<_> =
                change.objects().map(|object| trigger.route(&object.value(), &self.primary)).collect();
            routes.dedup();
            let crs = routes.into_iter().flat_map(|route| match route {
                Route::All => self.desk.uids(),
                Route::One(key) => self.desk.uid_of(&key).into_iter().collect(),
            });
            // Collected first, since finding them takes the lock that waking holds.
            let crs: Vec<_> = crs.collect();
            let cause = GateInput { admitted: trigger.has_gate(), ..Wake::CARRY_ON.cause };
            self.desk.wake(
                crs,
                Wake { cause, ..Wake::CARRY_ON },
                &Spur::of(change, Spur::Watched),
                change.echo().as_ref(),
            );
        }
    }

    /// Whatever happened while it could not be watched has gone unseen.
    fn sync_state_changed(&self) {
        self.desk.wake_all();
    }
}

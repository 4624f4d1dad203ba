//! One operator's CRs: which of them are due a reconcile, and why.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::events::{History, Recorder};
use orkestra_core::{Object, Uid};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::audience::Held;
use super::pace::Next;
use super::papers::{Echo, File, Leftover, Turn, Verdict, Wake};
use super::spur::Spur;
use crate::queue::{Priority, Queue};
use crate::shared::OperatorState;

/// For how long the Events of a CR that is gone are still tried.
const AFTERLIFE: Duration = Duration::from_mins(5);

struct Slot {
    cr: Arc<Object>,
    gone_since: Option<Instant>,
    due: Option<Wake>,
    /// What has made it due.
    spurs: Vec<Spur>,
    next: Next,
    verdict: Verdict,
    /// Any newer version is news, because the last reconcile was refused for lack of it.
    awaits_version: bool,
    /// The watch can be quicker than the reply to a write, so these are judged when the turn ends.
    echoes: Vec<(Echo, Wake, Spur)>,
    /// Absent during its turn.
    file: Option<Box<File>>,
    /// The last state of its Jobs that were deleted since its last reconcile.
    deleted_jobs: Vec<Arc<Object>>,
    _unique_seats: Vec<Held>,
}

#[derive(Default)]
struct State {
    /// Boxed, because a table has up to twice as many places as it uses.
    slots: HashMap<Uid, Box<Slot>>,
    by_key: HashMap<Arc<str>, Uid>,
    queue: Queue<Uid>,
    /// Until then nothing is queued: a standby may see any number of CRs come and go.
    is_open: bool,
    /// When each turn that is under way began.
    running: HashMap<Uid, Instant>,
}

pub struct Desk {
    state: Mutex<State>,
    work: Notify,
    /// Told of each CR that comes or goes.
    vitals: watch::Sender<OperatorState>,
}

/// A desk in numbers.
#[derive(Default)]
pub struct Counts {
    pub crs: usize,
    pub queued: usize,
    pub longest_turn: Duration,
}

impl Slot {
    fn owe(&mut self, wake: Wake, spur: Spur) {
        self.due = Some(wake.and(self.due));
        spur.join(&mut self.spurs);
    }
}

impl State {
    fn wake(
        &mut self,
        uid: &Uid,
        wake: Wake,
        spur: Spur,
        priority: Priority,
        echo: Option<Echo>,
    ) -> Option<Arc<str>> {
        let slot = self.slots.get_mut(uid).filter(|slot| slot.gone_since.is_none())?;
        if !self.is_open {
            slot.due = Some(wake.and(slot.due));
            return None;
        }
        match echo.filter(|_| slot.file.is_none()) {
            Some(echo) => slot.echoes.push((echo, wake, spur)),
            None => {
                slot.owe(wake, spur);
                self.queue.push(uid, priority);
            }
        }
        Some(slot.cr.key().clone())
    }

    /// Starts a turn, unless there turns out to be nothing to do yet.
    fn begin(&mut self, uid: &Uid, priority: Priority, waited: Duration, now: Timestamp) -> Option<Turn> {
        let slot = self.slots.get_mut(uid)?;
        let is_due = |time: &mut Option<Timestamp>| time.take_if(|time| *time <= now).is_some();
        if is_due(&mut slot.next.carry_on) {
            slot.owe(Wake::CARRY_ON, if slot.verdict.error().is_some() { Spur::Retry } else { Spur::Timer });
        }
        if is_due(&mut slot.next.resync) {
            slot.owe(Wake::default(), Spur::Resync);
        }
        is_due(&mut slot.next.slowed_until);
        let is_gone = slot.gone_since.is_some();
        let may_run = slot.next.slowed_until.is_none();
        let wake = slot.due.take_if(|wake| may_run || wake.prompted).filter(|_| !is_gone);
        let file = slot.file.take()?;
        self.running.insert(uid.clone(), Instant::now());
        let spurs = if wake.is_some() { std::mem::take(&mut slot.spurs) } else { Vec::new() };
        Some(Turn { cr: slot.cr.clone(), wake, spurs, priority, waited, is_gone, file })
    }
}

impl Desk {
    pub fn new(vitals: watch::Sender<OperatorState>) -> Self {
        Self { state: Mutex::default(), work: Notify::new(), vitals }
    }

    /// Adds a CR or replaces it by a newer version. `wake` is absent if nothing that is read changed.
    pub fn admit(
        &self,
        cr: &Arc<Object>,
        unique_seats: Vec<Held>,
        wake: Option<(Wake, Spur)>,
        priority: Priority,
    ) {
        self.vitals.send_modify(|vitals| vitals.health.admit(&cr.uid));
        let mut state = self.state.lock();
        state.by_key.insert(cr.key().clone(), cr.uid.clone());
        let slot = state.slots.entry(cr.uid.clone()).or_insert_with(|| {
            Box::new(Slot {
                cr: cr.clone(),
                gone_since: None,
                due: None,
                spurs: Vec::new(),
                next: Next::default(),
                verdict: Verdict::Pending,
                awaits_version: false,
                echoes: Vec::new(),
                file: Some(Box::default()),
                deleted_jobs: Vec::new(),
                _unique_seats: Vec::new(),
            })
        });
        (slot.cr, slot.gone_since, slot._unique_seats) = (cr.clone(), None, unique_seats);
        let awaited = std::mem::take(&mut slot.awaits_version).then_some(Wake::CARRY_ON);
        let wake = wake.map(|(wake, spur)| (wake.and(awaited), spur));
        if let Some((wake, spur)) = wake.or(awaited.map(|wake| (wake, Spur::FollowUp))) {
            state.wake(&cr.uid, wake, spur, priority, Some(Echo::Written(cr.uid.clone(), cr.version)));
            self.work.notify_one();
        }
    }

    /// A CR is gone. It still gets turns for the Events that it is still owed.
    pub fn dismiss(&self, cr: &Object) {
        self.vitals.send_modify(|vitals| vitals.health.dismiss(&cr.uid));
        let mut state = self.state.lock();
        // A CR that leaves or joins the selection moves between two watches, and the other may be ahead.
        if state.slots.get(&cr.uid).is_some_and(|slot| slot.cr.version > cr.version) {
            return;
        }
        if state.by_key.get(cr.key()) == Some(&cr.uid) {
            state.by_key.remove(cr.key());
        }
        if !state.is_open {
            state.slots.remove(&cr.uid);
        } else if let Some(slot) = state.slots.get_mut(&cr.uid) {
            (slot.gone_since, slot._unique_seats) = (Some(Instant::now()), Vec::new());
            state.queue.push(&cr.uid, Priority::Routine);
            self.work.notify_one();
        }
    }

    /// Whether it has this version of a CR, or a later one.
    pub fn has_seen(&self, cr: &Object) -> bool {
        self.state
            .lock()
            .slots
            .get(&cr.uid)
            .is_some_and(|slot| slot.gone_since.is_none() && slot.cr.version >= cr.version)
    }

    pub fn note_deleted_job(&self, job: &Arc<Object>) {
        let State { slots, is_open, .. } = &mut *self.state.lock();
        if let Some(slot) =
            job.ownership.owner_uid.as_ref().and_then(|cr| slots.get_mut(cr)).filter(|_| *is_open)
        {
            slot.deleted_jobs.push(job.clone());
        }
    }

    pub fn take_deleted_jobs(&self, cr: &str) -> Vec<Arc<Object>> {
        self.state
            .lock()
            .slots
            .get_mut(cr)
            .map(|slot| std::mem::take(&mut slot.deleted_jobs))
            .unwrap_or_default()
    }

    /// Asks for a reconcile of each of these CRs, and returns their keys.
    pub fn wake(
        &self,
        crs: impl IntoIterator<Item = Uid>,
        wake: Wake,
        spur: &Spur,
        echo: Option<&Echo>,
    ) -> Vec<Arc<str>> {
        let mut state = self.state.lock();
        let woken: Vec<_> = crs
            .into_iter()
            .filter_map(|uid| state.wake(&uid, wake, spur.clone(), Priority::Fresh, echo.cloned()))
            .collect();
        if !woken.is_empty() {
            self.work.notify_one();
        }
        woken
    }

    /// Asks for a routine pass of every CR.
    pub fn wake_all(&self) {
        self.wake_within("", Wake::CARRY_ON, &Spur::Sources);
    }

    /// Asks for a routine pass of each CR of a namespace; the empty one stands for all.
    pub fn wake_within(&self, namespace: &str, wake: Wake, spur: &Spur) {
        let (prefix, mut state) = (orkestra_core::key(namespace, ""), self.state.lock());
        let within = state.by_key.iter().filter(|(key, _)| key.starts_with(&prefix));
        for uid in within.map(|(_, uid)| uid.clone()).collect::<Vec<_>>() {
            state.wake(&uid, wake, spur.clone(), Priority::Routine, None);
        }
        self.work.notify_one();
    }

    pub fn uids(&self) -> Vec<Uid> {
        self.state.lock().by_key.values().cloned().collect()
    }

    pub fn uid_of(&self, key: &str) -> Option<Uid> {
        self.state.lock().by_key.get(key).cloned()
    }

    pub fn cr(&self, uid: &str) -> Option<Arc<Object>> {
        self.state.lock().slots.get(uid).map(|slot| slot.cr.clone())
    }

    pub fn has(&self, uid: &str) -> bool {
        self.state.lock().slots.contains_key(uid)
    }

    pub fn counts(&self) -> Counts {
        let state = self.state.lock();
        let longest_turn = state.running.values().min().map(Instant::elapsed).unwrap_or_default();
        Counts { crs: state.by_key.len(), queued: state.queue.depth(), longest_turn }
    }

    /// What `look` makes of each CR and the end of its last reconcile, in no order.
    pub fn survey<T>(&self, mut look: impl FnMut(&Arc<Object>, &Verdict) -> Option<T>) -> Vec<T> {
        let state = self.state.lock();
        let present = state.slots.values().filter(|slot| slot.gone_since.is_none());
        present.filter_map(|slot| look(&slot.cr, &slot.verdict)).collect()
    }

    pub fn find(&self, key: &str) -> Option<(Arc<Object>, Verdict)> {
        let state = self.state.lock();
        state.slots.get(state.by_key.get(key)?).map(|slot| (slot.cr.clone(), slot.verdict.clone()))
    }

    /// Begins to hand out turns, and gives each CR what an earlier run told of it.
    pub fn open(&self, mut histories: HashMap<Uid, History>, is_behind: impl Fn(&Object) -> bool) {
        let State { slots, queue, is_open, .. } = &mut *self.state.lock();
        *is_open = true;
        let mut slots: Vec<_> = slots.values_mut().map(Box::as_mut).collect();
        // What was edited while nobody led goes ahead of the reconcile over all the rest.
        slots.sort_by_cached_key(|slot| (!is_behind(&slot.cr), slot.cr.key().clone()));
        for Slot { cr, file, .. } in slots {
            if let Some(file) = file {
                file.recorder = Recorder::resume(histories.remove(&cr.uid).unwrap_or_default());
                file.knows_history = true;
            }
            queue.push(&cr.uid, Priority::Routine);
        }
    }

    /// Forgets every CR. Their files hold watches, whose listeners hold this desk.
    pub fn clear(&self) {
        let state = std::mem::take(&mut *self.state.lock());
        drop(state);
    }

    /// Begins the next turn, if one is due.
    pub fn try_turn(&self) -> Option<Turn> {
        let mut state = self.state.lock();
        loop {
            let (uid, priority, waited) = state.queue.pop(Instant::now())?;
            match state.begin(&uid, priority, waited, Timestamp::now()) {
                Some(turn) => return Some(turn),
                None => state.queue.done(&uid),
            }
        }
    }

    /// Waits until it is worth trying for a turn again.
    pub async fn work_may_be_due(&self) {
        let timer = self.state.lock().queue.next_timer();
        match timer {
            Some(timer) => drop(tokio::time::timeout_at(timer, self.work.notified()).await),
            None => self.work.notified().await,
        }
    }

    /// Ends a turn, and schedules the next.
    pub fn end_turn(&self, turn: Turn, leftover: Leftover) {
        let (uid, now) = (&turn.cr.uid, Timestamp::now());
        let mut guard = self.state.lock();
        let State { slots, queue, running, .. } = &mut *guard;
        running.remove(uid);
        let Some(slot) = slots.get_mut(uid) else { return };
        let keeps_trying = turn.file.recorder.has_new_events()
            && slot.gone_since.is_some_and(|since| since.elapsed() < AFTERLIFE);
        if slot.gone_since.is_some() && turn.is_gone && !keeps_trying {
            let gone = slots.remove(uid);
            queue.done(uid);
            // What it holds unsubscribes when dropped, which takes a store's lock: never under ours.
            drop(guard);
            return drop((gone, turn));
        }
        if let Some(verdict) = leftover.verdict {
            slot.verdict = verdict;
        }
        if let Some(next) = leftover.next {
            let earlier = slot.next.carry_on.filter(|_| leftover.gated);
            slot.next = Next { carry_on: next.carry_on.into_iter().chain(earlier).min(), ..next };
            slot.awaits_version = leftover.stale_version.is_some_and(|version| slot.cr.version <= version);
        }
        let overtaken = leftover.stale_version.is_some() && !slot.awaits_version;
        let foreign = std::mem::take(&mut slot.echoes)
            .into_iter()
            .filter(|(echo, ..)| !leftover.written.contains(echo));
        let again = overtaken || slot.next.carry_on.take_if(|time| *time <= now).is_some();
        foreign.for_each(|(_, wake, spur)| slot.owe(wake, spur));
        if again {
            slot.owe(Wake::CARRY_ON, Spur::FollowUp);
        }
        let slowed = slot.next.slowed_until.filter(|_| slot.due.is_some_and(|wake| !wake.prompted));
        if slot.due.is_some() && slowed.is_none() && slot.gone_since.is_none() {
            queue.push(uid, Priority::Fresh);
        }
        if leftover.deferred {
            queue.push(uid, Priority::Last);
        }
        let events_due = turn.file.recorder.next_due().filter(|_| !leftover.deferred);
        if let Some(time) =
            [slowed, slot.next.carry_on, slot.next.resync, events_due].into_iter().flatten().min()
        {
            // Far timers are set again now and then, in case the wall clock has been moved.
            let wait =
                Duration::try_from(time.duration_since(now)).unwrap_or_default().min(Duration::from_hours(1));
            queue.push_at(uid, Instant::now() + wait);
        }
        slot.file = Some(turn.file);
        queue.done(uid);
        self.work.notify_one();
    }
}

//! A work queue that never hands one key out twice at once, and serves fresh changes first.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// One turn in this many goes to routine work, so that a stream of changes cannot starve it.
const ROUTINE_SHARE: u32 = 8;

/// Lower is sooner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Something has just changed.
    Fresh,
    /// Start-up, resync, retries.
    Routine,
    /// Only when there is nothing else.
    Last,
}

#[derive(Debug, Default)]
struct Entry {
    /// With the time of the first request.
    queued: Option<(Priority, Instant)>,
    running: bool,
    timer: Option<Instant>,
}

#[derive(Debug)]
pub struct Queue<K> {
    entries: HashMap<K, Entry>,
    /// May hold keys that have since moved to another lane; `entries` has the truth.
    lanes: [VecDeque<K>; 3],
    timers: BTreeSet<(Instant, K)>,
    turns: u32,
    depth: usize,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            lanes: Default::default(),
            timers: BTreeSet::new(),
            turns: 0,
            depth: 0,
        }
    }
}

impl<K: Clone + Ord + Hash> Queue<K> {
    /// Asks for a turn. Requests before the turn begins become one.
    pub fn push(&mut self, key: &K, priority: Priority) {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.queued.is_none_or(|(queued, _)| priority < queued) {
            self.depth += usize::from(entry.queued.is_none());
            entry.queued = Some((priority, entry.queued.map_or_else(Instant::now, |(_, since)| since)));
            if !entry.running {
                self.lanes[priority as usize].push_back(key.clone());
            }
        }
    }

    /// Asks for a routine turn at this time, unless one comes sooner.
    pub fn push_at(&mut self, key: &K, time: Instant) {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.timer.is_none_or(|timer| time < timer) {
            if let Some(later) = entry.timer.replace(time) {
                self.timers.remove(&(later, key.clone()));
            }
            self.timers.insert((time, key.clone()));
        }
    }

    /// The key whose turn it is, and how long it has waited. Its timer is cleared, and it is not handed
    /// out again until [`Self::done`].
    pub fn pop(&mut self, now: Instant) -> Option<(K, Priority, Duration)> {
        while let Some((_, key)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.clear_timer(&key);
            self.push(&key, Priority::Routine);
        }
        self.turns = self.turns.wrapping_add(1);
        let mut order = [Priority::Fresh, Priority::Routine, Priority::Last];
        if self.turns.is_multiple_of(ROUTINE_SHARE) {
            order.swap(0, 1);
        }
        for priority in order {
            while let Some(key) = self.lanes[priority as usize].pop_front() {
                if let Some(entry) = self.entries.get_mut(&key).filter(|entry| !entry.running)
                    && let Some((_, since)) = entry.queued.take_if(|(queued, _)| *queued == priority)
                {
                    entry.running = true;
                    self.depth -= 1;
                    self.clear_timer(&key);
                    return Some((key, priority, now - since));
                }
            }
        }
        None
    }

    /// Ends a key's turn.
    pub fn done(&mut self, key: &K) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        entry.running = false;
        match (entry.queued, entry.timer) {
            (Some((priority, _)), _) => self.lanes[priority as usize].push_back(key.clone()),
            (None, None) => drop(self.entries.remove(key)),
            (None, Some(_)) => {}
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// How many keys wait for their turn.
    pub fn depth(&self) -> usize {
        self.depth
    }

    fn clear_timer(&mut self, key: &K) {
        if let Some(time) = self.entries.get_mut(key).and_then(|entry| entry.timer.take()) {
            self.timers.remove(&(time, key.clone()));
        }
    }
}

/// Items that a listener hands to a task.
pub struct Backlog<T> {
    items: Mutex<Vec<T>>,
    has_items: Notify,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), has_items: Notify::new() }
    }
}

impl<T> Backlog<T> {
    pub fn push(&self, item: T) {
        self.items.lock().push(item);
        self.has_items.notify_one();
    }

    /// Waits for items, and takes them all.
    pub async fn take(&self) -> Vec<T> {
        self.has_items.notified().await;
        std::mem::take(&mut self.items.lock())
    }
}

/// Up to a tenth longer, so that what began together does not stay together.
pub fn jittered(wait: Duration) -> Duration {
    wait.saturating_add(wait.mul_f64(fastrand::f64() / 10.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(queue: &mut Queue<u32>, now: Instant) -> Vec<u32> {
        std::iter::from_fn(|| queue.pop(now)).map(|(key, ..)| key).collect()
    }

    #[test]
    fn a_running_key_waits_and_its_requests_become_one() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.push(&1, Priority::Fresh);
        assert_eq!(drain(&mut queue, now), [1]);
        queue.push(&1, Priority::Routine);
        queue.push(&1, Priority::Fresh);
        assert!(drain(&mut queue, now).is_empty());
        queue.done(&1);
        assert_eq!(drain(&mut queue, now), [1]);
        queue.done(&1);
        assert!(queue.entries.is_empty());
    }

    #[test]
    fn a_fresh_change_overtakes_start_up_work() {
        let mut queue = Queue::default();
        queue.push(&9, Priority::Last);
        (1..=3).for_each(|key| queue.push(&key, Priority::Routine));
        queue.push(&3, Priority::Fresh);
        assert_eq!(queue.depth(), 4);
        assert_eq!(drain(&mut queue, Instant::now()), [3, 1, 2, 9]);
        assert_eq!(queue.depth(), 0);
    }

    #[test]
    fn fresh_changes_do_not_starve_routine_work() {
        let mut queue = Queue::default();
        queue.push(&0, Priority::Routine);
        (1..100).for_each(|key| queue.push(&key, Priority::Fresh));
        assert_eq!(drain(&mut queue, Instant::now())[ROUTINE_SHARE as usize - 1], 0);
    }

    #[test]
    fn the_earliest_timer_wins() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        for seconds in [5, 2, 9] {
            queue.push_at(&1, now + Duration::from_secs(seconds));
        }
        assert!(drain(&mut queue, now + Duration::from_secs(1)).is_empty());
        assert_eq!(drain(&mut queue, now + Duration::from_secs(2)), [1]);
        assert_eq!(queue.next_timer(), None);
    }
}

//! A work queue that never hands one key out twice at once, and serves fresh changes first.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use jiff::Timestamp;

use super::clock::elapsed;

/// Which lane goes first, in turn. So a stream of work in one lane cannot starve those behind it.
const TURNS: [Priority; 8] = {
    use Priority::{Edit, Fresh, Routine};
    [Routine, Edit, Edit, Fresh, Edit, Edit, Fresh, Edit]
};

/// Lower is sooner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The CR has just been created, edited or deleted, and someone may be waiting for the result.
    Edit,
    /// Something else has just changed.
    Fresh,
    /// Start-up, resync, retries, and CRs that do not settle.
    Routine,
    /// Only when there is nothing else.
    Last,
}

#[derive(Debug, Default)]
struct Entry {
    /// With the time of the first request.
    queued: Option<(Priority, Timestamp)>,
    running: bool,
    timer: Option<(Timestamp, Priority)>,
}

#[derive(Debug)]
pub struct WorkQueue<K> {
    entries: HashMap<K, Entry>,
    /// May hold keys that have since moved to another lane; `entries` decides.
    lanes: [VecDeque<K>; 4],
    timers: BTreeSet<(Timestamp, K)>,
    pops: usize,
    depth: usize,
}

impl<K> Default for WorkQueue<K> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            lanes: Default::default(),
            timers: BTreeSet::new(),
            pops: 0,
            depth: 0,
        }
    }
}

impl<K: Clone + Ord + Hash> WorkQueue<K> {
    /// Queues a key. Requests before it is handed out become one.
    pub fn push(&mut self, key: &K, priority: Priority, now: Timestamp) {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.queued.is_none_or(|(queued, _)| priority < queued) {
            self.depth += usize::from(entry.queued.is_none());
            entry.queued = Some((priority, entry.queued.map_or(now, |(_, since)| since)));
            if !entry.running {
                self.lanes[priority as usize].push_back(key.clone());
            }
        }
    }

    /// Queues a key at this time, unless it is handed out sooner.
    pub fn push_at(&mut self, key: &K, priority: Priority, time: Timestamp) {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.timer.is_none_or(|timer| (time, priority) < timer) {
            if let Some((later, _)) = entry.timer.replace((time, priority)) {
                self.timers.remove(&(later, key.clone()));
            }
            self.timers.insert((time, key.clone()));
        }
    }

    /// Queues the keys whose timers are due.
    fn fire_timers(&mut self, now: Timestamp) {
        while let Some((_, key)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            let priority = self.clear_timer(&key).unwrap_or(Priority::Routine);
            self.push(&key, priority, now);
        }
    }

    /// The next key, and how long it has waited. Its timer is cleared, and it is not handed
    /// out again until [`Self::done`].
    pub fn pop(&mut self, now: Timestamp) -> Option<(K, Priority, Duration)> {
        self.fire_timers(now);
        self.pops = self.pops.wrapping_add(1);
        let first = TURNS[self.pops % TURNS.len()];
        for priority in [first, Priority::Edit, Priority::Fresh, Priority::Routine, Priority::Last] {
            while let Some(key) = self.lanes[priority as usize].pop_front() {
                if self.priority_of(&key) == Some(priority)
                    && let Some((_, waited)) = self.take(&key, now)
                {
                    return Some((key, priority, waited));
                }
            }
        }
        None
    }

    /// Hands out this key as [`Self::pop`] would, if it is queued.
    pub fn take(&mut self, key: &K, now: Timestamp) -> Option<(Priority, Duration)> {
        let entry = self.entries.get_mut(key).filter(|entry| !entry.running)?;
        let (priority, since) = entry.queued.take()?;
        entry.running = true;
        self.depth -= 1;
        self.clear_timer(key);
        Some((priority, elapsed(since, now)))
    }

    /// The keys that could be handed out now.
    pub fn queued(&mut self, now: Timestamp) -> Vec<K> {
        self.fire_timers(now);
        let mut lanes = std::mem::take(&mut self.lanes);
        for (index, lane) in lanes.iter_mut().enumerate() {
            lane.retain(|key| self.priority_of(key).is_some_and(|priority| priority as usize == index));
        }
        self.lanes = lanes;
        BTreeSet::from_iter(self.lanes.iter().flatten()).into_iter().cloned().collect()
    }

    fn priority_of(&self, key: &K) -> Option<Priority> {
        Some(self.entries.get(key).filter(|entry| !entry.running)?.queued?.0)
    }

    /// The work on a key has ended.
    pub fn done(&mut self, key: &K) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        entry.running = false;
        match (entry.queued, entry.timer) {
            (Some((priority, _)), _) => self.lanes[priority as usize].push_back(key.clone()),
            (None, None) => drop(self.entries.remove(key)),
            (None, Some(_)) => {}
        }
        // A start queues every CR, and at rest none is.
        if self.entries.capacity() > 64.max(self.entries.len() * 4) {
            self.entries.shrink_to_fit();
            self.lanes.iter_mut().for_each(VecDeque::shrink_to_fit);
        }
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// How many keys wait to be handed out.
    pub fn depth(&self) -> usize {
        self.depth
    }

    fn clear_timer(&mut self, key: &K) -> Option<Priority> {
        let (time, priority) = self.entries.get_mut(key)?.timer.take()?;
        self.timers.remove(&(time, key.clone()));
        Some(priority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn drain(queue: &mut WorkQueue<u32>, now: Timestamp) -> Vec<u32> {
        std::iter::from_fn(|| queue.pop(now)).map(|(key, ..)| key).collect()
    }

    #[test]
    fn a_running_key_waits_and_its_requests_become_one() {
        let mut queue = WorkQueue::default();
        queue.push(&1, Priority::Fresh, NOW);
        assert_eq!(drain(&mut queue, NOW), [1]);
        queue.push(&1, Priority::Routine, NOW);
        queue.push(&1, Priority::Fresh, NOW);
        assert!(drain(&mut queue, NOW).is_empty());
        queue.done(&1);
        assert_eq!(drain(&mut queue, NOW), [1]);
        queue.done(&1);
        assert!(queue.entries.is_empty());
    }

    #[test]
    fn a_fresh_change_overtakes_start_up_work() {
        let mut queue = WorkQueue::default();
        queue.push(&9, Priority::Last, NOW);
        (1..=3).for_each(|key| queue.push(&key, Priority::Routine, NOW));
        queue.push(&3, Priority::Fresh, NOW);
        assert_eq!(queue.depth(), 4);
        assert_eq!(drain(&mut queue, NOW), [3, 1, 2, 9]);
        assert_eq!(queue.depth(), 0);
    }

    #[test]
    fn edits_go_first_and_starve_no_other_lane() {
        let mut queue = WorkQueue::default();
        queue.push(&0, Priority::Routine, NOW);
        (1..100).for_each(|key| queue.push(&key, Priority::Fresh, NOW));
        (100..200).for_each(|key| queue.push(&key, Priority::Edit, NOW));
        assert_eq!(drain(&mut queue, NOW)[..8], [100, 101, 1, 102, 103, 2, 104, 0]);
    }

    #[test]
    fn the_earliest_timer_wins() {
        let mut queue = WorkQueue::default();
        for seconds in [5, 2, 9] {
            queue.push_at(&1, Priority::Routine, NOW + Duration::from_secs(seconds));
        }
        assert!(drain(&mut queue, NOW + Duration::from_secs(1)).is_empty());
        assert_eq!(drain(&mut queue, NOW + Duration::from_secs(2)), [1]);
        assert_eq!(queue.next_timer(), None);
    }
}

//! An index from what can change to the CRs that want to hear of it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use orkestra_core::Uid;
use parking_lot::Mutex;

/// For each key, the CRs that hold a seat, and how many each holds.
pub struct Audience<K>(Mutex<HashMap<K, HashMap<Uid, u32>>>);

/// Something that a CR holds from one reconcile to the next, and that cleans up when it is dropped.
pub type Held = Box<dyn Send + Sync>;

struct Seat<K: Eq + Hash> {
    audience: Arc<Audience<K>>,
    key: K,
    cr: Uid,
}

impl<K> Default for Audience<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash + Send + Sync + 'static> Audience<K> {
    pub fn join(self: &Arc<Self>, key: K, cr: &Uid) -> Held {
        *self.0.lock().entry(key.clone()).or_default().entry(cr.clone()).or_default() += 1;
        Box::new(Seat { audience: self.clone(), key, cr: cr.clone() })
    }

    pub fn of(&self, key: &K) -> Vec<Uid> {
        self.0.lock().get(key).into_iter().flat_map(HashMap::keys).cloned().collect()
    }

    pub fn of_any(&self, matches: impl Fn(&K) -> bool) -> Vec<Uid> {
        self.0
            .lock()
            .iter()
            .filter(|(key, _)| matches(key))
            .flat_map(|(_, crs)| crs.keys())
            .cloned()
            .collect()
    }
}

impl<K: Eq + Hash> Drop for Seat<K> {
    fn drop(&mut self) {
        let mut keys = self.audience.0.lock();
        let Some(crs) = keys.get_mut(&self.key) else { return };
        if let Some(seats) = crs.get_mut(&self.cr) {
            *seats -= 1;
            if *seats == 0 {
                crs.remove(&self.cr);
            }
        }
        if crs.is_empty() {
            keys.remove(&self.key);
        }
    }
}

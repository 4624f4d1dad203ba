//! Finds the items of a list again, after a client of another version has edited it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;
use crate::schema::crd;

/// The search for similar items is quadratic, and a CR's author chooses both lists.
const MOST_PAIRS: usize = 1 << 18;

/// A list as it was. It has to fit into an annotation, so only some items are kept whole.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Items {
    /// Of every item, so that one which has not changed is never taken for another.
    hashes: Vec<String>,
    /// The items to look for, by their index.
    wanted: BTreeMap<usize, Value>,
}

impl Items {
    pub fn new(items: &[Value], wanted: impl Iterator<Item = usize>) -> Self {
        Self {
            hashes: items.iter().map(hash).collect(),
            wanted: wanted.map(|at| (at, items[at].clone())).collect(),
        }
    }

    /// For each item that is still in the list, its index then and now. `schema` is that of the list.
    pub fn find_in(&self, items: &[Value], schema: &Value) -> Vec<(usize, usize)> {
        let hashes: Vec<_> = items.iter().map(hash).collect();
        let mut pairing = Pairing {
            then: (0..self.hashes.len()).collect(),
            now: (0..items.len()).collect(),
            pairs: Vec::new(),
        };
        pairing.by(|then| Some((then, &self.hashes[then])), |now| Some((now, &hashes[now])));
        pairing.by(|then| Some(&self.hashes[then]), |now| Some(&hashes[now]));

        let declared = json::strings(&schema[crd::LIST_KEYS]);
        let names = if declared.is_empty() { vec!["name".to_owned()] } else { declared.clone() };
        let key =
            |item: &Value| names.iter().map(|name| item.get(name).map(hash)).collect::<Option<Vec<_>>>();
        pairing.by(|then| key(self.wanted.get(&then)?), |now| key(&items[now]));

        // Where the schema says what identifies an item, one with another key is another item.
        let is_open = |then: &usize| {
            self.wanted.get(then).is_some_and(|item| declared.is_empty() || key(item).is_none())
        };
        pairing.then.retain(is_open);
        if pairing.then.len().saturating_mul(pairing.now.len()) <= MOST_PAIRS {
            let best: HashMap<_, _> = pairing
                .then
                .iter()
                .map(|then| (*then, most_similar(&self.wanted[then], items, &pairing.now)))
                .collect();
            pairing.by(|then| best[&then], Some);
        }
        if items.len() == self.hashes.len() {
            pairing.by(|then| key(&self.wanted[&then]).is_none().then_some(then), Some);
        }
        pairing.pairs
    }
}

/// The indices that have no partner yet, and those that have.
struct Pairing {
    then: Vec<usize>,
    now: Vec<usize>,
    pairs: Vec<(usize, usize)>,
}

impl Pairing {
    /// Pairs those with equal keys, in order.
    fn by<K: Eq + std::hash::Hash>(
        &mut self,
        key_then: impl Fn(usize) -> Option<K>,
        key_now: impl Fn(usize) -> Option<K>,
    ) {
        let (mut waiting, mut unpaired) = (HashMap::<_, VecDeque<_>>::new(), Vec::new());
        for &then in &self.then {
            match key_then(then) {
                Some(key) => waiting.entry(key).or_default().push_back(then),
                None => unpaired.push(then),
            }
        }
        self.now.retain(|&now| {
            let then = key_now(now).and_then(|key| waiting.get_mut(&key)?.pop_front());
            self.pairs.extend(then.map(|then| (then, now)));
            then.is_none()
        });
        unpaired.extend(waiting.into_values().flatten());
        unpaired.sort_unstable();
        self.then = unpaired;
    }
}

/// The one candidate that has the most fields in common with an item, and at least half of them.
fn most_similar(item: &Value, items: &[Value], candidates: &[usize]) -> Option<usize> {
    let common =
        |at: usize| json::entries(item).filter(|(key, value)| json::same(&items[at][key], value)).count();
    let most = candidates.iter().map(|at| common(*at)).max()?;
    let mut best = candidates.iter().copied().filter(|at| common(*at) == most);
    best.next().filter(|_| most > 0 && most * 2 >= json::entries(item).count() && best.next().is_none())
}

fn hash(item: &Value) -> String {
    json::hash(item)[..8].to_owned()
}

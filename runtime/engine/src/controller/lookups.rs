//! Reads of objects that are not children. Each is watched for as long as some CR reads it, by name or
//! label unless its whole kind is cached anyway.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use orkestra_core::schema::TypeRef;
use orkestra_core::{ApiError, Lookup, Object, Pick, Reads, Uid, key};
use parking_lot::Mutex;

use super::audience::{Audience, Held};
use super::desk::Desk;
use super::papers::Wake;
use super::spur::Spur;
use crate::cluster::{Selection, selector};
use crate::informer::{Change, InformerHandle, Listener, ListenerConfig, SyncState};
use crate::shared::Shared;

const SYNC_DEADLINE: Duration = Duration::from_secs(30);
/// Each watch is a connection. Past this many, a shard reads the CRs of other shards through one.
const MOST_WATCHES_BY_NAME: usize = 100;

/// A kind, a watch of it, and the address of the `Reads`, which the operator keeps for its lifetime.
type ReadingKey = (TypeRef, Selection, usize);
/// A namespace, or none for all, and labels.
type LabelPick = (String, BTreeMap<String, String>);

pub struct Lookups {
    desk: Arc<Desk>,
    readings: Mutex<HashMap<ReadingKey, Weak<Reading>>>,
}

struct Reading {
    readers: Arc<Readers>,
    subscription: InformerHandle,
}

struct Readers {
    desk: Arc<Desk>,
    reads: Reads,
    by_key: Arc<Audience<String>>,
    by_labels: Arc<Audience<LabelPick>>,
}

impl Lookups {
    pub fn new(desk: Arc<Desk>) -> Self {
        Self { desk, readings: Mutex::default() }
    }

    /// `hold` is given what keeps the CR subscribed, whether or not the read succeeds.
    pub async fn read(
        &self,
        shared: &Shared,
        lookup: Lookup,
        cr: &Uid,
        hold: impl Fn(Held),
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let reading = self.reading(shared, &lookup);
        hold(Box::new(reading.clone()));
        let Reading { readers, subscription } = &*reading;
        let settled =
            tokio::time::timeout(SYNC_DEADLINE, subscription.until(|health| *health != SyncState::Syncing))
                .await;
        let Lookup { kind, namespace, pick, .. } = lookup;
        // Joining before reading misses nothing between the two.
        let found = match pick {
            Pick::Name(name) => {
                let key = key(&namespace, &name);
                hold(readers.by_key.join(key.clone(), cr));
                subscription.store().read(|contents| contents.get(&key).cloned().into_iter().collect())
            }
            Pick::Labels(labels) => {
                let pick = (namespace, labels);
                hold(readers.by_labels.join(pick.clone(), cr));
                subscription.store().read(|contents| {
                    contents.all().filter(|object| is_picked(object, &pick)).cloned().collect()
                })
            }
        };
        match settled {
            Ok(SyncState::Synced) => Ok(found),
            Ok(SyncState::Failed(refusal)) => Err(refusal),
            Ok(SyncState::Syncing) | Err(_) => {
                Err(ApiError::new(format!("{} has not been listed yet", kind.type_ref)))
            }
        }
    }

    fn reading(&self, shared: &Shared, lookup: &Lookup) -> Arc<Reading> {
        let Lookup { kind, namespace, pick, .. } = lookup;
        let mut reads = (*lookup.reads).clone();
        let narrow = match pick {
            Pick::Name(name) => Selection::named(namespace, name),
            Pick::Labels(labels) => {
                reads.merge(&Reads::of(&[&["metadata", "labels"]]));
                Selection { namespace: namespace.clone(), labels: selector(labels), fields: String::new() }
            }
        };
        let cache = &shared.informers;
        let selection = cache.covering(kind, namespace, &reads).unwrap_or_else(|| {
            match shared.shard_of(&kind.type_ref) {
                Some(watched) if cache.watches_of(&kind.type_ref) > MOST_WATCHES_BY_NAME => {
                    let namespace = if watched == [""] { "" } else { namespace };
                    Selection { namespace: namespace.to_owned(), ..Selection::default() }
                }
                _ if lookup.whole_kind => Selection::default(),
                _ => narrow,
            }
        });
        let mut readings = self.readings.lock();
        let key = (kind.type_ref.clone(), selection.clone(), Arc::as_ptr(&lookup.reads).addr());
        // Readers by label read more, and must not share with those by name.
        readings
            .get(&key)
            .and_then(Weak::upgrade)
            .filter(|reading| reading.readers.reads.includes(&reads))
            .unwrap_or_else(|| {
                if readings.len() == readings.capacity() {
                    readings.retain(|_, reading| reading.strong_count() > 0);
                }
                let readers = Arc::new(Readers {
                    desk: self.desk.clone(),
                    reads: reads.clone(),
                    by_key: Arc::default(),
                    by_labels: Arc::default(),
                });
                let subscription = cache.register(
                    kind,
                    selection,
                    ListenerConfig { listener: readers.clone(), reads, filters: false },
                );
                let reading = Arc::new(Reading { readers, subscription });
                readings.insert(key, Arc::downgrade(&reading));
                reading
            })
    }
}

fn is_picked(object: &Object, (namespace, labels): &LabelPick) -> bool {
    (namespace.is_empty() || object.namespace() == namespace) && object.has_labels(labels)
}

impl Listener for Readers {
    fn changed(&self, change: &Change, initial: bool) {
        if initial || !change.shows_in(&self.reads) {
            return;
        }
        let by_key = change.objects().take(1).flat_map(|object| self.by_key.of(&object.key().to_string()));
        let by_labels = self.by_labels.of_any(|pick| change.objects().any(|object| is_picked(object, pick)));
        // No echo: even the reconcile that made this change has read the object as it was before.
        self.desk.wake(by_key.chain(by_labels), Wake::CARRY_ON, &Spur::of(change, Spur::Read), None);
    }

    fn sync_state_changed(&self) {
        self.desk.wake(
            self.by_key.of_any(|_| true).into_iter().chain(self.by_labels.of_any(|_| true)),
            Wake::CARRY_ON,
            &Spur::Sources,
            None,
        );
    }
}

//! Finds CRs by their `unique` values while only one CR is reconciled, so that the scheduler knows no other.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::schema::Kind;
use orkestra_core::{Object, Operator};

use crate::store::Store;

/// An index for each operator. Every CR of a `render` begins with the same store, so they share it.
#[derive(Default)]
pub(super) struct UniqueKeys {
    version: u64,
    by_operator: HashMap<String, HashMap<String, Vec<Arc<Object>>>>,
}

impl UniqueKeys {
    /// A reconcile begins, at this version of the store.
    pub fn keep_for(&mut self, version: u64) {
        if std::mem::replace(&mut self.version, version) != version {
            self.by_operator.clear();
        }
    }

    pub fn find(
        &mut self,
        store: &Store,
        (operator, kind): (&Operator, &Arc<Kind>),
        key: &str,
    ) -> &[Arc<Object>] {
        let index = self.by_operator.entry(operator.name.clone()).or_insert_with(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            let crs = store.list(kind).filter(|cr| operator.primary.selects(&cr.value));
            for cr in crs.filter_map(|cr| store.decode(cr, kind, &operator.primary.reads).ok()) {
                operator
                    .unique_keys(&cr)
                    .into_iter()
                    .for_each(|key| index.entry(key).or_default().push(cr.clone()));
            }
            index
        });
        index.get(key).map_or(&[], Vec::as_slice)
    }
}

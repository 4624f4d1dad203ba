//! Shared copies of values that many objects have.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub(super) struct Interner<T: ?Sized>(LazyLock<Mutex<HashSet<Arc<T>>>>);

impl<T: ?Sized + Hash + Eq> Interner<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    pub fn get(&self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        let mut interned = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = interned.get(value.borrow()) {
            return known.clone();
        }
        if interned.len() == interned.capacity() {
            interned.retain(|value| Arc::strong_count(value) > 1);
            let in_use = interned.len();
            interned.reserve(in_use);
        }
        let value = value.into();
        interned.insert(value.clone());
        value
    }
}

/// A shared copy of a text that many objects have.
pub fn intern(text: &str) -> Arc<str> {
    static TEXTS: Interner<str> = Interner::new();
    TEXTS.get(text)
}

//! What a program adds to the engine besides reconcilers: caches, tasks, and a handle that asks for
//! reconciles.

mod cache;
mod handle;
mod mirror;
mod query;
mod sync;
mod task;

use std::sync::Arc;

pub use self::cache::Cache;
pub use self::handle::Handle;
pub use self::sync::{CacheStatus, sync_caches};
use self::sync::{OnChange, Watched};
pub use self::task::Task;

/// The program's caches, tasks and handle. They outlast each engine.
#[derive(Clone)]
pub struct Extensions {
    pub handle: Handle,
    pub tasks: Vec<Task>,
    pub caches: Vec<Watched>,
}

impl Default for Extensions {
    fn default() -> Self {
        Self { handle: Handle::new(), tasks: Vec::new(), caches: Vec::new() }
    }
}

impl Extensions {
    /// A cache is fed once, however often it is added.
    pub fn add_cache<T>(&mut self, cache: &Cache<T>, on_change: Option<OnChange>) {
        let mirror = cache.mirror();
        mirror.register();
        match self.caches.iter_mut().find(|known| Arc::ptr_eq(&known.mirror, mirror)) {
            Some(known) => known.listeners.extend(on_change),
            None => {
                self.caches.push(Watched { mirror: mirror.clone(), listeners: Vec::from_iter(on_change) })
            }
        }
    }

    /// The mistakes in the caches that keep the program from starting.
    pub fn problems(&self) -> Vec<String> {
        self.caches.iter().filter_map(|cache| cache.mirror.query.problem()).collect()
    }
}

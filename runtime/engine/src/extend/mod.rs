//! What a program adds to the engine besides reconcilers: caches, tasks, and a handle that asks for
//! reconciles.

mod cache;
mod contents;
mod handle;
mod query;
mod sync;
mod task;
mod upstreams;

use std::sync::Arc;

pub use self::cache::Cache;
pub use self::handle::Handle;
pub use self::sync::sync_caches;
use self::sync::{OnChange, RegisteredCache};
pub use self::task::Task;

/// The program's caches, tasks and handle. They outlast each engine.
#[derive(Clone)]
pub struct Extensions {
    pub handle: Handle,
    pub tasks: Vec<Task>,
    pub caches: Vec<RegisteredCache>,
}

impl Default for Extensions {
    fn default() -> Self {
        Self { handle: Handle::new(), tasks: Vec::new(), caches: Vec::new() }
    }
}

impl Extensions {
    /// Registers a cache. Adding the same one again only adds its listener.
    pub fn add_cache<T>(&mut self, cache: &Cache<T>, on_change: Option<OnChange>) {
        let contents = cache.contents();
        contents.register();
        match self.caches.iter_mut().find(|known| Arc::ptr_eq(&known.contents, contents)) {
            Some(known) => known.listeners.extend(on_change),
            None => self
                .caches
                .push(RegisteredCache { contents: contents.clone(), listeners: Vec::from_iter(on_change) }),
        }
    }

    /// Why the caches may be behind the cluster.
    pub fn stale_reasons(&self) -> Vec<String> {
        let reasons = self.caches.iter().flat_map(|cache| cache.contents.upstreams.stale_reasons());
        reasons.map(|reason| reason.message).collect()
    }

    /// The mistakes in the caches that keep the program from starting.
    pub fn problems(&self) -> Vec<String> {
        self.caches.iter().filter_map(|cache| cache.contents.problem()).collect()
    }
}

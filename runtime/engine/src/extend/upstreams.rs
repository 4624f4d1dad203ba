//! What fills a program's cache, and whether that keeps up with the cluster.

use std::sync::{Arc, Weak};

use orkestra_core::ApiError;
use parking_lot::Mutex;

use crate::informer::InformerHandle;

#[derive(Default)]
pub struct Upstreams(Mutex<Vec<Weak<Upstream>>>);

/// What one cache, or one namespace of it, is filled from.
pub enum Upstream {
    /// Nothing yet, because the discovery of its kind fails.
    DiscoveryFailed(ApiError),
    Informer(InformerHandle),
}

impl Upstreams {
    /// Why the cache may be stale. A kind that is not installed does not count, since the program may be meant to
    /// run without it.
    pub fn stale_reasons(&self) -> Vec<ApiError> {
        let upstreams: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let reason = |upstream: &Arc<Upstream>| match &**upstream {
            Upstream::DiscoveryFailed(error) => Some(error.clone()),
            Upstream::Informer(informer) => informer.stale_reason().filter(|error| error.code != 404),
        };
        upstreams.iter().filter_map(reason).collect()
    }

    /// Includes an upstream for as long as the caller keeps the result.
    pub fn track(&self, upstream: Upstream) -> Arc<Upstream> {
        let (upstream, mut tracked) = (Arc::new(upstream), self.0.lock());
        tracked.retain(|upstream| upstream.strong_count() > 0);
        tracked.push(Arc::downgrade(&upstream));
        upstream
    }
}

//! What a program adds to the runtime besides reconcilers: caches, triggers, tasks, routes and metrics.

mod cache;
mod feeding;
mod handle;
mod mirror;
mod query;
mod task;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

pub use cache::Cache;
pub(crate) use feeding::{Lags, OnChange, keep_current};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
pub use handle::Handle;
pub(crate) use task::Task;

use self::feeding::Watched;
use self::mirror::Mirror;
use crate::Routes;
use crate::typed::panic_text;

/// Half of what Prometheus allows a scrape by default.
const METRICS_DEADLINE: Duration = Duration::from_secs(5);

type Metrics = Arc<dyn Fn() -> BoxFuture<'static, String> + Send + Sync>;

/// All that a program has added. It outlasts every engine.
#[derive(Clone)]
pub(crate) struct Extensions {
    pub handle: Handle,
    pub tasks: Vec<Task>,
    pub metrics: Vec<Metrics>,
    /// More than one is an error at the start.
    pub routes: Vec<Routes>,
    caches: Vec<Watched>,
}

impl Default for Extensions {
    fn default() -> Self {
        let handle = Handle::new();
        Self { handle, tasks: Vec::new(), metrics: Vec::new(), routes: Vec::new(), caches: Vec::new() }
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

    /// The mistakes that keep the program from starting.
    pub fn problems(&self) -> Vec<String> {
        let of_caches = self.caches.iter().filter_map(|cache| cache.mirror.query.problem());
        let twice = "`Runtime::serve` is called more than once\nhelp: merge the services into one";
        let twice = (self.routes.len() > 1).then(|| twice.to_owned());
        of_caches.chain(self.routes.iter().flat_map(Routes::problems)).chain(twice).collect()
    }

    /// The program's own metrics. A source that panics or hangs costs only its own.
    pub async fn metrics_text(&self) -> String {
        let gather = async |source: &Metrics| {
            let text = AssertUnwindSafe(async { source().await }).catch_unwind();
            let cause = match tokio::time::timeout(METRICS_DEADLINE, text).await {
                Ok(Ok(text)) if text.is_empty() || text.ends_with('\n') => return text,
                Ok(Ok(text)) => return text + "\n",
                Ok(Err(panic)) => format!("it panicked: {}", panic_text(&*panic)),
                Err(_) => format!("it did not return within {METRICS_DEADLINE:?}"),
            };
            tracing::error!("A source of the program's metrics is left out, because {cause}");
            String::new()
        };
        let texts = join_all(self.metrics.iter().map(gather).collect::<Vec<_>>()).await;
        texts.into_iter().reduce(|all, text| all + &text).unwrap_or_default()
    }

    fn mirrors(&self) -> impl Iterator<Item = &Arc<Mirror>> {
        self.caches.iter().map(|cache| &cache.mirror)
    }
}

//! The routes and metrics that a program adds to the runtime's own.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use super::routes::Routes;
use crate::panic::panic_text;

/// Half of the default scrape timeout of Prometheus.
const METRICS_DEADLINE: Duration = Duration::from_secs(5);

type MetricsFn = Arc<dyn Fn() -> BoxFuture<'static, String> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Endpoints {
    pub metrics: Vec<MetricsFn>,
    /// More than one is an error at the start.
    pub routes: Vec<Routes>,
}

impl Endpoints {
    /// The mistakes in the routes that keep the program from starting.
    pub fn problems(&self) -> Vec<String> {
        let twice = "`Runtime::serve` is called more than once\nhelp: merge the services into one";
        let twice = (self.routes.len() > 1).then(|| twice.to_owned());
        self.routes.iter().flat_map(Routes::problems).chain(twice).collect()
    }

    /// The program's own metrics. A function that panics or hangs is left out, and the others are still
    /// served.
    pub async fn metrics_text(&self) -> String {
        let gather = async |source: &MetricsFn| {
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
}

//! Asks whether the API server answers. A watch on a connection that has gone silent takes over a minute to fail,
//! and a page must not call itself live meanwhile.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::cluster::Cluster;

const DEADLINE: Duration = Duration::from_secs(5);
/// All viewers share an answer for this long.
const REUSE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Ping(Mutex<Option<(Instant, Option<String>)>>);

impl Ping {
    /// Why the API server cannot be reached, if it cannot.
    pub async fn outage(&self, cluster: &Cluster) -> Option<String> {
        let mut last = self.0.lock().await;
        if let Some((_, outage)) = last.as_ref().filter(|(at, _)| at.elapsed() < REUSE) {
            return outage.clone();
        }
        let error = cluster.clone().with_deadline(DEADLINE).document("/version", None).await.err();
        let outage = error.filter(|error| error.is_outage()).map(|error| error.message);
        last.insert((Instant::now(), outage)).1.clone()
    }
}

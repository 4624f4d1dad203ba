//! Writes the copies that let pending Events outlive their expiry, and deletes those that no CR needs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::events::{Occurrence, copies};
use orkestra_core::{ApiError, Object, ObjectRef, Propagation, Write, json};

use super::Controller;
use crate::cluster::unreadable;

const COLLECT_EVERY: Duration = Duration::from_secs(10);
/// How long a copy stays, beyond the retention and the window, where another process may need it.
const SHARED_FOR: Duration = Duration::from_hours(7 * 24);

impl Controller {
    pub(super) async fn copy_events(
        &self,
        namespace: &str,
        events: &[Arc<Occurrence>],
    ) -> Result<(), ApiError> {
        let store = self.copies.store_for(namespace);
        let store = store.ok_or_else(|| ApiError::new(format!("namespace {namespace:?} is not watched")))?;
        let mut result = Ok(());
        for body in copies::manifests(&self.operator.label, namespace, events) {
            let name = json::text(&body, &["metadata", "name"]);
            let listing = store.read(|contents| contents.listing());
            match self.shared.cluster.create(&ObjectRef::new(&store.kind, namespace, name), &body).await {
                Ok(reply) => {
                    let written = store.decode(&reply).map_err(unreadable)?;
                    store.update(|contents| contents.written(written, listing));
                }
                // Another CR has just copied the same Events.
                Err(ApiError { code: 409, .. }) => {}
                Err(error) => result = Err(ApiError { message: error.message.replace(name, "…"), ..error }),
            }
        }
        result
    }

    /// Runs for ever, on a standby too.
    pub(super) async fn collect_occurrences(&self) {
        let subscriptions = self.operator.subscriptions.iter();
        let longest =
            subscriptions.map(|it| it.retention.max(it.window.unwrap_or_default())).max().unwrap_or_default();
        let is_shared = self.shared.shard.is_some() || self.operator.primary.is_selective_by_content();
        let least_age = longest.saturating_add(SHARED_FOR);
        while self.operator.lists_occurrences() {
            tokio::time::sleep(COLLECT_EVERY).await;
            for (revision, newest) in self.scheduler.update(|scheduler| scheduler.collect_occurrences()) {
                if !is_shared || newest.checked_add(least_age).is_ok_and(|end| end <= Timestamp::now()) {
                    self.shared.leadership.run_while_leader(self.delete_copies(&revision)).await;
                }
            }
        }
    }

    async fn delete_copies(&self, revision: &Object) {
        let deletion = Write::Delete(revision, Propagation::Background);
        match self.shared.cluster.write(&ObjectRef::of(revision), deletion, None).await {
            Ok(_) | Err(ApiError { code: 404 | 409, .. }) => {
                let store = self.copies.store_for(revision.namespace());
                store.into_iter().for_each(|store| store.update(|contents| contents.we_deleted(revision)));
            }
            Err(error) => {
                let cause = error.message.replace(revision.name(), "…");
                self.log
                    .warn_once(&self.operator, &format!("Copies of Events cannot be deleted yet: {cause}"));
            }
        }
    }
}

//! Writes the Events that the scheduler says are due, and reads back those of an earlier run.

use std::collections::HashMap;
use std::time::Duration;

use orkestra_core::events::{EventWrite, History, WriteResult};
use orkestra_core::scheduler::{ReconcileReason, WorkItem};
use orkestra_core::{ApiError, ObjectRef, Uid, well_known};

use super::scheduling::CrContext;
use super::{Controller, LIST_RETRY};
use crate::cluster::{Selection, selector};
use crate::shared::{ExpectedEvent, Shared};

/// The pauses between a new leader's checks. They outlast the minute that the server allows a request.
const LATE_EVENT_CHECKS: [Duration; 3] =
    [Duration::from_secs(3), Duration::from_secs(12), Duration::from_secs(55)];

impl Controller {
    /// Writes the Events that are due.
    pub(super) async fn write_events(&self, item: &mut WorkItem<CrContext>) {
        while let Some(write) = item.next_event(&self.shared.instance) {
            let result = self.write_event(&write, item.cr.key()).await;
            item.event_written(&write, result);
        }
        if let Some(event) = item.delayed_event() {
            let warning = format!(
                "{} has a new Event for {event} too often, and that is slowed down; the newest is always emitted",
                item.cr
            );
            self.log.warn_once(&self.operator, &warning);
        }
    }

    async fn write_event(&self, write: &EventWrite, cr: &str) -> WriteResult {
        let EventWrite { namespace, name, body, raised_count, event, replaces_expired } = write;
        let Shared { event_cluster: cluster, event_kind, event_logger, .. } = &*self.shared;
        let (operator, object_ref) = (&self.operator.name, ObjectRef::new(event_kind, namespace, name));
        let is_repeat = raised_count.is_some() || *replaces_expired;
        if !is_repeat {
            event_logger.expect(
                name,
                ExpectedEvent { operator: operator.clone(), cr: cr.to_owned(), event: event.clone() },
            );
        }
        let answer = match raised_count {
            Some(_) => cluster.merge(&object_ref, "", body).await.map(drop),
            None => cluster.create(&object_ref, body).await.map(drop),
        };
        event_logger.settle(name, answer.is_ok());
        if answer.is_ok() && raised_count.is_none() {
            (if event.warning { &self.metrics.emitted_warnings } else { &self.metrics.emitted_normal }).inc();
        }
        let result = WriteResult::of(write, &answer);
        match (answer, result) {
            (Ok(()), _) if is_repeat => {
                tracing::debug!(operator, cr, "repeated {} {}", event.type_name(), event.reason)
            }
            (Err(error), WriteResult::Invalid | WriteResult::Failed) => {
                let next =
                    if result == WriteResult::Invalid { "it is dropped" } else { "it will be tried again" };
                // Without the Event's name, so that one cause is logged once.
                let cause = error.message.replace(name, "…");
                self.log
                    .warn_once(&self.operator, &format!("An Event cannot be written, and {next}: {cause}"));
            }
            _ => {}
        }
        result
    }

    /// The Events that this operator has written about its CRs, by their uid.
    pub(super) async fn histories(&self) -> HashMap<Uid, History> {
        let mut histories = HashMap::new();
        for namespace in self.scope().own_events() {
            let mut failures = 0;
            while let Err(error) = self.read_histories(&namespace, None, &mut histories).await {
                failures += 1;
                self.log.warn_once(&self.operator, &format!("Earlier Events cannot be read yet: {error}"));
                tokio::time::sleep(LIST_RETRY.wait(failures)).await;
            }
        }
        histories
    }

    /// A Lease does not fence, so an earlier leader's Event may be stored after ours, and subscribers would
    /// take it for the latest. The active events of its CR are then recorded again.
    pub(super) async fn check_for_late_events(&self, mut known: HashMap<Uid, History>) {
        if known.is_empty() {
            return;
        }
        for pause in LATE_EVENT_CHECKS {
            tokio::time::sleep(pause).await;
            for (uid, history) in self.histories().await {
                let Some(earlier) = known.get_mut(&uid) else { continue };
                if history.has_late_event(earlier, &self.shared.instance) {
                    *earlier = history;
                    self.scheduler.wake([uid], &ReconcileReason::LateEvent);
                }
            }
        }
    }

    /// Adds those of a namespace, or only those about the CR with this uid.
    pub(super) async fn read_histories(
        &self,
        namespace: &str,
        uid: Option<&str>,
        histories: &mut HashMap<Uid, History>,
    ) -> Result<(), ApiError> {
        let reads = History::reads();
        let record = |text: &str| {
            if let Ok(event) = reads.parse(text)
                && let Some(uid) =
                    event["regarding"]["uid"].as_str().filter(|uid| self.scheduler.contains(uid))
            {
                histories.entry(uid.into()).or_default().record(&event);
            }
        };
        match self
            .shared
            .cluster
            .list(&self.shared.event_kind, &self.own_events(namespace, uid), record)
            .await
        {
            Err(error @ ApiError { code: 403, .. }) => {
                let effect = "Events that hold are emitted again at each start";
                self.log.warn_once(
                    &self.operator,
                    &format!("{effect}, because earlier ones cannot be read: {error}"),
                );
                Ok(())
            }
            other => other.map(drop),
        }
    }

    pub(super) fn own_events(&self, namespace: &str, uid: Option<&str>) -> Selection {
        Selection {
            namespace: namespace.to_owned(),
            labels: selector([(well_known::OPERATOR, &self.operator.label)]),
            fields: selector(uid.map(|uid| ("regarding.uid", uid))),
            ..Selection::default()
        }
    }
}

//! Writes the Events that a CR's ledger says are due, and reads back those of an earlier run.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::events::{EventWrite, History, Reporter, WriteResult};
use orkestra_core::{ApiError, Backoff, ObjectRef, Uid, well_known};

use super::Controller;
use super::papers::{Turn, Wake};
use super::spur::Spur;
use crate::cluster::{Selection, selector};
use crate::queue::Priority;
use crate::shared::ExpectedEvent;

pub(super) const LIST_RETRY: Backoff = Backoff::doubling(Duration::from_millis(250), Duration::from_secs(10));
/// The pauses between a new leader's looks. They outlast the minute that the server allows a request.
const STRAGGLER_PAUSES: [Duration; 3] =
    [Duration::from_secs(3), Duration::from_secs(12), Duration::from_secs(55)];

impl Controller {
    /// Writes what is due; true if something is left for when there is no other work.
    pub(super) async fn write_events(&self, turn: &mut Turn) -> bool {
        let reporter = Reporter { operator: &self.operator.label, instance: &self.shared.instance };
        while let Some(dispatch) = turn.file.recorder.dispatch(&turn.cr, reporter, Timestamp::now()) {
            if dispatch.restores && turn.priority != Priority::Last && !turn.file.recorder.has_new_events() {
                return true;
            }
            let delivery = self.deliver(&dispatch, turn.cr.key()).await;
            turn.file.recorder.settle(&dispatch, delivery, &turn.cr, Timestamp::now());
        }
        if let Some(event) = turn.file.recorder.slowed(Timestamp::now()) {
            let notice = format!(
                "{} has news for {event} too often, and that is slowed down; the newest is always emitted",
                turn.cr
            );
            self.journal.notice(&self.operator, &notice);
        }
        false
    }

    async fn deliver(&self, dispatch: &EventWrite, cr: &str) -> WriteResult {
        let EventWrite { namespace, name, body, raises, event, restores } = dispatch;
        let (cluster, place) =
            (&self.shared.cluster, ObjectRef::new(&self.shared.event_kind, namespace, name));
        let (operator, event_logger) = (&self.operator.name, &self.shared.event_logger);
        let is_repeat = raises.is_some() || *restores;
        if !is_repeat {
            event_logger.expect(
                name,
                ExpectedEvent { operator: operator.clone(), cr: cr.to_owned(), event: event.clone() },
            );
        }
        let result = if raises.is_some() {
            cluster.merge(&place, "", body).await
        } else {
            cluster.create(&place, body).await
        };
        event_logger.settle(name, result.is_ok());
        if result.is_ok() && raises.is_none() {
            (if event.warning { &self.meters.emitted_warnings } else { &self.meters.emitted_normal }).inc();
        }
        match result {
            Ok(_) if is_repeat => {
                tracing::debug!(operator, cr, "repeated {} {}", event.type_name(), event.reason)
            }
            Ok(_) => {}
            Err(ApiError { code: 404, .. }) if raises.is_some() => return WriteResult::Expired,
            // An earlier try got through, or the Namespace is gone or going.
            Err(ApiError { code: 404 | 409, .. }) => {}
            Err(ApiError { code: 403, message }) if message.contains("because it is being terminated") => {}
            Err(ApiError { code, message }) => {
                let is_final = matches!(code, 400 | 413 | 422);
                let next = if is_final { "it is dropped" } else { "it will be tried again" };
                // Without the Event's name, so that one cause is told once.
                self.journal.notice(
                    &self.operator,
                    &format!("An Event cannot be written, and {next}: {}", message.replace(name, "…")),
                );
                return if is_final { WriteResult::Done } else { WriteResult::Failed };
            }
        }
        WriteResult::Done
    }

    /// The Events that this operator has written about its CRs, by their uid.
    pub(super) async fn histories(&self) -> HashMap<Uid, History> {
        let mut histories = HashMap::new();
        for namespace in self.scope().own_events() {
            let mut failures = 0;
            while let Err(refusal) = self.read_histories(&namespace, None, &mut histories).await {
                failures += 1;
                self.journal.notice(&self.operator, &format!("Earlier Events cannot be read yet: {refusal}"));
                tokio::time::sleep(LIST_RETRY.wait(failures)).await;
            }
        }
        histories
    }

    /// A Lease does not fence, so an earlier leader's Event may be stored after ours, and subscribers would
    /// take it for the latest. Its CR then tells again what holds.
    pub(super) async fn answer_stragglers(&self, mut known: HashMap<Uid, History>) {
        if known.is_empty() {
            return;
        }
        for pause in STRAGGLER_PAUSES {
            tokio::time::sleep(pause).await;
            for (uid, history) in self.histories().await {
                let Some(earlier) = known.get_mut(&uid) else { continue };
                if history.has_late_event(earlier, &self.shared.instance) {
                    *earlier = history;
                    self.desk.wake([uid], Wake { retells: true, ..Wake::CARRY_ON }, &Spur::FollowUp, None);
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
                && let Some(uid) = event["regarding"]["uid"].as_str().filter(|uid| self.desk.has(uid))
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
            Err(refusal @ ApiError { code: 403, .. }) => {
                let effect = "Events that hold are emitted again at each start";
                self.journal.notice(
                    &self.operator,
                    &format!("{effect}, because earlier ones cannot be read: {refusal}"),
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
        }
    }
}

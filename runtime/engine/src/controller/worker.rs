//! Carries out one work item: a CR's reconcile, then its Events.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use orkestra_core::reconcile::{Deletions, Ending, Report};
use orkestra_core::scheduler::{Reasons, Scheduled, WorkItem};
use orkestra_core::schema::Kind;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::Controller;
use super::history::PastReconcile;
use super::scheduling::CrContext;
use super::world::ClusterWorld;
use crate::blocking::timed;

impl Controller {
    pub(super) async fn process(
        self: Arc<Self>,
        mut item: WorkItem<CrContext>,
        permit: OwnedSemaphorePermit,
    ) {
        let permit = Mutex::new(Some(permit));
        self.note_progress();
        self.metrics.queue_seconds.observe(item.waited.as_secs_f64());
        let work = async {
            if item.reasons().is_some() {
                self.reconcile(&mut item, &permit).await;
            }
            if item.is_removed {
                self.record_deletions(&item.cr, &Deletions::None);
            }
            self.write_events(&mut item).await;
        };
        // An item that is never handed back would block every later reconcile of its CR.
        if AssertUnwindSafe(work).catch_unwind().await.is_err() {
            item.reset();
        }
        self.note_progress();
        self.scheduler.finish(item);
    }

    async fn reconcile(&self, item: &mut WorkItem<CrContext>, permit: &Mutex<Option<OwnedSemaphorePermit>>) {
        let (operator, cr, kind, began) =
            (&self.operator, item.cr.clone(), self.primary.kind(), Instant::now());
        let is_foreign = self.duplicates.is_foreign(&cr);
        let world = ClusterWorld::new(self, &cr, Some(permit));
        let (result, busy) =
            timed(AssertUnwindSafe(self.try_reconcile(item, &kind, &world)).catch_unwind()).await;
        item.busy = busy;
        let result = result.unwrap_or_else(|_| {
            item.reset_memory();
            Err("the reconcile panicked, which is a bug in Orkestra".into())
        });
        let report = result.unwrap_or_else(|error| Report {
            ending: Ending::Failure { error, retry: true },
            ..Report::new(cr.clone())
        });
        let ClusterWorld { writes, lookup_watches, .. } = world;

        let context = item.driver_state();
        context.gated_lookup_watches = lookup_watches.into_inner();
        if report.ending != Ending::Gated {
            context.lookup_watches = std::mem::take(&mut context.gated_lookup_watches);
        }
        self.record_deletions(&report.cr, &report.deletions);
        self.deselected.after_reconcile(&report);
        if is_foreign {
            self.duplicates.reconciled(&cr, &report);
        }
        let has_new_state = self.log.reconciled(operator, &report, &mut context.logged);
        if report.schema_may_be_stale && report.wrote_or_failed() {
            self.stale_schema.notify_one();
        }

        let (stats, now, took) = (self.shared.stats_of(&operator.name), Timestamp::now(), began.elapsed());
        stats.send_modify(|stats| stats.record(&report, &operator.tuning, took, now));
        let error = stats.borrow().health.error_of(&report.cr.uid);
        let scheduled = item.complete(&kind, &report, writes.into_inner(), error);
        self.measure(&report.ending, took, &scheduled);
        let reasons = item.reasons().map(Reasons::listed).unwrap_or_default();
        self.history.add(PastReconcile::new(report, reasons, has_new_state, (now, took)));
    }

    /// Fails if the CR's children cannot all be seen, since the reconcile would take them for absent.
    async fn try_reconcile(
        &self,
        item: &mut WorkItem<CrContext>,
        kind: &Arc<Kind>,
        world: &ClusterWorld<'_>,
    ) -> Result<Report, String> {
        self.take_over(item, &world.writes)
            .await
            .map_err(|error| format!("cannot take it over from another shard: {error}"))?;
        self.watch_children_of_deselected(&item.cr)
            .await
            .map_err(|error| format!("cannot read its children: {error}"))?;
        Ok(item.reconcile(kind, world).await)
    }

    fn measure(&self, ending: &Ending, took: Duration, scheduled: &Scheduled) {
        let metrics = &self.metrics;
        metrics.coalesced.inc_by(scheduled.merged_events);
        let (result, requeues) = match ending {
            Ending::Stale => return metrics.conflicts.inc(),
            Ending::Failure { .. } => (&metrics.errors, &metrics.retries),
            _ => (&metrics.successes, &metrics.scheduled),
        };
        result.inc();
        requeues.inc_by(scheduled.is_requeued.into());
        metrics.reconcile_seconds.observe(took.as_secs_f64());
    }
}

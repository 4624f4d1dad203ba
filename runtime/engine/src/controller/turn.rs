//! One CR's turn: its reconcile, then its Events.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use orkestra_core::events::Reconciled;
use orkestra_core::reconcile;
use orkestra_core::reconcile::{Ending, Memory, Report};
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::Controller;
use super::history::Record;
use super::pace::Next;
use super::papers::{File, Leftover, Turn, Verdict, Wake};
use super::spur::Spur;
use super::world::Live;

impl Controller {
    pub(super) async fn take_turn(self: Arc<Self>, mut turn: Turn, worker: OwnedSemaphorePermit) {
        let worker = Mutex::new(Some(worker));
        self.note_progress();
        self.meters.queue_seconds.observe(turn.waited.as_secs_f64());
        let attend = async {
            let leftover = match turn.wake {
                Some(wake) => self.pass(&mut turn, wake, &worker).await,
                None => Leftover::default(),
            };
            if turn.is_gone {
                self.tally(&turn.cr, &reconcile::Deletions::None);
            }
            Leftover { deferred: self.write_events(&mut turn).await, ..leftover }
        };
        // A turn that never ends would keep its CR from any other.
        let leftover = AssertUnwindSafe(attend).catch_unwind().await.unwrap_or_else(|_| {
            *turn.file = File::default();
            Leftover::default()
        });
        self.note_progress();
        self.desk.end_turn(turn, leftover);
    }

    async fn pass(
        &self,
        turn: &mut Turn,
        wake: Wake,
        worker: &Mutex<Option<OwnedSemaphorePermit>>,
    ) -> Leftover {
        let (operator, file, began) = (&self.operator, &mut turn.file, Instant::now());
        let world = Live {
            controller: self,
            cr: &turn.cr,
            worker,
            written: Mutex::default(),
            held: Mutex::default(),
        };
        let kind = self.primary.kind();
        let failed =
            |error| Report { ending: Ending::Failure { error, retry: true }, ..Report::new(turn.cr.clone()) };
        file.must_gather |= wake.gathers;
        if wake.retells {
            file.recorder.record_again();
        }
        let pass = async {
            let mut claimed = Vec::new();
            let gathered = self.gather(&turn.cr, file, &mut claimed).await;
            *world.written.lock() = claimed;
            if let Err(refusal) = gathered {
                return failed(format!("cannot take it over from another shard: {refusal}"));
            }
            if let Err(refusal) = self.watch_children_of_departed(&turn.cr).await {
                return failed(format!("cannot read its children: {refusal}"));
            }
            file.knows_history = true;
            file.memory.catch_up(&file.recorder);
            file.memory.is_unsettled = file.pace.is_unsettled(turn.cr.generation, Timestamp::now());
            reconcile::run(operator, &kind, turn.cr.clone(), wake.cause, &mut file.memory, &world).await
        };
        let report = AssertUnwindSafe(pass).catch_unwind().await.unwrap_or_else(|_| {
            file.memory = Memory::default();
            failed("the pass panicked, which is a bug in Orkestra".into())
        });
        file.held_at_gate = world.held.into_inner();
        if report.ending != Ending::Gated {
            file.held = std::mem::take(&mut file.held_at_gate);
        }

        self.tally(&report.cr, &report.deletions);
        self.departures.after_pass(&report);
        let now = Timestamp::now();
        let logged = file.logged;
        self.journal.pass(operator, &report, &mut file.logged);
        let vitals = self.shared.state_of(&operator.name);
        vitals.send_modify(|vitals| vitals.record(&report, &operator.tuning, began.elapsed(), now));
        let error = vitals.borrow().health.error_of(&report.cr.uid);
        let eventful = report.wrote || matches!(report.ending, Ending::Failure { .. });
        if let Some(active) = &report.active_events {
            self.meters.coalesced.inc_by(file.recorder.record(Reconciled {
                cr: &report.cr,
                active,
                eventful,
                succeeded: matches!(report.ending, Ending::Success { .. }),
                gated: report.ending == Ending::Gated,
                has_record: operator.writes_status(&kind),
                now,
            }));
        }
        if report.schema_may_be_stale && eventful {
            self.doubt.notify_one();
        }
        let next = file.pace.after(&report, wake.prompted, &operator.tuning.retry, now);
        self.measure(&report.ending, began.elapsed(), &next);
        let leftover = Leftover {
            next: Some(next),
            verdict: Verdict::of_cr(&report, error),
            written: world.written.into_inner(),
            stale_version: (report.ending == Ending::Stale).then_some(report.cr.version),
            gated: report.ending == Ending::Gated,
            deferred: false,
        };
        let mut spurs = std::mem::take(&mut turn.spurs);
        // Nothing is noted of what wakes a CR before the desk opens.
        if spurs.is_empty() {
            spurs = vec![Spur::Start];
        }
        let (has_moved, timing) = (logged.is_some() && logged != file.logged, (now, began.elapsed()));
        let verdict = Verdict::of(&report);
        self.history.add(Record::new(report, verdict.as_ref(), spurs, has_moved, timing));
        leftover
    }

    fn measure(&self, ending: &Ending, took: Duration, next: &Next) {
        let meters = &self.meters;
        let (result, requeues) = match ending {
            Ending::Stale => return meters.conflicts.inc(),
            Ending::Failure { .. } => (&meters.errors, &meters.retries),
            _ => (&meters.successes, &meters.scheduled),
        };
        result.inc();
        requeues.inc_by(next.carry_on.is_some().into());
        meters.reconcile_seconds.observe(took.as_secs_f64());
    }
}

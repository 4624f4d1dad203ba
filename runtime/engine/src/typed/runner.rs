//! Runs a user's reconciler so that a panic or a hang affects only one CR.

use std::any::Any;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, LocalBoxFuture};
use orkestra_core::Uid;
use orkestra_core::reconciler::{Decision, Phase, ReconcilerError, ReconcilerInput, TypedReconciler};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::context::Context;
use super::deserialize::read;
use super::failure::Failure;
use super::reconciler::Reconciler;
use crate::election::Leadership;
use crate::panic::panic_text;

/// As much as a main thread has, since unoptimised futures are large.
const STACK_SIZE: usize = 8 << 20;

const THREAD: &str = "reconciler";

pub fn is_reconciler_thread() -> bool {
    std::thread::current().name() == Some(THREAD)
}

/// A [`Reconciler`] without its type parameters, so that several can be stored together.
pub(super) trait DynReconciler: Send + Sync {
    /// A CR that cannot be read is never reconciled, and so needs no finalizer.
    fn cleans_up(&self, cr: &Value) -> bool;

    fn run<'a>(
        &'a self,
        phase: Phase,
        cr: &'a Value,
        context: &'a Context,
    ) -> LocalBoxFuture<'a, Result<Decision, Failure>>;
}

impl<R: Reconciler> DynReconciler for R {
    fn cleans_up(&self, cr: &Value) -> bool {
        read(cr, "the CR").is_ok_and(|cr| self.needs_cleanup(&cr))
    }

    fn run<'a>(
        &'a self,
        phase: Phase,
        cr: &'a Value,
        context: &'a Context,
    ) -> LocalBoxFuture<'a, Result<Decision, Failure>> {
        Box::pin(async move {
            let cr = read(cr, "the CR").map_err(Failure::terminal)?;
            match phase {
                Phase::Reconcile => self.reconcile(&cr, context).await?.into_decision(),
                Phase::CleanUp if self.needs_cleanup(&cr) => {
                    // Even a terminal failure is retried, because no edit will come to a CR that is being
                    // deleted.
                    self.cleanup(&cr, context).await.map(|()| Decision::default()).map_err(Failure::retry)
                }
                Phase::CleanUp => Ok(Decision::default()),
            }
        })
    }
}

/// A reconciler, and the CRs for which a call is in flight. A call that blocks cannot be cancelled, so it may
/// outlast its timeout and even a reload.
#[derive(Clone)]
pub(super) struct Registered {
    pub reconciler: Arc<dyn DynReconciler>,
    pub in_flight: Arc<Mutex<HashSet<Uid>>>,
}

pub struct Runner {
    operator: String,
    registered: Registered,
    client: kube::Client,
    leadership: Leadership,
}

/// Marks a CR as having a call in flight, until it is dropped.
struct InFlightGuard(Arc<Mutex<HashSet<Uid>>>, Uid);

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

impl Runner {
    pub(super) fn new(
        operator: &str,
        registered: Registered,
        client: kube::Client,
        leadership: Leadership,
    ) -> Self {
        Self { operator: operator.to_owned(), registered, client, leadership }
    }

    /// Calls the reconciler on a new thread. On a Tokio worker, blocking code would stall other CRs; in
    /// Tokio's blocking pool, it would delay the program's exit.
    async fn call(
        &self,
        phase: Phase,
        mut input: ReconcilerInput,
        deadline: Duration,
    ) -> Result<Decision, Failure> {
        let late = || {
            Failure::retry(format!(
                "the reconciler did not return within {deadline:?}, its reconcile.timeout"
            ))
        };
        if !self.registered.in_flight.lock().insert(input.uid.clone()) {
            return Err(late());
        }
        let guard = InFlightGuard(self.registered.in_flight.clone(), input.uid.clone());
        let span = tracing::error_span!("reconciler", operator = self.operator, cr = &*input.key);
        let cr = input.cr.take();
        let context = Context::new(input, self.client.clone())?;
        let (reconciler, runtime, (mut answer, answered)) =
            (self.registered.reconciler.clone(), Handle::current(), oneshot::channel());
        let leadership = self.leadership.clone();
        let work = move || {
            let _entered = span.enter();
            let run = async {
                tokio::select! {
                    result = leadership.run_while_leader(reconciler.run(phase, &cr, &context)) => Some(result),
                    () = answer.closed() => None,
                }
            };
            let result = catch_unwind(AssertUnwindSafe(|| runtime.block_on(run)))
                .unwrap_or_else(|panic| Some(Err(panicked(&*panic))));
            drop(guard);
            if let Some(result) = result {
                let _ = answer.send(result);
            }
        };
        std::thread::Builder::new().name(THREAD.into()).stack_size(STACK_SIZE).spawn(work)?;
        timeout(deadline, answered).await.map_err(|_| late())??
    }
}

impl TypedReconciler for Runner {
    fn cleans_up(&self, cr: &Value) -> bool {
        // Deserializing runs the user's code too. If that panics, the reconcile reports it.
        catch_unwind(AssertUnwindSafe(|| self.registered.reconciler.cleans_up(cr))).unwrap_or(false)
    }

    fn run(
        &self,
        phase: Phase,
        input: ReconcilerInput,
        deadline: Duration,
    ) -> BoxFuture<'_, Result<Decision, ReconcilerError>> {
        Box::pin(async move {
            let result = self.call(phase, input, deadline).await;
            result.map_err(|failure| ReconcilerError {
                message: failure.to_string(),
                terminal: failure.is_terminal(),
            })
        })
    }
}

fn panicked(payload: &(dyn Any + Send)) -> Failure {
    Failure::retry(format!("the reconciler panicked: {}", panic_text(payload)))
}

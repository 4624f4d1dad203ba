//! One reconcile: gate, prepare, reconcile, then status and events. It is written once, against [`World`].

mod admission;
mod approval;
mod binding;
mod calls;
mod cascade;
mod certificate;
mod children;
mod delegate;
mod deletion;
mod emit;
mod gate;
mod memory;
mod occurrences;
mod on_delete;
mod prepare;
mod report;
mod request;
mod skipped;
mod status;
mod trace;
mod unique;
mod upkeep;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use children::holds_data;
pub use memory::Memory;
pub use occurrences::parse_time;
pub use report::{Changed, Deletions, Ending, GateInput, Report, Verb};
pub use request::{parse_status, parse_url};

use self::admission::Findings;
use crate::expr::{Needs, Scope, Text};
use crate::object::record::Record;
use crate::operator::steps::Steps;
use crate::schema::Kind;
use crate::{ApiError, Count, Object, ObjectRef, Operator, World, Write};

/// How often a CR has a reconcile if it reads something that cannot be watched.
const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// Why a step did not finish.
#[derive(Debug, Clone)]
enum Halt {
    Failed(Failure),
    /// A write was based on a version that is no longer the latest.
    Stale,
    /// The CR no longer exists.
    Gone,
}

#[derive(Debug, Clone)]
struct Failure {
    /// The reason of the `Ready` condition.
    reason: &'static str,
    message: String,
    /// False if only a change that we watch can mend it.
    retry: bool,
}

impl From<String> for Halt {
    fn from(message: String) -> Self {
        Self::Failed(Failure { reason: "ReconcileError", message, retry: true })
    }
}

/// How far a reconcile without an error got.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Progress {
    /// Every child is ready.
    Ready,
    /// Every child is written, and one is not ready.
    Unready(String),
    /// A child cannot be written yet.
    Held(String),
}

struct Pass<'a, W> {
    operator: &'a Operator,
    steps: &'a Steps,
    kind: &'a Arc<Kind>,
    world: &'a W,
    memory: &'a mut Memory,
    scope: Scope<'a>,
    report: Report,
    findings: Option<Findings>,
    /// What the user's reconciler wants merged into status, or null.
    decided_status: serde_json::Value,
    /// The Events that this reconcile has been shown, for each subscription whose `pending` is read.
    shown: Vec<(&'a str, Vec<Arc<Object>>)>,
    /// The keys of the cached results that this reconcile has used.
    cached: HashSet<String>,
    /// What is to be remembered of the CR, which may be ahead of what the CR holds.
    record: Record,
    /// From how many CRs a changed Katalog deletes, once this reconcile has had to ask.
    count: Option<Count>,
    /// Whether something has been put off until the CR has settled.
    waits_to_settle: bool,
    /// Problems that belong to no one child.
    deferred: Vec<children::Standing>,
    cleans_up: OnceLock<bool>,
    /// Whether the finalizer and the orphan marker have been seen to.
    has_prepared_to_own: bool,
    /// What the reconcile has gone on without.
    skipped: skipped::Skipped,
    /// What ties the Services and budgets among the children to their Pods.
    ties: crate::shorthand::SelectorChanges,
}

/// Reconciles one CR once.
pub async fn run<W: World>(
    operator: &Operator,
    kind: &Arc<Kind>,
    cr: Arc<Object>,
    cause: GateInput,
    memory: &mut Memory,
    world: &W,
) -> Report {
    let mut pass = Pass {
        operator,
        steps: &operator.steps,
        kind,
        world,
        memory,
        scope: Scope::new(&operator.definitions, world, Record::hidden_in(cr.value())),
        report: Report::new(cr),
        findings: None,
        decided_status: serde_json::Value::Null,
        shown: Vec::new(),
        cached: HashSet::new(),
        record: Record::default(),
        count: None,
        waits_to_settle: false,
        deferred: Vec::new(),
        cleans_up: OnceLock::new(),
        has_prepared_to_own: false,
        skipped: Default::default(),
        ties: Default::default(),
    };
    let ending = if pass.cr().terminating { pass.finalize().await } else { pass.converge(cause).await };
    pass.report.ending = ending.unwrap_or_else(|halt| match halt {
        Halt::Failed(Failure { message, retry, .. }) => Ending::Failure { error: message, retry },
        Halt::Stale => Ending::Stale,
        Halt::Gone => Ending::Done,
    });
    if pass.report.deletions == Deletions::Unknown {
        pass.settle_deletions_early();
    }
    pass.memory.ticket.punch(&pass.report.ending);
    let (wake_at, polls) = pass.scope.requeue_request();
    pass.report.wake_at = wake_at;
    pass.report.resync = operator.tuning.resync.or(polls.then_some(POLL_INTERVAL));
    pass.trace_secrets();
    pass.report
}

impl<W: World> Pass<'_, W> {
    fn cr(&self) -> &Arc<Object> {
        &self.report.cr
    }

    async fn converge(&mut self, cause: GateInput) -> Result<Ending, Halt> {
        if self.steps.restrictions.excludes_namespace(self.cr().namespace()) {
            return Ok(Ending::Done);
        }
        let recalled = self.load_record();
        let prepared = self.prepare().await.and(recalled);
        if self.world.has_opted_out() {
            return self.withdraw().await;
        }
        if !self.passes_gates(cause).await {
            self.trace_stored_outcome();
            return self.end_at_gate().await;
        }
        if self.memory.is_unsettled {
            let cause =
                "a status field may depend on itself, or another controller may be undoing its writes";
            self.skip(format!("the CR does not settle, so its passes are slowed: {cause}"));
        }
        let outcome = match prepared {
            Ok(()) => self.reconcile().await,
            Err(error) => Err(error.into()),
        };
        let outcome = match outcome {
            Ok(progress) => Ok(progress),
            Err(Halt::Failed(failure)) => Err(failure),
            Err(halt) => return Err(halt),
        };
        let outcome = self.with_held_deletions(outcome);
        if self.is_unevaluated() {
            self.trace_stored_outcome();
            return Ok(Ending::Done);
        }
        if outcome.is_err() {
            self.account_for_unreached_calls();
        }
        let ending = self.emit(outcome).await?;
        self.note_settling();
        Ok(ending)
    }

    async fn reconcile(&mut self) -> Result<Progress, Halt> {
        self.admit().await?;
        self.tend_cr().await?;
        if let Some(message) = self.world.injected_failure() {
            return Err(message.to_owned().into());
        }
        if self.take_up_restored().await? && self.steps.children.reads.is_some() {
            self.roster().await;
        }
        self.call_all(&self.steps.calls).await?;
        match &self.steps.reconciler {
            Some(reconciler) => self.delegate(reconciler).await,
            None => self.reconcile_children().await,
        }
    }

    fn requeue(&mut self) {
        let Some((when, after)) = &self.steps.requeue else { return };
        match when
            .are_true(&self.scope)
            .and_then(|holds| if holds { duration(after, &self.scope) } else { Ok(None) })
        {
            Ok(Some(wait)) => self.scope.wake_after(wait),
            Ok(None) => {}
            Err(error) => self.skip(format!("the CR is not requeued: {error}")),
        }
    }

    /// Tells the user something, once.
    fn notice(&mut self, text: String) {
        self.report.notices.push(self.scope.secrets.redact(&text));
    }

    /// Checks a namespace if the CR had a say in it.
    fn check_reach(&self, chosen_by: Needs, namespace: &str) -> Result<(), String> {
        may_reach(self.steps, self.cr(), chosen_by, namespace)
    }

    /// Writes to the CR itself, which is then the version that the reconcile goes on with.
    async fn write_cr(&mut self, write: Write<'_>) -> Result<Result<(), ApiError>, Halt> {
        match self.world.write(&ObjectRef::of(self.cr()), write).await {
            Ok(written) => {
                self.report.wrote = true;
                self.report.cr = written.ok_or(Halt::Gone)?;
                Ok(Ok(()))
            }
            Err(ApiError { code: 409, .. }) => Err(Halt::Stale),
            Err(ApiError { code: 404, .. }) => Err(Halt::Gone),
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}

fn may_reach(steps: &Steps, cr: &Object, chosen_by: Needs, namespace: &str) -> Result<(), String> {
    if chosen_by.any_of(Needs::UNTRUSTED) {
        steps.restrictions.check_target_namespace(cr.namespace(), namespace)
    } else {
        Ok(())
    }
}

/// The duration that a text gives; none if it is empty or zero.
fn duration(text: &Text, scope: &Scope<'_>) -> Result<Option<Duration>, String> {
    let rendered = text.render_public(scope)?;
    if rendered.is_empty() {
        return Ok(None);
    }
    let duration =
        orkestra_katalog::parse_duration(&rendered).map_err(|problem| text.error(scope, &problem))?;
    Ok(Some(duration).filter(|duration| !duration.is_zero()))
}

/// The text, or `fallback` if there is none or it is empty.
fn rendered_or(text: Option<&Text>, fallback: &str, scope: &Scope<'_>) -> Result<String, String> {
    let rendered = text.map(|text| text.render_nonsecret(scope)).transpose()?;
    Ok(rendered.filter(|text| !text.is_empty()).unwrap_or_else(|| fallback.to_owned()))
}

fn needs_of(text: Option<&Text>) -> Needs {
    text.map(Text::needs).unwrap_or_default()
}

//! Gives passes to the CRs of a sandbox as the runtime would: on news, and when a timer is due.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use jiff::Timestamp;
use orkestra_compiler::Program;
use orkestra_core::events::Observed;
use orkestra_core::expr::Secrets;
use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::{Lookup, ObjectRef, Operator, Pick, Reply, Request, json, schema, well_known};
use orkestra_katalog::Text;
use orkestra_katalog::model::simulation::{Answer, Scenario, Verb};
use serde_json::Value;

use super::trace::{Deed, Event, What};
use crate::sandbox::Sandbox;

const DEFAULT_CYCLES: u32 = 10;
/// The clock stops at most this often in one `advance`; timers that are closer together share a stop.
const MOST_STOPS: u32 = 1000;

pub struct Cluster<'a> {
    pub sandbox: Sandbox,
    pub operators: &'a [Arc<Operator>],
    pub most_cycles: u32,
    answers: Vec<Answer>,
    calls: (Sender<Request>, Receiver<Request>),
    /// By the operator's name and the CR's uid.
    agendas: HashMap<(String, String), Agenda>,
    secrets: Secrets,
    /// The cycles and deeds of the step in hand.
    cycle: u32,
    deeds: Vec<Deed>,
}

/// What decides a CR's next reconcile.
#[derive(Default)]
struct Agenda {
    lookups: Vec<Lookup>,
    /// The versions of the objects that concern it, and the number of Events, at its last reconcile.
    seen: (Vec<Value>, usize),
    timer: Option<Timestamp>,
    generation: i64,
    failures: u32,
}

impl<'a> Cluster<'a> {
    pub fn new(program: &'a Program, scenario: &Scenario) -> Self {
        let mut cluster = Self {
            sandbox: Sandbox::new(program),
            operators: &program.operators,
            most_cycles: scenario.cycles.unwrap_or(DEFAULT_CYCLES),
            answers: Vec::new(),
            calls: channel(),
            agendas: HashMap::new(),
            secrets: Secrets::default(),
            cycle: 0,
            deeds: Vec::new(),
        };
        let variables = scenario.env.iter().map(|(name, value)| (name.value.clone(), value.value.clone()));
        cluster.sandbox.variables.extend(variables);
        cluster.answer(scenario.skip_external.then(Answer::default).as_slice());
        cluster
    }

    /// Adds answers, which win over the earlier ones.
    pub fn answer(&mut self, more: &[Answer]) {
        self.answers.extend_from_slice(more);
        let (answers, calls) = (self.answers.clone(), self.calls.0.clone());
        self.sandbox.answer = Box::new(move |request| {
            let _ = calls.send(request.clone());
            let fitting = answers.iter().rfind(|one| is_call(request, one.method.as_ref(), one.url.as_ref()));
            reply(fitting.ok_or("the simulation has no `answer` for it")?)
        });
    }

    /// The text without the value of any Secret that has existed.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.redact(text)
    }

    /// What was done since the last step ended.
    pub fn end_step(&mut self) -> Vec<Deed> {
        self.cycle = 0;
        std::mem::take(&mut self.deeds)
    }

    /// Runs cycles until no CR is due. False if they run out first.
    pub fn settle(&mut self) -> bool {
        for _ in 0..self.most_cycles {
            self.note_secrets();
            if !self.operators.iter().any(|operator| self.has_work(operator)) {
                return true;
            }
            self.cycle += 1;
            for operator in self.operators {
                for cr in self.sandbox.crs(operator) {
                    if self.is_due(operator, &cr) {
                        self.pass(operator, &cr);
                    }
                }
            }
        }
        self.note_secrets();
        let busy: Vec<_> = self.operators.iter().filter(|operator| self.has_work(operator)).collect();
        busy.iter().for_each(|operator| self.record(operator, What::Unsettled));
        busy.is_empty()
    }

    /// Moves the clock to `end`, which is `wait` from now.
    pub fn advance(&mut self, wait: Duration, end: Timestamp) {
        while self.sandbox.now < end {
            let now = self.sandbox.now;
            let timers = self.agendas.values().filter_map(|agenda| agenda.timer).filter(|timer| *timer > now);
            let earliest = now.checked_add(wait / MOST_STOPS).unwrap_or(end);
            self.sandbox.now = timers.min().unwrap_or(end).max(earliest).min(end);
            if !self.settle() {
                self.sandbox.now = end;
            }
        }
    }

    fn note_secrets(&mut self) {
        for secret in schema::built_in_named("Secret").iter().flat_map(|kind| self.sandbox.list(kind)) {
            self.secrets.add_data(&secret["data"]);
        }
    }

    fn record(&mut self, operator: &Operator, what: What) {
        self.deeds.push(Deed { operator: operator.name.clone(), cycle: self.cycle, what });
    }

    fn has_work(&self, operator: &Operator) -> bool {
        self.sandbox.crs(operator).iter().any(|cr| self.is_due(operator, cr))
    }

    fn is_due(&self, operator: &Operator, cr: &ObjectRef) -> bool {
        let Some(object) = self.sandbox.get(cr) else { return false };
        let key = (operator.name.clone(), json::text(&object, &["metadata", "uid"]).to_owned());
        self.agendas.get(&key).is_none_or(|agenda| {
            agenda.timer.is_some_and(|timer| timer <= self.sandbox.now)
                || agenda.seen != (self.versions(operator, cr, &agenda.lookups), self.heard(operator, cr))
        })
    }

    /// The versions of the CR, its children, and what it watches or has looked up.
    fn versions(&self, operator: &Operator, cr: &ObjectRef, lookups: &[Lookup]) -> Vec<Value> {
        let sandbox = &self.sandbox;
        let own = sandbox.get(cr).unwrap_or_default();
        let children = (operator.child_kinds.iter().flat_map(|kind| sandbox.list(&sandbox.kind(&kind.name))))
            .filter(|child| child["metadata"]["labels"][well_known::OWNER_UID] == own["metadata"]["uid"]);
        let watched = operator.watches.iter().flat_map(|watch| sandbox.list(&sandbox.kind(&watch.kind)));
        let looked_up = lookups.iter().flat_map(|lookup| match &lookup.pick {
            Pick::Name(name) if !lookup.namespace.is_empty() => {
                Vec::from_iter(sandbox.get(&ObjectRef::new(&lookup.kind, &lookup.namespace, name)))
            }
            _ => sandbox.list(&lookup.kind),
        });
        let rivals = if operator.unique_paths.is_empty() { Vec::new() } else { sandbox.list(&cr.kind) };
        let all = children.chain(watched).chain(looked_up).chain(rivals).chain([own.clone()]);
        all.map(|object| object["metadata"]["resourceVersion"].clone()).collect()
    }

    /// How many Events the operator's subscriptions match.
    fn heard(&self, operator: &Operator, cr: &ObjectRef) -> usize {
        let is_heard = |event: &&Value| {
            operator.subscriptions.iter().any(|one| !one.topics(Observed(event), &cr.kind).is_empty())
        };
        if operator.subscriptions.is_empty() {
            0
        } else {
            self.sandbox.events().iter().filter(is_heard).count()
        }
    }

    fn pass(&mut self, operator: &Operator, cr: &ObjectRef) {
        let (heard, told) = (self.heard(operator, cr), self.sandbox.events().len());
        let Some(report) = self.sandbox.pass(operator, cr) else { return };
        while let Ok(request) = self.calls.1.try_recv() {
            self.record(operator, What::Called(request));
        }
        let mut deleted = false;
        for written in self.sandbox.take_writes() {
            let verb = match written.verb {
                "create" => Verb::Create,
                "update" => Verb::Update,
                "delete" => Verb::Delete,
                _ => Verb::Patch,
            };
            deleted |= verb == Verb::Delete;
            self.record(operator, What::Wrote(verb, written.place));
        }
        if let Ending::Failure { error, .. } = &report.ending {
            self.record(operator, What::Failed(cr.clone(), error.clone()));
        }
        for event in self.sandbox.events().iter().skip(told) {
            self.record(operator, What::Emitted(Event::of(cr, event)));
        }
        let key = (operator.name.clone(), report.cr.uid.to_string());
        let mut agenda = self.agendas.remove(&key).unwrap_or_default();
        agenda.lookups = self.sandbox.take_lookups();
        agenda.seen = (self.versions(operator, cr, &agenda.lookups), heard);
        // A CR's own writes are no news to it, but the end of an object that it has deleted is.
        agenda.set_timer(operator, &report, deleted, self.sandbox.now);
        self.agendas.insert(key, agenda);
    }
}

impl Agenda {
    fn set_timer(&mut self, operator: &Operator, report: &Report, at_once: bool, now: Timestamp) {
        if std::mem::replace(&mut self.generation, report.cr.generation) != report.cr.generation {
            self.failures = 0;
        }
        let (backoff, mut retry) = (&operator.tuning.retry, None);
        match report.ending {
            Ending::Failure { retry: true, .. } => {
                self.failures = self.failures.saturating_add(1);
                retry = backoff.allows(self.failures).then(|| backoff.wait(self.failures));
            }
            Ending::Stale => retry = Some(Duration::ZERO),
            Ending::Gated => {}
            _ => self.failures = 0,
        }
        let waits = [retry, report.resync, (report.again || at_once).then_some(Duration::ZERO)];
        let times = waits.into_iter().flatten().filter_map(|wait| now.checked_add(wait).ok());
        self.timer = times.chain(report.wake_at).min();
    }
}

/// Whether a call has this method, and this text in its URL.
pub fn is_call(request: &Request, method: Option<&Text>, url: Option<&Text>) -> bool {
    method.is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
        && url.is_none_or(|part| request.url.contains(part.as_str()))
}

fn reply(answer: &Answer) -> Result<Reply, String> {
    if let Some(error) = &answer.error {
        return Err(error.value.clone());
    }
    let body =
        answer.body.as_ref().map(|body| body.as_str().map_or_else(|| body.to_json().to_string(), Into::into));
    Ok(Reply { status: answer.status.unwrap_or(200), body: body.unwrap_or_default(), ..Reply::default() })
}

//! Runs a sandbox's operators in cycles, and logs what they do.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_compiler::Program;
use orkestra_core::expr::Secrets;
use orkestra_core::{Operator, Reply, Request, schema};
use orkestra_katalog::Text;
use orkestra_katalog::model::simulation::{Answer, Scenario};

use super::log::LoggedAction;
use crate::action::Action;
use crate::sandbox::Sandbox;
use crate::store::Stored;

const DEFAULT_CYCLES: u32 = 10;
/// The clock stops at most this often in one `advance`; timers that are closer together share a stop.
const MAX_STOPS: u32 = 1000;

pub struct Runner<'a> {
    pub sandbox: Sandbox,
    pub operators: &'a [Arc<Operator>],
    pub max_cycles: u32,
    answers: Vec<Answer>,
    secrets: Secrets,
    /// The versions of the Secrets whose values are in `secrets`.
    noted_secrets: HashSet<u64>,
    /// How many cycles the current step has had.
    cycles: u32,
    log: Vec<LoggedAction>,
}

impl<'a> Runner<'a> {
    pub fn new(program: &'a Program, scenario: &Scenario) -> Self {
        let mut runner = Self {
            sandbox: Sandbox::new(program),
            operators: &program.operators,
            max_cycles: scenario.cycles.unwrap_or(DEFAULT_CYCLES),
            answers: Vec::new(),
            secrets: Secrets::default(),
            noted_secrets: HashSet::new(),
            cycles: 0,
            log: Vec::new(),
        };
        let variables = scenario.env.iter().map(|(name, value)| (name.value.clone(), value.value.clone()));
        runner.sandbox.variables.extend(variables);
        runner.answer(scenario.skip_external.then(Answer::default).as_slice());
        runner
    }

    /// Adds answers, which win over the earlier ones.
    pub fn answer(&mut self, more: &[Answer]) {
        self.answers.extend_from_slice(more);
        let answers = self.answers.clone();
        self.sandbox.responder = Box::new(move |request| {
            let fitting = answers.iter().rfind(|one| is_call(request, one.method.as_ref(), one.url.as_ref()));
            reply(fitting.ok_or("the simulation has no `answer` for it")?)
        });
    }

    /// The text without the value of any Secret that has existed.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.redact(text)
    }

    /// What was done since the last step ended.
    pub fn end_step(&mut self) -> Vec<LoggedAction> {
        self.cycles = 0;
        std::mem::take(&mut self.log)
    }

    /// Lets the operators react to an action of a step. False if the cycles run out first.
    pub fn settle(&mut self) -> bool {
        self.sandbox.schedulers(|_, scheduler| scheduler.reset_write_limits());
        self.run_cycles()
    }

    /// Moves the clock to `end`, which is `wait` from now.
    pub fn advance(&mut self, wait: Duration, end: Timestamp) {
        while self.sandbox.now() < end {
            let timers = self.sandbox.schedulers(|_, scheduler| scheduler.next_timer());
            let earliest = self.sandbox.now().checked_add(wait / MAX_STOPS).unwrap_or(end);
            self.sandbox.set_now(timers.into_iter().flatten().min().unwrap_or(end).max(earliest).min(end));
            if !self.run_cycles() {
                self.sandbox.set_now(end);
            }
        }
    }

    fn run_cycles(&mut self) -> bool {
        let last = self.cycles.saturating_add(self.max_cycles);
        self.note_secrets();
        while self.has_work() && (self.cycles < last || self.unsettled().is_empty()) {
            let mut has_reconciled = false;
            for index in 0..self.operators.len() {
                has_reconciled |= self.sandbox.run_due(index);
                for action in self.sandbox.take_actions() {
                    self.record(index, self.cycles + 1, action);
                }
            }
            // Writing an Event that was put off is no cycle.
            self.cycles += u32::from(has_reconciled);
            self.note_secrets();
        }
        let unsettled = self.unsettled();
        unsettled.iter().for_each(|index| self.record(*index, self.cycles, Action::Unsettled));
        unsettled.is_empty()
    }

    fn has_work(&self) -> bool {
        self.sandbox.schedulers(|_, scheduler| scheduler.due().is_empty()).contains(&false)
    }

    /// The operators with a CR that waits for a reconcile.
    fn unsettled(&self) -> Vec<usize> {
        let pending =
            self.sandbox.schedulers(|index, scheduler| scheduler.has_pending_reconcile().then_some(index));
        pending.into_iter().flatten().collect()
    }

    fn note_secrets(&mut self) {
        let Some(kind) = schema::built_in_named("Secret") else { return };
        let is_new = |one: &Stored| one.version().parse().map_or(true, |it| self.noted_secrets.insert(it));
        for secret in self.sandbox.list(&kind, None, is_new) {
            self.secrets.add_data(&secret["data"]);
        }
    }

    fn record(&mut self, operator: usize, cycle: u32, action: Action) {
        self.log.push(LoggedAction { operator: self.operators[operator].name.clone(), cycle, action });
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

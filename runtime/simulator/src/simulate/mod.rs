//! Runs a `kind: Simulate` document in a [`crate::sandbox`], and judges its expectations.

mod actions;
mod cluster;
mod difference;
mod expect;
mod names;
mod statuses;
mod trace;

use orkestra_compiler::Program;
use orkestra_katalog::model::simulation::{Expect, Scenario};
use orkestra_katalog::{Code, Diagnostic, Span};

use self::cluster::Cluster;
use self::expect::Judge;

/// What came of a simulation. No text in it holds a Secret's value.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The title of the step that failed, if one did.
    pub failed_step: Option<String>,
    /// All that is wrong with that step.
    pub failures: Vec<Failure>,
    /// What the operators did, if nothing is expected of them.
    pub operations: Vec<String>,
}

/// An expectation that does not hold, or an action that cannot be done.
#[derive(Debug)]
pub struct Failure {
    /// Where it is written.
    pub span: Span,
    /// What is wrong.
    pub message: String,
    /// The lines of the difference, or advice.
    pub details: Vec<String>,
}

impl Failure {
    fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), details: Vec::new() }
    }

    fn with(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }
}

/// Runs a simulation up to the first step that fails. It is an error if it cannot be run at all.
pub fn run(program: &Program, scenario: &Scenario) -> Result<Verdict, Diagnostic> {
    if let Some((name, place)) = program.operators.iter().find_map(|one| Some((&one.name, one.needs_code()?)))
    {
        let message = format!("`{name}` has a typed reconciler ({place}), which cannot be simulated");
        return Err(Diagnostic::new(Code::Unsupported, scenario.start(), message)
            .with_help("test it in Rust, or simulate a Komposer in which it has `enabled: false`"));
    }
    let is_silent = scenario.expect.is_none() && scenario.steps.iter().all(|step| step.expect.is_none());
    let (mut cluster, mut verdict) = (Cluster::new(program, scenario), Verdict::default());
    let nothing = Expect::default();
    for (number, step) in [None].into_iter().chain(scenario.steps.iter().map(Some)).enumerate() {
        let (title, span, expect, done) = match step {
            None => ("the start".to_owned(), scenario.start(), &scenario.expect, cluster.start(scenario)),
            Some(step) => {
                let name = step.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                (format!("step {number}{name}"), step.span, &step.expect, cluster.act(step))
            }
        };
        let deeds = cluster.end_step();
        if is_silent && !deeds.is_empty() {
            verdict.operations.push(format!("{title}:"));
            verdict.operations.extend(deeds.iter().map(|deed| cluster.redact(&format!("  {deed}"))));
        }
        verdict.failures = match done {
            Ok(()) => Judge::failures(&cluster, &deeds, expect.as_ref().unwrap_or(&nothing), span),
            Err(failure) => vec![failure],
        };
        for failure in &mut verdict.failures {
            for text in failure.details.iter_mut().chain([&mut failure.message]) {
                *text = cluster.redact(text);
            }
        }
        if !verdict.failures.is_empty() {
            verdict.failed_step = Some(title);
            break;
        }
    }
    Ok(verdict)
}

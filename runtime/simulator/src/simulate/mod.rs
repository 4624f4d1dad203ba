//! Runs a `kind: Simulate` document in a [`crate::Sandbox`], and checks its expectations.

mod actions;
mod difference;
mod expect;
mod failure;
mod log;
mod names;
mod runner;
mod statuses;

use orkestra_compiler::Program;
use orkestra_katalog::model::simulation::{Expect, Scenario};
use orkestra_katalog::{Code, Diagnostic};

use self::expect::Expectations;
pub use self::failure::Failure;
use self::runner::Runner;
use crate::backend::{ApiServer, Obstacle};

/// The result of a simulation. No text in it holds a Secret's value.
#[derive(Debug, Default)]
pub struct SimulationResult {
    /// The title of the step that failed, if one did.
    pub failed_step: Option<String>,
    /// All that is wrong with that step.
    pub failures: Vec<Failure>,
    /// What the operators did, if nothing is expected of them.
    pub operations: Vec<String>,
    /// The checks of each kind that were left out, since only a real API server makes them.
    pub unchecked: Vec<String>,
}

/// Runs a simulation up to the first step that fails. It is an error if it cannot be run at all.
///
/// Without a `server`, the cluster is in memory.
pub fn run(
    program: &Program,
    scenario: &Scenario,
    server: Option<Box<dyn ApiServer>>,
) -> Result<SimulationResult, Diagnostic> {
    if let Some((name, location)) =
        program.operators.iter().find_map(|one| Some((&one.name, one.needs_code()?)))
    {
        let message = format!("`{name}` has a typed reconciler ({location}), which cannot be simulated");
        return Err(Diagnostic::new(Code::Unsupported, scenario.start(), message)
            .with_help("test it in Rust, or simulate a Komposer in which it has `enabled: false`"));
    }
    let is_silent = scenario.expect.is_none() && scenario.steps.iter().all(|step| step.expect.is_none());
    let (mut runner, mut result) = (Runner::new(program, scenario), SimulationResult::default());
    match server {
        Some(server) => runner.sandbox.use_api_server(server),
        None => result.unchecked = runner.sandbox.unchecked(),
    }
    let nothing = Expect::default();
    for (number, step) in [None].into_iter().chain(scenario.steps.iter().map(Some)).enumerate() {
        let (title, span, expect, done) = match step {
            None => ("the start".to_owned(), scenario.start(), &scenario.expect, runner.start(scenario)),
            Some(step) => {
                let name = step.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                (format!("step {number}{name}"), step.span, &step.expect, runner.act(step))
            }
        };
        let actions = runner.end_step();
        if is_silent && !actions.is_empty() {
            result.operations.push(format!("{title}:"));
            result.operations.extend(actions.iter().map(|logged| runner.redact(&format!("  {logged}"))));
        }
        result.failures = match (runner.sandbox.obstacle(), done) {
            (Some(Obstacle::Unsupported(why)), _) => {
                let failure = Failure::new(span, format!("this cannot run on a real API server: {why}"));
                vec![failure.with(["help: run this simulation without --envtest".to_owned()])]
            }
            (Some(Obstacle::Failed(why)), _) => vec![Failure::new(span, why)],
            (None, Ok(())) => {
                Expectations::failures(&runner, &actions, expect.as_ref().unwrap_or(&nothing), span)
            }
            (None, Err(failure)) => vec![failure],
        };
        for failure in &mut result.failures {
            for text in failure.details.iter_mut().chain([&mut failure.message]) {
                *text = runner.redact(text);
            }
        }
        if !result.failures.is_empty() {
            result.failed_step = Some(title);
            break;
        }
    }
    Ok(result)
}

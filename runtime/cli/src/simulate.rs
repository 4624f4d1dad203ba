//! `orkestra simulate`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use orkestra::internal::{Files, assignment, report};
use orkestra_compiler::Program;
use orkestra_katalog::model::FilePath;
use orkestra_katalog::model::simulation::Scenario;
use orkestra_katalog::{Simulations, Sources};
use orkestra_simulator::simulate;
use orkestra_simulator::simulate::SimulationResult;

use crate::envtest::Envtest;
use crate::terminal::{self, count};

/// Test operators against a cluster in memory, or a real API server
#[derive(Args)]
pub struct Simulate {
    /// Simulation files, or folders that have a simulate.yaml [default: simulate.yaml]
    #[arg(value_name = "FILE")]
    positional: Vec<PathBuf>,
    /// A simulation file; may be repeated
    #[arg(short, long, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// Set one of the Katalog's inputs; may be repeated, and wins over --values
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// A YAML file of inputs; may be repeated, and wins over the simulation's own
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Run each simulation against a real API server, on a new local control plane
    #[arg(long)]
    envtest: bool,
}

pub fn simulate(arguments: &Simulate) -> Result<(), String> {
    let inputs = Files { set: arguments.set.clone(), values: arguments.values.clone(), ..Files::default() };
    run(&[&arguments.positional[..], &arguments.file].concat(), &inputs, arguments.envtest).map(drop)
}

/// Runs the simulations of these files with the inputs of `inputs`, and returns all that was read for them.
pub fn run(paths: &[PathBuf], inputs: &Files, envtest: bool) -> Result<Vec<Arc<Sources>>, String> {
    let Simulations { scenarios, sources, diagnostics } = orkestra_katalog::load_simulations(paths);
    report(&diagnostics, &sources)?;
    let (mut failed, mut read) = (0, Vec::new());
    for (name, scenario) in &scenarios {
        let result = compile(inputs, scenario).and_then(|program| {
            read.push(program.sources.clone());
            let server = envtest.then(Envtest::start).transpose()?;
            simulate::run(&program, scenario, server.map(|server| Box::new(server) as _)).map_err(
                |diagnostic| {
                    drop(report(&[diagnostic], &sources));
                    "it cannot be run".to_owned()
                },
            )
        });
        failed += usize::from(!result.as_ref().is_ok_and(|result| result.failed_step.is_none()));
        match result {
            Ok(result) => show(name, &result, &sources),
            Err(why) => terminal::print(&format!("FAIL {name}: {why}")),
        }
    }
    let all = count(scenarios.len(), "simulation");
    if failed > 0 {
        return Err(format!("{failed} of {all} failed"));
    }
    terminal::print(&format!("{all} passed"));
    read.push(Arc::new(sources));
    Ok(read)
}

fn compile(inputs: &Files, scenario: &Scenario) -> Result<Program, String> {
    let paths = |files: &[FilePath]| Vec::from_iter(files.iter().map(|path| path.value.clone()));
    let files = Files { positional: paths(&scenario.katalog), ..inputs.clone() };
    let mut options = files.options()?;
    for (name, value) in &scenario.inputs {
        let mut value = value.clone();
        value.keep_spelling();
        options.inputs.entry(name.value.clone()).or_insert_with(|| value.to_json());
    }
    let program =
        Program::compile_with(orkestra_katalog::load(&files.paths()?, &options), &paths(&scenario.crd));
    report(&program.diagnostics, &program.sources)?;
    Ok(program)
}

fn show(name: &str, result: &SimulationResult, sources: &Sources) {
    match &result.failed_step {
        None => terminal::print(&format!("ok   {name}")),
        Some(step) => terminal::print(&format!("FAIL {name}, at {step}")),
    }
    for checks in &result.unchecked {
        terminal::print(&format!("  note: only --envtest checks this of a {checks}"));
    }
    result.operations.iter().for_each(|line| terminal::print(&format!("  {line}")));
    for failure in &result.failures {
        terminal::print(&format!("  {}: {}", sources.location(failure.span), failure.message));
        failure.details.iter().for_each(|line| terminal::print(&format!("    {line}")));
    }
}

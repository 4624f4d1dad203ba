//! `orkestra simulate`.

use std::path::PathBuf;

use clap::Args;
use orkestra::internal::{Files, assignment, report};
use orkestra_compiler::Program;
use orkestra_katalog::model::simulation::Scenario;
use orkestra_katalog::{Simulations, Sources};
use orkestra_simulator::simulate;
use orkestra_simulator::simulate::Verdict;

use crate::terminal::{self, count};

/// Test operators against a cluster in memory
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
}

pub fn simulate(arguments: &Simulate) -> Result<(), String> {
    let Simulations { scenarios, sources, diagnostics } =
        orkestra_katalog::load_simulations(&[&arguments.positional[..], &arguments.file].concat());
    report(&diagnostics, &sources)?;
    let mut failed = 0;
    for (name, scenario) in &scenarios {
        let verdict = compile(arguments, scenario).and_then(|program| {
            simulate::run(&program, scenario).map_err(|refusal| {
                drop(report(&[refusal], &sources));
                "it cannot be run".to_owned()
            })
        });
        failed += usize::from(!verdict.as_ref().is_ok_and(|verdict| verdict.failed_step.is_none()));
        match verdict {
            Ok(verdict) => show(name, &verdict, &sources),
            Err(why) => terminal::print(&format!("FAIL {name}: {why}")),
        }
    }
    let all = count(scenarios.len(), "simulation");
    if failed > 0 {
        return Err(format!("{failed} of {all} failed"));
    }
    terminal::print(&format!("{all} passed"));
    Ok(())
}

fn compile(arguments: &Simulate, scenario: &Scenario) -> Result<Program, String> {
    let files = Files {
        crd: Vec::new(),
        positional: scenario.katalog.iter().map(|path| path.value.clone()).collect(),
        file: Vec::new(),
        set: arguments.set.clone(),
        values: arguments.values.clone(),
        embedded: orkestra_katalog::Embedded::default(),
    };
    let mut options = files.options()?;
    for (name, value) in &scenario.inputs {
        let mut value = value.clone();
        value.keep_spelling();
        options.inputs.entry(name.value.clone()).or_insert_with(|| value.to_json());
    }
    let program = Program::compile(orkestra_katalog::load(&files.paths()?, &options));
    report(&program.diagnostics, &program.sources)?;
    Ok(program)
}

fn show(name: &str, verdict: &Verdict, sources: &Sources) {
    match &verdict.failed_step {
        None => terminal::print(&format!("ok   {name}")),
        Some(step) => terminal::print(&format!("FAIL {name}, at {step}")),
    }
    verdict.operations.iter().for_each(|line| terminal::print(&format!("  {line}")));
    for failure in &verdict.failures {
        terminal::print(&format!("  {}: {}", sources.location(failure.span), failure.message));
        failure.details.iter().for_each(|line| terminal::print(&format!("    {line}")));
    }
}

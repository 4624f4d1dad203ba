//! `cargo bench -p orkestra-bench --bench operators`: what one operator costs under each runner.

use std::path::PathBuf;

use clap::Parser;
use orkestra_bench::{Programs, Results, Runner, Scenarios, Sizes, chart, measure, tables};

#[derive(Parser)]
struct Arguments {
    /// The number of Sites of each round, in which every runner has one run
    #[arg(long, value_delimiter = ',', default_value = "1000,1000,1000,10000")]
    rounds: Vec<std::num::NonZeroUsize>,
    /// Only these runners
    #[arg(long, value_delimiter = ',', value_enum, default_values_t = Runner::ALL)]
    runners: Vec<Runner>,
    /// Edits in each run
    #[arg(long, default_value_t = 300)]
    edits: usize,
    /// Leave out what only Orkestra is measured in
    #[arg(long)]
    no_scenarios: bool,
    /// Write a chart to this SVG file, which is relative to the repository
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Measure the programs beside this one, such as those of another build
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_bench-orkestra"))]
    beside: PathBuf,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Arguments { rounds, mut runners, edits, no_scenarios, chart: file, beside, .. } = Arguments::parse();
    let (programs, mut results) = (Programs::beside(beside), Results::default());
    for sites in rounds.into_iter().map(usize::from) {
        for &runner in &runners {
            let run = measure(&programs, runner, sites, edits);
            eprintln!(
                "{sites} Sites, {runner:?}: {:.1} s, {:.2} s of CPU, {:.1} MB",
                run.converge, run.cpu, run.peak_rss
            );
            results.0.push((sites, runner, run));
        }
        // No runner always follows the same one.
        runners.rotate_left(1);
    }
    let sizes = Sizes { chains: 100, crs: 1000, unrelated: 50_000 };
    let scenarios = (!no_scenarios).then(|| Scenarios::measure(&programs, sizes));
    println!("{}", tables(&results, scenarios.as_ref()));
    if let Some(file) = file {
        std::fs::write(orkestra_tests::repository().join(file), chart(&results))
            .expect("the chart can be written");
    }
}

//! `cargo bench -p orkestra-bench`: every benchmark of the performance page.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use orkestra_bench::*;

#[derive(Parser)]
struct Arguments {
    /// Only these suites
    #[arg(value_enum)]
    suites: Vec<Suite>,
    /// How often each runs
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// The numbers of Sites
    #[arg(long, value_delimiter = ',', default_value = "1000,10000")]
    sites: Vec<NonZeroUsize>,
    /// Only these runners
    #[arg(long, value_delimiter = ',', value_enum, default_values_t = Runner::ALL)]
    runners: Vec<Runner>,
    /// Write a chart of the Sites to this SVG file, which is relative to the repository
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Measure the programs beside this one, such as those of another build
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_bench-orkestra"))]
    beside: PathBuf,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Suite {
    Sites,
    Rollout,
    Scenarios,
    Growth,
    Delivery,
    Lists,
    Webhooks,
    Discovery,
}

const EDITS: usize = 300;

fn main() {
    let arguments = Arguments::parse();
    let programs = &Programs::beside(&arguments.beside);
    let medians = |run: &dyn Fn() -> Figures| {
        Figures::table(&Vec::from_iter(std::iter::repeat_with(run).take(arguments.runs.get())))
    };
    for suite in if arguments.suites.is_empty() { Suite::value_variants() } else { &arguments.suites } {
        let tables = match suite {
            Suite::Sites => compare(programs, &arguments),
            Suite::Rollout => medians(&|| sites::roll_out(programs, arguments.sites[0].get())),
            Suite::Scenarios => {
                let sizes = scenarios::Sizes { chains: 100, crs: 1000, unrelated: 50_000 };
                medians(&|| scenarios::measure(programs, sizes))
            }
            Suite::Growth => medians(&|| growth::measure(programs)),
            Suite::Delivery => medians(&|| delivery::measure(programs)),
            Suite::Lists => medians(&|| list_reads::measure(programs)),
            Suite::Webhooks => medians(&|| admission::measure(programs)),
            Suite::Discovery => medians(&|| discovery::measure(programs, 1000)),
        };
        println!("## {suite:?}\n\n{tables}\n");
    }
}

fn compare(programs: &Programs, arguments: &Arguments) -> String {
    let (mut results, mut runners) = (Results::default(), arguments.runners.clone());
    for sites in arguments.sites.iter().flat_map(|sites| vec![sites.get(); arguments.runs.get()]) {
        for &runner in &runners {
            let run = sites::measure(programs, runner, sites, EDITS);
            let sites::Run { converge, cpu, peak_rss, .. } = run;
            eprintln!("{sites} Sites, {runner:?}: {converge:.1} s, {cpu:.2} s of CPU, {peak_rss:.1} MB");
            results.0.push((sites, runner, run));
        }
        // No runner always follows the same one.
        runners.rotate_left(1);
    }
    if let Some(file) = &arguments.chart {
        std::fs::write(orkestra_tests::repository().join(file), chart(&results))
            .expect("the chart can be written");
    }
    tables(&results)
}

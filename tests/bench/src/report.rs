//! Medians, ratios and a chart.

use minijinja::context;

use crate::sites::Run;
use crate::{Runner, median, quantile};

/// Every run, with its number of Sites and its runner.
#[derive(Debug, Default)]
pub struct Results(pub Vec<(usize, Runner, Run)>);

type Measure = fn(&Run) -> f64;

const CONVERGE: Measure = |run| run.converge;
const CPU: Measure = |run| run.cpu;
const RSS: Measure = |run| run.peak_rss;
const RESTART: Measure = |run| run.restart.map_or(f64::NAN, |restart| restart.cpu);

impl Results {
    fn sizes(&self) -> Vec<usize> {
        let mut sizes: Vec<_> = self.0.iter().map(|(sites, ..)| *sites).collect();
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }

    fn runs(&self, sites: usize, runner: Runner) -> impl Iterator<Item = &Run> {
        self.0.iter().filter(move |one| (one.0, one.1) == (sites, runner)).map(|(.., run)| run)
    }

    fn median(&self, sites: usize, runner: Runner, measure: Measure) -> f64 {
        median(self.runs(sites, runner).map(measure))
    }

    /// In milliseconds, over the edits of all runs.
    fn edit(&self, sites: usize, runner: Runner, share: f64) -> f64 {
        quantile(self.runs(sites, runner).flat_map(|run| &run.edits).copied(), share) * 1e3
    }

    fn figures(&self) -> Vec<String> {
        let mut rows = vec![
            "| Sites | Runner | Converge, s | CPU, s | Peak RSS, MB | Heap, MB | Requests per Site | At rest | Edit p50, ms | p99, ms | Restart: CPU, s | Writes |".into(),
            "|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|".into(),
        ];
        for (sites, runner) in
            self.sizes().into_iter().flat_map(|sites| Runner::ALL.map(|runner| (sites, runner)))
        {
            let of = |measure| self.median(sites, runner, measure);
            let cells = [
                cell(of(CONVERGE), 1),
                cell(of(CPU), 2),
                cell(of(RSS), 1),
                cell(of(|run| run.heap), 1),
                cell(of(|run| run.requests as f64) / sites as f64, 2),
                cell(of(|run| run.at_rest as f64), 0),
                cell(self.edit(sites, runner, 0.5), 1),
                cell(self.edit(sites, runner, 0.99), 1),
                cell(of(RESTART), 2),
                cell(of(|run| run.restart.map_or(f64::NAN, |it| it.writes as f64)), 0),
            ];
            rows.extend(
                self.runs(sites, runner)
                    .next()
                    .map(|_| format!("| {sites} | {} | {} |", runner.name(), cells.join(" | "))),
            );
        }
        rows
    }

    /// Orkestra's figures, each divided by that of another runner.
    fn ratios(&self, sites: usize) -> [(&'static str, f64); 10] {
        let ours = Runner::Orkestra;
        let ratio = |measure, other| self.median(sites, ours, measure) / self.median(sites, other, measure);
        let edits = |share| self.edit(sites, ours, share) / self.edit(sites, Runner::ByHand, share);
        let at_start = median(self.runs(sites, ours).flat_map(|run| &run.edits_at_start).copied()) * 1e3;
        [
            ("Converge ÷ floor", ratio(CONVERGE, Runner::Floor)),
            ("Converge ÷ by hand", ratio(CONVERGE, Runner::ByHand)),
            ("CPU ÷ by hand", ratio(CPU, Runner::ByHand)),
            ("CPU of a restart ÷ by hand", ratio(RESTART, Runner::ByHand)),
            ("Heap ÷ by hand", ratio(|run| run.heap, Runner::ByHand)),
            ("Peak RSS ÷ by hand", ratio(RSS, Runner::ByHand)),
            ("Edit p50 ÷ by hand", edits(0.5)),
            ("Edit p99 ÷ by hand", edits(0.99)),
            ("CPU ÷ Kopf", ratio(CPU, Runner::Kopf)),
            ("Edit p50 during a restart ÷ when idle", at_start / self.edit(sites, ours, 0.5)),
        ]
    }
}

fn cell(value: f64, digits: usize) -> String {
    if value.is_nan() { String::new() } else { format!("{value:.digits$}") }
}

/// The figures and the ratios, in Markdown.
pub fn tables(results: &Results) -> String {
    let (mut rows, sizes) = (results.figures(), results.sizes());
    let row = |first: &str, cells: Vec<String>| format!("| {first} | {} |", cells.join(" | "));
    rows.push(String::new());
    rows.push(row("Orkestra", sizes.iter().map(|sites| format!("{sites} Sites")).collect()));
    rows.push(format!("|---|{}", "--:|".repeat(sizes.len())));
    let columns: Vec<_> = sizes.iter().map(|sites| results.ratios(*sites)).collect();
    for (at, (name, _)) in columns.first().into_iter().flatten().enumerate() {
        rows.push(row(name, columns.iter().map(|column| cell(column[at].1, 2)).collect()));
    }
    rows.join("\n")
}

/// Bars for the largest number of Sites, as SVG.
pub fn chart(results: &Results) -> String {
    let sites = results.sizes().pop().unwrap_or_default();
    let panels = [("Converge", "s", CONVERGE), ("CPU", "s", CPU), ("Peak RSS", "MB", RSS)].map(
        |(title, unit, measure)| {
            let values = Runner::ALL.map(|runner| (runner, results.median(sites, runner, measure)));
            let longest = values.iter().map(|(_, value)| *value).fold(f64::MIN_POSITIVE, f64::max);
            let bars = values.iter().filter(|(_, value)| !value.is_nan()).map(|(runner, value)| {
                let (label, width) =
                    (format!("{value:.1} {unit}"), (value / longest * 150.0).round().max(1.0));
                context! {name => runner.name(), ours => *runner == Runner::Orkestra, label, width}
            });
            context! {title, bars => bars.collect::<Vec<_>>()}
        },
    );
    let data = context! {sites, panels => Vec::from(panels)};
    minijinja::Environment::new()
        .render_str(include_str!("chart.svg.j2"), data)
        .expect("the template is valid")
        + "\n"
}

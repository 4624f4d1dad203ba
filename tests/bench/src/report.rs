//! Medians, ratios and a chart.

use minijinja::context;

use crate::{Run, Runner, Scenarios, median, quantile};

/// Every run, with its number of Sites and its runner.
#[derive(Debug, Default)]
pub struct Results(pub Vec<(usize, Runner, Run)>);

type Measure = fn(&Run) -> f64;

const CONVERGE: Measure = |run| run.converge;
const CPU: Measure = |run| run.cpu;
const RSS: Measure = |run| run.peak_rss;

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
            "| Sites | Runner | Converge, s | CPU, s | Peak RSS, MB | Heap, MB | Requests per Site | At rest | Edit p50, ms | p99, ms |".into(),
            "|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|".into(),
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
            ];
            rows.extend(
                self.runs(sites, runner)
                    .next()
                    .map(|_| format!("| {sites} | {} | {} |", runner.name(), cells.join(" | "))),
            );
        }
        rows
    }

    /// Each with what it is, its value, and the most that it should be.
    fn targets(&self, scenarios: Option<&Scenarios>) -> Vec<(String, f64, f64)> {
        let (sizes, ours, mut targets) = (self.sizes(), Runner::Orkestra, Vec::new());
        for &sites in &sizes {
            let ratio =
                |measure, other| self.median(sites, ours, measure) / self.median(sites, other, measure);
            let edits = |share| self.edit(sites, ours, share) / self.edit(sites, Runner::ByHand, share);
            let most = |measure: Measure| quantile(self.runs(sites, ours).map(measure), 1.0);
            let here = [
                ("converge ÷ floor", ratio(CONVERGE, Runner::Floor), 1.1),
                ("CPU ÷ by hand", ratio(CPU, Runner::ByHand), 0.7),
                ("CPU ÷ Kopf", ratio(CPU, Runner::Kopf), 1.0 / 6.0),
                ("peak RSS ÷ by hand", ratio(RSS, Runner::ByHand), if sites < 10_000 { 1.0 } else { 0.5 }),
                ("writes per Site", most(|run| run.writes as f64) / sites as f64, 4.0),
                (
                    "requests at rest, and writes on restart",
                    most(|run| (run.at_rest + run.writes_on_restart) as f64),
                    0.0,
                ),
                ("edit p50 ÷ by hand", edits(0.5), 1.0),
                ("edit p99 ÷ by hand", edits(0.99), 1.0),
            ];
            targets.extend(here.map(|(what, value, most)| (format!("{sites} Sites: {what}"), value, most)));
        }
        if let [small, .., large] = sizes[..] {
            let at_start: Vec<_> =
                self.runs(large, ours).flat_map(|run| &run.edits_at_start).copied().collect();
            let what = format!(
                "{large} Sites: p50 of {} edits during the start-up reconciles ÷ idle p50",
                at_start.len()
            );
            targets.push((what, median(at_start) * 1e3 / self.edit(large, ours, 0.5), 3.0));
            let per_site = |sites| self.median(sites, ours, CPU) / sites as f64;
            targets.push((
                format!("CPU per Site, {large} ÷ {small}"),
                per_site(large) / per_site(small),
                1.2,
            ));
        }
        if let Some(Scenarios {
            sizes: scale,
            hop,
            events,
            consumer_reconciles,
            crowded_rss: [alone, crowded],
            idle_rss,
        }) = scenarios
        {
            let edit = sizes.first().map_or(f64::NAN, |sites| self.edit(*sites, ours, 0.5));
            targets.extend([
                (format!("A hop in a chain of five ({:.1} ms) ÷ edit p50", hop * 1e3), hop * 1e3 / edit, 1.5),
                (
                    format!("{} producers and consumers: consumer reconciles per Event", scale.crs),
                    consumer_reconciles / events,
                    1.0,
                ),
                (
                    format!("Peak RSS with {} unrelated objects ÷ without", scale.unrelated),
                    crowded / alone,
                    1.1,
                ),
                ("Ten idle operators: peak RSS, MB".into(), *idle_rss, 20.0),
            ]);
        }
        targets.retain(|(_, value, _)| !value.is_nan());
        targets
    }
}

fn cell(value: f64, digits: usize) -> String {
    if value.is_nan() { String::new() } else { format!("{value:.digits$}") }
}

/// The figures, and how Orkestra stands to its targets, in Markdown.
pub fn tables(results: &Results, scenarios: Option<&Scenarios>) -> String {
    let mut rows = results.figures();
    rows.extend(["", "| Orkestra | Measured | At most | |", "|---|--:|--:|---|"].map(String::from));
    for (what, value, most) in results.targets(scenarios) {
        rows.push(format!(
            "| {what} | {value:.2} | {most:.2} | {} |",
            if value <= most { "met" } else { "missed" }
        ));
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

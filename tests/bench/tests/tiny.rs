//! The benchmark at a tiny size. Only counts are checked.

use orkestra_bench::{Programs, Results, Runner, Scenarios, Sizes, chart, measure, tables};

const SITES: usize = 10;

fn programs() -> Programs {
    Programs::beside(env!("CARGO_BIN_EXE_bench-orkestra"))
}

#[test]
fn every_runner_does_the_work_and_orkestra_no_more_than_the_floor() {
    let programs = programs();
    let results =
        Results(Runner::ALL.map(|runner| (SITES, runner, measure(&programs, runner, SITES, 3))).into());
    for (_, runner, run) in &results.0 {
        match runner {
            Runner::Floor | Runner::Orkestra => assert_eq!(run.writes, 4 * SITES, "{runner:?}"),
            Runner::ByHand | Runner::Kopf => assert!(run.writes > 4 * SITES, "{runner:?}: {run:?}"),
        }
        assert_eq!(run.edits.len(), if *runner == Runner::Floor { 0 } else { 3 });
    }
    let tables = tables(&results, None);
    assert!(
        tables.contains("| 10 Sites: requests at rest, and writes on restart | 0.00 | 0.00 | met |"),
        "{tables}"
    );
    assert_eq!(chart(&results).matches("<rect x=").count(), 3 * Runner::ALL.len());
}

#[test]
fn an_event_wakes_one_consumer_once() {
    let scenarios = Scenarios::measure(&programs(), Sizes { chains: 2, crs: SITES, unrelated: 30 });
    assert_eq!([scenarios.events, scenarios.consumer_reconciles], [SITES as f64; 2]);
}

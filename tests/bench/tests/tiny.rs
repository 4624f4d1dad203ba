//! The benchmark at a tiny size. Only counts are checked.

use orkestra_bench::sites::{measure, roll_out};
use orkestra_bench::{Programs, Results, Runner, chart, growth, scenarios, tables};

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
    let restart = |at: usize| results.0[at].2.restart.map(|restart| restart.writes);
    assert!(restart(1) >= Some(2 * SITES) && restart(3) == Some(0) && results.0[3].2.at_rest == 0);
    assert!(tables(&results).contains("| CPU of a restart ÷ by hand |"));
    assert_eq!(chart(&results).matches("<rect x=").count(), 3 * Runner::ALL.len());
}

#[test]
fn a_rollout_costs_fewer_writes_than_by_hand() {
    let figures = roll_out(&programs(), SITES);
    assert!(figures["Orkestra: writes per Site"] < figures["by hand: writes per Site"], "{figures:?}");
}

#[test]
fn an_event_wakes_one_consumer_once() {
    let figures = scenarios::measure(&programs(), scenarios::Sizes { chains: 2, crs: SITES, unrelated: 30 });
    assert_eq!(figures["Events that the consumers received"], SITES as f64);
    assert_eq!(figures["Reconciles that those caused"], SITES as f64);
}

#[test]
fn a_burst_of_changes_to_children_shares_a_few_reconciles() {
    let figures = growth::burst(&programs(), 150);
    assert!(figures["reconciles"] <= 30.0 && figures["reports of not settling"] == 0.0, "{figures:?}");
}

#[test]
fn more_readers_of_secrets_than_open_files_share_a_watch() {
    let figures = growth::secret_readers(&programs(), 150, 128);
    assert!(figures["watches of Secrets"] <= 22.0 && figures["open files"] < 100.0, "{figures:?}");
    assert_eq!(figures["requests for that change"], 2.0);
}

#[test]
fn another_cr_is_reconciled_during_a_long_reconcile() {
    let figures = growth::long_reconcile(&programs(), 20_000, 10);
    assert!(figures["edits of another CR meanwhile"] >= 10.0, "{figures:?}");
}

#[test]
fn children_over_the_limit_in_size_are_refused_within_little_memory() {
    assert_eq!(growth::large_children(&programs(), 1000)["children"], 0.0);
}

#[test]
fn crs_that_never_settle_share_one_limit() {
    let figures = growth::unsettled(&programs(), 50, 30);
    assert!(figures["their reconciles a second"] < 130.0, "{figures:?}");
}

#[test]
fn more_idle_connections_than_open_files_leave_the_probe_answering() {
    assert!(growth::idle_connections(&programs(), 300, 128)["open files"] < 64.0);
}

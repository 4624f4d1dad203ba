//! The benchmarks of the runtime. Each runs real processes on a new control plane.

pub mod admission;
mod cluster;
pub mod delivery;
pub mod discovery;
mod figures;
pub mod growth;
pub mod list_reads;
mod report;
mod runner;
pub mod scenarios;
pub mod sites;

pub use figures::Figures;
pub use report::{Results, chart, tables};
pub use runner::{Programs, Runner};

/// The value that this share of the samples does not exceed; not a number if there is none.
fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    let rank = (samples.len() as f64 * share).ceil() as usize;
    samples.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

#[test]
fn a_quantile_is_one_of_the_samples() {
    let hundred = || (1..=100).rev().map(f64::from);
    assert_eq!([median(hundred()), quantile(hundred(), 0.99), median([3.0, 1.0, 2.0])], [50.0, 99.0, 2.0]);
    assert!(median([]).is_nan());
}

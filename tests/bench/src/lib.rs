//! Compares what one operator costs under Orkestra, kube-rs and Kopf, each on a new real control plane.

mod cluster;
mod discovery;
mod report;
mod runner;
mod scenarios;
mod sites;

pub use discovery::discovery;
pub use report::{Results, chart, tables};
pub use runner::{Programs, Runner};
pub use scenarios::{Scenarios, Sizes};
pub use sites::{Run, measure};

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

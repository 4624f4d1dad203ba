//! Compiles how an operator's reconciles are scheduled.

use std::time::Duration;

use orkestra_core::{Backoff, Tuning};
use orkestra_katalog::model::{self, Reconcile, ReconcilerProfile};
use orkestra_katalog::{Code, Diagnostic};

use crate::expr::Compiler;
use crate::suggest::suggest;

const WORKERS: u32 = 16;
/// A call does not occupy a worker, so without this limit a start with many CRs would open a connection for
/// each.
const MAX_CALLS: u32 = 64;
const FAILURE_THRESHOLD: u32 = 5;
const RETRY: Backoff = Backoff::doubling(Duration::from_millis(500), Duration::from_mins(2));
/// Name, workers, and seconds between resyncs.
const BUILT_IN_PROFILES: [(&str, u32, u64); 3] =
    [("high-throughput", 32, 300), ("conservative", 2, 60), ("development", 1, 30)];

pub(super) fn compile_tuning(
    compiler: &mut Compiler<'_>,
    reconcile: &Reconcile,
    profiles: &[ReconcilerProfile],
) -> Tuning {
    let profile = reconcile
        .profile
        .as_ref()
        .and_then(|name| find_profile(compiler, name, profiles))
        .unwrap_or_default();
    let queue = [&reconcile.queue, &profile.queue];
    let workers = reconcile.workers.or(profile.workers).unwrap_or(WORKERS).max(1);
    Tuning {
        workers: workers as usize,
        max_calls: reconcile.max_calls.unwrap_or(workers.max(MAX_CALLS)).max(1) as usize,
        resync: reconcile.resync.or(profile.resync).map(|resync| resync.0).filter(|resync| !resync.is_zero()),
        retry: queue
            .iter()
            .find_map(|queue| queue.retry_backoff.as_ref())
            .map_or(RETRY, |given| backoff(given, RETRY)),
        failure_threshold: queue
            .iter()
            .find_map(|queue| queue.failure_threshold)
            .unwrap_or(FAILURE_THRESHOLD),
    }
}

fn find_profile(
    compiler: &mut Compiler<'_>,
    name: &orkestra_katalog::Text,
    profiles: &[ReconcilerProfile],
) -> Option<ReconcilerProfile> {
    let built_in = || {
        let (_, workers, seconds) = BUILT_IN_PROFILES.into_iter().find(|(known, ..)| *known == name.value)?;
        let resync = Some(model::Duration(Duration::from_secs(seconds)));
        Some(ReconcilerProfile { workers: Some(workers), resync, ..ReconcilerProfile::default() })
    };
    let found = profiles.iter().rfind(|profile| profile.name == *name).cloned().or_else(built_in);
    if found.is_none() {
        let known = profiles
            .iter()
            .map(|profile| profile.name.as_str())
            .chain(BUILT_IN_PROFILES.map(|(name, ..)| name));
        let error = Diagnostic::new(
            Code::UnknownProfile,
            name.span,
            format!("there is no reconciler profile `{}`", name.value),
        );
        compiler.report_if_complete(suggest(error, name, known));
    }
    found
}

/// The given backoff, with `defaults` for what it leaves out. Minimums keep a retry loop from spinning.
pub(super) fn backoff(given: &model::Backoff, defaults: Backoff) -> Backoff {
    const SHORTEST: Duration = Duration::from_millis(10);
    let initial = given.initial.map_or(defaults.initial, |initial| initial.0).max(SHORTEST);
    Backoff {
        initial,
        max: given.max.map_or(defaults.max.max(initial), |max| max.0).max(SHORTEST),
        multiplier: given.multiplier.unwrap_or(defaults.multiplier).max(1.0),
        max_attempts: given.max_attempts.filter(|attempts| *attempts > 0).or(defaults.max_attempts),
    }
}

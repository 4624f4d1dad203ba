//! Compiles what a subscription says about `pending` and `recent`, and connects it to what reads those.

use std::time::Duration;

use orkestra_core::Reads;
use orkestra_core::events::{JobLimits, Subscription};
use orkestra_core::operator::steps::{Call, Declaration};
use orkestra_katalog::model::EventFilter;
use orkestra_katalog::{Code, Diagnostic, Spanned};
use orkestra_template::Step;

use crate::expr::{Compiler, ContextRead};

const RETENTION: Duration = Duration::from_hours(24);
const JOB_LIMITS: JobLimits = JobLimits { running: 5, succeeded: 3, failed: 10 };

/// The retention, the window and the limits on Jobs.
pub(super) fn compile_limits(
    compiler: &mut Compiler<'_>,
    filter: &EventFilter,
) -> (Duration, Option<Duration>, JobLimits) {
    let zero_times = [("retention", &filter.retention), ("window", &filter.window)]
        .map(|(key, time)| Some((key, time.as_ref().filter(|time| time.is_zero())?.span)));
    let zero_jobs = filter.max_running_jobs.as_ref().filter(|most| most.value == 0);
    for (key, span) in
        zero_times.into_iter().flatten().chain(zero_jobs.map(|most| ("maxRunningJobs", most.span)))
    {
        let error = Diagnostic::new(Code::BadValue, span, format!("`{key}` must be more than zero"));
        compiler.report(error.with_help("raise it, or remove the key"));
    }
    let count =
        |given: &Option<Spanned<u32>>, default| given.as_ref().map_or(default, |it| it.value as usize);
    let limits = JobLimits {
        running: count(&filter.max_running_jobs, JOB_LIMITS.running),
        succeeded: count(&filter.successful_jobs_history_limit, JOB_LIMITS.succeeded),
        failed: count(&filter.failed_jobs_history_limit, JOB_LIMITS.failed),
    };
    let [retention, window] =
        [&filter.retention, &filter.window].map(|time| time.as_ref().map(|time| time.0));
    (retention.unwrap_or(RETENTION), window, limits)
}

/// The subscription whose `pending` was read since `reads` had the length `start`, if it is exactly one.
pub(super) fn handled_since(compiler: &Compiler<'_>, start: usize) -> Option<usize> {
    let mut names = compiler.reads[start..].iter().filter_map(ContextRead::pending_of);
    let first = names.next().filter(|first| names.all(|name| name == *first))?;
    compiler.subscriptions.iter().position(|name| matches!(first, Step::Key(key) if key == name))
}

/// Records what is read of the subscription with this index. It must run after everything else is compiled.
pub(super) fn link(
    compiler: &mut Compiler<'_>,
    (index, subscription): (usize, &mut Subscription),
    filter: &EventFilter,
    (calls, declarations): (&[Call], &[Declaration]),
    reads: &Reads,
) {
    let name = Step::Key(subscription.name.clone());
    let is_named = |step: &Step| matches!(step, Step::Each) || *step == name;
    subscription.reads_pending |= compiler.reads.iter().filter_map(ContextRead::pending_of).any(is_named);
    subscription.is_read = reads.at("events").and_then(|events| events.at(&subscription.name)).is_some();
    let jobs = declarations.iter().filter(|declaration| declaration.handles == Some(index)).count();
    subscription.has_jobs = jobs > 0;
    subscription.handlers = jobs + calls.iter().filter(|call| call.handles == Some(index)).count();

    let recent = [Step::Key("events".into()), name, Step::Key("recent".into())];
    let reads_recent =
        compiler.reads.iter().find(|read| read.path.starts_with(&recent)).map(|read| read.span);
    if let Some(span) = reads_recent.filter(|_| subscription.window.is_none()) {
        let message = format!(
            "`.events.{}.recent` is always empty, since the subscription has no `window`",
            subscription.name
        );
        compiler.report_if_complete(
            Diagnostic::new(Code::BadValue, span, message).with_help("add one, such as `window: 10m`"),
        );
    }
    report_unused(compiler, subscription, filter);
}

fn report_unused(compiler: &mut Compiler<'_>, subscription: &Subscription, filter: &EventFilter) {
    let jobs = [
        ("maxRunningJobs", &filter.max_running_jobs),
        ("successfulJobsHistoryLimit", &filter.successful_jobs_history_limit),
        ("failedJobsHistoryLimit", &filter.failed_jobs_history_limit),
    ];
    let jobs = jobs.map(|(key, given)| {
        (
            key,
            given.as_ref().map(|it| it.span),
            subscription.has_jobs,
            "no Job has a `forEach` over",
            ".pending",
        )
    });
    let others = [
        (
            "retention",
            filter.retention.as_ref().map(|it| it.span),
            subscription.reads_pending,
            "nothing reads",
            ".pending",
        ),
        (
            "window",
            filter.window.as_ref().map(|it| it.span),
            subscription.is_read,
            "nothing reads",
            ".recent",
        ),
    ];
    for (key, span, is_used, why, list) in others.into_iter().chain(jobs) {
        if let Some(span) = span.filter(|_| !is_used) {
            let message = format!("`{key}` has no effect, since {why} `.events.{}{list}`", subscription.name);
            compiler.report_if_complete(
                Diagnostic::warning(Code::BadValue, span, message).with_help("remove it"),
            );
        }
    }
}

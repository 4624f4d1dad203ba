//! Subscriptions that nothing satisfies, Events that go round, and Events taken for state.

use std::collections::HashMap;

use orkestra_core::events::{Filter, Subscription};
use orkestra_core::expr::Needs;
use orkestra_core::{Operator, well_known};
use orkestra_katalog::model::EventFilter;
use orkestra_katalog::{Code, Diagnostic, Span, Text, did_you_mean};

use crate::compile::Declared;
use crate::graph::emissions::{Emission, Emissions, filter};
use crate::graph::{Cause, Graph, Link, circle};

/// Reasons of Kubernetes itself, which are no misspelling however near they are to an operator's.
const KUBERNETES_REASONS: &str = "BackOff Completed Created Evicted Failed FailedCreate FailedDelete \
    FailedMount FailedScheduling FailedSync Killing NodeNotReady NodeReady Preempted Provisioning \
    ProvisioningFailed ProvisioningSucceeded Pulled Pulling Rebooted Resumed Scheduled Started Starting \
    SuccessfulCreate SuccessfulDelete Suspended Unhealthy";

pub(super) fn as_state(operator: &Operator) -> impl Iterator<Item = Diagnostic> {
    let entries = operator.steps.children.entries.iter();
    entries.filter(|entry| entry.identity_needs.any_of(Needs::EVENTS)).map(|entry| {
        Diagnostic::new(Code::EventAsState, entry.span, "whether this child exists depends on an Event")
            .with_help("Events expire after an hour; read the producer's status with `observe.cross` instead")
    })
}

pub(super) fn check(declared: &[Declared<'_>], operators: &[Operator]) -> Vec<Diagnostic> {
    let emissions = Emissions::of(&operators.iter().collect::<Vec<_>>());
    let mut warnings = Vec::new();
    // The search for the nearest may try every emission, so it is made once for each set of filters.
    let mut misses = HashMap::new();
    for (one, operator) in declared.iter().zip(operators) {
        for (written, subscription) in
            one.entry.operator_box.observe.events.iter().zip(&operator.subscriptions)
        {
            let controller = filter(subscription, &["reportingController"]);
            let may_be_ours = controller.map_or_else(
                || may_be_misspelt(subscription, &emissions),
                |name| name == well_known::MANAGER,
            );
            if !may_be_ours || emissions.heard_by(subscription).next().is_some() {
                continue;
            }
            let nearest =
                misses.entry(&subscription.fixed).or_insert_with(|| Miss::nearest(subscription, &emissions));
            warnings.extend(match controller {
                Some(_) => Some(no_producer(written, subscription, nearest.as_ref())),
                None => nearest.as_ref().and_then(|miss| similar_reason(written, miss)),
            });
        }
    }
    if emissions.all.iter().any(|emission| !emission.echoes.is_empty()) {
        let graph = Graph::of(operators);
        warnings.extend(graph.event_cycles().iter().filter_map(|cycle| event_cycle(cycle, declared)));
    }
    warnings
}

/// A subscription as its Katalog has it.
type Written<'a> = (&'a Text, &'a EventFilter);

fn place((name, written): Written<'_>, filter: Option<Filter>) -> Span {
    let value = match filter {
        Some(["reason"]) => &written.reason,
        Some(["action"]) => &written.action,
        Some(["type"]) => &written.r#type,
        Some(["regarding", "kind"]) => &written.regarding.kind,
        Some(["regarding", "apiVersion"]) => &written.regarding.api_version,
        _ => &None,
    };
    value.as_ref().unwrap_or(name).span
}

/// How an emission falls short of a subscription.
struct Miss<'a> {
    emission: &'a Emission<'a>,
    failed: Vec<Filter>,
    /// How many of those are more than a slip.
    far: usize,
}

impl<'a> Miss<'a> {
    fn of(emission: &'a Emission<'a>, subscription: &Subscription) -> Self {
        let mut miss = Self { emission, failed: Vec::new(), far: 0 };
        for (filter, wanted) in subscription.fixed.iter().filter(|(key, value)| !emission.passes(key, value))
        {
            let is_misspelt =
                emission.value(filter).is_some_and(|has| did_you_mean(wanted, [&*has]).is_some());
            let is_swapped = match filter {
                ["reason"] => emission.value(&["action"]).as_ref() == Some(wanted),
                ["action"] => emission.reason() == *wanted,
                _ => false,
            };
            miss.failed.push(filter);
            miss.far += usize::from(!is_misspelt && !is_swapped && *filter != ["type"]);
        }
        miss
    }

    /// The nearest among the Events about the subscription's kind, or among all if that has no operator.
    fn nearest(subscription: &'a Subscription, emissions: &'a Emissions<'a>) -> Option<Self> {
        let kind = filter(subscription, &["regarding", "kind"]);
        let mut candidates: Vec<_> = kind.into_iter().flat_map(|kind| emissions.about(kind)).collect();
        if candidates.is_empty() {
            candidates.extend(&emissions.all);
        }
        let misses = candidates.into_iter().map(|emission| Self::of(emission, subscription));
        let misses: Vec<_> = misses.filter(|miss| miss.far == 0 || !miss.emission.is_automatic()).collect();
        let rank = |miss: &Self| (miss.far, miss.failed.len());
        let best = misses.iter().map(rank).min()?;
        let mut tied: Vec<_> = misses.into_iter().filter(|miss| rank(miss) == best).collect();
        let reasons: Vec<_> = tied.iter().map(|miss| miss.emission.reason()).collect();
        let closest = filter(subscription, &["reason"])
            .and_then(|word| did_you_mean(word, reasons.iter().map(|one| &**one)));
        Some(tied.swap_remove(reasons.iter().position(|reason| Some(&**reason) == closest).unwrap_or(0)))
    }

    fn describe(&self) -> String {
        let has = |filter: &Filter| match self.emission.value(filter) {
            Some(value) => format!("`{}: {value}`", filter.join(".")),
            None => format!("no `{}`", filter.join(".")),
        };
        let others: Vec<_> = self.failed.iter().filter(|filter| **filter != ["reason"]).map(has).collect();
        let others =
            if others.is_empty() { String::new() } else { format!(", with {}", others.join(" and ")) };
        format!(
            "the nearest reason is `{}`, of `{}`{others}",
            self.emission.reason(),
            self.emission.operator.name
        )
    }
}

fn no_producer(written: Written<'_>, subscription: &Subscription, nearest: Option<&Miss<'_>>) -> Diagnostic {
    let asked: Vec<_> = (subscription.fixed.iter())
        .filter(|(filter, _)| *filter != ["reportingController"])
        .map(|(filter, value)| format!("`{}: {value}`", filter.join(".")))
        .collect();
    // Where the producer is elsewhere, the place must not move with whatever else happens to be loaded.
    let blamed = match nearest {
        Some(miss) if miss.far == 0 => miss.failed.first().copied(),
        _ => subscription.fixed.first().map(|(filter, _)| *filter).filter(|filter| *filter == ["reason"]),
    };
    let nearest = nearest.map(|miss| format!("{}; ", miss.describe())).unwrap_or_default();
    let message = format!("no loaded operator emits an Event with {}", asked.join(" and "));
    Diagnostic::new(Code::NoProducer, place(written, blamed), message).with_help(format!(
        "{nearest}if the producer runs elsewhere, validate both files together, or add `# orkestra:allow no-producer`"
    ))
}

/// Whether a subscription to any controller has a reason, and nothing in it points away from the loaded operators.
fn may_be_misspelt(subscription: &Subscription, emissions: &Emissions<'_>) -> bool {
    filter(subscription, &["reason"])
        .is_some_and(|reason| KUBERNETES_REASONS.split_whitespace().all(|known| known != reason))
        && filter(subscription, &["regarding", "kind"])
            .is_none_or(|kind| emissions.about(kind).next().is_some())
}

fn similar_reason(written: Written<'_>, miss: &Miss<'_>) -> Option<Diagnostic> {
    let reason = written.1.reason.as_ref().filter(|_| miss.far == 0 && miss.failed == [["reason"]])?;
    let (near, producer) = (miss.emission.reason(), &miss.emission.operator.name);
    let message = format!("no loaded operator emits the reason `{reason}`, but `{producer}` emits `{near}`");
    let help =
        format!("did you mean `{near}`? If another controller emits it, name that in `reportingController`");
    Some(Diagnostic::new(Code::SimilarReason, reason.span, message).with_help(help))
}

/// The warning is at the first of the cycle's subscriptions.
fn event_cycle(cycle: &[&Link], declared: &[Declared<'_>]) -> Option<Diagnostic> {
    let (first, link) = cycle.iter().enumerate().min_by_key(|(_, link)| link.to)?;
    let Cause::Events { subscription, .. } = link.cause else { return None };
    let (name, _) = declared[link.to].entry.operator_box.observe.events.get_index(subscription)?;
    let onward = cycle.iter().cycle().skip(first + 1).take(cycle.len());
    let steps: Vec<_> = onward
        .filter_map(|link| Some(format!("{} ({})", declared[link.from?].name.value, link.label)))
        .collect();
    let message = format!("these Events can cause each other without end: {}", circle(&steps));
    Some(Diagnostic::new(Code::EventCycle, name.span, message).with_help(format!(
        "narrow this filter, or keep `.events.{}` out of the events that `{}` emits",
        name.value, declared[link.to].name.value
    )))
}

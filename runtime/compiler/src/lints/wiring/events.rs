//! Warns about subscriptions that nothing matches, cycles of Events, and children that depend on an Event.

use std::collections::HashMap;

use orkestra_core::events::{Filter, Subscription};
use orkestra_core::expr::Needs;
use orkestra_core::{Operator, well_known};
use orkestra_katalog::model::EventFilter;
use orkestra_katalog::{Code, Diagnostic, Span, Text, did_you_mean};

use crate::digraph::format_cycle;
use crate::graph::emissions::{Emission, Emissions, filter};
use crate::graph::{Graph, Link, LinkKind};
use crate::resolve::DeclaredEntry;

/// Reasons that Kubernetes itself uses. They are never reported as a misspelling of an operator's reason.
const KUBERNETES_REASONS: &str = "BackOff Completed Created Evicted Failed FailedCreate FailedDelete \
    FailedMount FailedScheduling FailedSync Killing NodeNotReady NodeReady Preempted Provisioning \
    ProvisioningFailed ProvisioningSucceeded Pulled Pulling Rebooted Resumed Scheduled Started Starting \
    SuccessfulCreate SuccessfulDelete Suspended Unhealthy";

pub(super) fn check_events_as_state(operator: &Operator) -> impl Iterator<Item = Diagnostic> {
    // A Job for a pending Event is meant to come and go with it.
    let declarations = operator.steps.children.declarations.iter().filter(|it| it.handles.is_none());
    // A read of the whole context needs `.events` too, even if that is always empty.
    let declarations = declarations.filter(|_| !operator.subscriptions.is_empty());
    declarations.filter(|declaration| declaration.identity_needs.any_of(Needs::EVENTS)).map(|declaration| {
        Diagnostic::new(Code::EventAsState, declaration.span, "whether this child exists depends on an Event")
            .with_help("Events expire after an hour; read the producer's status with `observe.cross` instead")
    })
}

pub(super) fn check(declared: &[DeclaredEntry<'_>], operators: &[Operator]) -> Vec<Diagnostic> {
    let emissions = Emissions::of(&operators.iter().collect::<Vec<_>>());
    let mut warnings = Vec::new();
    // The search for the nearest may try every emission, so it is made once for each set of filters.
    let mut mismatches = HashMap::new();
    for (one, operator) in declared.iter().zip(operators) {
        for (written, subscription) in
            one.entry.operator_box.observe.events.iter().zip(&operator.subscriptions)
        {
            let controller = filter(subscription, &["reportingController"]);
            let may_be_ours = controller.map_or_else(
                || may_be_misspelt(subscription, &emissions),
                |name| name == well_known::MANAGER,
            );
            if !may_be_ours || emissions.matching(subscription).next().is_some() {
                continue;
            }
            let nearest = mismatches
                .entry(&subscription.fixed)
                .or_insert_with(|| Mismatch::nearest(subscription, &emissions));
            warnings.extend(match controller {
                Some(_) => Some(no_producer(written, subscription, nearest.as_ref())),
                None => nearest.as_ref().and_then(|mismatch| similar_reason(written, mismatch)),
            });
        }
    }
    if emissions.all.iter().any(|emission| !emission.depends_on.is_empty()) {
        let graph = Graph::of(operators);
        warnings.extend(graph.event_cycles().iter().filter_map(|cycle| event_cycle(cycle, declared)));
    }
    warnings
}

/// A subscription as its Katalog has it.
type Written<'a> = (&'a Text, &'a EventFilter);

fn span_of((name, written): Written<'_>, filter: Option<Filter>) -> Span {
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

/// The filters of a subscription that an emission does not match.
struct Mismatch<'a> {
    emission: &'a Emission<'a>,
    failed: Vec<Filter>,
    /// How many of those differ by more than a typo.
    major: usize,
}

impl<'a> Mismatch<'a> {
    fn of(emission: &'a Emission<'a>, subscription: &Subscription) -> Self {
        let mut mismatch = Self { emission, failed: Vec::new(), major: 0 };
        for (filter, wanted) in subscription.fixed.iter().filter(|(key, value)| !emission.matches(key, value))
        {
            let is_misspelt =
                emission.value(filter).is_some_and(|has| did_you_mean(wanted, [&*has]).is_some());
            let is_swapped = match filter {
                ["reason"] => emission.value(&["action"]).as_ref() == Some(wanted),
                ["action"] => emission.reason() == *wanted,
                _ => false,
            };
            mismatch.failed.push(filter);
            mismatch.major += usize::from(!is_misspelt && !is_swapped && *filter != ["type"]);
        }
        mismatch
    }

    /// The nearest among the Events about the subscription's kind, or among all if that has no operator.
    fn nearest(subscription: &'a Subscription, emissions: &'a Emissions<'a>) -> Option<Self> {
        let kind = filter(subscription, &["regarding", "kind"]);
        let mut candidates: Vec<_> = kind.into_iter().flat_map(|kind| emissions.about(kind)).collect();
        if candidates.is_empty() {
            candidates.extend(&emissions.all);
        }
        let mismatches = candidates.into_iter().map(|emission| Self::of(emission, subscription));
        let mismatches: Vec<_> =
            mismatches.filter(|mismatch| mismatch.major == 0 || !mismatch.emission.is_automatic()).collect();
        let rank = |mismatch: &Self| (mismatch.major, mismatch.failed.len());
        let best = mismatches.iter().map(rank).min()?;
        let mut tied: Vec<_> = mismatches.into_iter().filter(|mismatch| rank(mismatch) == best).collect();
        let reasons: Vec<_> = tied.iter().map(|mismatch| mismatch.emission.reason()).collect();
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

fn no_producer(
    written: Written<'_>,
    subscription: &Subscription,
    nearest: Option<&Mismatch<'_>>,
) -> Diagnostic {
    let asked: Vec<_> = (subscription.fixed.iter())
        .filter(|(filter, _)| *filter != ["reportingController"])
        .map(|(filter, value)| format!("`{}: {value}`", filter.join(".")))
        .collect();
    // If the producer is not loaded, the position must not depend on what else is, or `allow` comments would
    // break.
    let reported = match nearest {
        Some(mismatch) if mismatch.major == 0 => mismatch.failed.first().copied(),
        _ => subscription.fixed.first().map(|(filter, _)| *filter).filter(|filter| *filter == ["reason"]),
    };
    let nearest = nearest.map(|mismatch| format!("{}; ", mismatch.describe())).unwrap_or_default();
    let message = format!("no loaded operator emits an Event with {}", asked.join(" and "));
    Diagnostic::new(Code::NoProducer, span_of(written, reported), message).with_help(format!(
        "{nearest}if the producer runs elsewhere, validate both files together, or add `# orkestra:allow no-producer`"
    ))
}

/// Whether a subscription without a `reportingController` has a reason that could be meant for a loaded
/// operator.
fn may_be_misspelt(subscription: &Subscription, emissions: &Emissions<'_>) -> bool {
    filter(subscription, &["reason"])
        .is_some_and(|reason| KUBERNETES_REASONS.split_whitespace().all(|known| known != reason))
        && filter(subscription, &["regarding", "kind"])
            .is_none_or(|kind| emissions.about(kind).next().is_some())
}

fn similar_reason(written: Written<'_>, mismatch: &Mismatch<'_>) -> Option<Diagnostic> {
    let reason =
        written.1.reason.as_ref().filter(|_| mismatch.major == 0 && mismatch.failed == [["reason"]])?;
    let (near, producer) = (mismatch.emission.reason(), &mismatch.emission.operator.name);
    let message = format!("no loaded operator emits the reason `{reason}`, but `{producer}` emits `{near}`");
    let help =
        format!("did you mean `{near}`? If another controller emits it, name that in `reportingController`");
    Some(Diagnostic::new(Code::SimilarReason, reason.span, message).with_help(help))
}

/// The warning is at the first of the cycle's subscriptions.
fn event_cycle(cycle: &[&Link], declared: &[DeclaredEntry<'_>]) -> Option<Diagnostic> {
    let (first, link) = cycle.iter().enumerate().min_by_key(|(_, link)| link.to)?;
    let LinkKind::Events { subscription, .. } = link.kind else { return None };
    let (name, _) = declared[link.to].entry.operator_box.observe.events.get_index(subscription)?;
    let onward = cycle.iter().cycle().skip(first + 1).take(cycle.len());
    let steps: Vec<_> = onward
        .filter_map(|link| Some(format!("{} ({})", declared[link.from?].name.value, link.label)))
        .collect();
    let message = format!("these Events can cause each other without end: {}", format_cycle(&steps));
    Some(Diagnostic::new(Code::EventCycle, name.span, message).with_help(format!(
        "narrow this filter, or keep `.events.{}` out of the events that `{}` emits",
        name.value, declared[link.to].name.value
    )))
}

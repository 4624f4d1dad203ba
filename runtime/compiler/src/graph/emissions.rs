//! The Events that operators can emit, and the subscriptions that can match them.

use std::collections::HashMap;
use std::ops::Range;

use orkestra_core::analysis::event_dependencies;
use orkestra_core::events::{Filter, Subscription};
use orkestra_core::expr::Text;
use orkestra_core::operator::steps::Event;
use orkestra_core::{Operator, well_known};

use super::kinds::{ByKind, same_name};

/// What follows the CR's kind in the reasons of the runtime's own Warnings.
const AUTOMATIC: [&str; 5] =
    ["ReconcileError", "PodFailure", "DeleteError", "CleanupAbandoned", orkestra_core::events::SKIPPED];

/// An Event that an operator can emit, as far as it is known at compile time.
pub(crate) struct Emission<'a> {
    /// The operator's index.
    pub producer: usize,
    pub operator: &'a Operator,
    /// The indexes of the operator's own subscriptions that this Event depends on.
    pub depends_on: Vec<usize>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Declared(&'a Event),
    Automatic(&'static str),
    /// A typed reconciler, which may emit anything.
    Code,
}

impl Emission<'_> {
    pub fn is_automatic(&self) -> bool {
        matches!(self.origin, Origin::Automatic(_))
    }

    /// Its reason, with `*` for what is computed.
    pub fn reason(&self) -> String {
        match self.origin {
            Origin::Declared(event) => match fixed_ends(&event.reason) {
                (start, Some(end)) => format!("{start}*{end}"),
                (whole, None) => whole.to_owned(),
            },
            Origin::Automatic(suffix) => format!("{}{suffix}", self.operator.primary.kind.name),
            Origin::Code => "*".to_owned(),
        }
    }

    /// Its value for the field that a filter tests, if that is known and not empty.
    pub fn value(&self, filter: Filter) -> Option<String> {
        let kind = &self.operator.primary.kind;
        match (filter, &self.origin) {
            (["regarding", "kind"], _) => Some(kind.name.clone()),
            (["regarding", "apiVersion"], _) => kind.exact().map(|exact| exact.api_version),
            (_, Origin::Code) => None,
            (["reason"], _) | (["action"], Origin::Automatic(_)) => Some(self.reason()),
            (["action"], Origin::Declared(event)) => Some(event.name.clone()),
            (["type"], Origin::Declared(Event { warning: false, .. })) => Some("Normal".to_owned()),
            (["type"], _) => Some("Warning".to_owned()),
            _ => None,
        }
    }

    /// Whether it can match a filter.
    pub fn matches(&self, filter: Filter, wanted: &str) -> bool {
        let kind = &self.operator.primary.kind.name;
        match (filter, &self.origin) {
            (["reportingController"], _) => wanted == well_known::MANAGER,
            (["regarding", "kind"], _) => same_name(kind, wanted),
            (["reason" | "action"], Origin::Automatic(suffix)) => {
                wanted.strip_suffix(suffix).is_some_and(|named| same_name(kind, named))
            }
            (["reason"], Origin::Declared(event)) => match fixed_ends(&event.reason) {
                (start, Some(end)) => wanted.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
                (whole, None) => whole == wanted,
            },
            (["related", _], Origin::Declared(_) | Origin::Automatic(_)) => wanted.is_empty(),
            _ => self.value(filter).is_none_or(|value| value == wanted),
        }
    }
}

/// For a literal, its text. For a template, the literal text at its start and at its end.
fn fixed_ends(text: &Text) -> (&str, Option<&str>) {
    match text {
        Text::Literal(text) => (text, None),
        Text::Template { template, .. } => {
            let source = template.source();
            let (start, end) = (source.split("{{").next(), source.rsplit("}}").next());
            (start.unwrap_or_default().trim(), Some(end.unwrap_or_default().trim()))
        }
    }
}

/// The value of a subscription's filter, if it is the same for every CR.
pub(crate) fn filter(subscription: &Subscription, filter: Filter) -> Option<&str> {
    subscription.fixed.iter().find(|(known, _)| *known == filter).map(|(_, value)| value.as_str())
}

/// The emissions of some operators, indexed so that a subscription need not be compared with each one.
pub(crate) struct Emissions<'a> {
    pub all: Vec<Emission<'a>>,
    of_operator: Vec<Range<usize>>,
    by_kind: ByKind<'a>,
    /// By reason, and by action.
    by_word: HashMap<&'a str, Vec<usize>>,
    /// Those whose reason is computed.
    open: Vec<usize>,
}

impl<'a> Emissions<'a> {
    pub fn of(operators: &[&'a Operator]) -> Self {
        let (mut all, mut of_operator, mut open) = (Vec::new(), Vec::new(), Vec::new());
        let mut by_word = HashMap::<_, Vec<_>>::new();
        for (producer, &operator) in operators.iter().enumerate() {
            let start = all.len();
            let emission = |origin, depends_on| Emission { producer, operator, depends_on, origin };
            for (event, depends_on) in operator.steps.emit.events.iter().zip(event_dependencies(operator)) {
                match event.reason.literal() {
                    Some(reason) => {
                        for word in [reason].into_iter().chain((event.name != reason).then_some(&*event.name))
                        {
                            by_word.entry(word).or_default().push(all.len());
                        }
                    }
                    None => open.push(all.len()),
                }
                all.push(emission(Origin::Declared(event), depends_on));
            }
            if operator.steps.reconciler.as_ref().is_some_and(|reconciler| reconciler.remote.is_none()) {
                open.push(all.len());
                all.push(emission(Origin::Code, Vec::new()));
            }
            all.extend(AUTOMATIC.map(|suffix| emission(Origin::Automatic(suffix), Vec::new())));
            of_operator.push(start..all.len());
        }
        Self { all, of_operator, by_kind: ByKind::of(operators), by_word, open }
    }

    /// The emissions of the operators of a kind.
    pub fn about(&self, kind: &str) -> impl Iterator<Item = &Emission<'a>> {
        self.by_kind.named(kind).flat_map(|(at, _)| &self.all[self.of_operator[at].clone()])
    }

    /// The emissions that can match all of a subscription's literal filters.
    pub fn matching<'s>(&'s self, subscription: &'s Subscription) -> impl Iterator<Item = &'s Emission<'a>> {
        let word = filter(subscription, &["reason"]).or(filter(subscription, &["action"]));
        let controller = filter(subscription, &["reportingController"]);
        let candidates: Box<dyn Iterator<Item = _>> =
            match (filter(subscription, &["regarding", "kind"]), word) {
                _ if controller.is_some_and(|controller| controller != well_known::MANAGER) => {
                    Box::new([].into_iter())
                }
                (Some(kind), _) => Box::new(self.about(kind)),
                (None, Some(word)) => {
                    let declared = self.by_word.get(word).into_iter().flatten().chain(&self.open);
                    let kinds = AUTOMATIC.into_iter().filter_map(move |suffix| word.strip_suffix(suffix));
                    let automatic = kinds.flat_map(|kind| self.about(kind)).filter(|one| one.is_automatic());
                    // A typed reconciler could emit any reason, so it counts only if the subscription names
                    // this controller.
                    let is_meant = move |one: &&Emission<'_>| {
                        controller.is_some() || !matches!(one.origin, Origin::Code)
                    };
                    Box::new(declared.map(|at| &self.all[*at]).filter(is_meant).chain(automatic))
                }
                (None, None) => Box::new(self.all.iter()),
            };
        candidates.filter(|one| subscription.fixed.iter().all(|(filter, wanted)| one.matches(filter, wanted)))
    }
}

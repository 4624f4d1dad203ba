//! The operators, their children, and who wakes whom, as a plain value.

mod draw;
pub(crate) mod emissions;
mod kinds;

use std::collections::{BTreeMap, HashMap};

use orkestra_core::{KindName, Operator};
use serde::Serialize;

use self::emissions::{Emission, Emissions, filter};
use self::kinds::ByKind;
use crate::digraph::cycles;

/// How a set of operators is wired.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Graph {
    /// The operators, in the order of their entries.
    pub operators: Vec<Node>,
    /// The links between them, sorted by the operator that they lead to.
    pub links: Vec<Link>,
}

/// One operator.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Node {
    /// The name of its entry.
    pub name: String,
    /// The kind of its CRs.
    pub kind: String,
    /// The kinds of its children.
    pub children: Vec<String>,
    /// The kinds that it patches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<String>,
    /// Whether a changed Katalog reaches its CRs in waves.
    #[serde(rename = "staged", skip_serializing_if = "std::ops::Not::not")]
    pub is_staged: bool,
}

/// One way in which something wakes an operator, or lets it start.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Link {
    /// The index of the operator that the link starts at. It is absent if the source is not a loaded
    /// operator.
    pub from: Option<usize>,
    /// The index of the operator that is woken.
    pub to: usize,
    /// What connects the two.
    #[serde(rename = "cause")]
    pub kind: LinkKind,
    /// The reasons of the Events, or the kind of the objects.
    pub label: String,
}

/// What connects the two ends of a [`Link`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum LinkKind {
    /// An entry of `observe.events`.
    Events {
        /// Which of the listener's subscriptions, by index.
        subscription: usize,
        /// Those of the producer's own subscriptions that these Events depend on.
        #[serde(rename = "echoes")]
        depends_on: Vec<usize>,
    },
    /// An entry of `observe.cross`.
    Cross,
    /// An entry of `observe.watch`.
    Watch,
    /// A child of the first operator is a CR of the second.
    Child,
    /// The first operator patches CRs of the second.
    Patch,
    /// An entry of `dependsOn`.
    DependsOn,
}

impl Graph {
    /// The graph of these operators.
    pub fn of<'a>(operators: impl IntoIterator<Item = &'a Operator>) -> Self {
        let operators: Vec<_> = operators.into_iter().collect();
        let emissions = Emissions::of(&operators);
        let by_kind = ByKind::of(&operators);
        let by_name: HashMap<_, _> = operators.iter().enumerate().map(|(at, one)| (&one.name, at)).collect();
        let mut links = Vec::new();
        for (at, operator) in operators.iter().enumerate() {
            links.extend(event_links(at, operator, &emissions));
            let read =
                operator.steps.cross.iter().filter_map(|cross| Some((cross.kind.as_ref()?, LinkKind::Cross)));
            let mut observed: Vec<(&KindName, LinkKind)> = Vec::new();
            for one in read.chain(operator.watches.iter().map(|watch| (&watch.kind, LinkKind::Watch))) {
                if !observed.contains(&one) {
                    observed.push(one);
                }
            }
            for (observed, kind) in observed {
                let link = |from| Link { from, to: at, kind: kind.clone(), label: observed.name.clone() };
                let mut owners = by_kind.reconciling(observed).peekable();
                links.extend(owners.peek().is_none().then(|| link(None)));
                links.extend(owners.map(Some).map(link));
            }
            for kind in operator.child_kinds.iter().map(|child| &child.name) {
                let link = |to| Link { from: Some(at), to, kind: LinkKind::Child, label: kind.name.clone() };
                links.extend(by_kind.reconciling(kind).map(link));
            }
            for kind in patched_kinds(operator) {
                let link = |to| Link { from: Some(at), to, kind: LinkKind::Patch, label: kind.name.clone() };
                links.extend(by_kind.reconciling(kind).filter(|to| *to != at).map(link));
            }
            for from in operator.depends_on.iter().filter_map(|(name, _)| by_name.get(name)) {
                links.push(Link {
                    from: Some(*from),
                    to: at,
                    kind: LinkKind::DependsOn,
                    label: String::new(),
                });
            }
        }
        links.sort_by_key(|link| link.to);
        let node = |operator: &&Operator| Node {
            name: operator.name.clone(),
            kind: operator.primary.kind.name.clone(),
            children: operator.child_kinds.iter().map(|kind| kind.name.name.clone()).collect(),
            patches: patched_kinds(operator).iter().map(|kind| kind.name.clone()).collect(),
            is_staged: operator.steps.rollout.is_some(),
        };
        Self { operators: operators.iter().map(node).collect(), links }
    }

    /// Cycles of Events in which each depends on the previous one. Each link leads to the `from` of the next.
    pub fn event_cycles(&self) -> Vec<Vec<&Link>> {
        // A vertex is a subscription. It has an edge to each subscription that matches an Event that depends
        // on it.
        let mut vertices = HashMap::new();
        let mut vertex = |key: (usize, usize)| {
            let next = vertices.len();
            *vertices.entry(key).or_insert(next)
        };
        let mut edges = BTreeMap::new();
        for link in &self.links {
            if let (Some(from), LinkKind::Events { subscription, depends_on }) = (link.from, &link.kind) {
                for dependency in depends_on {
                    edges.insert((vertex((from, *dependency)), vertex((link.to, *subscription))), link);
                }
            }
        }
        let mut successors = vec![Vec::new(); vertices.len()];
        edges.keys().for_each(|(from, to)| successors[*from].push(*to));
        let links = |cycle: Vec<usize>| {
            cycle.iter().zip(cycle.iter().cycle().skip(1)).map(|(from, to)| edges[&(*from, *to)]).collect()
        };
        cycles(&successors).into_iter().map(links).collect()
    }
}

fn patched_kinds(operator: &Operator) -> Vec<&KindName> {
    let mut kinds = Vec::new();
    for patch in &operator.steps.patches {
        let kind = patch.kind(&operator.primary.kind);
        kinds.extend((!kinds.contains(&kind)).then_some(kind));
    }
    kinds
}

fn event_links(to: usize, operator: &Operator, emissions: &Emissions<'_>) -> Vec<Link> {
    let mut links = Vec::new();
    for (index, subscription) in operator.subscriptions.iter().enumerate() {
        let mut by_producer = BTreeMap::<_, Vec<&Emission<'_>>>::new();
        for emission in emissions.matching(subscription) {
            by_producer.entry(emission.producer).or_default().push(emission);
        }
        if by_producer.is_empty() {
            let about = filter(subscription, &["regarding", "kind"]).map(|kind| format!(" about {kind}"));
            let reason = filter(subscription, &["reason"]).unwrap_or("Events");
            let kind = LinkKind::Events { subscription: index, depends_on: Vec::new() };
            links.push(Link {
                from: None,
                to,
                kind,
                label: format!("{reason}{}", about.unwrap_or_default()),
            });
        }
        for (producer, mut matched) in by_producer {
            // Every operator has the runtime's own Warnings, which would crowd out those that it declares.
            if matched.iter().any(|emission| !emission.is_automatic()) {
                matched.retain(|emission| !emission.is_automatic());
            }
            let (mut reasons, mut depends_on) = (Vec::new(), Vec::new());
            for emission in matched {
                let reason = emission.reason();
                reasons.extend((!reasons.contains(&reason)).then_some(reason));
                depends_on.extend(&emission.depends_on);
            }
            depends_on.sort_unstable();
            depends_on.dedup();
            let kind = LinkKind::Events { subscription: index, depends_on };
            links.push(Link { from: Some(producer), to, kind, label: reasons.join(", ") });
        }
    }
    links
}

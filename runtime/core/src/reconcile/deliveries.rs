//! The pending Events of one reconcile, and what its calls, Jobs or reconciler have made of each.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::events::{Occurrence, Selected, Subscription};
use crate::expr::Bindings;
use crate::object::EventKey;
use crate::object::event_record::{Position, SetAside};

/// One for each subscription that lists occurrences and could be read.
#[derive(Default)]
pub(crate) struct Deliveries<'a> {
    pub all: Vec<Delivery<'a>>,
    /// Whether a reconciler has been given the listed Events, and has succeeded.
    pub is_reconciled: bool,
    /// The error of a call from `pending` that handles no Event on its own. A gate may have overlooked it.
    pub call_error: Option<String>,
    /// The annotations whose requests were carried out.
    pub requests: BTreeSet<&'static str>,
}

/// The occurrences of one subscription.
pub(crate) struct Delivery<'a> {
    pub index: usize,
    pub subscription: &'a Subscription,
    /// Absent if nothing reads `pending`.
    pub position: Option<Position>,
    /// The last Event that the position listed as handled before this reconcile.
    pub last_handled: Option<EventKey>,
    /// All that the position or the window concerns, in order.
    pub known: Vec<Arc<Occurrence>>,
    /// How far the watches that have shown them may be behind, if that is known.
    pub lag: Option<Duration>,
    /// Those of them that have no copy in the CR's namespace.
    pub uncopied: Vec<Arc<Occurrence>>,
    pub recent: Vec<Arc<Occurrence>>,
    /// What was pending when the reconcile began.
    pub pending: Vec<Arc<Occurrence>>,
    /// The part of it that templates see.
    pub listed: Vec<Listed>,
    /// How many of the subscription's calls and declarations have gone through the list.
    pub handlers_run: usize,
    /// Whether another reconcile would get further at once.
    pub can_go_on: bool,
    pub seen: u64,
}

/// One item of `pending`.
pub(crate) struct Listed {
    pub occurrence: Arc<Occurrence>,
    /// Its `id` and its `uid`.
    names: [Value; 2],
    /// Whether it is the oldest of its subject.
    pub is_first: bool,
    pub state: State,
}

/// How far an Event has got in this reconcile. A later variant overrides an earlier one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    /// All that has run so far has succeeded for it.
    Passing,
    /// Its Job has not finished.
    Running,
    /// It was not tried.
    Postponed,
    Failed,
    Refused {
        error: String,
        /// The uid of the Job that has failed.
        job: Option<String>,
    },
}

impl Listed {
    /// `view` is what templates see of it.
    pub fn new(Selected { occurrence, is_first }: Selected, view: &Value) -> Self {
        Self {
            occurrence,
            names: ["id", "uid"].map(|key| view[key].clone()),
            is_first,
            state: State::Passing,
        }
    }
}

impl<'a> Deliveries<'a> {
    pub fn get(&self, subscription: usize) -> Option<&Delivery<'a>> {
        self.all.iter().find(|delivery| delivery.index == subscription)
    }

    pub fn get_mut(&mut self, subscription: usize) -> Option<&mut Delivery<'a>> {
        self.all.iter_mut().find(|delivery| delivery.index == subscription)
    }

    /// The Event that a repetition of a `forEach` is for. A function may have turned it into something else.
    pub fn event_of(&self, subscription: Option<usize>, bindings: &Bindings) -> Option<&Listed> {
        let (_, item) = bindings.iter().find(|(key, _)| key == "item")?;
        let is_named = |listed: &&Listed| item["id"] == listed.names[0] || item["uid"] == listed.names[1];
        self.get(subscription?)?.listed.iter().find(is_named)
    }

    pub fn state(&self, subscription: usize, key: EventKey) -> Option<&State> {
        let listed = &self.get(subscription)?.listed;
        listed.iter().find(|listed| listed.occurrence.key == key).map(|listed| &listed.state)
    }

    /// Notes that something has not succeeded for an Event.
    pub fn mark(&mut self, subscription: usize, key: EventKey, state: State) {
        let listed = self.get_mut(subscription).into_iter().flat_map(|delivery| &mut delivery.listed);
        for listed in listed.filter(|listed| listed.occurrence.key == key && listed.state < state) {
            listed.state = state.clone();
        }
    }

    /// Notes that a call or a declaration has gone through the whole list.
    pub fn handler_ran(&mut self, subscription: Option<usize>) {
        subscription.and_then(|index| self.get_mut(index)).into_iter().for_each(|it| it.handlers_run += 1);
    }

    /// Whether an Event was pending when the reconcile began.
    pub fn is_pending(&self, key: EventKey) -> bool {
        self.all.iter().any(|delivery| delivery.pending.iter().any(|one| one.key == key))
    }

    /// How many Events are listed.
    pub fn listed(&self) -> usize {
        self.all.iter().map(|delivery| delivery.listed.len()).sum()
    }
}

impl Delivery<'_> {
    /// Whether an earlier Event of the same subject is listed and not done with.
    pub fn waits_for_earlier(&self, occurrence: &Occurrence) -> bool {
        let mut earlier = self.listed.iter().take_while(|listed| listed.occurrence.key != occurrence.key);
        earlier.any(|listed| {
            listed.occurrence.subject == occurrence.subject
                && !matches!(listed.state, State::Passing | State::Refused { .. })
        })
    }

    /// Those that are set aside, oldest first.
    pub fn set_aside(&self) -> Vec<(&SetAside, &Arc<Occurrence>)> {
        let Some(position) = self.position.as_ref().filter(|it| !it.set_aside.is_empty()) else {
            return Vec::new();
        };
        let known: HashMap<_, _> = self.known.iter().map(|one| (one.key, one)).collect();
        position.set_aside.iter().filter_map(|one| Some((one, *known.get(&one.key)?))).collect()
    }
}

//! Which CRs an observed Event or object wakes.

use std::time::Duration;

pub use orkestra_katalog::model::Change;
use serde_json::Value;

use super::Observed;
use crate::expr::condition::Conditions;
use crate::expr::{Scope, Text};
use crate::schema::Kind;
use crate::{Object, json, object, well_known};

/// The path of a filter in `observe.events`, which is also that of the Event's field.
pub type Filter = &'static [&'static str];

/// As the namespace of a filter, it stands for all.
pub const ANY_NAMESPACE: &str = "*";

/// A filter, and the value that it asks for.
pub(crate) type Expected<T> = (Filter, T);

/// An entry of `observe.events`.
#[derive(Debug)]
pub struct Subscription {
    /// Its key under `.events`.
    pub name: String,
    /// Which changes wake which CRs.
    pub trigger: Trigger,
    /// Whether anything reads `.events.<name>`.
    pub is_read: bool,
    pub reads_pending: bool,
    /// How many calls and declarations of Jobs have a `forEach` over its `pending`.
    pub handlers: usize,
    /// Whether Jobs are among them.
    pub has_jobs: bool,
    pub job_limits: JobLimits,
    /// How long an Event stays pending.
    pub retention: Duration,
    /// How far back `recent` reaches.
    pub window: Option<Duration>,
    /// Whether a filter names a namespace, or all of them.
    pub names_namespace: bool,
    pub fixed: Vec<Expected<String>>,
    pub templated: Vec<Expected<Text>>,
}

/// The limits on the Jobs of one declaration that handle a CR's pending Events.
#[derive(Debug, Clone, Copy)]
pub struct JobLimits {
    pub running: usize,
    pub succeeded: usize,
    pub failed: usize,
}

/// What `observe.events` and `observe.watch` entries share.
#[derive(Debug)]
pub struct Trigger {
    pub on: Vec<Change>,
    pub routing: Routing,
    pub gate: Conditions,
    pub gate_fails_closed: bool,
}

/// A `keyFrom`.
#[derive(Debug, Clone)]
pub enum Routing {
    /// None was given.
    Default,
    /// The value of this label names the CR.
    Label(String),
    /// Always this CR; without a namespace, in that of the observed object.
    Name(String, Option<String>),
}

/// The CRs that a change is for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Route {
    /// Every CR.
    All,
    /// The CR with this [`Object::key`].
    One(String),
}

/// The key by which Events and their subscribers are indexed. An Event wakes the CRs that subscribe to one of its topics.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Topic {
    values: Vec<String>,
    route: Route,
}

/// What one CR receives of one subscription.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Interest {
    /// Its topics.
    pub topics: Vec<Topic>,
    /// Whether it needs every match, and not only the latest.
    pub every: bool,
}

/// What a CR asks of one subscription.
pub(crate) struct Interests {
    /// The Events that it is shown.
    pub shown: Interest,
    /// Those and the ones of other namespaces, if the others are hidden from it.
    pub anywhere: Option<Interest>,
}

impl Trigger {
    /// Whether `on` lists this change.
    pub fn fires_on(&self, change: Change) -> bool {
        self.on.contains(&change)
    }

    /// Whether it has an `enqueueGate`, which then replaces the operator's.
    pub fn has_gate(&self) -> bool {
        !self.gate.is_empty()
    }

    /// The CRs of kind `primary` that this object is for.
    pub fn route(&self, observed: &Value, primary: &Kind) -> Route {
        let metadata = &observed["metadata"];
        let one = |namespace: Option<&str>, name: &str| {
            let namespace = namespace.unwrap_or(json::text(metadata, &["namespace"]));
            Route::One(object::key(if primary.namespaced { namespace } else { "" }, name))
        };
        match &self.routing {
            Routing::Name(name, namespace) => return one(namespace.as_deref(), name),
            Routing::Label(label) if let Some(name) = metadata["labels"][label].as_str() => {
                return one(None, name);
            }
            _ => {}
        }
        let is_primary = |owner: &&Value| {
            owner["apiVersion"] == primary.type_ref.api_version && owner["kind"] == primary.type_ref.kind
        };
        let owner = metadata["ownerReferences"].as_array().into_iter().flatten().find(is_primary);
        owner.map_or(Route::All, |owner| one(None, json::text(owner, &["name"])))
    }
}

impl Subscription {
    /// Whether CRs need every occurrence, and not only the latest Event.
    pub fn lists_occurrences(&self) -> bool {
        self.reads_pending || self.window.is_some()
    }

    /// The one namespace that its Events can be in.
    pub fn namespace(&self) -> Option<&str> {
        self.fixed
            .iter()
            .find(|(filter, value)| is_namespace(filter) && !value.is_empty())
            .map(|(_, value)| &**value)
    }

    /// The filters that the server can apply. `reportingController` is not among them, because the
    /// server would miss Events that were written through core/v1.
    pub fn server_side(&self) -> impl Iterator<Item = (String, &str)> {
        let selectable =
            |filter: Filter| matches!(filter, ["reason" | "type"] | ["regarding", "kind" | "name"]);
        self.fixed
            .iter()
            .filter(move |(filter, _)| selectable(filter))
            .map(|(filter, value)| (filter.join("."), &**value))
    }

    /// Whether the Event passes the filters that are the same for every CR.
    pub fn matches(&self, event: Observed<'_>) -> bool {
        event.is_in_regarded_namespace()
            && event.field(&["reportingController"]) != well_known::HEARTBEAT_REPORTER
            && self.fixed.iter().all(|(filter, value)| event.field(filter) == value)
    }

    /// The topics of an Event, if it matches: that of its namespace, then that of all namespaces.
    pub fn topics(&self, event: Observed<'_>, primary: &Kind) -> Vec<Topic> {
        if !self.matches(event) {
            return Vec::new();
        }
        let home = self.is_namespace_local(primary).then_some::<Filter>(&["regarding", "namespace"]);
        let route = self.trigger.route(event.0, primary);
        let mut topics = Vec::from([false, true].map(|is_wide| {
            let filters = self.templated.iter().map(|(filter, _)| *filter).chain(home);
            let value =
                |filter| if is_wide && is_namespace(filter) { ANY_NAMESPACE } else { event.field(filter) };
            Topic { values: filters.map(value).map(str::to_owned).collect(), route: route.clone() }
        }));
        topics.dedup();
        topics
    }

    /// What this CR receives. `may_read` is asked about each namespace that the CR chose.
    pub(crate) fn interests(
        &self,
        scope: &Scope<'_>,
        cr: &Object,
        may_read: impl Fn(&str) -> Result<(), String>,
    ) -> Result<Interests, String> {
        let mut values = Vec::new();
        for (filter, text) in &self.templated {
            let mut value = text.render(scope)?;
            if is_namespace(filter) && value.is_empty() {
                cr.namespace().clone_into(&mut value);
            } else if is_namespace(filter) && text.is_untrusted() {
                if value == ANY_NAMESPACE {
                    return Err(text.error(scope, "a CR cannot choose all namespaces; only the Katalog can"));
                }
                may_read(&value)?;
            }
            // A CR that names no producer follows none.
            if value.is_empty() {
                return Ok(Interests {
                    shown: Interest { topics: Vec::new(), every: false },
                    anywhere: None,
                });
            }
            values.push(value);
        }
        let interest = |homes: &[Option<&str>]| {
            let topics = homes.iter().flat_map(|home| {
                let values: Vec<_> = values.iter().cloned().chain(home.map(str::to_owned)).collect();
                [Route::All, Route::One(cr.key().to_string())]
                    .map(|route| Topic { values: values.clone(), route })
            });
            Interest { topics: topics.collect(), every: false }
        };
        Ok(match self.is_namespace_local(cr.kind()) {
            // A cluster-scoped producer is in no namespace, and so is within every CR's reach.
            true => Interests {
                shown: interest(&[Some(cr.namespace()), Some("")]),
                anywhere: Some(interest(&[Some(ANY_NAMESPACE)])),
            },
            false => Interests { shown: interest(&[None]), anywhere: None },
        })
    }

    /// Whether a matching Event is of a namespace that this CR may not see.
    pub fn hides(&self, event: Observed<'_>, cr: &Object) -> bool {
        self.is_namespace_local(cr.kind()) && !["", cr.namespace()].contains(&event.regarded_namespace())
    }

    fn is_namespace_local(&self, primary: &Kind) -> bool {
        primary.namespaced && !self.names_namespace
    }
}

pub fn is_namespace(filter: Filter) -> bool {
    matches!(filter, ["namespace"] | ["regarding", "namespace"])
}

#[cfg(test)]
impl Topic {
    pub(super) fn sample() -> Self {
        Self { values: Vec::new(), route: Route::All }
    }
}

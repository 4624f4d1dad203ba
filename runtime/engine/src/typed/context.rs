//! What a reconciler is given beside the CR.

use std::collections::BTreeMap;
use std::fmt;

use orkestra_core::reconciler::{DeclaredNames, ReconcilerInput};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::deserialize::read;
use super::event::Event;
use super::failure::Failure;

/// What a reconciler is given besides the CR. Everything but the client comes from the cache, and a change to
/// any of it causes another reconcile.
///
/// A test starts from the default, which needs no cluster:
///
/// ```
/// # use serde_json::json;
/// let context = orkestra::Context::default().with_args(json!({"region": "eu"}));
/// let args: serde_json::Value = context.args().unwrap();
/// assert_eq!(args["region"], "eu");
/// ```
#[derive(Clone, Default)]
pub struct Context {
    client: Option<kube::Client>,
    args: Value,
    /// The namespace of a child that names none.
    namespace: String,
    children: Vec<Value>,
    cross: BTreeMap<String, Value>,
    events: BTreeMap<String, ObservedEvents>,
    /// The kinds and names that the entry declares. In a test it is `None`, and any name is accepted.
    declared: Option<DeclaredNames>,
}

#[derive(Clone)]
struct ObservedEvents {
    latest: Event,
    pending: Vec<Event>,
    recent: Vec<Event>,
}

impl Context {
    pub(super) fn new(input: ReconcilerInput, client: kube::Client) -> Result<Self, Failure> {
        let mut events = BTreeMap::new();
        for (name, view) in input.events {
            let list = |key| read::<Option<_>>(&view[key], "an Event").map(Option::unwrap_or_default);
            let (pending, recent) = (list("pending")?, list("recent")?);
            events.insert(name, ObservedEvents { latest: read(&view, "an Event")?, pending, recent });
        }
        Ok(Self {
            client: Some(client),
            args: input.args,
            namespace: input.key.split_once('/').map_or("default", |(namespace, _)| namespace).to_owned(),
            children: input.children,
            cross: input.cross,
            events,
            declared: Some(input.declared),
        })
    }

    /// The entry's `reconcile.args`, with their templates rendered for this CR.
    ///
    /// # Errors
    ///
    /// If they do not fit `T`; the message names the field.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Args {
    ///     host: String,
    /// }
    /// # let context = orkestra::Context::default().with_args(serde_json::json!({"host": "db"}));
    /// let Args { host } = context.args()?;
    /// # assert_eq!(host, "db");
    /// # Ok::<(), orkestra::Failure>(())
    /// ```
    pub fn args<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let none = Value::Object(serde_json::Map::new());
        Ok(read(if self.args.is_null() { &none } else { &self.args }, "reconcile.args")?)
    }

    /// The CR's child of this type and name, as the cluster has it, if it exists. A bare name stands for the
    /// child in the CR's namespace, which is `default` for a cluster-scoped CR; `namespace/name` for any other.
    ///
    /// # Errors
    ///
    /// If `K` is not in `managedResources`, or the child does not fit it. Also if a bare name is that of children
    /// in other namespaces only, since taking those for missing could replace what they hold.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::core::v1::Secret;
    /// # let context = orkestra::Context::default();
    /// let earlier: Option<Secret> = context.child("credentials")?;
    /// # assert!(earlier.is_none());
    /// # Ok::<(), orkestra::Failure>(())
    /// ```
    pub fn child<K>(&self, name: &str) -> Result<Option<K>, Failure>
    where
        K: kube::Resource<DynamicType = ()> + DeserializeOwned,
    {
        self.check(|declared| &declared.kinds, &K::kind(&()), "managedResources")?;
        let (namespace, name) =
            name.split_once('/').map_or((None, name), |(namespace, name)| (Some(namespace), name));
        let is_named = |child: &&Value| {
            child["kind"] == *K::kind(&())
                && child["apiVersion"] == *K::api_version(&())
                && child["metadata"]["name"] == name
        };
        // The child of a test may have no namespace, and its context none either.
        let is_there = |child: &&Value| {
            let wanted = namespace.unwrap_or(&self.namespace);
            wanted.is_empty() || child["metadata"]["namespace"].as_str().is_none_or(|own| own == wanted)
        };
        let mut named = self.children.iter().filter(is_named);
        match (named.clone().find(is_there), named.next().filter(|_| namespace.is_none())) {
            (Some(child), _) => Ok(Some(read(child, &title(child))?)),
            (None, None) => Ok(None),
            (None, Some(other)) => {
                let (kind, there) =
                    (K::kind(&()), other["metadata"]["namespace"].as_str().unwrap_or_default());
                Err(Failure::retry(format!(
                    "the {kind} `{name}` is in another namespace: ask for `{there}/{name}`"
                )))
            }
        }
    }

    /// All of the CR's children as JSON, sorted by kind, namespace and name.
    ///
    /// ```
    /// # let context = orkestra::Context::default();
    /// let jobs = context.children().iter().filter(|child| child["kind"] == "Job").count();
    /// # assert_eq!(jobs, 0);
    /// ```
    pub fn children(&self) -> &[Value] {
        &self.children
    }

    /// The object that the `observe.cross` entry with this `as` has found, if it has.
    ///
    /// # Errors
    ///
    /// If there is no such entry, or the object does not fit `T`.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::core::v1::ConfigMap;
    /// # let context = orkestra::Context::default();
    /// let settings: Option<ConfigMap> = context.cross("settings")?;
    /// # assert!(settings.is_none());
    /// # Ok::<(), orkestra::Failure>(())
    /// ```
    pub fn cross<T: DeserializeOwned>(&self, alias: &str) -> Result<Option<T>, Failure> {
        self.check(|declared| &declared.cross, alias, "observe.cross")?;
        Ok(self.cross.get(alias).map(|object| read(object, &title(object))).transpose()?)
    }

    /// The objects that the `observe.cross` entry with this `as` and `strategy: all` has found, sorted by
    /// namespace and name.
    ///
    /// # Errors
    ///
    /// If there is no such entry, or an object does not fit `T`.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::core::v1::Service;
    /// let found = serde_json::json!({"items": [Service::default()]});
    /// let context = orkestra::Context::default().with_cross("services", found);
    /// assert_eq!(context.cross_all::<Service>("services")?.len(), 1);
    /// # Ok::<(), orkestra::Failure>(())
    /// ```
    pub fn cross_all<T: DeserializeOwned>(&self, alias: &str) -> Result<Vec<T>, Failure> {
        self.check(|declared| &declared.cross, alias, "observe.cross")?;
        let Some(found) = self.cross.get(alias) else { return Ok(Vec::new()) };
        let objects = found["items"].as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
        Ok(objects.iter().map(|object| read(object, &title(object))).collect::<Result<_, _>>()?)
    }

    /// The latest Event that matches the `observe.events` entry of this name. Events expire, so this
    /// is a signal and no state.
    ///
    /// # Errors
    ///
    /// If there is no such entry.
    ///
    /// ```
    /// # let context = orkestra::Context::default();
    /// let last_failure = context.event("dbFailed")?.map(|event| &event.message);
    /// # assert!(last_failure.is_none());
    /// # Ok::<(), orkestra::Failure>(())
    /// ```
    pub fn event(&self, name: &str) -> Result<Option<&Event>, Failure> {
        Ok(self.observed(name)?.map(|observed| &observed.latest))
    }

    /// The matches of that entry that no successful reconcile of this CR has seen, oldest first, up to 100. Each
    /// comes at least once. After a failure they come one at a time, and [`Failure::terminal`] sets that one aside.
    ///
    /// # Errors
    ///
    /// If there is no such entry.
    ///
    /// ```
    /// # let context = orkestra::Context::default();
    /// for event in context.pending("dbFailed")? {
    ///     println!("{}: {}", event.id, event.message);
    /// }
    /// # Ok::<(), orkestra::Failure>(())
    /// ```
    pub fn pending(&self, name: &str) -> Result<&[Event], Failure> {
        Ok(self.observed(name)?.map_or(&[], |observed| &observed.pending))
    }

    /// The occurrences within the `window` of an entry of `observe.events`, oldest first.
    ///
    /// # Errors
    ///
    /// If there is no such entry.
    ///
    /// ```
    /// # let context = orkestra::Context::default();
    /// let keeps_failing = context.recent("dbFailed")?.len() >= 3;
    /// # Ok::<(), orkestra::Failure>(())
    /// ```
    pub fn recent(&self, name: &str) -> Result<&[Event], Failure> {
        Ok(self.observed(name)?.map_or(&[], |observed| &observed.recent))
    }

    fn observed(&self, name: &str) -> Result<Option<&ObservedEvents>, Failure> {
        self.check(|declared| &declared.events, name, "observe.events")?;
        Ok(self.events.get(name))
    }

    /// Rejects a name that the entry does not declare. A typo would otherwise look like an absent object,
    /// which could prune a child.
    fn check(&self, names: fn(&DeclaredNames) -> &Vec<String>, name: &str, key: &str) -> Result<(), Failure> {
        match self.declared.as_ref().map(names).filter(|names| names.iter().all(|known| known != name)) {
            Some(names) => {
                Err(Failure::retry(format!("the reconciler asks for `{name}`, and {key} has only {names:?}")))
            }
            None => Ok(()),
        }
    }

    /// The runtime's client, for what children and `cross` do not cover. What is read through it is not
    /// watched. In a test that has not given one, every request fails.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, in a test that has not given one.
    ///
    /// ```no_run
    /// # async fn example(context: &orkestra::Context) -> Result<(), orkestra::Failure> {
    /// let version = context.client().apiserver_version().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn client(&self) -> kube::Client {
        self.client.clone().unwrap_or_else(|| {
            let refuse = |_| async {
                Err::<::http::Response<kube::client::Body>, _>(std::io::Error::other(
                    "this Context has no cluster: see Context::with_client",
                ))
            };
            kube::Client::new(tower::service_fn(refuse), "default")
        })
    }

    /// Sets the `args`, for a test.
    ///
    /// # Panics
    ///
    /// If they cannot be written as JSON.
    ///
    /// ```
    /// let context = orkestra::Context::default().with_args(serde_json::json!({"host": "db"}));
    /// ```
    #[must_use]
    pub fn with_args(self, args: impl Serialize) -> Self {
        Self { args: as_json(args), ..self }
    }

    /// Adds an existing child, for a test. Pass the children of an [`Outcome`](crate::Outcome) to test a
    /// second reconcile.
    ///
    /// # Panics
    ///
    /// If it cannot be written as JSON.
    ///
    /// ```
    /// # let first = orkestra::Outcome::new().with_child(serde_json::json!({"kind": "Secret"}));
    /// let context = orkestra::Context::default().with_child(&first.children()[0]);
    /// ```
    #[must_use]
    pub fn with_child(mut self, child: impl Serialize) -> Self {
        self.children.push(as_json(child));
        self
    }

    /// Sets what a `cross` read finds, for a test.
    ///
    /// # Panics
    ///
    /// If it cannot be written as JSON.
    ///
    /// ```
    /// let database = serde_json::json!({"status": {"endpoint": "db:5432"}});
    /// let context = orkestra::Context::default().with_cross("database", database);
    /// ```
    #[must_use]
    pub fn with_cross(mut self, alias: impl Into<String>, object: impl Serialize) -> Self {
        self.cross.insert(alias.into(), as_json(object));
        self
    }

    /// Adds an Event, which is then pending, recent and the latest, for a test.
    ///
    /// ```
    /// let context = orkestra::Context::default().with_event("dbFailed", orkestra::Event::default());
    /// ```
    #[must_use]
    pub fn with_event(mut self, name: impl Into<String>, event: Event) -> Self {
        let name = name.into();
        let mut pending = self.events.remove(&name).map(|observed| observed.pending).unwrap_or_default();
        pending.push(event.clone());
        self.events.insert(name, ObservedEvents { latest: event, recent: pending.clone(), pending });
        self
    }

    /// Sets the client, for a test.
    ///
    /// ```
    /// # fn example(client: orkestra::kube::Client) {
    /// let context = orkestra::Context::default().with_client(client);
    /// # }
    /// ```
    #[must_use]
    pub fn with_client(self, client: kube::Client) -> Self {
        Self { client: Some(client), ..self }
    }
}

fn as_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("a test's value can be written as JSON")
}

/// An object's kind and name.
pub(super) fn title(object: &Value) -> String {
    let [kind, name] =
        [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap_or("?"));
    format!("{kind} {name}")
}

/// Shows no content, which may be a Secret's.
impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("children", &self.children.iter().map(title).collect::<Vec<_>>())
            .field("cross", &self.cross.keys())
            .field("events", &self.events.keys())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bare_name_means_the_child_in_the_namespace_of_the_cr() {
        let mut context = Context { namespace: "home".into(), ..Context::default() };
        for (namespace, name) in [("far", "both"), ("home", "both"), ("far", "only")] {
            let metadata = json!({"namespace": namespace, "name": name});
            context = context.with_child(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
        }
        let find = |name| context.child::<Secret>(name).map(|found| found?.metadata.namespace).ok();
        let at = |namespace: &str| Some(Some(namespace.to_owned()));
        assert_eq!(
            ["both", "far/both", "home/only", "none", "only"].map(find),
            [at("home"), at("far"), Some(None), Some(None), None]
        );
    }
}

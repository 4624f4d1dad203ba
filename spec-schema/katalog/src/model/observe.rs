//! `operatorBox.observe`: Events and objects that wake a CR, or that it reads.

use serde::{Deserialize, Deserializer};

use super::{Conditions, Duration, Either, FilePath, Gate, SecretRef, blocks, words};
use crate::decode::decode;
use crate::{Map, Node, Spanned, Text};

blocks! {
    /// What an operator watches or reads besides its own CRs and their children.
    pub struct Observe {
        /// Kubernetes Events that wake CRs, each read as `.events.<name>`.
        pub events: Map<EventFilter>,
        /// Objects whose changes wake CRs.
        pub watch: Vec<Watch>,
        /// Objects that a reconcile reads, each as `.cross.<as>`.
        pub cross: Vec<Spanned<Cross>>,
        /// A file whose `watch` and `events` come before these.
        pub include: Option<FilePath>,
    }

    /// Which Events to subscribe to. Every key that is given must match, and a value may be a template that
    /// reads the CR.
    pub struct EventFilter {
        /// The Event's reason.
        pub reason: Option<Text>,
        /// The Event's action. For an Event of an Orkestra operator, its name under `emit.events`.
        pub action: Option<Text>,
        /// `Normal` or `Warning`.
        #[schemars(extend("enum" = ["Normal", "Warning"], "x-templates" = true))]
        pub r#type: Option<Text>,
        /// The controller that reported it, such as `orkestra-runtime`.
        pub reporting_controller: Option<Text>,
        /// The instance of that controller.
        pub reporting_instance: Option<Text>,
        /// The Event's namespace, or `*` for all. Without it, a namespaced CR sees only its own.
        pub namespace: Option<Text>,
        /// The object that the Event is about.
        pub regarding: ObjectFilter,
        /// The Event's second object.
        pub related: ObjectFilter,
        /// Which changes of the Event object count.
        pub on: Vec<Change>,
        /// Which CR to wake. The default is every CR that the filter matches for.
        pub key_from: Option<Spanned<KeyFrom>>,
        /// Conditions that the Event must meet to wake a CR.
        pub enqueue_gate: Gate,
        /// How far back `.events.<name>.recent` lists the occurrences.
        pub window: Option<Spanned<Duration>>,
        /// How long an Event stays in `pending` before it is set aside. The default is 24h.
        pub retention: Option<Spanned<Duration>>,
        /// How many Jobs of one `forEach` over `pending` run at once for one CR. The default is 5.
        pub max_running_jobs: Option<Spanned<u32>>,
        /// How many of those Jobs stay after they have succeeded. The default is 3.
        pub successful_jobs_history_limit: Option<Spanned<u32>>,
        /// How many of those Jobs stay after they have failed. The default is 10.
        pub failed_jobs_history_limit: Option<Spanned<u32>>,
    }

    /// A test of the object that an Event refers to.
    pub struct ObjectFilter {
        /// Its group and version.
        pub api_version: Option<Text>,
        /// Its kind.
        pub kind: Option<Text>,
        /// Its name.
        pub name: Option<Text>,
        /// Its namespace.
        pub namespace: Option<Text>,
    }

    /// Objects whose changes wake CRs.
    #[schemars(extend("required" = ["apiVersion", "kind"]))]
    pub struct Watch {
        /// Their group and version.
        pub api_version: Text,
        /// Their kind.
        pub kind: Text,
        /// Only those in this namespace.
        pub namespace: Option<Text>,
        /// Only the one with this name.
        pub name: Option<Text>,
        /// Which changes count. The default is all.
        pub on: Vec<Change>,
        /// Which CR to wake. The default is the object's owner, else every CR.
        pub key_from: Option<Spanned<KeyFrom>>,
        /// Conditions that the watched object must meet to wake a CR.
        pub enqueue_gate: Gate,
    }

    /// Which CR a change wakes: by `label` or by `name`.
    pub struct KeyFrom {
        /// The label whose value is the CR's name.
        pub label: Option<Text>,
        /// The CR's name.
        pub name: Option<Text>,
        /// The CR's namespace, beside `name`.
        pub namespace: Option<Text>,
    }

    /// A read of another object. Its type is given by `crd`, `labelSelector`, or `apiVersion` and `kind`.
    pub struct Cross {
        /// The name of another entry.
        pub crd: Option<Text>,
        /// Picks the entry that has these `labels`.
        pub label_selector: Map<Text>,
        /// The group and version of any other type.
        pub api_version: Option<Text>,
        /// The kind of any other type.
        pub kind: Option<Text>,
        /// Whether to read the first object that is selected, or all of them as `items`.
        pub strategy: Option<Strategy>,
        /// Which objects to read. A template here is taken as `labelSelector`.
        #[serde(deserialize_with = "cross_selector")]
        #[schemars(with = "Either<Text, CrossSelector>")]
        pub selector: CrossSelector,
        /// The key under `.cross`. The default is `crd`.
        pub r#as: Option<Text>,
        /// Where to read over HTTP what no entry of this runtime has.
        pub source: Option<Spanned<CrossSource>>,
        /// The object is read only if all of these conditions are true.
        pub when: Conditions,
        /// The object is read only if at least one of these conditions is true.
        pub or: Conditions,
    }

    /// Another runtime, or any service that answers with a JSON object.
    pub struct CrossSource {
        /// A template for the whole URL.
        pub endpoint: Option<Text>,
        /// In place of `endpoint`: the URL of another runtime.
        pub host: Option<Text>,
        /// What to ask `host` for. The default is `cr`.
        pub protocol: Option<SourceProtocol>,
        /// The namespace of the CR, unless `selector` has one.
        pub namespace: Option<Text>,
        /// How long a reply is reused. The default is `30s`.
        #[schemars(extend("format" = "go-duration-or-template"))]
        pub cache_for: Option<Text>,
        /// The bearer token.
        pub auth: Option<Spanned<SourceAuth>>,
    }

    /// A bearer token, from `token` or from `secretRef`.
    pub struct SourceAuth {
        /// A template, in which `$VAR` reads the environment.
        pub token: Option<Text>,
        /// A key of a Secret.
        pub secret_ref: Option<SecretRef>,
    }

    /// Which objects to read. Every value may be a template.
    pub struct CrossSelector {
        /// The object's name.
        pub name: Option<Text>,
        /// With `strategy: all`: the objects' names.
        #[schemars(with = "Either<Text, Vec<Text>>")]
        pub names: Option<Node>,
        /// The namespace. The default is the CR's.
        pub namespace: Option<Text>,
        /// With `strategy: all`: several namespaces, or `*` for all.
        #[schemars(with = "Either<Text, Vec<Text>>")]
        pub namespaces: Option<Node>,
        /// Labels that an object must have.
        pub match_labels: Map<Text>,
        /// Tests that an object's labels must pass.
        pub match_expressions: Vec<Spanned<MatchExpression>>,
        /// A template that gives a whole label selector.
        pub label_selector: Option<Text>,
        /// The same as `strategy` beside `selector`.
        pub strategy: Option<Strategy>,
    }

    /// A test of one label.
    #[schemars(extend("required" = ["key", "operator"]))]
    pub struct MatchExpression {
        /// The label's key.
        pub key: Text,
        /// How it is tested.
        #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"], "x-templates" = true))]
        pub operator: Text,
        /// The values for `In` and `NotIn`.
        #[schemars(with = "Either<Text, Vec<Text>>")]
        pub values: Option<Node>,
    }
}

fn cross_selector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<CrossSelector, D::Error> {
    let node = Node::deserialize(deserializer)?;
    match node.as_text() {
        Some(text) => Ok(CrossSelector { label_selector: Some(text), ..CrossSelector::default() }),
        None => decode(&node),
    }
}

words! {
    /// What another runtime is asked for.
    pub enum SourceProtocol {
        /// One CR, with its status and children.
        Cr,
        /// The Events about one CR.
        Events,
        /// The health of an operator.
        Health,
        /// The settings and metrics of an operator.
        Info,
        /// The same as `info`.
        Metrics,
    }

    /// How many objects a read gives.
    pub enum Strategy {
        /// The first by namespace and name.
        First,
        /// All of them, as `items`.
        All,
    }

    /// What happened to an observed object.
    pub enum Change {
        /// It was created.
        Create,
        /// It changed.
        Update,
        /// It was deleted.
        Delete,
    }
}

//! A `kind: Simulate` document: a test of operators against a cluster in memory.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::values::Either;
use super::{Duration, FilePath, Metadata, blocks, words};
use crate::decode::decode;
use crate::{Map, Node, Span, Spanned, Text};

type OneOrMany<T> = Either<T, Vec<T>>;

blocks! {
    /// A test of operators, which needs no cluster.
    pub struct Simulate {
        /// `orkestra.orkspace.io/v1`. It may be left out.
        pub api_version: Option<Text>,
        /// `Simulate`. It may be left out.
        pub kind: Option<Text>,
        /// The name and description of this test.
        pub metadata: Metadata,
        /// Other simulation files to run.
        pub imports: Vec<FilePath>,
        /// What to run, and what to expect of it.
        pub spec: Option<Scenario>,
    }

    /// What to run, and what to expect of it.
    #[schemars(extend("required" = ["katalog"]))]
    pub struct Scenario {
        /// The Katalog or Komposer to test, or several.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub katalog: Vec<FilePath>,
        /// Values for the Katalog's inputs.
        pub inputs: Map<Node>,
        /// The runtime's environment variables. Those of the shell are not read.
        pub env: Map<Text>,
        /// A file of objects to apply at the start, or several.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub cr: Vec<Node>,
        /// More files of objects, which are applied after `cr`.
        #[schemars(with = "Vec<Text>")]
        pub cr_files: Vec<Node>,
        /// A file of CRDs for kinds that no entry defines, or several.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub crd: Vec<FilePath>,
        /// More files of CRDs.
        pub crd_files: Vec<FilePath>,
        /// The most rounds of reconciles at the start and after each action. The default is 10.
        #[schemars(range(min = 1, max = 1000))]
        pub cycles: Option<u32>,
        /// Respond with an empty 200 to every call that no step has an `answer` for.
        pub skip_external: bool,
        /// What must be true after the start.
        pub expect: Option<Expect>,
        /// The steps that follow, in order.
        pub steps: Vec<Spanned<Step>>,
    }

    /// Actions, which happen in the order of these keys, and what must be true once the operators have
    /// settled.
    pub struct Step {
        /// What this step shows.
        pub name: Option<Text>,
        /// How calls are answered from now on.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Answer>")]
        pub answer: Vec<Answer>,
        /// Who makes the writes of this step, as admission rules see them.
        pub user: Option<User>,
        /// Objects to create or replace: a file, or an object written in place.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Either<Text, Fields>>")]
        pub apply: Vec<Node>,
        /// Fields to merge into objects, by `Kind/name`.
        pub patch: Map<Fields>,
        /// Objects to delete: `Kind/name`, or a file.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub delete: Vec<Text>,
        /// Fields to merge into the status of objects, by `Kind/name`.
        pub set_status: Map<Fields>,
        /// Objects that become ready: `Kind/name`, or `all`.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub ready: Vec<Text>,
        /// Objects that fail: `Kind/name`.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub fail: Vec<Text>,
        /// How far the clock moves.
        pub advance: Option<Spanned<Duration>>,
        /// What must be true afterwards.
        pub expect: Option<Expect>,
    }

    /// The value of `.request.userInfo`.
    pub struct User {
        /// The user's name.
        pub username: Text,
        /// The user's groups.
        pub groups: Vec<Text>,
    }

    /// The reply to some calls.
    pub struct Answer {
        /// A part of the URL. The default is every call.
        pub url: Option<Text>,
        /// The method. The default is any.
        pub method: Option<Text>,
        /// The HTTP status. The default is 200.
        #[schemars(range(min = 100, max = 599))]
        pub status: Option<u16>,
        /// Text, or data to send as JSON.
        pub body: Option<Node>,
        /// Makes the call fail without a response, with this error message.
        pub error: Option<Text>,
    }

    /// What must be true.
    pub struct Expect {
        /// Parts of the message with which the step's `apply`, `patch` or `delete` is refused.
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany<Text>")]
        pub refused: Vec<Text>,
        /// Fields of objects, by `Kind/name`. Other fields do not matter.
        pub objects: Map<Fields>,
        /// Fields of the status of objects, by `Kind/name`.
        pub status: Map<Fields>,
        /// Objects that do not exist, as `Kind/name`, and operations that did not happen.
        #[schemars(with = "Vec<Either<Text, Operation>>")]
        pub absent: Vec<Spanned<Absent>>,
        /// Events that were emitted, in this order. An empty list means none at all.
        pub events: Option<Spanned<Vec<Spanned<ExpectedEvent>>>>,
        /// Calls that were made, in this order. An empty list means none at all.
        pub calls: Option<Spanned<Vec<Spanned<ExpectedCall>>>>,
        /// Operations that happened.
        pub ops: Vec<Spanned<Operation>>,
        /// With `true`, no reconcile may fail. `false` checks nothing.
        pub no_errors: Option<Spanned<bool>>,
        /// With `false`, the operators need not settle within `cycles`.
        pub steady: Option<Spanned<bool>>,
        /// The cycle by which they have settled.
        pub steady_at: Option<Spanned<u32>>,
        /// Expectations for individual operators, by the names of their entries.
        #[schemars(with = "Map<OperatorExpect>")]
        pub crds: Map<Expect>,
    }

    /// Expectations for one operator.
    pub struct OperatorExpect {
        /// Operations that did not happen.
        pub absent: Vec<Operation>,
        /// Events that it emitted, in this order. An empty list means none at all.
        pub events: Vec<ExpectedEvent>,
        /// Calls that it made, in this order. An empty list means none at all.
        pub calls: Vec<ExpectedCall>,
        /// Operations that happened.
        pub ops: Vec<Operation>,
        /// With `true`, no reconcile may fail. `false` checks nothing.
        pub no_errors: Option<bool>,
        /// With `false`, it need not settle within `cycles`.
        pub steady: Option<bool>,
        /// The cycle by which it has settled.
        pub steady_at: Option<u32>,
    }

    /// A write by an operator.
    pub struct Operation {
        /// The cycle, counted from 1. The default is any.
        #[schemars(range(min = 1))]
        pub cycle: Option<u32>,
        /// What was done.
        pub verb: Option<Verb>,
        /// The plural of the object's kind, such as `deployments`, or `status` for the status of a CR.
        pub resource: Option<Text>,
        /// The object's name.
        pub name: Option<Text>,
        /// How many times. The default is at least once.
        pub count: Option<u32>,
        /// A file with a list of operations, which replace this item.
        pub include: Option<FilePath>,
    }

    /// An Event that an operator emitted.
    pub struct ExpectedEvent {
        /// The CR that it is about, as `Kind/name`.
        pub regarding: Option<Text>,
        /// `Normal` or `Warning`.
        pub r#type: Option<Text>,
        /// Its reason.
        pub reason: Option<Text>,
        /// A part of its message.
        pub message: Option<Text>,
    }

    /// A call that an operator made.
    pub struct ExpectedCall {
        /// Its method.
        pub method: Option<Text>,
        /// A part of its URL.
        pub url: Option<Text>,
        /// Some of its headers.
        pub headers: Map<Text>,
        /// A part of its body, or fields of its JSON.
        pub body: Option<Node>,
    }

    /// A file of operations.
    pub struct Operations {
        /// The operations.
        pub ops: Vec<Spanned<Operation>>,
    }
}

words! {
    /// What a write does.
    pub enum Verb {
        /// The first apply of a child.
        Create,
        /// A later apply.
        Update,
        /// Any write of a child: a `create` or an `update`.
        Apply,
        /// A change to some fields, such as a CR's status.
        Patch,
        /// A deletion.
        Delete,
    }
}

/// An item of `absent`.
#[derive(Clone, Debug)]
pub enum Absent {
    /// An object, as `Kind/name`.
    Object(Text),
    /// An operation.
    Operation(Operation),
}

impl<'de> Deserialize<'de> for Absent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = Node::deserialize(deserializer)?;
        node.as_text().map_or_else(|| decode(&node).map(Self::Operation), |name| Ok(Self::Object(name)))
    }
}

/// Some fields of an object, nulls included.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Fields(pub Node);

impl JsonSchema for Fields {
    fn schema_name() -> Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Fields of an object.",
            "type": "object",
            "properties": {},
            "additionalProperties": true,
        })
    }
}

impl Scenario {
    /// The position to report for the start of the simulation, which has no key of its own.
    pub fn start(&self) -> Span {
        self.katalog.first().map(|path| path.span).unwrap_or_default()
    }
}

fn one_or_many<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let node = Node::deserialize(deserializer)?;
    node.as_list().unwrap_or(std::slice::from_ref(&node)).iter().map(decode).collect()
}

//! Small values that several blocks share.

use std::borrow::Cow;
use std::collections::HashSet;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use super::blocks;
use crate::decode::decode;
use crate::{Node, Spanned, Text, parse_duration};

/// A file, resolved against the folder of the file that names it.
pub type FilePath = Spanned<PathBuf>;

/// A fixed length of time, such as `30s`, `1h30m` or `90d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, !try_from, with = "String", extend("format" = "go-duration"))]
pub struct Duration(pub std::time::Duration);

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self)
    }
}

impl Deref for Duration {
    type Target = std::time::Duration;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A duration, or `never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, !try_from, with = "String", extend("format" = "go-duration-or-never"))]
pub enum Timeout {
    /// Give up after this long.
    After(Duration),
    /// Never give up.
    Never,
}

impl TryFrom<String> for Timeout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "never" { Ok(Self::Never) } else { text.try_into().map(Self::After) }
    }
}

/// The type that a rendered value is converted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(with = "String", extend(
    "enum" = ["string", "str", "int", "integer", "float", "number", "bool", "boolean", "auto"],
    "x-any-case" = true,
))]
pub enum ValueType {
    /// Text.
    #[serde(alias = "str")]
    String,
    /// A whole number.
    #[serde(alias = "integer")]
    Int,
    /// Any number.
    #[serde(alias = "number")]
    Float,
    /// `true` or `false`.
    #[serde(alias = "boolean")]
    Bool,
    /// Whichever fits the value.
    Auto,
}

blocks! {
    /// How long to wait between attempts.
    pub struct Backoff {
        /// The wait after the first failure.
        pub initial: Option<Duration>,
        /// The longest wait.
        pub max: Option<Duration>,
        /// What each wait is multiplied by.
        #[schemars(range(min = 1))]
        pub multiplier: Option<f64>,
        /// The maximum number of attempts.
        pub max_attempts: Option<u32>,
    }

    /// A kind of child: `apiVersion` and `kind`, or `group` and `plural`, or a built-in `kind` alone.
    pub struct ManagedResource {
        /// The group and version, such as `apps/v1`.
        pub api_version: Option<Text>,
        /// The kind.
        pub kind: Option<Text>,
        /// The API group.
        pub group: Option<Text>,
        /// The API version, without the group.
        pub version: Option<Text>,
        /// The lower-case plural.
        pub plural: Option<Text>,
    }

    /// Whether a rule or call runs during a reconcile.
    pub struct Fires {
        /// `false` keeps it out of every reconcile, so that it runs only at admission.
        pub reconcile: Option<bool>,
    }
}

impl Fires {
    /// Whether it applies during a reconcile.
    pub fn in_reconcile(&self) -> bool {
        self.reconcile != Some(false)
    }
}

/// A part of a file as JSON text, in the newest layout and with its includes. It repeats what the model has,
/// so `Debug` leaves it out.
#[derive(Clone, Default)]
pub struct Folded(pub std::sync::Arc<str>);

impl Folded {
    pub(crate) fn of(node: &Node) -> Self {
        Self(node.to_json().to_string().into())
    }

    /// The part as JSON. It is null for a part that did not come from a file.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl std::fmt::Debug for Folded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Folded").finish_non_exhaustive()
    }
}

/// Reads a backoff. A single duration is taken as its initial wait.
pub(super) fn backoff<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Backoff>, D::Error> {
    let node = Node::deserialize(deserializer)?;
    match node.as_str() {
        Some(text) => {
            let initial = parse_duration(text).map_err(de::Error::custom)?;
            Ok(Some(Backoff { initial: Some(Duration(initial)), ..Backoff::default() }))
        }
        None => decode(&node),
    }
}

/// The schema of a key that has two spellings.
pub(super) struct Either<A, B>(PhantomData<(A, B)>);

impl<A: JsonSchema, B: JsonSchema> JsonSchema for Either<A, B> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{}_or_{}", A::schema_name(), B::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<A>(), generator.subschema_for::<B>()]})
    }
}

/// Appends `overrides` to `items`, and removes the items that have the same name as one of them.
pub(crate) fn override_by_name<T: Clone>(items: &mut Vec<T>, overrides: &[T], name: impl Fn(&T) -> &Text) {
    let names: HashSet<&Text> = overrides.iter().map(&name).collect();
    items.retain(|item| !names.contains(name(item)));
    items.extend_from_slice(overrides);
}

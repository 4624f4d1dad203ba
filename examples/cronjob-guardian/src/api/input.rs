//! Parses queries and bodies. An unknown or out-of-range field is rejected, and the error names it.

use std::borrow::Cow;
use std::error::Error;

use axum::Json;
use axum::extract::Query;
use axum::http::Uri;
use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::problem::{Problem, Result};
use crate::cluster::Meta;
use crate::crd::Time;
use crate::text::is_object_name;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

pub fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(|rejection| invalid("query", &rejection))
}

/// An empty body counts as `{}`.
pub fn body<T: Serialize + DeserializeOwned>(uri: &Uri, bytes: &[u8]) -> Result<T> {
    query::<Nothing>(uri)?;
    let bytes = if bytes.trim_ascii().is_empty() { b"{}" } else { bytes };
    let Json(sent) = Json::<Value>::from_bytes(bytes).map_err(|rejection| invalid("body", &rejection))?;
    if !sent.is_object() {
        return Err(Problem::invalid("body: it must be a JSON object"));
    }
    let Json(body) = Json::<T>::from_bytes(bytes).map_err(|rejection| invalid("body", &rejection))?;
    match unknown_key(&sent, &json!(body)) {
        Some(path) => Err(Problem::invalid(format!("body: unknown field `{path}`"))),
        None => Ok(body),
    }
}

fn invalid(part: &str, rejection: &dyn Error) -> Problem {
    Problem::invalid(format!("{part}: {}", rejection.source().unwrap_or(rejection)))
}

/// Finds a key that deserialization ignored. The CRD types accept unknown keys, because normally the API server
/// rejects them.
fn unknown_key(sent: &Value, parsed: &Value) -> Option<String> {
    sent.as_object()?.iter().find_map(|(key, value)| match parsed.get(key) {
        Some(known) => unknown_key(value, known).map(|rest| format!("{key}.{rest}")),
        None => Some(key.clone()),
    })
}

/// The name of a Kubernetes object. It is safe in a URL and in a label selector.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(description = "")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        if is_object_name(&text) {
            return Ok(Self(text));
        }
        Err("a name is at most 253 lower-case letters, digits, hyphens and dots".into())
    }
}

impl Name {
    /// Whether a name passes an optional filter.
    pub fn matches(filter: Option<&Self>, name: &str) -> bool {
        filter.is_none_or(|wanted| wanted.0 == name)
    }
}

/// A part of `namespace/name`, in any case.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(description = "")]
pub struct Search(pub String);

impl From<String> for Search {
    fn from(text: String) -> Self {
        Self(text.trim().to_lowercase())
    }
}

impl Search {
    pub fn matches(&self, meta: &Meta) -> bool {
        self.0.is_empty() || meta.id().to_string().contains(&self.0)
    }
}

/// A number in a query, from 1 to `MAX`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Count<const DEFAULT: u32, const MAX: u32>(pub u32);

impl<const DEFAULT: u32, const MAX: u32> Default for Count<DEFAULT, MAX> {
    fn default() -> Self {
        Self(DEFAULT)
    }
}

impl<const DEFAULT: u32, const MAX: u32> TryFrom<String> for Count<DEFAULT, MAX> {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        let count = text.parse().ok().filter(|count| (1..=MAX).contains(count));
        count.map(Self).ok_or_else(|| format!("it must be a whole number from 1 to {MAX}"))
    }
}

impl<const DEFAULT: u32, const MAX: u32> JsonSchema for Count<DEFAULT, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("Count{DEFAULT}Of{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": 1, "maximum": MAX, "default": DEFAULT})
    }
}

/// A time in a query.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Since(pub Timestamp);

impl TryFrom<String> for Since {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        // A `+` that was not escaped arrives as a space.
        let time = text.parse().or_else(|_| text.replace(' ', "+").parse());
        time.map(Self).map_err(|_| "it must be an RFC 3339 time, such as 2030-01-31T08:00:00Z")
    }
}

impl JsonSchema for Since {
    fn schema_name() -> Cow<'static, str> {
        "Since".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Time::json_schema(generator)
    }
}

//! Values that end up as text whatever a template rendered: labels, data, environment variables.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A string, number or boolean as text. A number keeps its digits and has no exponent.
pub fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    Some(match value {
        Value::String(text) => Cow::Borrowed(text),
        Value::Bool(flag) => flag.to_string().into(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => float.to_string().into(),
            _ => number.to_string().into(),
        },
        _ => return None,
    })
}

/// Any value as text: a list or a map becomes compact JSON.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Text(pub String);

impl From<Value> for Text {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self(text),
            other => Self(scalar_text(&other).map_or_else(|| other.to_string(), Cow::into_owned)),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

/// A map of [`Text`], written as a map or as a list of `{key, value}`.
#[derive(Debug, Default, Serialize)]
pub struct TextMap(pub BTreeMap<String, String>);

impl<'de> Deserialize<'de> for TextMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pairs: Option<Vec<(String, Value)>> = match Value::deserialize(deserializer)? {
            Value::Object(map) => Some(map.into_iter().collect()),
            Value::Array(items) => items.into_iter().map(pair).collect(),
            _ => None,
        };
        // The message shows nothing of what was found, which may be a Secret's data.
        let pairs = pairs.ok_or_else(|| D::Error::custom("must be a map, or a list of {key, value}"))?;
        let present = pairs.into_iter().filter(|(_, value)| !value.is_null());
        Ok(Self(present.map(|(key, value)| (key, Text::from(value).0)).collect()))
    }
}

fn pair(item: Value) -> Option<(String, Value)> {
    let Value::Object(mut item) = item else { return None };
    let key = Text::from(item.remove("key")?).0;
    let value = item.remove("value").unwrap_or_default();
    item.is_empty().then_some((key, value))
}

impl JsonSchema for TextMap {
    fn schema_name() -> Cow<'static, str> {
        "TextMap".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["object", "array"],
            "additionalProperties": {"type": "string"},
            "items": {
                "type": "object",
                "properties": {"key": {"type": "string"}, "value": {"type": "string"}},
                "required": ["key"],
                "additionalProperties": false,
            },
        })
    }
}

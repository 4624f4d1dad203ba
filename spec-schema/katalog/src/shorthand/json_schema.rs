//! Joins the schemas of several structs into that of one entry.

use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

pub(super) struct Groups {
    generator: SchemaGenerator,
    properties: Map<String, Value>,
    required: Vec<Value>,
}

impl Groups {
    pub(super) fn new(like: &SchemaGenerator) -> Self {
        let settings = like.settings().clone().with(|settings| settings.inline_subschemas = true);
        Self { generator: settings.into_generator(), properties: Map::new(), required: Vec::new() }
    }

    pub(super) fn with<T: JsonSchema>(mut self) -> Self {
        let mut schema = T::json_schema(&mut self.generator);
        if let Some(Value::Object(properties)) = schema.remove("properties") {
            self.properties.extend(properties);
        }
        if let Some(Value::Array(required)) = schema.remove("required") {
            self.required.extend(required);
        }
        self
    }

    pub(super) fn without(mut self, keys: &[&str]) -> Self {
        self.properties.retain(|key, _| !keys.contains(&key.as_str()));
        self.required.retain(|required| keys.iter().all(|key| required != key));
        self
    }

    pub(super) fn into_schema(self) -> Schema {
        let mut schema = json_schema!({
            "type": "object",
            "properties": self.properties,
            "required": self.required,
            "additionalProperties": false,
        });
        RecursiveTransform(accept_any_scalar).transform(&mut schema);
        schema
    }
}

/// Any scalar may be a template, and text may be written as a bare number or boolean.
fn accept_any_scalar(schema: &mut Schema) {
    schema.remove("format");
    schema.remove("default");
    let Some(types) = schema.get_mut("type") else { return };
    let mut listed = types.as_array().cloned().unwrap_or_else(|| vec![types.clone()]);
    listed.retain(|name| name != "null");
    let format = match listed.as_slice() {
        [only] if only == "integer" => Some("integer-or-template"),
        [only] if only == "boolean" => Some("yes-no-or-template"),
        _ => None,
    };
    *types = match listed.as_slice() {
        [only] if only == "string" || only == "integer" || only == "boolean" => {
            json!(["string", "number", "boolean"])
        }
        [only] => only.clone(),
        _ => listed.into(),
    };
    if let Some(format) = format {
        schema.insert("format".into(), format.into());
    }
}

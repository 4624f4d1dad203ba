//! The schema of a generated CRD's status: what the runtime writes, and what `emit` does.

use orkestra_core::schema::crd::{KEEPS_UNKNOWN, LIST_KEYS, LIST_TYPE};
use orkestra_core::schema::{Schema, Shape};
use orkestra_core::{json, well_known};
use serde_json::{Value, json};

/// How many levels of a copied object get types. Below that, anything is kept.
const TYPED_LEVELS: usize = 2;

/// What the operators of a kind write to its status.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct WrittenStatus {
    /// The path and the type of each item of `emit.status.fields`.
    pub fields: Vec<(Vec<String>, Schema)>,
    /// Whether there may be any other field, as with a reconciler in code.
    pub is_open: bool,
    pub has_ready: bool,
    pub has_observed_generation: bool,
    /// Until then, any field may exist beside the declared ones.
    pub is_inferred: bool,
}

impl WrittenStatus {
    /// Before anything is known.
    pub const UNKNOWN: Self = Self {
        fields: Vec::new(),
        is_open: true,
        has_ready: true,
        has_observed_generation: false,
        is_inferred: false,
    };

    /// `declared` is the schema of `schema.status`, whose fields win over those that are inferred.
    pub(super) fn schema(&self, declared: &Value) -> Value {
        let mut status = json!({"type": "object", "properties": {}});
        for (path, schema) in &self.fields {
            add(&mut status, path, openapi(schema, TYPED_LEVELS));
        }
        let is_open = !self.is_inferred || (self.is_open && declared["properties"].is_null());
        if is_open || declared[KEEPS_UNKNOWN] == true {
            status[KEEPS_UNKNOWN] = true.into();
        }
        let own = runtime_fields();
        for (key, field) in json::entries(&declared["properties"]).chain(json::entries(&own)) {
            status["properties"][key] = field.clone();
        }
        if self.has_observed_generation {
            status["default"] = json!({"observedGeneration": well_known::UNOBSERVED_GENERATION});
        }
        status
    }
}

fn runtime_fields() -> Value {
    let (text, generation) = (json!({"type": "string"}), json!({"type": "integer", "format": "int64"}));
    let texts = json!({"type": "object", "additionalProperties": text});
    json!({
        "conditions": {
            "type": "array",
            LIST_TYPE: "map",
            LIST_KEYS: ["type"],
            "items": {
                "type": "object",
                "required": ["type"],
                KEEPS_UNKNOWN: true,
                "properties": {
                    "type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text,
                    "observedGeneration": generation,
                },
            },
        },
        "observedGeneration": generation,
        "lastError": text,
        well_known::LAST_HANDLED: text,
        well_known::EMITTED_EVENTS: texts,
        well_known::UNIQUE_VALUES: texts,
    })
}

/// Adds a field. Where several items write one path, it gets a type that holds all their values.
fn add(schema: &mut Value, path: &[String], field: Value) {
    let Some((key, rest)) = path.split_first() else {
        let types = [&*schema, &field].map(|one| one["type"].as_str().unwrap_or_default());
        let is_scalar = |name: &&str| matches!(*name, "string" | "integer" | "number" | "boolean");
        let has_fields = |one: &Value| one["type"] == "object" && one["additionalProperties"].is_null();
        if has_fields(schema) && has_fields(&field) {
            schema[KEEPS_UNKNOWN] = true.into();
            let fields = json::entries(&field["properties"]);
            return fields.for_each(|(key, inner)| add(&mut schema["properties"][key], &[], inner.clone()));
        }
        *schema = match types {
            _ if schema.is_null() || *schema == field => field,
            ["integer" | "number", "integer" | "number"] => json!({"type": "number"}),
            _ if types.iter().all(is_scalar) => json!({"type": "string"}),
            _ => json!({KEEPS_UNKNOWN: true}),
        };
        return;
    };
    if schema.is_null() {
        *schema = json!({"type": "object"});
    }
    match schema["type"] == "object" && schema["additionalProperties"].is_null() {
        true => add(&mut schema["properties"][key], rest, field),
        false => *schema = json!({KEEPS_UNKNOWN: true}),
    }
}

fn openapi(schema: &Schema, levels: usize) -> Value {
    match &schema.shape {
        Shape::String | Shape::Quantity => json!({"type": "string"}),
        Shape::Integer => json!({"type": "integer"}),
        Shape::Number => json!({"type": "number"}),
        Shape::Boolean => json!({"type": "boolean"}),
        Shape::IntOrString => json!({"x-kubernetes-int-or-string": true}),
        Shape::List(item) => json!({"type": "array", "items": openapi(item, levels)}),
        Shape::Object { fields, others: Some(value) } if fields.is_empty() && value.shape != Shape::Any => {
            json!({"type": "object", "additionalProperties": openapi(value, levels)})
        }
        // A newer server may add fields to what is copied.
        Shape::Object { fields, .. } => {
            let mut object = json!({"type": "object", KEEPS_UNKNOWN: true});
            for (key, field) in fields.iter().filter(|(key, _)| levels > 0 && !key.starts_with('_')) {
                object["properties"][key] = openapi(field, levels - 1);
            }
            object
        }
        Shape::Any => json!({KEEPS_UNKNOWN: true}),
    }
}

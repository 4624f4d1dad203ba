//! Turns the nodes of an OpenAPI v3 schema into [`Schema`]s.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::crd;
use super::{Schema, Shape};
use crate::json;

/// Below this many levels anything is allowed, which bounds the stack.
const MAX_DEPTH: usize = 100;

/// Turns schema nodes into [`Schema`]s, following references.
pub(super) struct Reader<'a> {
    /// The JSON text of a definition, by name.
    definition: &'a dyn Fn(&str) -> Option<&'a str>,
    /// The schema of `metadata`. It is passed in because the table that has it is itself read by this.
    object_meta: fn() -> Arc<Schema>,
    read: HashMap<String, Arc<Schema>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        definition: &'a dyn Fn(&str) -> Option<&'a str>,
        object_meta: fn() -> Arc<Schema>,
    ) -> Self {
        Self { definition, object_meta, read: HashMap::new() }
    }

    /// The schema of a whole object.
    pub(super) fn object(&mut self, node: &Value) -> Arc<Schema> {
        Arc::new(with_object_fields(Arc::unwrap_or_clone(self.node(node, 0)), (self.object_meta)()))
    }

    /// The schema of the definition called `name`.
    pub(super) fn named(&mut self, name: &str, depth: usize) -> Arc<Schema> {
        if let Some(schema) = self.read.get(name) {
            return Arc::clone(schema);
        }
        // A recursive definition finds this placeholder, which ends the recursion.
        self.read.insert(name.to_owned(), any());
        let node: Value =
            (self.definition)(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let schema = if name.ends_with("resource.Quantity") {
            Arc::new(Shape::Quantity.into())
        } else if node["type"] == "object"
            && node["properties"].is_null()
            && node["additionalProperties"].is_null()
        {
            // Types that encode themselves, such as RawExtension, are published as bare objects.
            any()
        } else {
            self.node(&node, depth)
        };
        self.read.insert(name.to_owned(), Arc::clone(&schema));
        schema
    }

    fn node(&mut self, node: &Value, depth: usize) -> Arc<Schema> {
        if depth > MAX_DEPTH || !node.is_object() {
            return any();
        }
        if let Some(reference) = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str()) {
            let mut schema = self.named(reference.trim_start_matches("#/components/schemas/"), depth + 1);
            if let Some(map_type) = node["x-kubernetes-map-type"].as_str() {
                Arc::make_mut(&mut schema).atomic = map_type == "atomic";
            }
            return schema;
        }
        let schema = Schema {
            shape: self.shape(node, depth + 1),
            nullable: node["nullable"] == true,
            atomic: is_atomic(node),
            merge_keys: json::strings(&node[crd::LIST_KEYS]),
            one_of: node["enum"].as_array().cloned().unwrap_or_default(),
        };
        Arc::new(if node["x-kubernetes-embedded-resource"] == true {
            with_object_fields(schema, (self.object_meta)())
        } else {
            schema
        })
    }

    fn shape(&mut self, node: &Value, depth: usize) -> Shape {
        if node["x-kubernetes-int-or-string"] == true || node["format"] == "int-or-string" {
            return Shape::IntOrString;
        }
        let keeps_unknown = node[crd::KEEPS_UNKNOWN] == true;
        match node["type"].as_str() {
            Some("string") => Shape::String,
            Some("integer") => Shape::Integer,
            Some("number") => Shape::Number,
            Some("boolean") => Shape::Boolean,
            Some("array") => {
                let mut item = self.node(&node["items"], depth);
                // On a list, keeping unknown fields is about its items.
                if keeps_unknown && let Shape::Object { others, .. } = &mut Arc::make_mut(&mut item).shape {
                    others.get_or_insert_with(any);
                }
                Shape::List(item)
            }
            Some("object") => {
                let mut fields = BTreeMap::new();
                for (key, field) in node["properties"].as_object().into_iter().flatten() {
                    fields.insert(key.clone(), self.node(field, depth));
                }
                let others = match &node["additionalProperties"] {
                    Value::Null | Value::Bool(false) => keeps_unknown.then(any),
                    others => Some(self.node(others, depth)),
                };
                Shape::Object { fields, others }
            }
            _ => Shape::Any,
        }
    }
}

fn any() -> Arc<Schema> {
    Arc::new(Shape::Any.into())
}

fn is_atomic(node: &Value) -> bool {
    if node["type"] != "array" {
        return node["x-kubernetes-map-type"] == "atomic";
    }
    match node[crd::LIST_TYPE].as_str() {
        Some(list_type) => list_type == "atomic",
        None => {
            !node["x-kubernetes-patch-strategy"].as_str().is_some_and(|strategy| strategy.contains("merge"))
        }
    }
}

/// Adds the fields that every object has, whatever its schema says of them.
fn with_object_fields(mut schema: Schema, metadata: Arc<Schema>) -> Schema {
    if matches!(schema.shape, Shape::Any) {
        schema = Shape::Object { fields: BTreeMap::new(), others: Some(any()) }.into();
    }
    if let Shape::Object { fields, .. } = &mut schema.shape {
        for key in ["apiVersion", "kind"] {
            fields.entry(key.to_owned()).or_insert_with(|| Arc::new(Shape::String.into()));
        }
        fields.insert("metadata".to_owned(), metadata);
    }
    schema
}

//! Extends a schema with the spellings that the loader also accepts, so that an editor does not mark a valid
//! file.

use schemars::Schema;
use serde_json::{Value, json};

const TEMPLATE: &str = r"\{\{";

/// Changes the schema to allow a template for any value of a child, and a single scalar for a list of
/// scalars.
pub fn for_editors(schema: Schema) -> Value {
    let mut root = schema.to_value();
    let definitions = root["$defs"].clone();
    widen(&mut root, &definitions, false);
    root
}

fn widen(schema: &mut Value, definitions: &Value, inside_child: bool) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let templates = keywords.remove("x-templates").is_some() || inside_child;
    // A definition that a child refers to is inlined first, because other blocks need it unchanged.
    if let Some(Value::Object(target)) =
        keywords.get("$ref").filter(|_| templates).map(|name| resolve(name, definitions))
    {
        keywords.remove("$ref");
        for (key, value) in target {
            keywords.entry(key).or_insert_with(|| value.clone());
        }
    }
    for (keyword, inner) in keywords.iter_mut() {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs", Value::Object(named)) => {
                named.values_mut().for_each(|one| widen(one, definitions, templates))
            }
            ("anyOf" | "oneOf", Value::Array(choices)) => {
                // A template must not match several choices of a `oneOf`, so it is allowed once, around them
                // all.
                let each = templates && keyword == "anyOf";
                choices.iter_mut().for_each(|one| widen(one, definitions, each));
            }
            ("items" | "additionalProperties", one) => widen(one, definitions, templates),
            _ => {}
        }
    }
    let lone_item = Some(schema["items"].clone()).filter(|item| is_scalar(item, definitions));
    let is_closed = ["enum", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some());
    let rejects_text = is_closed || (schema.get("type").is_some() && !has_type(schema, "string"));
    let template = (templates && rejects_text).then(|| json!({"type": "string", "pattern": TEMPLATE}));
    let others: Vec<_> = lone_item.into_iter().chain(template).collect();
    if !others.is_empty() {
        let description = schema.as_object_mut().and_then(|keywords| keywords.remove("description"));
        let choices: Vec<_> = [schema.take()].into_iter().chain(others).collect();
        *schema = json!({"anyOf": choices});
        description.into_iter().for_each(|description| schema["description"] = description);
    }
}

fn resolve<'a>(reference: &Value, definitions: &'a Value) -> &'a Value {
    &definitions[reference.as_str().unwrap_or_default().trim_start_matches("#/$defs/")]
}

fn is_scalar(schema: &Value, definitions: &Value) -> bool {
    let schema = schema.get("$ref").map_or(schema, |name| resolve(name, definitions));
    has_type(schema, "string")
        || schema["oneOf"].as_array().is_some_and(|choices| choices.iter().all(|one| has_type(one, "string")))
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"].as_array().is_some_and(|names| names.iter().any(|one| one == name))
}

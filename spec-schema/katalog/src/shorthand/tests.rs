use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::{ProfileClass, Shorthand};

/// Every key is described, every object is closed, and nothing refers elsewhere.
fn assert_complete(place: &str, schema: &Value) {
    assert!(schema["$ref"].is_null() && !schema["type"].is_null(), "{place}: {schema}");
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        assert_eq!(schema["additionalProperties"], false, "{place}");
        assert!(field["description"].is_string(), "{place}.{key} has no description");
        assert_complete(&format!("{place}.{key}"), field);
    }
    if schema["type"] == "array" {
        assert_complete(place, &schema["items"]);
    }
}

#[test]
fn every_schema_is_complete() {
    let generator = &mut SchemaGenerator::default();
    for shorthand in Shorthand::ALL {
        let schema = shorthand.fields_schema(generator).to_value();
        assert_complete(shorthand.key(), &schema);
        assert!(shorthand.source_key().is_none_or(|key| schema["properties"][key].is_object()));
    }
    for class in ProfileClass::ALL {
        let schema = class.item_schema(generator).to_value();
        assert_complete(class.key(), &schema);
        assert_eq!(schema["required"], json!(["name"]));
    }
}

#[test]
fn an_entry_has_the_keys_of_all_its_groups() {
    let schema = Shorthand::CronJobs.fields_schema(&mut SchemaGenerator::default()).to_value();
    assert_eq!(schema["required"], json!(["image", "schedule"]));
    for key in ["name", "image", "port", "backoffLimit", "suspend"] {
        assert_eq!(schema["properties"][key]["type"], json!(["string", "number", "boolean"]), "{key}");
    }
}

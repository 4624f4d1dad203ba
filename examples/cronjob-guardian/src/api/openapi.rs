//! The OpenAPI document of a table of routes.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::endpoint::{Endpoint, NAME, PREFIX, Verb};
use super::problem::Problem;

pub fn document(endpoints: &[Endpoint]) -> Value {
    let settings = SchemaSettings::draft2020_12;
    let mut inputs = settings().with(|settings| settings.inline_subschemas = true).into_generator();
    let replies = settings().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut replies = replies.for_serialize().into_generator();
    let mut paths = json!({});
    for endpoint in endpoints {
        let method = match endpoint.verb {
            Verb::Get => "get",
            Verb::Post => "post",
            Verb::Delete => "delete",
        };
        paths[format!("{PREFIX}{}", endpoint.path)][method] = operation(endpoint, &mut inputs, &mut replies);
    }
    let of_gate = json!({
        "description": "A refusal by the runtime, before any route is asked.",
        "type": "object",
        "properties": {"error": {"type": "string"}},
        "required": ["error"],
    });
    let failure = json!({"schema": {"oneOf": [replies.subschema_for::<Problem>(), of_gate]}});
    let access = format!(
        "Beyond loopback, a request needs a bearer token of the cluster whose user may use the non-resource URL \
         /{NAME}/PATH, with the method as the verb. Lists show only the namespaces in which that user may list \
         the CronJobs or monitors."
    );
    json!({
        "openapi": "3.1.0",
        "info": {"title": "CronJob Guardian", "version": env!("CARGO_PKG_VERSION"), "description": access},
        "servers": [{"url": ".."}],
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Failure": {"description": "A failure.", "content": {"application/json": failure}}},
            "schemas": replies.take_definitions(true),
        },
    })
}

fn operation(endpoint: &Endpoint, inputs: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
    let input = (endpoint.input)(inputs).to_value();
    let fields = input["properties"].as_object().cloned().unwrap_or_default();
    let names = endpoint.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = names
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
        .collect();
    let mut operation = json!({
        "summary": endpoint.summary,
        "tags": [endpoint.path.split('/').nth(1)],
        "responses": {
            "200": {"description": "Success.", "content": (endpoint.content)(replies)},
            "default": {"$ref": "#/components/responses/Failure"},
        },
    });
    if endpoint.verb == Verb::Get {
        parameters.extend(fields.into_iter().map(|(name, schema)| query_parameter(&name, schema)));
    } else if !fields.is_empty() {
        let required = input.get("required").is_some();
        operation["requestBody"] =
            json!({"required": required, "content": {"application/json": {"schema": input}}});
    }
    if let Some(permission) = endpoint.permission {
        operation["description"] = format!("The caller needs the right to {permission}.").into();
    }
    operation["parameters"] = parameters.into();
    operation
}

/// A query parameter cannot be null; an optional one is just left out.
fn query_parameter(name: &str, mut schema: Value) -> Value {
    if let Some(fields) = schema.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value != "");
        if let Some(Value::Array(values)) = fields.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(Value::Array(types)) = fields.get("type").cloned() {
            fields.extend(types.into_iter().find(|one| one != "null").map(|one| ("type".into(), one)));
        }
    }
    json!({"name": name, "in": "query", "schema": schema})
}

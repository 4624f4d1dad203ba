//! The columns that `kubectl get` shows for a generated CRD.

use orkestra_core::json;
use orkestra_core::schema::crd::{self, KEEPS_UNKNOWN};
use orkestra_katalog::model::PrinterColumn;
use orkestra_katalog::{Code, Diagnostic};
use serde_json::{Value, json};

use crate::suggest::suggest;

const FORMATS: [&str; 8] = ["int32", "int64", "float", "double", "byte", "date", "date-time", "password"];

/// Ready and Reason, the Katalog's own, and Age. An own column replaces the default one of its name.
pub(super) fn columns(
    own: &[PrinterColumn],
    schema: &Value,
    has_ready: bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Value> {
    let default = |name: &str, type_name: &str, path: &str| {
        let is_replaced = own.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        (!is_replaced).then(|| json!({"name": name, "type": type_name, "jsonPath": path}))
    };
    let ready = |name: &str, key: &str| {
        default(name, "string", &format!(".status.conditions[?(@.type==\"Ready\")].{key}"))
            .filter(|_| has_ready)
    };
    let own = own.iter().map(|column| Some(written(column, schema, diagnostics)));
    let age = default("Age", "date", ".metadata.creationTimestamp");
    [ready("Ready", "status"), ready("Reason", "reason")]
        .into_iter()
        .chain(own)
        .chain([age])
        .flatten()
        .collect()
}

fn written(column: &PrinterColumn, schema: &Value, diagnostics: &mut Vec<Diagnostic>) -> Value {
    let path = &column.json_path;
    if !path.starts_with('.') {
        let error = Diagnostic::new(Code::Schema, path.span, "a `jsonPath` starts with a dot");
        diagnostics.push(error.with_help("write it as in `.spec.replicas`"));
    }
    if column.name.is_empty() {
        diagnostics.push(Diagnostic::new(Code::Schema, column.name.span, "a column needs a name"));
    }
    if let Some(format) = column.format.as_ref().filter(|format| !FORMATS.contains(&format.as_str())) {
        let message = format!("a column cannot have the format `{}`", json::shorten(format, 60));
        diagnostics.push(suggest(Diagnostic::new(Code::Schema, format.span, message), format, FORMATS));
    }
    let mut field = schema;
    for key in
        json::dotted(path).filter(|keys| keys[0] != "metadata" && !path.contains('\\')).unwrap_or_default()
    {
        let inner = crd::field(field, &key);
        if inner.is_null() && field.is_object() && field[KEEPS_UNKNOWN] != true {
            let message = format!("this column is always empty: the schema has no `{}`", path.value);
            let known = json::entries(&field["properties"]).map(|(key, _)| key.as_str());
            diagnostics.push(suggest(Diagnostic::new(Code::UnknownField, path.span, message), &key, known));
        }
        field = inner;
    }
    let inferred = field["type"].as_str().filter(|name| matches!(*name, "integer" | "number" | "boolean"));
    let mut item = json!({
        "name": column.name.value,
        "jsonPath": path.value,
        "type": column.r#type.as_ref().map_or_else(|| inferred.unwrap_or("string").into(), |given| json!(given.value)),
        "description": column.description.as_deref(),
        "format": column.format.as_deref(),
        "priority": column.priority.filter(|priority| *priority > 0),
    });
    json::map(&mut item).retain(|_, value| !value.is_null());
    item
}

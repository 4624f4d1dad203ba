//! Turns the fields of a SimpleSchema into an OpenAPI schema.

use std::ops::Range;

use orkestra_core::json;
use orkestra_core::schema::crd::{self, KEEPS_UNKNOWN, LIST_KEYS, LIST_TYPE, RULES};
use orkestra_core::schema::validation;
use orkestra_katalog::model::CelRule;
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind, Sources, Span};
use serde_json::{Value, json};

use super::markers::{self, Field, MARKERS};
use super::rules;
use crate::suggest::suggest;

const BASIC_TYPES: [&str; 5] = ["string", "integer", "float", "boolean", "object"];
/// A named type is expanded wherever it is used, so a few of them could multiply without bound.
const MAX_FIELDS: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// Reads the fields of one `schema` block. A field with an error becomes free-form, so that checking can go on.
pub(super) struct FieldReader<'a> {
    types: &'a Node,
    sources: &'a Sources,
    pub diagnostics: &'a mut Vec<Diagnostic>,
    /// The named types that are being expanded, outermost first.
    expanding: Vec<&'a str>,
    depth: usize,
    count: usize,
}

impl<'a> FieldReader<'a> {
    /// Also checks each named type, so that one which nothing uses yet has its errors reported.
    pub fn new(types: &'a Node, sources: &'a Sources, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        let mut reader = Self { types, sources, diagnostics, expanding: Vec::new(), depth: 0, count: 0 };
        if !types.is_null() && types.as_map().is_none() {
            reader.error(types.span, "`types` must be a map from names to types");
        }
        for name in types.as_map().into_iter().flat_map(|types| types.keys()) {
            if BASIC_TYPES.contains(&name.as_str())
                || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
            {
                reader.error(name.span, format!("`{}` cannot name a type of your own", name.value));
            } else if reader.count <= MAX_FIELDS {
                reader.count = 0;
                reader.named(name, name.span);
            }
        }
        reader
    }

    /// The schema of `spec`, with its rules.
    pub fn spec(&mut self, node: &'a Node, rules: &[CelRule]) -> Value {
        let mut spec = self.part(node);
        for CelRule { rule, message, message_expression, field_path } in rules {
            let [message, message_expression, field_path] =
                [message, message_expression, field_path].map(Option::as_deref);
            let mut item = json!({"rule": rule.value, "message": message, "messageExpression": message_expression, "fieldPath": field_path});
            json::map(&mut item).retain(|_, value| !value.is_null());
            if let Some(problem) = rules::problem(&item, &spec) {
                self.error(rule.span, problem);
            }
            markers::push(&mut spec, RULES, item);
        }
        spec
    }

    /// The schema of the fields that `status` declares.
    pub fn status(&mut self, node: &'a Node) -> Value {
        let status = self.part(node);
        if !status["additionalProperties"].is_null() {
            self.error(node.span, "`status` must be a map of fields, or `object`");
        }
        status
    }

    fn part(&mut self, node: &'a Node) -> Value {
        self.count = if self.count > MAX_FIELDS { self.count } else { 0 };
        match &node.kind {
            NodeKind::Null => json!({"type": "object"}),
            _ => {
                let schema = self.field(node, node.span).schema;
                if schema["type"].as_str().is_some_and(|name| name != "object") {
                    self.error(node.span, "this must be a map of fields");
                } else if let Some(path) = rules::too_costly(&schema, "", false) {
                    let message = format!("the API server finds it too costly to keep `{path}` immutable");
                    let help = "give it a `maxLength`, and put it in a list that has `maxItems`";
                    self.report(Diagnostic::new(Code::Schema, node.span, message).with_help(help));
                }
                schema
            }
        }
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) -> Field {
        self.report(Diagnostic::new(Code::Schema, span, message))
    }

    fn report(&mut self, diagnostic: Diagnostic) -> Field {
        self.diagnostics.push(diagnostic);
        optional(json!({KEEPS_UNKNOWN: true}))
    }

    /// Runs `read` one level further down, within the limits.
    fn nested(&mut self, span: Span, read: impl FnOnce(&mut Self) -> Field) -> Field {
        self.count += 1;
        if self.count > MAX_FIELDS + 1 {
            return optional(json!({KEEPS_UNKNOWN: true}));
        } else if self.count > MAX_FIELDS {
            return self
                .error(span, format!("with its types expanded, the schema has over {MAX_FIELDS} fields"));
        } else if self.depth == MAX_DEPTH {
            return self.error(span, format!("the schema is nested more than {MAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let field = read(self);
        self.depth -= 1;
        field
    }

    /// `key` is where to report a field without a value.
    fn field(&mut self, node: &'a Node, key: Span) -> Field {
        self.nested(key, |reader| match &node.kind {
            NodeKind::Scalar(scalar) => reader.written(&scalar.text, node.span),
            NodeKind::Map(fields) => {
                let mut schema = json!({"type": "object"});
                for (name, node) in fields {
                    let field = reader.field(node, name.span);
                    schema["properties"][name.as_str()] = field.schema;
                    if field.is_required {
                        markers::push(&mut schema, "required", name.as_str().into());
                    }
                }
                optional(schema)
            }
            NodeKind::Null => reader.error(key, "this field needs a type, such as `string`"),
            NodeKind::List(_) => {
                reader.error(node.span, "write the type of a list in quotes, as in \"[]string\"")
            }
        })
    }

    /// Reads `type | marker=value …`.
    fn written(&mut self, text: &str, span: Span) -> Field {
        let sources = self.sources;
        let narrow = |range: Range<usize>| sources.narrow(span, text, range);
        if text.starts_with("${") || text.starts_with("{{") {
            let error = Diagnostic::new(Code::Schema, span, "a schema has types, not expressions");
            return self
                .report(error.with_help("write the value under `emit.status.fields`; its type is inferred"));
        }
        let end = text.find('|').unwrap_or(text.len());
        let mut field = self.typed(text[..end].trim(), narrow(0..text[..end].trim_end().len()));
        let Some(type_name) = field.schema["type"].as_str().map(str::to_owned) else { return field };
        let markers = match markers::split(text, text.len().min(end + 1)) {
            Ok(markers) => markers,
            Err((range, problem)) => return self.error(narrow(range), problem),
        };
        let errors = self.diagnostics.len();
        for (at, marker) in markers.iter().enumerate() {
            let (key, span) = (marker.key, narrow(marker.range.clone()));
            let is_repeated = markers[..at].iter().any(|earlier| earlier.key == key);
            let result = match MARKERS.iter().find(|(known, _)| *known == key) {
                None => {
                    let error = Diagnostic::new(Code::Schema, span, format!("unknown marker `{key}`"));
                    let error = error.with_help("separate markers with spaces, after one `|`");
                    self.report(suggest(error, key, MARKERS.map(|(known, _)| known)));
                    continue;
                }
                Some((_, types)) if !types.is_empty() && !types.contains(&&*type_name) => {
                    Err(format!("`{key}` does not apply to `{}`", text[..end].trim()))
                }
                Some(_) if is_repeated && !matches!(key, "validation" | "listMapKey") => {
                    Err(format!("`{key}` is given twice"))
                }
                Some(_) => marker.apply(&mut field),
            };
            result.err().into_iter().for_each(|problem| drop(self.error(span, problem)));
        }
        if let Some(problem) = contradiction(&field.schema).filter(|_| errors == self.diagnostics.len()) {
            self.error(span, problem);
        }
        field
    }

    fn typed(&mut self, name: &str, span: Span) -> Field {
        let mut element = |name: &str| {
            let element = self.nested(span, |reader| reader.typed(name.trim(), span)).schema;
            // A list that is written in place has no markers, so nothing else checks it.
            match contradiction(&element).filter(|_| name.trim().starts_with("[]")) {
                Some(problem) => {
                    self.error(span, format!("{problem}; give the inner list a named type")).schema
                }
                None => element,
            }
        };
        optional(if let Some(item) = name.strip_prefix("[]") {
            json!({"type": "array", "items": element(item)})
        } else if let Some(value) = name.strip_prefix("map[string]") {
            json!({"type": "object", "additionalProperties": element(value)})
        } else {
            match name {
                "string" | "integer" | "boolean" => json!({"type": name}),
                "float" => json!({"type": "number"}),
                "object" => json!({"type": "object", KEEPS_UNKNOWN: true}),
                _ if name.starts_with("map[") => {
                    return self.error(span, "the keys of a map must be `string`");
                }
                _ => return self.named(name, span),
            }
        })
    }

    fn named(&mut self, name: &str, span: Span) -> Field {
        let types = self.types.as_map();
        let Some((name, node)) = types.and_then(|types| types.get_key_value(name)) else {
            let error =
                Diagnostic::new(Code::Schema, span, format!("unknown type `{}`", json::shorten(name, 60)));
            let own = types.into_iter().flat_map(|types| types.keys()).map(|name| name.as_str());
            return self.report(match name.split_once(char::is_whitespace) {
                Some((first, _)) => {
                    error.with_help(format!("put a `|` before the markers, as in `{first} | required=true`"))
                }
                None => suggest(error, name, BASIC_TYPES.into_iter().chain(own)),
            });
        };
        if let Some(start) = self.expanding.iter().position(|outer| *outer == name.as_str()) {
            let mut cycle = self.expanding[start..].to_vec();
            cycle.sort_unstable();
            let first =
                types.and_then(|types| types.get_key_value(cycle[0])).map_or(span, |(first, _)| first.span);
            return self.error(
                first,
                format!("a CRD cannot have types that contain themselves: `{}`", cycle.join("`, `")),
            );
        }
        self.expanding.push(name);
        let field = self.field(node, name.span);
        self.expanding.pop();
        field
    }
}

fn optional(schema: Value) -> Field {
    Field { schema, is_required: false }
}

/// Why the API server would refuse a field whose markers are each valid, or why no value could fit it.
fn contradiction(schema: &Value) -> Option<String> {
    for (least, most) in [("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems")] {
        if schema[least].as_f64().zip(schema[most].as_f64()).is_some_and(|(least, most)| least > most) {
            return Some(format!("`{least}` is above `{most}`"));
        }
    }
    let (keys, item) = (json::items(&schema[LIST_KEYS]), &schema["items"]);
    if keys.is_empty() == (schema[LIST_TYPE] == "map") {
        return Some("`listType=map` and `listMapKey` need each other".into());
    }
    if schema[LIST_TYPE] == "set" && item[LIST_TYPE].as_str().is_some_and(|inner| inner != "atomic") {
        return Some("the lists in a set cannot be sets or maps themselves".into());
    }
    for key in keys.iter().filter_map(Value::as_str) {
        let field = &item["properties"][key];
        let is_set = json::items(&item["required"]).contains(&key.into()) || field.get("default").is_some();
        if !is_set || field["type"] == "object" || field["type"] == "array" {
            return Some(format!(
                "`listMapKey={key}` must name a scalar field of the items that is required or has a default"
            ));
        }
    }
    let mut compares = false;
    crd::walk(item, "", &mut |_, inner| {
        compares |=
            json::items(&inner[RULES]).iter().any(|rule| json::text(rule, &["rule"]).contains("oldSelf"));
    });
    if compares && keys.is_empty() {
        return Some("its items have an immutable field, so it needs `listType=map` and a `listMapKey` to tell them apart".into());
    }
    let default = schema.get("default")?;
    validation::violations(schema, "default", default, None)
        .into_iter()
        .chain(pruned(schema, default).map(|part| format!("default: has {part}")))
        .next()
        .map(|problem| format!("the {}", problem.replacen(':', "", 1)))
}

/// A part of a default that would not be stored, which the API server refuses.
fn pruned(schema: &Value, value: &Value) -> Option<String> {
    if value.is_null() && !schema.is_null() {
        return Some("a null".into());
    }
    let in_map = json::entries(value).find_map(|(key, inner)| match crd::field(schema, key) {
        Value::Null => (schema[KEEPS_UNKNOWN] != true).then(|| format!("the unknown key `{key}`")),
        field => pruned(field, inner),
    });
    in_map.or_else(|| json::items(value).iter().find_map(|item| pruned(&schema["items"], item)))
}

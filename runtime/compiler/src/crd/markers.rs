//! The markers of a SimpleSchema field: `required=true default=1 description="…"`.

use std::ops::Range;

use orkestra_core::json;
use orkestra_core::schema::crd::{LIST_KEYS, LIST_TYPE, RULES};
use orkestra_core::schema::validation::UNCHANGED;
use serde_json::{Number, Value, json};

use super::{pattern, rules};

/// The API server keeps a bound as a float, which would round a larger one.
const MAX_BOUND: u64 = 1 << 53;
const NUMBERS: &[&str] = &["integer", "number"];
/// Each marker, and the OpenAPI types that it applies to; none stands for all.
pub(super) const MARKERS: [(&str, &[&str]); 16] = [
    ("required", &[]),
    ("default", &[]),
    ("description", &[]),
    ("immutable", &[]),
    ("validation", &[]),
    ("enum", &["string", "integer"]),
    ("minimum", NUMBERS),
    ("maximum", NUMBERS),
    ("pattern", &["string"]),
    ("minLength", &["string"]),
    ("maxLength", &["string"]),
    ("minItems", &["array"]),
    ("maxItems", &["array"]),
    ("uniqueItems", &["array"]),
    ("listType", &["array"]),
    ("listMapKey", &["array"]),
];

/// A field's schema, and whether the map that has it requires it.
#[derive(Clone)]
pub(super) struct Field {
    pub schema: Value,
    pub is_required: bool,
}

pub(super) struct Marker<'a> {
    pub key: &'a str,
    /// As written, with its quotes.
    value: &'a str,
    /// Where it is in the field's text.
    pub range: Range<usize>,
}

/// The markers in `text` from `start` on. Spaces separate them, except inside quotes and brackets.
pub(super) fn split(text: &str, mut start: usize) -> Result<Vec<Marker<'_>>, (Range<usize>, &'static str)> {
    let mut markers = Vec::new();
    loop {
        start = text.len() - text[start..].trim_start().len();
        if start == text.len() {
            return Ok(markers);
        }
        let length = length_of_word(&text[start..]).map_err(|problem| (start..text.len(), problem))?;
        let range = start..start + length;
        let Some((key, value)) = text[range.clone()].split_once('=') else {
            return Err((
                range,
                "a marker needs a value, as in `required=true`; put a value with spaces in double quotes",
            ));
        };
        start = range.end;
        markers.push(Marker { key, value, range });
    }
}

fn length_of_word(text: &str) -> Result<usize, &'static str> {
    let (mut depth, mut rest) = (0_usize, text);
    while let Some(letter) = rest.chars().next().filter(|letter| depth > 0 || !letter.is_whitespace()) {
        match letter {
            '[' | '{' => depth += 1,
            ']' | '}' => {
                depth = depth.checked_sub(1).ok_or("this marker closes a bracket that is not open")?
            }
            _ => {}
        }
        rest = if letter == '"' {
            quoted(rest).ok_or("this marker has an unclosed quote")?.1
        } else {
            &rest[letter.len_utf8()..]
        };
    }
    if depth > 0 { Err("this marker has an unclosed bracket") } else { Ok(text.len() - rest.len()) }
}

/// The string in double quotes at the start of `text`, and what follows it. A backslash escapes only a quote and
/// itself, so `"\w"` and `"\\w"` are the same pattern.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut letters, mut inner) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match letters.next()? {
            '"' => return Some((inner, letters.as_str())),
            '\\' => match letters.next()? {
                escaped @ ('"' | '\\') => inner.push(escaped),
                other => inner.extend(['\\', other]),
            },
            letter => inner.push(letter),
        }
    }
}

impl Marker<'_> {
    /// Adds it to a field, whose type it applies to.
    pub fn apply(&self, field: &mut Field) -> Result<(), String> {
        let (key, schema) = (self.key, &mut field.schema);
        let text = quoted(self.value)
            .filter(|(_, rest)| rest.is_empty())
            .map_or_else(|| self.value.to_owned(), |(inner, _)| inner);
        let wrong = |wanted: &str| format!("`{key}` must be {wanted}, but is `{}`", json::shorten(&text, 60));
        let switch = || orkestra_core::expr::cast::boolean(&text).ok_or_else(|| wrong("true or false"));
        match key {
            "required" => field.is_required = switch()?,
            "immutable" if switch()? => {
                push(schema, RULES, json!({"rule": UNCHANGED, "message": "field is immutable"}))
            }
            "uniqueItems" if switch()? => set_list_type(schema, "set")?,
            "immutable" | "uniqueItems" => {}
            "validation" => {
                let rule = self.rule().ok_or_else(|| wrong("a CEL rule in double quotes"))?;
                rules::problem(&rule, schema).map_or(Ok(()), Err)?;
                push(schema, RULES, rule);
            }
            "default" => schema[key] = value_of(schema, &text).map_err(wrong)?,
            "enum" => {
                let item = |item: &str| match item.trim() {
                    "" => Err("a list without empty values"),
                    item => value_of(schema, item).map_err(|_| "a list of whole numbers"),
                };
                schema[key] = text.split(',').map(item).collect::<Result<_, _>>().map_err(wrong)?;
            }
            "minimum" | "maximum" => {
                let bound = value_of(schema, &text).map_err(wrong)?;
                if schema["type"] == "integer"
                    && bound.as_i64().is_some_and(|bound| bound.unsigned_abs() > MAX_BOUND)
                {
                    return Err(wrong("within 2^53 of zero"));
                }
                schema[key] = bound;
            }
            "pattern" => {
                pattern::check(&text)?;
                schema[key] = text.into();
            }
            "listType" if ["atomic", "set", "map"].contains(&&*text) => set_list_type(schema, &text)?,
            "listType" => return Err(wrong("`atomic`, `set` or `map`")),
            "listMapKey" => push(schema, LIST_KEYS, text.into()),
            "description" => schema[key] = text.into(),
            _ => schema[key] = text.parse::<u32>().map_err(|_| wrong("a whole number from 0"))?.into(),
        }
        Ok(())
    }

    /// Reads `"rule"` or `"rule",message="text"`.
    fn rule(&self) -> Option<Value> {
        let (rule, rest) = quoted(self.value).unwrap_or_else(|| (self.value.to_owned(), ""));
        let mut item = json!({"rule": Some(rule).filter(|rule| !rule.trim().is_empty())?});
        if !rest.is_empty() {
            item["message"] =
                quoted(rest.strip_prefix(",message=")?).filter(|(_, rest)| rest.is_empty())?.0.into();
        }
        Some(item)
    }
}

/// A marker's text as a value of the field's type. The error says what it should be.
fn value_of(schema: &Value, text: &str) -> Result<Value, &'static str> {
    match schema["type"].as_str() {
        Some("string") => Ok(text.into()),
        Some("integer") => text.parse::<i64>().map(Value::from).map_err(|_| "a whole number"),
        Some("number") => {
            let float = || text.parse().ok().and_then(Number::from_f64).map(Value::Number);
            text.parse::<i64>().ok().map(Value::from).or_else(float).ok_or("a number")
        }
        Some("boolean") => orkestra_core::expr::cast::boolean(text).map(Value::from).ok_or("true or false"),
        _ => serde_json::from_str(text).map_err(|_| "JSON, such as `[\"a\"]` or `{\"a\": 1}`"),
    }
}

fn set_list_type(schema: &mut Value, wanted: &str) -> Result<(), String> {
    if let Some(other) = schema[LIST_TYPE].as_str().filter(|other| *other != wanted) {
        return Err(format!(
            "the list is of type `{other}` already, and `uniqueItems=true` means `listType=set`"
        ));
    }
    schema[LIST_TYPE] = wanted.into();
    // The API server compares the items of a set only as wholes.
    if wanted == "set" && schema["items"]["type"] == "object" {
        schema["items"]["x-kubernetes-map-type"] = "atomic".into();
    }
    Ok(())
}

/// Appends to the list under a key.
pub(super) fn push(schema: &mut Value, key: &str, item: Value) {
    let mut items = json::items(&schema[key]).to_vec();
    if !items.contains(&item) {
        items.push(item);
    }
    schema[key] = items.into();
}

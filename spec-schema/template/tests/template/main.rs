//! Tests of the template language, through its public API.

mod errors;
mod generate;
mod language;
mod limits;
mod properties;
mod reads;

use std::borrow::Cow;

use orkestra_template::{Error, Functions, Library, Signature, Subject, Template, is_truthy, to_text};
use serde_json::{Value, json};

/// A library with a function of each kind.
struct Notes;

const NOTES: [(&str, usize, Option<usize>, Subject); 8] = [
    ("toUpper", 1, Some(1), Subject::Whole),
    ("default", 2, Some(2), Subject::Whole),
    ("list", 0, None, Subject::Whole),
    ("fail", 0, Some(0), Subject::Whole),
    ("get", 1, None, Subject::Indexed),
    ("phase", 1, Some(2), Subject::Paths(&[&["status", "phase"], &["kind"]])),
    ("config", 0, Some(0), Subject::Whole),
    ("concat", 0, None, Subject::Whole),
];

impl Library for Notes {
    fn signature(&self, name: &str) -> Option<Signature> {
        let id = NOTES.iter().position(|note| note.0 == name)?;
        let (_, min_args, max_args, subject) = NOTES[id];
        Some(Signature { id, min_args, max_args, subject })
    }

    fn names(&self) -> Vec<&str> {
        NOTES.iter().map(|note| note.0).collect()
    }
}

impl Functions for Notes {
    fn call(&self, id: usize, args: &[Cow<'_, Value>]) -> Result<Value, String> {
        Ok(match NOTES[id].0 {
            "toUpper" => to_text(&args[0]).to_uppercase().into(),
            "default" => Value::clone(&args[usize::from(is_truthy(&args[1]))]),
            "list" => args.iter().map(|arg| Value::clone(arg)).collect(),
            "get" => args[1..].iter().fold(&*args[0], |value, key| lookup(value, key)).clone(),
            "phase" => json!([args[0]["kind"], args[0]["status"]["phase"]]),
            "config" => json!({"b": {"c": 2}, "a": 1}),
            "concat" => args.iter().filter_map(|arg| arg.as_array()).flatten().cloned().collect(),
            _ => return Err("it broke".into()),
        })
    }
}

fn lookup<'a>(value: &'a Value, key: &Value) -> &'a Value {
    match key {
        Value::String(key) => &value[key],
        _ => key.as_u64().map_or(&Value::Null, |position| &value[position as usize]),
    }
}

fn parse(source: &str) -> Template {
    Template::parse(source, &Notes).unwrap_or_else(|error| panic!("{source}: {error}"))
}

fn render(source: &str, data: &Value) -> Result<String, Error> {
    Template::parse(source, &Notes)?.render(data, &Notes)
}

fn data() -> Value {
    json!({
        "metadata": {"name": "web", "labels": {"tier": "front", "app-name": "shop"}},
        "spec": {
            "replicas": 3, "ratio": 0.5, "on": true, "none": null, "zip": " 0123 ", "big": u64::MAX,
            "args": ["a", "b"], "ports": [{"name": "http", "port": 80}, {"name": "https", "port": 443}],
        },
    })
}

//! Functions that build lists and maps, and look into them.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value};

use super::data;
use crate::arguments::{Arguments, items, same};
use crate::function::function;
use crate::limits::check_values;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "list values...",
            ResultType::List,
            "A list of the arguments.",
            (r#"{{ list "a" 1 true }}"#, "[a 1 true]"),
            |a| {
                check_values(a.rest(0))?;
                Ok(a.rest(0).cloned().collect())
            },
        ),
        function(
            "dict pairs...",
            ResultType::Map,
            "A map of alternating keys and values.",
            (r#"{{ dict "name" .metadata.name "port" 80 | toJson }}"#, r#"{"name":"shop","port":80}"#),
            dict,
        ),
        function(
            "append list values...",
            ResultType::List,
            "`list` with the values added at its end.",
            (r#"{{ append .spec.regions "ap" }}"#, "[eu us ap]"),
            |a| {
                check_values(a.rest(0))?;
                Ok(a.list(0)?.iter().chain(a.rest(1)).cloned().collect())
            },
        ),
        function(
            "uniqBy list key",
            ResultType::List,
            "The maps of `list`, without those that repeat a value at `key`.",
            (r#"{{ uniqBy (list (dict "a" 1 "b" 2) (dict "a" 1)) "a" | toJson }}"#, r#"[{"a":1,"b":2}]"#),
            uniq_by,
        ),
        function(
            "groupBy list key",
            ResultType::Map,
            "The maps of `list`, in one list for each value at `key`. Those without a value are under `\"\"`.",
            (
                r#"{{ groupBy (list (dict "a" "x") (dict "a" "y")) "a" | toJson }}"#,
                r#"{"x":[{"a":"x"}],"y":[{"a":"y"}]}"#,
            ),
            group_by,
        ),
        function(
            "asList v",
            ResultType::List,
            "`v` as a list, parsing YAML or JSON text; else an empty list. Malformed text is an \
             error.",
            (r#"{{ asList "[a, b]" | len }}"#, "2"),
            |a| Ok(Some(structured(a)?).filter(Value::is_array).unwrap_or(Value::Array(Vec::new()))),
        ),
        function(
            "asMap v",
            ResultType::Map,
            "`v` as a map, parsing YAML or JSON text; else an empty map. Malformed text is an \
             error.",
            (r#"{{ (asMap "port: 80").port }}"#, "80"),
            |a| Ok(Some(structured(a)?).filter(Value::is_object).unwrap_or(Value::Object(Map::new()))),
        ),
        function(
            "asString v",
            ResultType::Text,
            "`v` as text; JSON for a list or a map.",
            ("{{ asString .spec.regions }}", r#"["eu","us"]"#),
            |a| match a.value(0) {
                Value::Array(_) | Value::Object(_) => data::to_json(a),
                _ => Ok(a.text(0)?.into()),
            },
        ),
        function(
            "listGet list i",
            ResultType::Any,
            "The element at `i`, counting from 0; missing if there is none.",
            ("{{ listGet .spec.regions 1 }}", "us"),
            |a| a.element(a.list(0)?, 1).cloned(),
        ),
        function(
            "listHas list v",
            ResultType::Boolean,
            "Whether an element equals `v`. Scalars are compared as text.",
            (r#"{{ listHas .spec.regions "eu" }}"#, "true"),
            |a| Ok(a.list(0)?.iter().any(|item| same(item, a.value(1))).into()),
        ),
        function(
            "listLen list",
            ResultType::Integer,
            "The number of elements; 0 for anything but a list.",
            ("{{ listLen .spec.regions }}", "2"),
            |a| Ok(items(a.value(0)).len().into()),
        ),
        function(
            "mapGet map key",
            ResultType::Any,
            "The value at `key`; missing if there is none.",
            (r#"{{ mapGet .spec.env "LOG" }}"#, "info"),
            |a| Ok(a.map(0)?[&*a.text(1)?].clone()),
        )
        .indexes(),
        function(
            "mapKeys map",
            ResultType::List,
            "The keys, sorted.",
            ("{{ mapKeys .spec.env }}", "[LOG MODE]"),
            |a| Ok(sorted(a.map(0)?).into_keys().collect()),
        ),
        function(
            "mapValues map",
            ResultType::List,
            "The values, in the order of their keys.",
            ("{{ mapValues .spec.env }}", "[info live]"),
            |a| Ok(sorted(a.map(0)?).into_values().cloned().collect()),
        ),
    ]
}

fn dict(a: &Arguments) -> Result<Value, Error> {
    check_values(a.rest(0))?;
    let entries = a.pairs(0)?.map(|(key, value)| Ok((a.text(key)?, a.value(value).clone())));
    Ok(entries.collect::<Result<BTreeMap<_, _>, Error>>()?.into_iter().collect())
}

fn uniq_by(a: &Arguments) -> Result<Value, Error> {
    let (list, key, mut seen) = (maps(a.list(0)?)?, a.text(1)?, HashSet::new());
    Ok(list.iter().filter(|item| seen.insert(&item[&*key])).cloned().collect())
}

fn group_by(a: &Arguments) -> Result<Value, Error> {
    let (list, key, mut groups) = (maps(a.list(0)?)?, a.text(1)?, BTreeMap::<_, Vec<_>>::new());
    for item in list {
        groups.entry(orkestra_template::to_text(&item[&*key]).to_string()).or_default().push(item.clone());
    }
    Ok(groups.into_iter().collect())
}

fn maps(list: &[Value]) -> Result<&[Value], Error> {
    if list.iter().all(Value::is_object) {
        Ok(list)
    } else {
        Err(Error::other("every element must be a map"))
    }
}

fn structured(a: &Arguments) -> Result<Value, Error> {
    a.value(0).as_str().map_or_else(|| Ok(a.value(0).clone()), |text| data::parse(text, a.work, a.host))
}

pub(super) fn sorted(map: &Value) -> BTreeMap<&str, &Value> {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value)).collect()
}

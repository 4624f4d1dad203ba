//! Functions that pick one of their arguments.

use orkestra_template::is_truthy;
use serde_json::Value;

use crate::arguments::{Arguments, same};
use crate::function::function;
use crate::number::Number;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "default fallback v",
            ResultType::Any,
            "`v`, or `fallback` if `v` is empty. It can end a pipeline.",
            (r#"{{ .spec.tier | default "standard" }}"#, "standard"),
            |a| pick(a, is_truthy(a.value(1)), 1, 0),
        ),
        function(
            "required message v",
            ResultType::Any,
            "`v`; fails with `message` if `v` is missing or `\"\"`. It can end a pipeline.",
            (r#"{{ .spec.image | required "set spec.image" }}"#, "nginx:1.27"),
            required,
        ),
        function(
            "ternary cond a b",
            ResultType::Any,
            "`b` if `cond` is empty, else `a`. The text `\"false\"` is not empty.",
            (r#"{{ ternary .spec.public "LoadBalancer" "ClusterIP" }}"#, "LoadBalancer"),
            |a| pick(a, is_truthy(a.value(0)), 1, 2),
        ),
        function(
            "boolTernary cond a b",
            ResultType::Any,
            "`a` if `cond` converts to true with `toBool`, else `b`.",
            (r#"{{ boolTernary .spec.debug "debug" "info" }}"#, "info"),
            |a| pick(a, a.boolean(0)?, 1, 2),
        ),
        function(
            "eqTernary v target a b",
            ResultType::Any,
            "`a` if `v` and `target` are the same as text, else `b`.",
            (r#"{{ eqTernary .spec.replicas "3" "ha" "single" }}"#, "ha"),
            |a| pick(a, same(a.value(0), a.value(1)), 2, 3),
        ),
        function(
            "boolDefault v fallback",
            ResultType::Any,
            "`v` if it is a boolean, even false; else `fallback`.",
            ("{{ boolDefault .spec.debug true }}", "false"),
            |a| pick(a, a.value(0).is_boolean(), 0, 1),
        ),
        function(
            "coalesce values...",
            ResultType::Any,
            "The first argument that is not empty.",
            ("{{ coalesce .spec.title .metadata.name }}", "shop"),
            |a| Ok(a.rest(0).find(|value| is_truthy(value)).cloned().unwrap_or_default()),
        ),
        function(
            "empty v",
            ResultType::Boolean,
            "Whether `v` is missing, `\"\"`, 0, false, or an empty list or map.",
            ("{{ empty .spec.tier }}", "true"),
            |a| Ok((!is_truthy(a.value(0))).into()),
        ),
        function(
            "notEmpty v",
            ResultType::Boolean,
            "The opposite of `empty`.",
            ("{{ notEmpty .spec.regions }}", "true"),
            |a| Ok(is_truthy(a.value(0)).into()),
        ),
        function(
            "getOr v fallback",
            ResultType::Any,
            "`v`, or `fallback` if `v` is empty.",
            ("{{ getOr .spec.port 8080 }}", "8080"),
            |a| pick(a, is_truthy(a.value(0)), 0, 1),
        ),
        function(
            "getStringOr v fallback",
            ResultType::Any,
            "`v` if it is a string other than `\"\"`, else `fallback`.",
            (r#"{{ getStringOr .spec.replicas "none" }}"#, "none"),
            |a| pick(a, a.value(0).as_str().is_some_and(|text| !text.is_empty()), 0, 1),
        ),
        function(
            "getIntOr v fallback",
            ResultType::Any,
            "`v` without its fraction if it is a number, even 0; else `fallback`. Text is not parsed.",
            ("{{ getIntOr .spec.replicas 1 }}", "3"),
            |a| {
                if a.value(0).is_number() {
                    a.number(0).and_then(Number::truncated)
                } else {
                    Ok(a.value(1).clone())
                }
            },
        ),
        function(
            "getBoolOr v fallback",
            ResultType::Any,
            "`v` if it is a boolean, else `fallback`. Text is not parsed.",
            ("{{ getBoolOr .spec.tls true }}", "true"),
            |a| pick(a, a.value(0).is_boolean(), 0, 1),
        ),
        function(
            "lookup key pairs...",
            ResultType::Any,
            "The value of the first pair whose key equals `key` as text, else `\"\"`.",
            (r#"{{ lookup .metadata.namespace "dev" 1 "prod" 5 }}"#, "5"),
            lookup,
        ),
    ]
}

fn pick(a: &Arguments, condition: bool, then: usize, otherwise: usize) -> Result<Value, Error> {
    Ok(a.value(if condition { then } else { otherwise }).clone())
}

fn required(a: &Arguments) -> Result<Value, Error> {
    let value = a.value(1);
    if value.is_null() || value == "" {
        return Err(Error::other(format!("a value is missing: {:?}", a.text(0)?)));
    }
    Ok(value.clone())
}

fn lookup(a: &Arguments) -> Result<Value, Error> {
    let found = a.pairs(1)?.find(|&(key, _)| same(a.value(0), a.value(key)));
    Ok(found.map_or_else(|| Value::from(""), |(_, value)| a.value(value).clone()))
}

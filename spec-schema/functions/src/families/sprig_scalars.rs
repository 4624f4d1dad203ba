//! Sprig's and Helm's functions on text and numbers, and their conversions.

use std::collections::HashSet;
use std::fmt::Write;

use orkestra_template::to_text;
use serde_json::{Map, Value};

use super::strings::joined;
use super::{data, patterns, random, types};
use crate::arguments::Arguments;
use crate::function::function;
use crate::limits::{Bounded, check_size, check_values};
use crate::number::Number;
use crate::{Error, Function, ResultType, Source};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "lower s",
            ResultType::Text,
            "The same as `toLower`.",
            (r#"{{ lower "Shop" }}"#, "shop"),
            |a| Ok(a.text(0)?.to_lowercase().into()),
        ),
        function(
            "upper s",
            ResultType::Text,
            "The same as `toUpper`.",
            ("{{ upper .metadata.name }}", "SHOP"),
            |a| Ok(a.text(0)?.to_uppercase().into()),
        ),
        function(
            "title s",
            ResultType::Text,
            "`s` with the first letter of each word in upper case.",
            (r#"{{ title "web shop" }}"#, "Web Shop"),
            title,
        ),
        function(
            "trunc n s",
            ResultType::Text,
            "The first `n` characters, or the last ones if `n` is negative.",
            ("{{ .spec.image | trunc 5 }}", "nginx"),
            trunc,
        ),
        function(
            "substr start end s",
            ResultType::Text,
            "The characters from `start` up to `end`, counting from 0. A negative `end` is the end of \
             `s`.",
            ("{{ .spec.version | substr 1 4 }}", "1.4"),
            substr,
        ),
        function(
            "trimAll cutset s",
            ResultType::Text,
            "`s` without any of the characters of `cutset` at its ends.",
            (r#"{{ "-shop--" | trimAll "-" }}"#, "shop"),
            trim_all,
        ),
        function(
            "nospace s",
            ResultType::Text,
            "`s` without any white space.",
            (r#"{{ nospace "eu, us" }}"#, "eu,us"),
            |a| joined(a.text(0)?.split_whitespace(), ""),
        ),
        function(
            "cat values...",
            ResultType::Text,
            "The arguments that are not missing, with spaces between them.",
            ("{{ cat .metadata.name .spec.tier .spec.replicas }}", "shop 3"),
            cat,
        ),
        function(
            "splitList separator s",
            ResultType::List,
            "The list of the parts of `s`. Unlike `split`, it gives one empty part for `\"\"`.",
            (r#"{{ .spec.image | splitList ":" }}"#, "[nginx 1.27]"),
            split_list,
        ),
        function(
            "regexReplaceAll pattern s replacement",
            ResultType::Text,
            "`regexReplace`, with the pattern first.",
            (r#"{{ regexReplaceAll "[^a-z0-9]+" .spec.image "-" }}"#, "nginx-1-27"),
            |a| patterns::replace(a, 1, 0),
        ),
        function(
            "b64enc s",
            ResultType::Text,
            "The same as `toBase64`.",
            ("{{ b64enc .metadata.name }}", "c2hvcA=="),
            data::to_base64,
        ),
        function(
            "b64dec s",
            ResultType::Text,
            "The same as `fromBase64`.",
            (r#"{{ b64dec "c2hvcA==" }}"#, "shop"),
            data::from_base64,
        ),
        function(
            "fromJson s",
            ResultType::Any,
            "The value that JSON text stands for; an empty map for `\"\"`.",
            (r#"{{ (fromJson `{"port": 80}`).port }}"#, "80"),
            from_json,
        ),
        function(
            "fromYaml s",
            ResultType::Any,
            "The value that YAML text stands for; an empty map for `\"\"`. `yes` and `no` stay text.",
            (r#"{{ (fromYaml "port: 80").port }}"#, "80"),
            |a| data::parse(&a.text(0)?, a.work, a.host).map(or_empty_map),
        ),
        function(
            "toPrettyJson v",
            ResultType::Text,
            "`v` as indented JSON, with sorted keys.",
            ("{{ toPrettyJson .spec.regions }}", "[\n  \"eu\",\n  \"us\"\n]"),
            to_pretty_json,
        ),
        function("int v", ResultType::Integer, "The same as `toInt`.", (r#"{{ int "42" }}"#, "42"), |a| {
            types::numeric(a)?.truncated()
        }),
        function("int64 v", ResultType::Integer, "The same as `toInt`.", ("{{ int64 4.9 }}", "4"), |a| {
            types::numeric(a)?.truncated()
        }),
        function(
            "float64 v",
            ResultType::Number,
            "The same as `toFloat`.",
            (r#"{{ float64 "0.50" }}"#, "0.5"),
            |a| Ok(types::numeric(a)?.float().into()),
        ),
        function("floor n", ResultType::Number, "`n`, rounded down.", ("{{ floor 1.5 }}", "1"), |a| {
            rounded(a, f64::floor)
        }),
        function(
            "ceil n",
            ResultType::Number,
            "`n`, rounded up.",
            ("{{ ceil (div .spec.replicas 2) }}", "2"),
            |a| rounded(a, f64::ceil),
        ),
        function(
            "randAlphaNum n",
            ResultType::Text,
            "The same as `randomAlphanumeric`.",
            ("{{ randAlphaNum 12 }}", "x9GwJ61qxILH"),
            random::alphanumeric,
        )
        .uses(Source::Random),
        function(
            "fail message",
            ResultType::Any,
            "Nothing: the template fails with `message`.",
            (r#"{{ if .spec.debug }}{{ fail "no debugging here" }}{{ else }}ok{{ end }}"#, "ok"),
            |a| Err(Error::other(format!("{:?}", a.text(0)?))),
        ),
    ]
}

fn title(a: &Arguments) -> Result<Value, Error> {
    let (text, mut out, mut is_in_word) = (a.text(0)?, String::new(), false);
    for character in text.chars() {
        if is_in_word {
            out.push(character);
        } else {
            out.extend(character.to_uppercase());
        }
        is_in_word = character.is_alphanumeric() || character == '_';
    }
    Ok(out.into())
}

/// A position among `length` characters, moved to the nearer end if it is outside them.
fn within(position: i128, length: usize) -> usize {
    usize::try_from(position.max(0)).map_or(length, |position| position.min(length))
}

fn trunc(a: &Arguments) -> Result<Value, Error> {
    let (count, text) = (a.integer(0)?, a.text(1)?);
    let length = text.chars().count();
    let kept = within(count.abs(), length);
    let skipped = if count < 0 { length - kept } else { 0 };
    Ok(text.chars().skip(skipped).take(kept).collect::<String>().into())
}

fn substr(a: &Arguments) -> Result<Value, Error> {
    let (start, end, text) = (a.integer(0)?, a.integer(1)?, a.text(2)?);
    let end = if end < 0 { text.len() } else { within(end, text.len()) };
    Ok(text.chars().take(end).skip(within(start, text.len())).collect::<String>().into())
}

fn trim_all(a: &Arguments) -> Result<Value, Error> {
    let cutset: HashSet<char> = a.text(0)?.chars().collect();
    Ok(a.text(1)?.trim_matches(|c| cutset.contains(&c)).into())
}

fn cat(a: &Arguments) -> Result<Value, Error> {
    check_values(a.rest(0))?;
    joined(a.rest(0).filter(|value| !value.is_null()).map(to_text), " ")
}

fn split_list(a: &Arguments) -> Result<Value, Error> {
    let (separator, text) = (a.text(0)?, a.text(1)?);
    check_size(text.len())?;
    Ok(if separator.is_empty() {
        text.chars().map(String::from).collect()
    } else {
        text.split(&*separator).collect()
    })
}

fn or_empty_map(value: Value) -> Value {
    if value.is_null() { Map::new().into() } else { value }
}

fn from_json(a: &Arguments) -> Result<Value, Error> {
    let text = a.text(0)?;
    check_size(text.len())?;
    if text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    // The parser's message names a position, and none of the text.
    let value = serde_json::from_str(&text)
        .map_err(|error| Error::other(format!("the text cannot be read as JSON: {error}")))?;
    data::with_sorted_keys(&value).map(or_empty_map)
}

fn to_pretty_json(a: &Arguments) -> Result<Value, Error> {
    let mut out = Bounded::default();
    write!(out, "{:#}", data::with_sorted_keys(a.value(0))?).map_err(|_| Error::TooLarge)?;
    Ok(out.finish().into())
}

fn rounded(a: &Arguments, round: fn(f64) -> f64) -> Result<Value, Error> {
    match a.number(0)? {
        Number::Float(x) => Number::Float(round(x)).value(),
        whole @ Number::Integer(_) => whole.value(),
    }
}

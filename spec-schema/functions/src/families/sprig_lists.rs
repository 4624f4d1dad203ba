//! Sprig's functions on lists.

use std::collections::HashSet;

use orkestra_template::{is_truthy, to_text};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::function::function;
use crate::limits::{check_size, check_values};
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "first list",
            ResultType::Any,
            "The first element; missing if there is none.",
            ("{{ first .spec.regions }}", "eu"),
            |a| Ok(a.list(0)?.first().cloned().unwrap_or_default()),
        ),
        function(
            "last list",
            ResultType::Any,
            "The last element; missing if there is none.",
            ("{{ last .spec.regions }}", "us"),
            |a| Ok(a.list(0)?.last().cloned().unwrap_or_default()),
        ),
        function(
            "rest list",
            ResultType::List,
            "All elements but the first.",
            ("{{ rest .spec.regions }}", "[us]"),
            |a| Ok(a.list(0)?.iter().skip(1).cloned().collect()),
        ),
        function(
            "initial list",
            ResultType::List,
            "All elements but the last.",
            ("{{ initial .spec.regions }}", "[eu]"),
            |a| Ok(a.list(0)?.split_last().map_or(&[][..], |(_, others)| others).into()),
        ),
        function(
            "reverse list",
            ResultType::List,
            "The elements, last first.",
            ("{{ reverse .spec.regions }}", "[us eu]"),
            |a| Ok(a.list(0)?.iter().rev().cloned().collect()),
        ),
        function(
            "prepend list v",
            ResultType::List,
            "`list` with `v` added at its start.",
            (r#"{{ prepend .spec.regions "ap" }}"#, "[ap eu us]"),
            |a| Ok(a.rest(1).chain(a.list(0)?).cloned().collect()),
        ),
        function(
            "concatLists lists...",
            ResultType::List,
            "The elements of all the lists. It is Sprig's `concat`, which joins text here.",
            (r#"{{ concatLists .spec.regions (list "ap") }}"#, "[eu us ap]"),
            concat,
        ),
        function(
            "has element list",
            ResultType::Boolean,
            "Whether `list` has an element of the same type and value.",
            (r#"{{ has "eu" .spec.regions }}"#, "true"),
            |a| Ok(a.list(1)?.contains(a.value(0)).into()),
        ),
        function(
            "without list values...",
            ResultType::List,
            "`list` without the elements that have the type and value of one of these.",
            (r#"{{ without .spec.regions "eu" }}"#, "[us]"),
            without,
        ),
        function(
            "uniq list",
            ResultType::List,
            "`list` without the elements that repeat an earlier one.",
            (r#"{{ uniq (list "b" "a" "b") }}"#, "[b a]"),
            uniq,
        ),
        function(
            "compact list",
            ResultType::List,
            "`list` without its empty elements.",
            (r#"{{ compact (list "a" "" .spec.tier 0) }}"#, "[a]"),
            |a| Ok(a.list(0)?.iter().filter(|item| is_truthy(item)).cloned().collect()),
        ),
        function(
            "toStrings list",
            ResultType::List,
            "The elements as text, without the missing ones.",
            ("{{ toStrings (list 80 true) | toJson }}", r#"["80","true"]"#),
            |a| Ok(texts(a)?.into()),
        ),
        function(
            "sortAlpha list",
            ResultType::List,
            "`toStrings`, sorted by bytes.",
            (r#"{{ sortAlpha (list "b" 9 10) }}"#, "[10 9 b]"),
            sort,
        ),
        function(
            "until n",
            ResultType::List,
            "The integers from 0 towards `n`, without `n`.",
            ("{{ until .spec.replicas }}", "[0 1 2]"),
            until,
        ),
    ]
}

fn concat(a: &Arguments) -> Result<Value, Error> {
    check_values(a.rest(0))?;
    let lists = (0..a.values.len()).map(|at| a.list(at)).collect::<Result<Vec<_>, _>>()?;
    Ok(lists.concat().into())
}

fn without(a: &Arguments) -> Result<Value, Error> {
    let unwanted: HashSet<_> = a.rest(1).collect();
    Ok(a.list(0)?.iter().filter(|item| !unwanted.contains(item)).cloned().collect())
}

fn uniq(a: &Arguments) -> Result<Value, Error> {
    let mut seen = HashSet::new();
    Ok(a.list(0)?.iter().filter(|item| seen.insert(*item)).cloned().collect())
}

fn texts(a: &Arguments) -> Result<Vec<String>, Error> {
    check_values([a.value(0)])?;
    Ok(a.list(0)?.iter().filter(|item| !item.is_null()).map(|item| to_text(item).into_owned()).collect())
}

fn sort(a: &Arguments) -> Result<Value, Error> {
    let mut texts = texts(a)?;
    texts.sort_unstable();
    Ok(texts.into())
}

fn until(a: &Arguments) -> Result<Value, Error> {
    let end = a.integer(0)?;
    check_size(end.unsigned_abs().try_into().unwrap_or(usize::MAX))?;
    let end = i64::try_from(end).map_err(|_| Error::Overflow)?;
    Ok((0..end.abs()).map(|n| n * end.signum()).collect())
}

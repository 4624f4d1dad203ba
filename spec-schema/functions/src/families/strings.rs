//! Functions on text. Lengths count characters, so a cut never splits one.

use std::collections::HashSet;

use orkestra_template::to_text;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::function::function;
use crate::limits::{Bounded, check_size, check_values};
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "toLower s",
            ResultType::Text,
            "`s` in lower case.",
            (r#"{{ toLower "Shop" }}"#, "shop"),
            |a| Ok(a.text(0)?.to_lowercase().into()),
        ),
        function(
            "toUpper s",
            ResultType::Text,
            "`s` in upper case.",
            ("{{ toUpper .metadata.name }}", "SHOP"),
            |a| Ok(a.text(0)?.to_uppercase().into()),
        ),
        function(
            "trimSpace s",
            ResultType::Text,
            "`s` without white space at its ends.",
            (r#"[{{ trimSpace "  a b " }}]"#, "[a b]"),
            |a| Ok(a.text(0)?.trim().into()),
        ),
        function(
            "trim s cutset",
            ResultType::Text,
            "`s` without any of the characters of `cutset` at its ends.",
            (r#"{{ trim "/api/v1/" "/" }}"#, "api/v1"),
            |a| {
                let cutset: HashSet<char> = a.text(1)?.chars().collect();
                Ok(a.text(0)?.trim_matches(|c| cutset.contains(&c)).into())
            },
        ),
        function(
            "trimPrefix s prefix",
            ResultType::Text,
            "`s` without a leading `prefix`.",
            (r#"{{ trimPrefix .spec.version "v" }}"#, "1.4.2"),
            |a| {
                let text = a.text(0)?;
                Ok(text.strip_prefix(&*a.text(1)?).unwrap_or(&text).into())
            },
        ),
        function(
            "trimSuffix s suffix",
            ResultType::Text,
            "`s` without a trailing `suffix`.",
            (r#"{{ trimSuffix "app.yaml" ".yaml" }}"#, "app"),
            |a| {
                let text = a.text(0)?;
                Ok(text.strip_suffix(&*a.text(1)?).unwrap_or(&text).into())
            },
        ),
        function(
            "contains s part",
            ResultType::Boolean,
            "Whether `part` occurs in `s`.",
            (r#"{{ contains .spec.image ":" }}"#, "true"),
            |a| Ok(a.text(0)?.contains(&*a.text(1)?).into()),
        ),
        function(
            "hasPrefix s prefix",
            ResultType::Boolean,
            "Whether `s` starts with `prefix`.",
            (r#"{{ hasPrefix .spec.image "nginx" }}"#, "true"),
            |a| Ok(a.text(0)?.starts_with(&*a.text(1)?).into()),
        ),
        function(
            "hasSuffix s suffix",
            ResultType::Boolean,
            "Whether `s` ends with `suffix`.",
            (r#"{{ hasSuffix .spec.image ":latest" }}"#, "false"),
            |a| Ok(a.text(0)?.ends_with(&*a.text(1)?).into()),
        ),
        function(
            "replace s old new",
            ResultType::Text,
            "`s` with every `old` replaced by `new`.",
            (r#"{{ replace .spec.version "." "-" }}"#, "v1-4-2"),
            |a| joined(a.text(0)?.split(&*a.text(1)?), &a.text(2)?),
        ),
        function(
            "repeat s n",
            ResultType::Text,
            "`s`, `n` times.",
            (r#"{{ repeat "ab" 3 }}"#, "ababab"),
            |a| {
                let (text, times) = (a.text(0)?, a.count(1)?);
                check_size(text.len().saturating_mul(times))?;
                Ok(text.repeat(times).into())
            },
        ),
        function(
            "split s separator",
            ResultType::List,
            "The list of the parts of `s`; empty for `\"\"`. An empty separator splits into characters.",
            (r#"{{ split .spec.image ":" }}"#, "[nginx 1.27]"),
            split,
        ),
        function(
            "join list separator",
            ResultType::Text,
            "The elements as text, with `separator` between them.",
            (r#"{{ join .spec.regions "," }}"#, "eu,us"),
            |a| {
                check_values([a.value(0)])?;
                joined(a.list(0)?.iter().map(to_text), &a.text(1)?)
            },
        ),
        function(
            "concat texts...",
            ResultType::Text,
            "The arguments as one string.",
            (r#"{{ concat .metadata.name "-" .spec.replicas }}"#, "shop-3"),
            |a| {
                let mut out = Bounded::default();
                (0..a.values.len()).try_for_each(|at| out.push(&a.text(at)?))?;
                Ok(out.finish().into())
            },
        ),
        function(
            "truncate s n",
            ResultType::Text,
            "At most `n` characters, ending in `...` if `s` was cut and `n` is over 3.",
            (r#"{{ truncate "connection refused" 10 }}"#, "connect..."),
            truncate,
        ),
        function(
            "truncateName s n",
            ResultType::Text,
            "The first `n` characters.",
            (r#"{{ truncateName "storefront" 5 }}"#, "store"),
            |a| Ok(first(&a.text(0)?, a.count(1)?).into()),
        ),
        function(
            "quote v",
            ResultType::Text,
            "`v` as text in double quotes, escaped for JSON or YAML.",
            ("{{ quote .spec.replicas }}", r#""3""#),
            |a| {
                check_values([a.value(0)])?;
                Ok(Value::from(to_text(a.value(0))).to_string().into())
            },
        ),
        function(
            "indent n s",
            ResultType::Text,
            "`s` with `n` spaces before each line. It can end a pipeline; `indent s n` works too.",
            (r#"[{{ "a" | indent 2 }}]"#, "[  a]"),
            |a| indent(a, ""),
        ),
        function(
            "nindent n s",
            ResultType::Text,
            "A line break, then the result of `indent`.",
            ("regions:{{ toYaml .spec.regions | nindent 2 }}", "regions:\n  - eu\n  - us"),
            |a| indent(a, "\n"),
        ),
        function(
            "camelToKebab s",
            ResultType::Text,
            "The words of a camel-case name, in lower case and joined by dashes.",
            (r#"{{ camelToKebab "myHTTPServer" }}"#, "my-http-server"),
            |a| Ok(kebab(&a.text(0)?).into()),
        ),
        function(
            "slugify s",
            ResultType::Text,
            "The ASCII letters and digits of `s` in lower case, with a dash for each gap.",
            (r#"{{ slugify "My Shop (EU)" }}"#, "my-shop-eu"),
            |a| Ok(slug(&a.text(0)?).into()),
        ),
        function(
            "repoSlug url",
            ResultType::Text,
            "The slug of a repository's name, without `.git`.",
            (r#"{{ repoSlug "git@example.com:acme/Web_Shop.git" }}"#, "web-shop"),
            |a| {
                let url = a.text(0)?;
                let name = url.trim().trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
                Ok(slug(name.strip_suffix(".git").unwrap_or(name)).into())
            },
        ),
        function(
            "domainHost s",
            ResultType::Text,
            "`s` without spaces around it, `http://` or `https://`, and a trailing slash.",
            (r#"{{ domainHost "https://www.example.com/" }}"#, "www.example.com"),
            |a| Ok(host(&a.text(0)?).into()),
        ),
        function(
            "domainBare s",
            ResultType::Text,
            "`domainHost`, without a leading `www.`.",
            (r#"{{ domainBare "https://www.example.com/" }}"#, "example.com"),
            |a| {
                let text = a.text(0)?;
                let host = host(&text);
                Ok(host.strip_prefix("www.").unwrap_or(host).into())
            },
        ),
    ]
}

/// The parts with a separator between them, within the size limit.
pub(super) fn joined(parts: impl Iterator<Item = impl AsRef<str>>, separator: &str) -> Result<Value, Error> {
    let mut out = Bounded::default();
    for (at, part) in parts.enumerate() {
        out.push(if at == 0 { "" } else { separator })?;
        out.push(part.as_ref())?;
    }
    Ok(out.finish().into())
}

fn split(a: &Arguments) -> Result<Value, Error> {
    let (text, separator) = (a.text(0)?, a.text(1)?);
    check_size(text.len())?;
    if text.is_empty() || separator.is_empty() {
        return Ok(text.chars().map(String::from).collect());
    }
    Ok(text.split(&*separator).collect())
}

fn first(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(cut, _)| &text[..cut])
}

fn truncate(a: &Arguments) -> Result<Value, Error> {
    let (text, length) = (a.text(0)?, a.count(1)?);
    let kept = first(&text, length);
    if kept.len() == text.len() || length <= 3 {
        return Ok(kept.into());
    }
    Ok(format!("{}...", first(kept, length - 3)).into())
}

fn indent(a: &Arguments, lead: &str) -> Result<Value, Error> {
    // Helm's order suits a pipeline, and the other is that of most functions; the types tell them apart.
    let text_first = !a.value(0).is_number() && a.value(1).is_number();
    let (width, text) = if text_first { (a.count(1)?, a.text(0)?) } else { (a.count(0)?, a.text(1)?) };
    check_size(width)?;
    let padding = " ".repeat(width);
    let mut out = Bounded::default();
    for (at, line) in text.split('\n').enumerate() {
        [if at == 0 { lead } else { "\n" }, &padding, line]
            .into_iter()
            .try_for_each(|part| out.push(part))?;
    }
    Ok(out.finish().into())
}

fn kebab(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(current) = characters.next() {
        let ends_acronym =
            previous.is_uppercase() && characters.peek().is_some_and(|next| next.is_lowercase());
        if current.is_uppercase() && (previous.is_lowercase() || previous.is_numeric() || ends_acronym) {
            out.push('-');
        }
        out.extend(current.to_lowercase());
        previous = current;
    }
    out
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

fn host(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix("https://")
        .or_else(|| text.strip_prefix("http://"))
        .unwrap_or(text)
        .trim_end_matches('/')
}

//! Functions on regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use orkestra_template::MAX_OUTPUT;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::arguments::{Arguments, quoted};
use crate::function::function;
use crate::limits::{Bounded, check_size};
use crate::{Error, Function, ResultType};

const MAX_PATTERN: usize = 4096;
const MAX_COMPILED: usize = 1 << 20;
const MAX_CACHED: usize = 32;

/// Finding one match can scan all the text, so the matches times the length of the text are bounded.
const MAX_SCANNED: usize = 1 << 30;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "regexMatch s pattern",
            ResultType::Boolean,
            "Whether `pattern` matches somewhere in `s`.",
            (r#"{{ regexMatch .spec.version `^v\d+\.` }}"#, "true"),
            |a| Ok(pattern(a, 1)?.is_match(&a.text(0)?).into()),
        ),
        function(
            "regexFind s pattern",
            ResultType::Text,
            "The first match, or `\"\"`.",
            (r#"{{ regexFind .spec.image "[0-9.]+$" }}"#, "1.27"),
            |a| Ok(pattern(a, 1)?.find(&a.text(0)?).map_or("", |found| found.as_str()).into()),
        ),
        function(
            "regexFindAll s pattern",
            ResultType::List,
            "The list of all matches.",
            (r#"{{ regexFindAll .spec.version "[0-9]+" }}"#, "[1 4 2]"),
            find_all,
        ),
        function(
            "regexReplace s pattern replacement",
            ResultType::Text,
            "`s` with every match replaced. `${1}` and `${name}` stand for groups, `$$` for a dollar sign.",
            (r#"{{ regexReplace .spec.image "^(.+):.*" "${1}:stable" }}"#, "nginx:stable"),
            |a| replace(a, 0, 1),
        ),
    ]
}

/// Compiles an argument. Compiling costs far more than matching, so recent patterns are kept.
fn pattern(a: &Arguments, at: usize) -> Result<Rc<Regex>, Error> {
    thread_local!(static RECENT: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    let source = a.text(at)?;
    if source.len() > MAX_PATTERN {
        return Err(Error::other(format!("the pattern exceeds the limit of {MAX_PATTERN} bytes")));
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some(regex) = recent.get(&*source) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(compile_pattern(&source)?);
        if recent.len() == MAX_CACHED {
            recent.clear();
        }
        recent.insert(source.into_owned(), regex.clone());
        Ok(regex)
    })
}

/// Compiles a pattern as Go reads it.
pub fn compile_pattern(source: &str) -> Result<Regex, Error> {
    let built =
        RegexBuilder::new(&with_ascii_classes(source)).size_limit(MAX_COMPILED).nest_limit(50).build();
    built.map_err(|error| {
        // The lines before the last repeat the pattern, outside quotes.
        let cause = match &error {
            regex::Error::Syntax(text) => {
                text.lines().last().unwrap_or_default().trim_start_matches("error: ")
            }
            _ => "it exceeds the size limit when compiled",
        };
        Error::other(format!("{} is not a usable pattern: {cause}", quoted(source)))
    })
}

/// Makes `\d`, `\w`, `\s` and `\b` ASCII, as they are in Go and in a CRD's `pattern`.
fn with_ascii_classes(source: &str) -> String {
    let mut out = String::with_capacity(source.len());
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            out.push(character);
            continue;
        }
        match characters.next() {
            Some('d') => out.push_str("[[:digit:]]"),
            Some('D') => out.push_str("[[:^digit:]]"),
            Some('w') => out.push_str("[[:word:]]"),
            Some('W') => out.push_str("[[:^word:]]"),
            Some('s') => out.push_str("[[:space:]]"),
            Some('S') => out.push_str("[[:^space:]]"),
            Some('b') => out.push_str(r"(?-u:\b)"),
            other => out.extend(Some('\\').into_iter().chain(other)),
        }
    }
    out
}

fn check_matches(matches: usize, bytes: usize) -> Result<(), Error> {
    if matches.saturating_mul(bytes) > MAX_SCANNED {
        return Err(Error::other("the matches exceed the limit for a text of this length"));
    }
    Ok(())
}

fn find_all(a: &Arguments) -> Result<Value, Error> {
    let (regex, text) = (pattern(a, 1)?, a.text(0)?);
    let matches = regex.find_iter(&text).enumerate();
    matches.map(|(seen, found)| check_matches(seen, text.len()).map(|()| found.as_str())).collect()
}

pub(super) fn replace(a: &Arguments, text_at: usize, pattern_at: usize) -> Result<Value, Error> {
    let (regex, text, replacement) = (pattern(a, pattern_at)?, a.text(text_at)?, a.text(2)?);
    check_size(replacement.len())?;
    let references = replacement.matches('$').count();
    let (mut out, mut expanded, mut done) = (Bounded::default(), String::new(), 0);
    for (seen, groups) in regex.captures_iter(&text).enumerate() {
        let found = groups.get_match();
        check_matches(seen, text.len() + replacement.len())?;
        // A reference expands to at most the whole match. Most expand to much less, hence the factor.
        if references.saturating_mul(found.len()) > 16 * MAX_OUTPUT {
            return Err(Error::TooLarge);
        }
        expanded.clear();
        groups.expand(&replacement, &mut expanded);
        out.push(&text[done..found.start()])?;
        out.push(&expanded)?;
        done = found.end();
    }
    out.push(&text[done..])?;
    Ok(out.finish().into())
}

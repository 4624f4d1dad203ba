//! Functions on regular expressions.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use orkestra_template::MAX_OUTPUT;
use regex_automata::meta::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};
use serde_json::Value;

use crate::arguments::{Arguments, quoted};
use crate::function::function;
use crate::limits::{Bounded, check_size};
use crate::{Error, Function, ResultType};

const MAX_PATTERN: usize = 4096;
const MAX_COMPILED: usize = 1 << 20;
const MAX_CACHED: usize = 32;

/// A compiled pattern, and what it costs.
pub(crate) struct Pattern {
    regex: Regex,
    /// How many characters it stands for, with its repetitions written out. A search may try each at every byte.
    positions: usize,
    steps_to_compile: usize,
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "regexMatch s pattern",
            ResultType::Boolean,
            "Whether `pattern` matches somewhere in `s`.",
            (r#"{{ regexMatch .spec.version `^v\d+\.` }}"#, "true"),
            |a| Ok(pattern(a, 1, 0)?.regex.is_match(&*a.text(0)?).into()),
        ),
        function(
            "regexFind s pattern",
            ResultType::Text,
            "The first match, or `\"\"`.",
            (r#"{{ regexFind .spec.image "[0-9.]+$" }}"#, "1.27"),
            |a| {
                let text = a.text(0)?;
                Ok(pattern(a, 1, 0)?.regex.find(&*text).map_or("", |found| &text[found.range()]).into())
            },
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

/// Compiles the argument `at`, and charges for that and for one search of the argument `text_at`.
fn pattern(a: &Arguments, at: usize, text_at: usize) -> Result<Arc<Pattern>, Error> {
    let (source, mut charged) = (a.text(at)?, a.work.patterns.borrow_mut());
    let pattern = match charged.get(&*source) {
        Some(pattern) => pattern.clone(),
        None => {
            let pattern = cached(&source)?;
            a.charge_afterwards(pattern.steps_to_compile)?;
            charged.entry(source.into_owned()).or_insert(pattern).clone()
        }
    };
    a.charge(search_steps(a.text(text_at)?.len(), pattern.positions))?;
    Ok(pattern)
}

/// The most steps that one search of so many bytes takes.
fn search_steps(bytes: usize, positions: usize) -> usize {
    bytes.saturating_mul(positions) / 256
}

/// What a pattern costs that is compiled elsewhere, in the steps of a template.
#[derive(Debug, Clone, Copy)]
pub struct PatternCost {
    length: usize,
    positions: usize,
}

impl PatternCost {
    /// Estimates it from the pattern's text.
    pub fn of(source: &str) -> Self {
        let positions = regex_syntax::parse(source).map_or(source.len(), |tree| positions(&tree));
        Self { length: source.len(), positions }
    }

    /// Compiling it. That is more than the functions count, because classes such as `\w` cover all of Unicode here.
    pub fn to_compile(self) -> usize {
        (2000 + self.length * 100).saturating_add(self.positions)
    }

    /// One search of so many bytes, at most.
    pub fn to_search(self, bytes: usize) -> usize {
        search_steps(bytes, self.positions)
    }
}

/// Compiling costs far more than matching, so recent patterns are kept from one render to the next.
fn cached(source: &str) -> Result<Arc<Pattern>, Error> {
    static RECENT: Mutex<BTreeMap<String, Arc<Pattern>>> = Mutex::new(BTreeMap::new());
    let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    if source.len() > MAX_PATTERN {
        return Err(Error::other(format!("the pattern exceeds the limit of {MAX_PATTERN} bytes")));
    }
    if let Some(pattern) = recent().get(source) {
        return Ok(pattern.clone());
    }
    let (pattern, mut recent) = (Arc::new(compile(source)?), recent());
    if recent.len() == MAX_CACHED {
        recent.clear();
    }
    recent.insert(source.to_owned(), pattern.clone());
    Ok(pattern)
}

/// Compiles a pattern as Go reads it.
pub fn compile_pattern(source: &str) -> Result<Regex, Error> {
    compile(source).map(|pattern| pattern.regex)
}

fn compile(source: &str) -> Result<Pattern, Error> {
    let unusable = |cause: &str| Error::other(format!("{} is not a usable pattern: {cause}", quoted(source)));
    let tree = ParserBuilder::new().nest_limit(50).build().parse(&with_ascii_classes(source));
    // The lines before the last repeat the pattern, outside quotes.
    let tree = tree.map_err(|error| {
        unusable(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
    })?;
    let regex =
        Regex::builder().configure(Regex::config().nfa_size_limit(Some(MAX_COMPILED))).build_from_hir(&tree);
    let regex = regex.map_err(|_| unusable("it exceeds the size limit when compiled"))?;
    let steps_to_compile = 300 + source.len() * 8 + regex.memory_usage() / 16;
    Ok(Pattern { regex, positions: positions(&tree), steps_to_compile })
}

fn positions(tree: &Hir) -> usize {
    let inner = tree.kind().subs().iter().map(positions).fold(0, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(times) => inner.saturating_mul(times.max.unwrap_or(times.min).max(1) as usize),
        _ => inner.max(1),
    }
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

/// Finding each further match can scan all the text again, though it seldom does.
fn charge_match(a: &Arguments, bytes: usize) -> Result<(), Error> {
    a.charge(bytes / 1024)
}

fn find_all(a: &Arguments) -> Result<Value, Error> {
    let (pattern, text) = (pattern(a, 1, 0)?, a.text(0)?);
    let matches = pattern.regex.find_iter(&*text);
    matches.map(|found| charge_match(a, text.len()).map(|()| &text[found.range()])).collect()
}

pub(super) fn replace(a: &Arguments, text_at: usize, pattern_at: usize) -> Result<Value, Error> {
    let (pattern, text, replacement) = (pattern(a, pattern_at, text_at)?, a.text(text_at)?, a.text(2)?);
    check_size(replacement.len())?;
    let references = replacement.matches('$').count();
    // Each try copies where every group has matched so far.
    a.charge(search_steps(text.len(), pattern.positions).saturating_mul(pattern.regex.captures_len()) / 16)?;
    let (mut out, mut expanded, mut done) = (Bounded::default(), String::new(), 0);
    for groups in pattern.regex.captures_iter(&*text) {
        let Some(found) = groups.get_match() else { continue };
        charge_match(a, 1024 + text.len() + replacement.len() + references * 64)?;
        // A reference expands to at most the whole match. Most expand to much less, hence the factor.
        if references.saturating_mul(found.len()) > 16 * MAX_OUTPUT {
            return Err(Error::TooLarge);
        }
        expanded.clear();
        groups.interpolate_string_into(&text, &replacement, &mut expanded);
        out.push(&text[done..found.start()])?;
        out.push(&expanded)?;
        done = found.end();
    }
    out.push(&text[done..])?;
    Ok(out.finish().into())
}

//! Explains the mistakes that people bring from other languages.

use super::token::{Kind, Token, is_word};
use crate::ast::Builtin;
use crate::error::BareError;
use crate::{Error, ErrorKind, Library};

pub(super) const COMMENT: &str = "write `{{/* text */}}` or `{{- /* text */ -}}`, with no other spaces";
pub(super) const ELEMENT: &str = "take an element with `index`, as in `index .items 0`";

const KEYWORDS: [&str; 10] =
    ["if", "else", "end", "range", "with", "define", "template", "block", "break", "continue"];

/// Longer operators come before their prefixes.
const OPERATORS: [(&str, &str); 9] = [
    ("==", "eq .a .b"),
    ("!=", "ne .a .b"),
    ("<=", "le .a .b"),
    (">=", "ge .a .b"),
    ("&&", "and .a .b"),
    ("||", "or .a .b"),
    ("<", "lt .a .b"),
    (">", "gt .a .b"),
    ("!", "not .a"),
];

/// The error for a character that cannot stand at `at`, which comes after `tokens`.
pub(super) fn unexpected_character(source: &str, at: usize, tokens: &[Token]) -> Error {
    let rest = &source[at..];
    if let Some((operator, call)) = OPERATORS.iter().find(|(operator, _)| rest.starts_with(operator)) {
        return BareError::new(format!("unexpected `{operator}`"))
            .help(format!("templates have no operators: write `{call}`"))
            .at(&(at..at + operator.len()));
    }
    let found = rest.chars().next().unwrap_or_default();
    let span = at..at + found.len_utf8();
    let error = match found {
        '"' => BareError::new("unexpected quote"),
        _ if found.is_whitespace() => BareError::new(format!("unexpected U+{:04X}", u32::from(found)))
            .help("it looks like a space, and is not: type a plain one"),
        _ => BareError::new(format!("unexpected `{found}`")),
    };
    let help = match found {
        '-' | '/' if let Some(help) = awkward_key(source, at, tokens) => help,
        '-' if rest.starts_with("-}}") => "a trim marker needs a space before it: ` -}}`".into(),
        '/' if rest.starts_with("/*") => COMMENT.into(),
        '+' | '-' | '*' | '/' | '%' => {
            "templates have no operators: call a function, as in `add .a 1` or `print .a .b`".into()
        }
        '[' => format!("{ELEMENT}, or a key with `index .labels \"app\"`"),
        '=' => "put spaces around `=`".into(),
        '"' | '\'' | '`' => "put a space before the string".into(),
        '{' => "actions do not nest: use parentheses, as in `{{ len (print .a) }}`".into(),
        '}' => "an action ends with `}}`".into(),
        '\\' => "quotes inside an action need no backslash".into(),
        '?' => "choose with `{{ if .a }}…{{ else }}…{{ end }}`".into(),
        _ => return error.at(&span),
    };
    error.help(help).at(&span)
}

/// Rewrites a chain such as `.labels.app-name`, whose last key goes on at `at`.
fn awkward_key(source: &str, at: usize, tokens: &[Token]) -> Option<String> {
    let (last, earlier) = tokens.split_last()?;
    if last.kind != Kind::Field || last.span.end != at || !source[at + 1..].starts_with(is_word) {
        return None;
    }
    let after = source[at..].trim_start_matches(|c| is_word(c) || matches!(c, '-' | '/'));
    let key = &source[last.span.start + 1..source.len() - after.len()];
    let mut start = last.span.start;
    for token in earlier.iter().rev() {
        if token.span.end != start || !matches!(token.kind, Kind::Field | Kind::Variable) {
            break;
        }
        start = token.span.start;
    }
    let map = if start == last.span.start { "." } else { &source[start..last.span.start] };
    Some(format!(
        "a key with more than letters, digits and `_` needs `index`, as in `index {map} \"{key}\"`; \
         text after a value goes outside the braces"
    ))
}

pub(super) fn unknown_function(name: &str, has_fields: bool, library: &dyn Library) -> BareError {
    if KEYWORDS.contains(&name) {
        return BareError::new(format!("unexpected `{name}`"))
            .help(format!("`{name}` must start its own action"));
    }
    let builtins = Builtin::ALL.iter().map(|builtin| builtin.name());
    let known = library.names().into_iter().chain(builtins).chain(KEYWORDS);
    let meant = match name {
        "elif" | "elsif" | "elseif" => Some("else if"),
        "endif" | "endfor" | "endrange" | "endwith" => Some("end"),
        "for" => Some("range"),
        "null" => Some("nil"),
        _ if has_fields => None,
        _ => closest(name, known),
    };
    BareError::new(format!("unknown function `{name}`")).kind(ErrorKind::UnknownFunction).help(match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("if this is a key of the data, it starts with a dot: `.{name}`"),
    })
}

pub(super) fn closest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let tolerance = (name.len() / 3).max(1);
    known
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

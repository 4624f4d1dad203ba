//! Keys that a block does not have: misspelt, at the wrong level, or not implemented.

use super::shape::{Block, Shape};
use super::{messages, unsupported};
use crate::diagnostic::{excerpt, one_of};
use crate::report::Report;
use crate::{Code, Diagnostic, Node, Text, did_you_mean};

/// How many levels below a block the search for a misplaced key goes.
const SEARCH_DEPTH: usize = 3;

/// A block that encloses the key.
pub(super) struct Ancestor {
    /// What a message calls it. This is empty for the top level.
    pub name: String,
    /// Whether it is an item of a list.
    pub is_item: bool,
    pub block: &'static Block,
}

/// What the checker does with an unknown key, in order to continue.
pub(super) enum Recovery {
    /// It is part of a free-form manifest.
    Keep,
    /// It was reported, and is read as the key that was meant.
    ReadAs(&'static str),
    /// It has no effect, and is dropped.
    Ignore,
    /// It was reported, and is removed.
    Remove,
}

/// Reports a key that `block` does not have. If it is a misspelling, the intended key is added to
/// `written`, so that it is not also reported as missing.
pub(super) fn report(
    key: &Text,
    value: &Node,
    block: &'static Block,
    above: &[Ancestor],
    written: &mut Vec<&'static str>,
    report: &mut Report,
) -> Recovery {
    if let Some(diagnostic) = unsupported::key(&block.name, key) {
        if unsupported::asks_for_nothing(value) {
            return Recovery::Ignore;
        }
        let recovery = if diagnostic.is_error() { Recovery::Remove } else { Recovery::Ignore };
        report.add(diagnostic);
        return recovery;
    }
    if block.name == "Katalog" && key.as_str() == "sources" {
        let error = Diagnostic::new(Code::UnknownKey, key.span, "unknown key `sources` at the top level");
        report.add(error.with_help("it is `imports` now: list a Komposer's Katalogs under `imports.files`"));
        return Recovery::Remove;
    }
    if report.is_full() {
        return Recovery::Remove;
    }
    let similar = did_you_mean(key, block.keys.keys().map(String::as_str));
    let in_metadata = || block.keys.get("metadata")?.block()?.keys.get(key.as_str());
    if block.open && similar.is_none() && in_metadata().is_none() {
        return Recovery::Keep;
    }
    // A typo of one letter is more likely than a wrong level, which is more likely than a larger typo.
    let is_typo = similar.is_some_and(|similar| {
        key.len() > 2 && strsim::osa_distance(&key.to_lowercase(), &similar.to_lowercase()) <= 1
    });
    let same = |block: &'static Block| block.keys.get_key_value(key.as_str()).map(|(key, _)| key.as_str());
    let elsewhere = if is_typo { None } else { find(above, usize::MAX, same) };
    let similar = similar.filter(|_| elsewhere.is_none());
    let is_misplaced = elsewhere.is_some();
    let mut help = match (similar, elsewhere) {
        (Some(similar), _) => format!("did you mean `{similar}`?"),
        (None, Some((_, level))) => format!("`{key}` belongs {level}"),
        (None, None) => {
            match find(above, 0, |block| did_you_mean(key, block.keys.keys().map(String::as_str))) {
                Some((similar, level)) => format!("did you mean `{similar}`? It belongs {level}"),
                None => messages::keys_of(block),
            }
        }
    };
    // The blocks of a shorthand's own fields have no name, unlike those of `when` or `forEach`.
    let entry = above.iter().rev().find(|above| !above.block.name.is_empty());
    if let Some(shorthand) =
        entry.and_then(|entry| entry.block.shorthand()).filter(|_| !is_typo && !is_misplaced)
    {
        let start = if help.ends_with('?') { " Other" } else { "; other" };
        help += &format!("{start} fields of the {} go under `overlay`", shorthand.kind());
    }
    let here = match above.last() {
        Some(Ancestor { name, .. }) if !name.is_empty() => format!("in {name}"),
        _ => "at the top level".to_owned(),
    };
    let message = format!("unknown key `{}` {here}", excerpt(key));
    report.add(Diagnostic::new(Code::UnknownKey, key.span, message).with_help(help));
    match similar.filter(|similar| !written.contains(similar)) {
        Some(similar) => {
            written.push(similar);
            // Includes have been resolved already, so it is too late to read a key as `include`.
            let is_sure = key.len() > 2 && similar != "include" && block.keys[similar].fits(value);
            if is_sure { Recovery::ReadAs(similar) } else { Recovery::Remove }
        }
        None => Recovery::Remove,
    }
}

/// Finds the nearest other block in which `pick` finds a key, at most `levels` levels up. Returns the
/// key, and a description of where that block is.
fn find(
    above: &[Ancestor],
    levels: usize,
    pick: impl Fn(&'static Block) -> Option<&'static str>,
) -> Option<(&'static str, String)> {
    // A key inside a child or a patch belongs to that, so the search does not leave it.
    let is_item = |name: &str| name.starts_with("Child.") || name == "Patch";
    let child = above.iter().rev().position(|above| is_item(&above.block.name));
    let levels = child.map_or(levels, |child| child.min(levels));
    for (levels_up, Ancestor { name, is_item, block: start }) in
        above.iter().rev().enumerate().take_while(|(up, _)| *up <= levels)
    {
        if levels_up > 0
            && let Some(found) = pick(start)
        {
            let level = if name.is_empty() {
                "at the top level".into()
            } else {
                format!("directly {} {name}", if *is_item { "in" } else { "under" })
            };
            return Some((found, format!("further out, {level}")));
        }
        let mut level = vec![(String::new(), *start)];
        for _ in 0..if levels_up == 0 { SEARCH_DEPTH } else { 1 } {
            level = level.iter().flat_map(|(path, block)| blocks_under(path, block)).collect();
            let Some(found) = level.iter().find_map(|(_, block)| pick(block)) else { continue };
            let owners = level.iter().filter(|(_, block)| block.keys.contains_key(found));
            let paths = one_of(owners.map(|(path, _)| path.as_str()));
            let within =
                if levels_up == 0 || name.is_empty() { String::new() } else { format!(" in {name}") };
            return Some((found, format!("under {paths}{within}")));
        }
    }
    None
}

/// The blocks one key below `block`, with their paths. Lists are skipped, because a key cannot simply be
/// moved into one.
fn blocks_under(path: &str, block: &'static Block) -> Vec<(String, &'static Block)> {
    let dot = if path.is_empty() { "" } else { "." };
    let under = |(key, shape): (&String, &'static Shape)| match shape {
        Shape::Map(value) => Some((format!("{path}{dot}{key}.<name>"), value.block()?)),
        _ => Some((format!("{path}{dot}{key}"), shape.block()?)),
    };
    block.keys.iter().filter_map(under).collect()
}

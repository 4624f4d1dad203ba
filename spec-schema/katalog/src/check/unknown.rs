//! Keys that a block does not have: misspelt, at the wrong level, or not implemented.

use super::shape::{Block, Shape};
use super::{Checker, messages, refused};
use crate::diagnostic::excerpt;
use crate::{Code, Diagnostic, Node, Text, did_you_mean};

/// How many levels below a block a stray key is looked for.
const SEARCH_DEPTH: usize = 3;

/// What becomes of such a key.
pub(super) enum Verdict {
    /// It is part of a free-form manifest.
    Keep,
    /// It was reported, and is read as the key that was meant.
    ReadAs(&'static str),
    /// It changes nothing.
    Ignore,
    /// It was reported, and is left out.
    Cut,
}

impl Checker<'_> {
    /// Judges a key. The one that it was meant to be joins `written`, and so is not reported as missing.
    pub(super) fn unknown_key(
        &mut self,
        key: &Text,
        value: &Node,
        block: &'static Block,
        written: &mut Vec<&'static str>,
    ) -> Verdict {
        if let Some(refusal) = refused::key(&block.name, key) {
            if refused::asks_for_nothing(key, value) {
                return Verdict::Ignore;
            }
            let verdict = if refusal.is_error() { Verdict::Cut } else { Verdict::Ignore };
            self.report.add(refusal);
            return verdict;
        }
        if block.name == "Katalog" && key.as_str() == "sources" {
            let error = Diagnostic::new(Code::UnknownKey, key.span, "unknown key `sources` at the top level");
            self.report.add(
                error.with_help("it is `imports` now: list a Komposer's Katalogs under `imports.files`"),
            );
            return Verdict::Cut;
        }
        if self.report.is_full() {
            return Verdict::Cut;
        }
        let similar = did_you_mean(key, block.keys.keys().map(String::as_str));
        let in_metadata = || block.keys.get("metadata")?.block()?.keys.get(key.as_str());
        if block.open && similar.is_none() && in_metadata().is_none() {
            return Verdict::Keep;
        }
        // A slip of one letter is likelier than a wrong level, and a wrong level than a larger slip.
        let is_slip = similar.is_some_and(|similar| {
            key.len() > 2 && strsim::osa_distance(&key.to_lowercase(), &similar.to_lowercase()) <= 1
        });
        let same =
            |block: &'static Block| block.keys.get_key_value(key.as_str()).map(|(key, _)| key.as_str());
        let elsewhere = if is_slip { None } else { self.find(usize::MAX, same) };
        let similar = similar.filter(|_| elsewhere.is_none());
        let help = match (similar, elsewhere) {
            (Some(similar), _) => format!("did you mean `{similar}`?"),
            (None, Some((_, level))) => format!("`{key}` belongs {level}"),
            (None, None) => {
                match self.find(0, |block| did_you_mean(key, block.keys.keys().map(String::as_str))) {
                    Some((similar, level)) => format!("did you mean `{similar}`? It belongs {level}"),
                    None => messages::keys_of(block),
                }
            }
        };
        let here = match self.above.last() {
            Some((name, _)) if !name.is_empty() => format!("in {name}"),
            _ => "at the top level".to_owned(),
        };
        let message = format!("unknown key `{}` {here}", excerpt(key));
        self.report.add(Diagnostic::new(Code::UnknownKey, key.span, message).with_help(help));
        match similar.filter(|similar| !written.contains(similar)) {
            Some(similar) => {
                written.push(similar);
                // An `include` has had its turn by now.
                let is_sure = key.len() > 2 && similar != "include" && block.keys[similar].fits(value);
                if is_sure { Verdict::ReadAs(similar) } else { Verdict::Cut }
            }
            None => Verdict::Cut,
        }
    }

    /// The nearest other block in which `pick` finds a key, at most `reach` levels up, and directions to it.
    fn find(
        &self,
        reach: usize,
        pick: impl Fn(&'static Block) -> Option<&'static str>,
    ) -> Option<(&'static str, String)> {
        // A key in a child is about that child, whatever it would mean further out.
        let child = self.above.iter().rev().position(|(_, block)| block.name.starts_with("Child."));
        let reach = child.map_or(reach, |child| child.min(reach));
        for (levels_up, (name, start)) in
            self.above.iter().rev().enumerate().take_while(|(up, _)| *up <= reach)
        {
            if levels_up > 0
                && let Some(found) = pick(start)
            {
                let level = if name.is_empty() {
                    "at the top level".into()
                } else {
                    format!("directly under {name}")
                };
                return Some((found, format!("further out, {}", level.replace("under this", "in this"))));
            }
            let mut level = vec![(String::new(), *start)];
            for _ in 0..if levels_up == 0 { SEARCH_DEPTH } else { 1 } {
                level = level.iter().flat_map(|(path, block)| blocks_under(path, block)).collect();
                let Some(found) = level.iter().find_map(|(_, block)| pick(block)) else { continue };
                let homes = level.iter().filter(|(_, block)| block.keys.contains_key(found));
                let paths = messages::one_of(homes.map(|(path, _)| path.as_str()));
                let within =
                    if levels_up == 0 || name.is_empty() { String::new() } else { format!(" in {name}") };
                return Some((found, format!("under {paths}{within}")));
            }
        }
        None
    }
}

/// The blocks one key below `block`, with their paths. Lists are left out: a key cannot simply move there.
fn blocks_under(path: &str, block: &'static Block) -> Vec<(String, &'static Block)> {
    let dot = if path.is_empty() { "" } else { "." };
    let under = |(key, shape): (&String, &'static Shape)| match shape {
        Shape::Map(value) => Some((format!("{path}{dot}{key}.<name>"), value.block()?)),
        _ => Some((format!("{path}{dot}{key}"), shape.block()?)),
    };
    block.keys.iter().filter_map(under).collect()
}

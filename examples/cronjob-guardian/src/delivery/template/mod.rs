//! Users' Go templates.

mod data;
mod functions;

use orkestra_template::ast::Node;
use orkestra_template::{Error, Template};

use self::functions::{Helpers, MARK, MARKER};
use super::channels::Unusable;
use super::text::head;
use crate::model::Notice;

const LONGEST_ERROR: usize = 400;

/// A part of a template's result. A channel escapes values, which may come from a Pod's log, and leaves the
/// author's own text as it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Piece<'a> {
    Literal(&'a str),
    Value(&'a str),
}

/// Makes a message of the pieces.
pub type Format = fn(&[Piece<'_>]) -> Result<String, String>;

pub struct Wording {
    field: &'static str,
    /// It prints each value between two [`MARKER`]s.
    template: Template,
}

impl Wording {
    /// An empty template is none.
    pub fn parse(field: &'static str, source: Option<&str>) -> Result<Option<Self>, Unusable> {
        let Some(source) = source.filter(|source| !source.trim().is_empty()) else { return Ok(None) };
        let source = source.replace(MARKER, "");
        let invalid = |error| Unusable::invalid(field, explain(&error, &source));
        let written = Template::parse(&source, &Helpers).map_err(invalid)?;
        data::check_fields(&written).map_err(invalid)?;
        Ok(Some(Self { field, template: Template::parse(&marked(&written), &Helpers).map_err(invalid)? }))
    }

    pub fn render(&self, notice: &Notice, format: Format) -> Result<String, String> {
        let failed = |why: String| format!("{}: {why}", self.field);
        let text = self.template.render(&data::of(notice), &Helpers);
        let text = text.map_err(|error| failed(explain(&error, self.template.source())))?;
        let piece = |(index, text)| if index % 2 == 0 { Piece::Literal(text) } else { Piece::Value(text) };
        let message =
            format(&text.split(MARKER).enumerate().map(piece).collect::<Vec<_>>()).map_err(failed)?;
        if message.trim().is_empty() { Err(failed("its result is empty".into())) } else { Ok(message) }
    }
}

pub fn verbatim(pieces: &[Piece<'_>]) -> Result<String, String> {
    Ok(pieces.iter().map(|(Piece::Literal(text) | Piece::Value(text))| *text).collect())
}

/// The template's message; or the default one, and if there is a template, what kept it from being used.
pub fn or_default(
    own: Option<Result<String, String>>,
    default: impl FnOnce() -> String,
) -> (String, Option<String>) {
    match own {
        Some(Ok(message)) => (message, None),
        Some(Err(why)) => (default(), Some(format!("{why}; the default was sent instead"))),
        None => (default(), None),
    }
}

fn explain(error: &Error, source: &str) -> String {
    let line = source.bytes().take(error.span.start).filter(|byte| *byte == b'\n').count() + 1;
    let help = error.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
    head(&format!("line {line}: {}{help}", error.message), LONGEST_ERROR)
}

/// The source, with all that it prints piped through [`MARK`], as Go's `html/template` adds its escapers.
fn marked(template: &Template) -> String {
    let document = template.document();
    let mut pending: Vec<_> =
        document.definitions.values().chain([&document.main]).flat_map(|tree| &tree.nodes).collect();
    let mut ends = Vec::new();
    while let Some(node) = pending.pop() {
        match node {
            Node::Action(pipeline) if pipeline.variables.is_empty() => ends.push(pipeline.span.end),
            Node::If(choice) | Node::With(choice) => {
                pending.extend(choice.arms.iter().flat_map(|arm| &arm.body).chain(&choice.otherwise));
            }
            Node::Range(each) => pending.extend(each.each.body.iter().chain(&each.otherwise)),
            _ => {}
        }
    }
    ends.sort_unstable();
    let mut source = template.source().to_owned();
    for end in ends.into_iter().rev() {
        source.insert_str(end, &format!(" | {MARK}"));
    }
    source
}

#[cfg(test)]
mod tests;

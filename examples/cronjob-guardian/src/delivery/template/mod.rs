//! The Go templates with which users customize a channel's messages.

mod data;
mod functions;

use orkestra_template::ast::Node;
use orkestra_template::{Error, Template};

use self::functions::{ChannelFunctions, MARK, MARKER};
use super::error::ChannelError;
use crate::model::Notification;
use crate::text::abbreviate;

const MAX_ERROR: usize = 400;

/// A part of a rendered template. A channel escapes values, which may come from a Pod's log, and leaves the
/// author's literal text as it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Piece<'a> {
    Literal(&'a str),
    Value(&'a str),
}

/// Joins the pieces into a message, escaping them as the channel needs.
pub type Format = fn(&[Piece<'_>]) -> Result<String, String>;

pub struct MessageTemplate {
    field: &'static str,
    /// It prints each value between two [`MARKER`]s.
    template: Template,
}

impl MessageTemplate {
    /// Returns `None` for an empty template.
    pub fn parse(field: &'static str, source: Option<&str>) -> Result<Option<Self>, ChannelError> {
        let Some(source) = source.filter(|source| !source.trim().is_empty()) else { return Ok(None) };
        let source = source.replace(MARKER, "");
        let invalid = |error| ChannelError::invalid(field, explain(&error, &source));
        let written = Template::parse(&source, &ChannelFunctions).map_err(invalid)?;
        data::check_fields(&written).map_err(invalid)?;
        Ok(Some(Self {
            field,
            template: Template::parse(&marked(&written), &ChannelFunctions).map_err(invalid)?,
        }))
    }

    pub fn render(&self, notification: &Notification, format: Format) -> Result<String, String> {
        let failed = |why: String| format!("{}: {why}", self.field);
        let text = self.template.render(&data::of(notification), &ChannelFunctions);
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

/// Returns the rendered template, or else the default message. If a template failed, it also returns a warning.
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
    abbreviate(&format!("line {line}: {}{help}", error.message), MAX_ERROR)
}

/// Returns the source with every printing action piped through [`MARK`], the way Go's `html/template` adds its
/// escapers.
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

//! Parses YAML files into nodes that have positions.

mod comments;
mod file;
mod scalar;
mod syntax;
mod tree;
mod unquoted;

use std::path::Path;

pub use comments::{Comment, comments_with};
pub(crate) use file::{bytes, too_large, unreadable};
pub(crate) use scalar::typed;
use serde_json::Value;
pub(crate) use syntax::duplicate_key;
use tree::Repeated;

use crate::limits::Budget;
use crate::report::Report;
use crate::{Code, Diagnostic, Node, Sources, Span};

/// Reads plain manifests or data: YAML or JSON, in any number of documents. Empty documents are left out.
///
/// `wanted_at` is where the file was named, for the error when it cannot be read.
pub fn read_documents(
    path: &Path,
    wanted_at: Option<Span>,
    sources: &mut Sources,
) -> Result<Vec<Node>, Vec<Diagnostic>> {
    with_report(sources, |report| read(path, wanted_at, report))
}

/// As [`read_documents`], for text that is already in memory. `name` stands for it in messages.
pub fn parse_documents(name: &str, text: &str, sources: &mut Sources) -> Result<Vec<Node>, Vec<Diagnostic>> {
    with_report(sources, |report| parse(Path::new(name), text, None, report))
}

/// Parses what a program has printed. A repeated key has its last value, as it has for Helm. The error is only
/// the number of a line, because the text may hold secrets.
pub fn parse_generated(text: &str) -> Result<Vec<Value>, usize> {
    let parsed = tree::build(Span::default().file, text, text, &[], Repeated::Last, &mut Budget::default());
    let line_of = |error: Diagnostic| {
        let before = text.bytes().take(error.span.map_or(0, |span| span.start as usize));
        before.filter(|byte| *byte == b'\n').count() + 1
    };
    Ok(parsed.map_err(line_of)?.documents.iter().map(Node::to_json).collect())
}

fn with_report(
    sources: &mut Sources,
    read: impl FnOnce(&mut Report) -> Option<Vec<Node>>,
) -> Result<Vec<Node>, Vec<Diagnostic>> {
    let mut report = Report::new(std::mem::take(sources));
    let documents = read(&mut report);
    let diagnostics;
    (*sources, diagnostics) = report.finish();
    documents.filter(|_| diagnostics.is_empty()).ok_or(diagnostics)
}

/// The documents of a file, or `None` once the reason has been reported.
pub(crate) fn read(path: &Path, wanted_at: Option<Span>, report: &mut Report) -> Option<Vec<Node>> {
    let text = file::read(path, wanted_at, &mut report.sources).map_err(|error| report.add(error)).ok()?;
    parse(path, &text, wanted_at, report)
}

/// The documents in `text`. A mistake whose intent is clear is reported, and then read as it was intended.
pub(crate) fn parse(
    path: &Path,
    text: &str,
    wanted_at: Option<Span>,
    report: &mut Report,
) -> Option<Vec<Node>> {
    if !report.budget.read(text.len()) {
        report.sources.add(path, "");
        report.add(file::too_large(path, wanted_at));
        return None;
    }
    let text = text.trim_start_matches('\u{feff}');
    let file = report.sources.add(path, text);
    let budget = report.budget;
    let mut parsed = tree::build(file, text, text, &[], Repeated::First, &mut report.budget);
    if parsed.as_ref().is_err_and(|error| error.code != Code::Limit) {
        let templates = unquoted::find(text);
        if !templates.is_empty() {
            templates.iter().for_each(|range| report.add(unquoted::diagnostic(file, text, range.clone())));
            report.budget = budget;
            let masked = unquoted::mask(text, &templates);
            parsed = tree::build(file, text, &masked, &templates, Repeated::First, &mut report.budget);
        }
    }
    let parsed = parsed.map_err(|error| report.add(error)).ok()?;
    for (first, second) in parsed.duplicates {
        report.add_with(|sources| syntax::duplicate_key(first, &second, sources));
    }
    Some(parsed.documents)
}

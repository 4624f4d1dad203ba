//! Finds templates that need quotes, in a file that did not parse.
//!
//! YAML reads `{{` as the start of two maps. If every template action is replaced by letters, the file parses
//! as its author intended, which shows where each value begins and ends.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, ScalarStyle, StructureStyle};

use super::tree::{bytes, parser};
use crate::{Code, Diagnostic, FileId, Span};

/// The unquoted values whose templates YAML misreads, in file order.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let masked = mask(text, &actions(text));
    let mut in_flow = Vec::new();
    let mut found = Vec::new();
    for (event, location) in parser(&masked).map_while(Result::ok) {
        match event {
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                in_flow.push(style == StructureStyle::Flow);
            }
            Event::SequenceEnd | Event::MappingEnd => {
                in_flow.pop();
            }
            Event::Scalar(_, ScalarStyle::Plain, ..) => {
                let written = text.get(bytes(&location)).unwrap_or_default();
                let misread =
                    written.starts_with("{{") || written.contains(": ") || in_flow.last() == Some(&true);
                if misread && written.contains("{{") && !spans_keys(text, bytes(&location)) {
                    found.push(bytes(&location));
                }
            }
            _ => {}
        }
    }
    found
}

/// Whether a template has a line to itself and opens or closes a block, as in a Helm chart. Quotes cannot help.
fn spans_keys(text: &str, value: Range<usize>) -> bool {
    let before = text[..value.start].trim_end_matches(' ');
    let action = text[value].strip_prefix("{{").unwrap_or_default().trim_start_matches(['-', ' ']);
    (before.is_empty() || before.ends_with('\n'))
        && ["if ", "else", "end", "range ", "with "].iter().any(|word| action.starts_with(word))
}

/// Each `{{ … }}` that fits on one line.
fn actions(text: &str) -> Vec<Range<usize>> {
    let mut actions = Vec::new();
    let mut line_start = 0;
    for line in text.split_inclusive('\n') {
        let mut from = 0;
        while let Some(open) = line[from..].find("{{").map(|at| from + at)
            && let Some(close) = line[open..].find("}}")
        {
            from = open + close + 2;
            actions.push(line_start + open..line_start + from);
        }
        line_start += line.len();
    }
    actions
}

/// `text` with letters in location of `ranges`, so that every position stays the same.
pub(super) fn mask(text: &str, ranges: &[Range<usize>]) -> String {
    let mut masked = String::with_capacity(text.len());
    for range in ranges {
        masked.push_str(text.get(masked.len()..range.start).unwrap_or_default());
        masked.extend(std::iter::repeat_n('x', range.len()));
    }
    masked.push_str(text.get(masked.len()..).unwrap_or_default());
    masked
}

pub(super) fn diagnostic(file: FileId, text: &str, range: Range<usize>) -> Diagnostic {
    let written = text.get(range.clone()).unwrap_or_default();
    let help = if written.len() > 120 || written.contains('\n') {
        "put the whole value in quotes".to_owned()
    } else if written.contains(['"', '\\']) {
        format!("write '{}'", written.replace('\'', "''"))
    } else {
        format!("write \"{written}\"")
    };
    let span = Span::new(file, range.start, range.end);
    Diagnostic::new(Code::UnquotedTemplate, span, "this template needs quotes, or YAML reads it as a map")
        .with_help(help)
}

//! Finds the comments of a file, and the lines that each is about.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, ScalarStyle};

use super::tree::{bytes, parser};
use crate::{FileId, Span};

/// A YAML comment.
#[derive(Debug, Clone, Copy)]
pub struct Comment<'a> {
    /// From its `#` to the end of the line.
    pub text: &'a str,
    /// Where that is.
    pub span: Span,
    /// Its line; or, if it stands alone, the next with more than a comment. A string that starts there is
    /// included to its end.
    pub subject: Span,
}

/// The comments that hold `mark`; none if the file is not YAML.
pub(crate) fn containing<'a>(file: FileId, text: &'a str, mark: &str) -> Vec<Comment<'a>> {
    let Some(scalars) = text.contains(mark).then(|| scalars(text)).flatten() else { return Vec::new() };
    let in_scalar = |at: usize| {
        scalars
            .get(scalars.partition_point(|(_, range)| range.end <= at))
            .is_some_and(|(_, range)| range.start <= at)
    };
    let (mut comments, mut waiting, mut start) = (Vec::new(), Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        let opens = |at: &usize| (*at == 0 || line[..*at].ends_with([' ', '\t'])) && !in_scalar(start + at);
        let (content, comment) =
            line.split_at(line.match_indices('#').map(|(at, _)| at).find(opens).unwrap_or(line.len()));
        if comment.contains(mark) {
            let (at, text) = (start + content.len(), comment.trim_end());
            let span = Span::new(file, at, at + text.len());
            waiting.push(Comment { text, span, subject: span });
        }
        if !content.trim().is_empty() && !waiting.is_empty() {
            let last = scalars[..scalars.partition_point(|(opening, _)| *opening < end)].last();
            let subject = Span::new(file, start, last.map_or(end, |(_, range)| range.end.max(end)));
            comments.extend(waiting.drain(..).map(|comment| Comment { subject, ..comment }));
        }
        start = end;
    }
    comments.extend(waiting);
    comments
}

/// Where each scalar opens, which for a block is on the line of its `|` or `>`, and where its text is.
fn scalars(text: &str) -> Option<Vec<(usize, Range<usize>)>> {
    let mut scalars = Vec::new();
    for event in parser(text) {
        let (Event::Scalar(value, style, ..), place) = event.ok()? else { continue };
        let range = bytes(&place);
        let range = range.start..range.start + text.get(range)?.trim_end().len();
        let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
        if !value.is_empty() && !range.is_empty() {
            let opening =
                if is_block { text[..range.start].trim_end().len().saturating_sub(1) } else { range.start };
            scalars.push((opening, range));
        }
    }
    Some(scalars)
}

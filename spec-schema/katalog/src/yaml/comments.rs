//! Finds the comments of a file, and the lines that each applies to.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, ScalarStyle};

use super::tree::{bytes, parser};
use crate::{FileId, Sources, Span};

/// A YAML comment.
#[derive(Debug, Clone, Copy)]
pub struct Comment<'a> {
    /// From its `#` to the end of the line.
    pub text: &'a str,
    /// Where that is.
    pub span: Span,
    /// The line that the comment ends or, for a comment on a line of its own, the next line of YAML. If a
    /// multi-line string starts on that line, this includes the whole string.
    pub applies_to: Span,
}

/// The comments that contain `mark`, in every file that was read.
pub fn comments_with<'a>(sources: &'a Sources, mark: &str) -> Vec<Comment<'a>> {
    sources.files().flat_map(|file| containing(file, sources.text(file), mark)).collect()
}

/// The comments of one file that contain `mark`. A file that is not valid YAML has none.
fn containing<'a>(file: FileId, text: &'a str, mark: &str) -> Vec<Comment<'a>> {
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
            waiting.push(Comment { text, span, applies_to: span });
        }
        if !content.trim().is_empty() && !waiting.is_empty() {
            let last = scalars[..scalars.partition_point(|(opening, _)| *opening < end)].last();
            let applies_to = Span::new(file, start, last.map_or(end, |(_, range)| range.end.max(end)));
            comments.extend(waiting.drain(..).map(|comment| Comment { applies_to, ..comment }));
        }
        start = end;
    }
    comments.extend(waiting);
    comments
}

/// For each scalar, the offset at which it opens and the range of its text. A block scalar opens at its `|`
/// or `>`.
fn scalars(text: &str) -> Option<Vec<(usize, Range<usize>)>> {
    let mut scalars = Vec::new();
    for event in parser(text) {
        let (Event::Scalar(value, style, ..), location) = event.ok()? else { continue };
        let range = bytes(&location);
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

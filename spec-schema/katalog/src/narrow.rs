//! Finds a part of a scalar's text in the scalar as it was written.
//!
//! YAML changes only white space and escapes, so the other characters pair up one to one.

use std::ops::Range;

/// The range of `written` that corresponds to `range` of `decoded`.
pub(crate) fn narrow(written: &str, decoded: &str, range: Range<usize>) -> Option<Range<usize>> {
    let visible = |text: &str| text.chars().filter(|c| !c.is_whitespace()).count();
    let before = visible(decoded.get(..range.start)?);
    let inside = visible(decoded.get(range)?);
    // The first line of a block scalar may itself start with a quote.
    let quote = written.chars().next().filter(|c| matches!(c, '"' | '\''));
    let ranges = [quote, None]
        .into_iter()
        .map(|quote| visible_ranges(written, quote))
        .find(|ranges| ranges.len() == visible(decoded))?;
    let start = ranges.get(before).or(ranges.last())?;
    Some(start.start..ranges.get(before + inside.saturating_sub(1)).unwrap_or(start).end)
}

/// Where each character that is not white space was written.
fn visible_ranges(written: &str, quote: Option<char>) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut at = usize::from(quote.is_some());
    while let Some(first) = written.get(at..).and_then(|rest| rest.chars().next()) {
        let rest = &written[at..];
        let (length, is_space) = match (quote, first) {
            (Some('\''), '\'') if rest.starts_with("''") => (2, false),
            (Some('"'), '\\') => escape(rest),
            _ if quote == Some(first) => break,
            _ => (first.len_utf8(), first.is_whitespace()),
        };
        if !is_space {
            ranges.push(at..at + length);
        }
        at += length;
    }
    ranges
}

/// The length of the escape that `rest` starts with, and whether it stands for white space.
fn escape(rest: &str) -> (usize, bool) {
    let letter = rest[1..].chars().next().unwrap_or(' ');
    let digits = match letter {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return (1 + letter.len_utf8(), letter.is_whitespace() || "tnvfrN_LP".contains(letter)),
    };
    let code = rest.get(2..2 + digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    (2 + digits, code.and_then(char::from_u32).is_some_and(char::is_whitespace))
}

//! Explains the parser's errors without YAML's jargon.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use crate::diagnostic::excerpt;
use crate::limits::too_deep;
use crate::{Code, Diagnostic, FileId, Sources, Span, Text};

pub(super) fn explain(error: &ScanError, file: FileId, text: &str) -> Diagnostic {
    let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let span = Span::new(file, at, at + 1);
    let (line_start, line) = line_at(text, at);
    let indent = &line[..line.len() - line.trim_start().len()];
    if let Some(tab) = indent.find('\t') {
        let span = Span::new(file, line_start + tab, line_start + tab + 1);
        return Diagnostic::new(Code::TabIndent, span, "this line is indented with a tab")
            .with_help("indent with spaces; YAML does not allow tabs");
    }
    let above = text[..line_start].lines().next_back().unwrap_or_default();
    let help = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(span),
        _ if [line, above].iter().any(|line| line.contains('\u{a0}')) => {
            "this line or the one above has a no-break space (U+00A0), as pasted text often does: retype its spaces"
        }
        _ if line.trim_start().starts_with("{{") => {
            return stray_template(Span::new(file, line_start + indent.len(), line_start + line.len()));
        }
        ErrorKind::InvalidTrailingDoubleQuotedScalar => {
            "a `\"` inside double quotes ends the text: write `\\\"`, or put single quotes around the value"
        }
        ErrorKind::InvalidTrailingSingleQuotedScalar => {
            "a `'` inside single quotes ends the text: write `''`, or put double quotes around the value"
        }
        ErrorKind::UnknownQuotedScalarEscape => {
            "inside double quotes a `\\` starts an escape: write `\\\\`, or use single quotes"
        }
        ErrorKind::UnclosedQuotedScalar | ErrorKind::InvalidQuotedScalarIndent => {
            "close the quote that is open on this line or above it"
        }
        ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::MismatchedFlowCollectionEnd { .. }
        | ErrorKind::ExpectedFlowMappingSeparator
        | ErrorKind::ExpectedFlowSequenceSeparator => {
            "close each `[` and `{`, and put commas between their items"
        }
        ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
            "`*name` needs an `&name` above it; to mean the text itself, put it in quotes"
        }
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "line this key up with its neighbours, or quote the value if it holds `: `"
        }
        ErrorKind::SimpleKeyExpected => "a key needs `:` and a space after it",
        ErrorKind::UnexpectedCharacter { .. } if line.contains('\0') => {
            "this file is binary, or UTF-16 without a byte order mark: save it as UTF-8"
        }
        ErrorKind::UnexpectedCharacter { .. } => "put the value in quotes, or remove the character",
        _ => "check the indentation and the quotes on this line and the one above",
    };
    Diagnostic::new(Code::Syntax, span, format!("this is not valid YAML: {}", error.info())).with_help(help)
}

/// The start and the text of the line that contains the byte `at`.
fn line_at(text: &str, at: usize) -> (usize, &str) {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    (start, text[start..].lines().next().unwrap_or_default())
}

pub(super) fn key_is_not_text(key: Span, text: &str) -> Diagnostic {
    let (_, line) = line_at(text, text.floor_char_boundary(key.start as usize));
    if line.contains("{{") {
        return stray_template(key);
    }
    Diagnostic::new(Code::Syntax, key, "a key must be text, not a list or a map")
        .with_help("put the key in quotes")
}

fn stray_template(span: Span) -> Diagnostic {
    Diagnostic::new(Code::UnquotedTemplate, span, "a template must be inside one quoted value")
        .with_help("quote the whole value; to leave children out or repeat them, use `when` or `forEach`")
}

pub(super) fn unknown_tag(tag: &str, span: Span) -> Diagnostic {
    Diagnostic::new(
        Code::Syntax,
        span,
        format!("`{}` is read as a YAML tag, and means nothing here", excerpt(tag)),
    )
    .with_help("put a value that starts with `!` in quotes")
}

pub(crate) fn duplicate_key(first: Span, second: &Text, sources: &Sources) -> Diagnostic {
    Diagnostic::new(Code::DuplicateKey, second.span, format!("`{}` is written twice", excerpt(second)))
        .with_help(format!("the first is at {}; remove one, or join the two", sources.location(first)))
}

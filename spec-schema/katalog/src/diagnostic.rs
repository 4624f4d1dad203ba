//! Findings, and helpers for writing their messages.

use crate::{Code, Severity, Span};

/// One finding: what is wrong, where, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// Whether it stops the Katalog from running.
    pub severity: Severity,
    /// The kind of finding.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// Its position, if it has one.
    pub span: Option<Span>,
    /// The fix.
    pub help: Option<String>,
}

impl Diagnostic {
    /// A finding with the default severity of its code. `span` is a [`Span`] or an `Option` of one.
    pub fn new(code: Code, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        let span = span.into().filter(|span| *span != Span::default());
        Self { severity: code.severities()[0], code, message: message.into(), span, help: None }
    }

    /// A warning, with a code that may also be used for errors.
    pub fn warning(code: Code, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        debug_assert!(code.can_warn(), "`{code}` is declared as an error only");
        Self { severity: Severity::Warning, ..Self::new(code, span, message) }
    }

    /// Adds the fix.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Whether this stops the Katalog from running.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_WORD: usize = 256;
    if word.len() > LONGEST_WORD {
        return None;
    }
    let word = plain(word);
    let distance = |candidate: &str| {
        let candidate = plain(candidate);
        let allowed = (word.len().max(candidate.len()) / 3).clamp(1, 3);
        if word.len().abs_diff(candidate.len()) <= allowed {
            let edits = strsim::osa_distance(&word, &candidate);
            if edits <= allowed && edits < word.len() {
                return Some(edits);
            }
        }
        // Two forms of one word, such as `failed` and `failure`.
        let stem = word.bytes().zip(candidate.bytes()).take_while(|(a, b)| a == b).count();
        (stem >= 4
            && word.len().min(candidate.len()) - stem <= 2
            && word.len().abs_diff(candidate.len()) <= 3)
            .then_some(4)
    };
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}

/// A word without its case and separators, so that `api_version` matches `apiVersion`.
fn plain(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

/// Shortens a user's text to one line that can be quoted in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut shown: String =
        text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(LONGEST).is_some() {
        shown.push('…');
    }
    shown
}

/// Lists words for a message, as in "`a`, `b` or `c`".
pub(crate) fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}

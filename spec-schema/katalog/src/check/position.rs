//! Where a value is in its document, in the terms that a message uses.

use crate::diagnostic::excerpt;
use crate::{Span, Text};

/// The key that a value is under.
#[derive(Clone, Copy)]
pub(super) struct Position<'a> {
    /// The nearest key above the value. It is empty for the document itself.
    pub key: &'a str,
    pub key_span: Span,
    /// Whether the value is an item of that key's list.
    pub is_item: bool,
    /// Whether the value may be a template.
    pub templates: bool,
}

impl Position<'_> {
    pub fn under<'a>(&self, key: &'a Text) -> Position<'a> {
        Position { key, key_span: key.span, is_item: false, templates: self.templates }
    }

    /// What a message calls the value.
    pub fn name(&self) -> String {
        match (self.key, self.is_item) {
            ("", _) => "the top level".to_owned(),
            (key, true) => format!("this item of `{}`", excerpt(key)),
            (key, false) => format!("`{}`", excerpt(key)),
        }
    }
}

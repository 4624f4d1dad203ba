//! The parser's state, and its cursor over the tokens.

use std::collections::BTreeMap;

use super::token::{Kind, Token};
use crate::ast::{Span, Tree};
use crate::error::BareError;
use crate::limits::{MAX_NESTING, too_deep};
use crate::{Call, Error, Library};

pub(super) struct Parser<'a> {
    pub source: &'a str,
    pub library: &'a dyn Library,
    pub tokens: Vec<Token>,
    pub at: usize,
    pub depth: usize,
    pub frame: Frame<'a>,
    pub definitions: BTreeMap<String, Tree>,
    pub calls: Vec<Call>,
}

/// What is visible in the [`Tree`] being parsed.
pub(super) struct Frame<'a> {
    /// Names and their slots, innermost last.
    pub variables: Vec<(&'a str, usize)>,
    pub slots: usize,
    pub loops: usize,
}

impl Frame<'_> {
    pub fn new() -> Self {
        Self { variables: vec![("$", 0)], slots: 1, loops: 0 }
    }
}

impl<'a> Parser<'a> {
    pub fn text(&self, span: &Span) -> &'a str {
        &self.source[span.clone()]
    }

    pub fn ahead(&self, count: usize) -> &Token {
        &self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> &Token {
        self.ahead(0)
    }

    pub fn next(&mut self) -> Span {
        let span = self.peek().span.clone();
        self.at += 1;
        span
    }

    pub fn word(&self) -> Option<&'a str> {
        (self.peek().kind == Kind::Word).then(|| self.text(&self.peek().span))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word() == Some(word);
        self.at += usize::from(found);
        found
    }

    pub fn unexpected(&self, help: &str) -> Error {
        let span = &self.peek().span;
        BareError::new(format!("unexpected `{}`", self.text(span))).help(help).at(span)
    }

    pub fn close(&mut self) -> Result<(), Error> {
        match self.peek().kind {
            Kind::Close => self.at += 1,
            Kind::RightParen => return Err(self.unexpected("no `(` is open here")),
            _ => return Err(self.unexpected("expected `}}`")),
        }
        Ok(())
    }

    pub fn descend(&mut self, span: &Span) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(too_deep("the template").at(span)) } else { Ok(()) }
    }
}

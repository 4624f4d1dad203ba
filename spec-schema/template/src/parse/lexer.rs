//! Splits a source into tokens, applying trim markers and dropping comments.

use super::hints;
use super::token::{Kind, Token, is_word};
use crate::Error;
use crate::ast::Span;
use crate::error::BareError;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// The last token is always [`Kind::End`].
pub(super) fn tokenize(source: &str) -> Result<Vec<Token>, Error> {
    let mut lexer = Lexer { source, at: 0, tokens: Vec::new() };
    while let Some(length) = lexer.rest().find("{{") {
        let open = lexer.at + length;
        let trims = source[open + 2..].strip_prefix('-').is_some_and(|rest| rest.starts_with(SPACE));
        let text = &source[lexer.at..open];
        lexer.text(if trims { text.trim_end_matches(SPACE) } else { text });
        lexer.at = open + if trims { 4 } else { 2 };
        if lexer.rest().starts_with("/*") {
            lexer.comment(open)?;
        } else {
            lexer.action(open)?;
        }
    }
    lexer.text(lexer.rest());
    lexer.push(Kind::End, 0);
    Ok(lexer.tokens)
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    tokens: Vec<Token>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn push(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token { kind, span: self.at..self.at + length });
        self.at += length;
    }

    fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.push(Kind::Text, text.len());
        }
    }

    /// Moves past a closing delimiter and what it trims, and returns the span of its braces.
    fn close(&mut self) -> Option<Span> {
        let rest = self.rest();
        let trimming = rest.strip_prefix(SPACE).and_then(|rest| rest.strip_prefix("-}}"));
        let after = trimming.or_else(|| rest.strip_prefix("}}"))?;
        let end = self.source.len() - after.len();
        self.at = self.source.len() - trimming.map_or(after, |after| after.trim_start_matches(SPACE)).len();
        Some(end - 2..end)
    }

    fn comment(&mut self, open: usize) -> Result<(), Error> {
        let Some(length) = self.rest()[2..].find("*/") else {
            return Err(BareError::new("unclosed comment")
                .help("end it with `*/}}`")
                .at(&(open..self.at + 2)));
        };
        self.at += length + 4;
        self.close().map(drop).ok_or_else(|| {
            BareError::new("a comment must fill its action").help(hints::COMMENT).at(&(open..self.at))
        })
    }

    fn action(&mut self, open: usize) -> Result<(), Error> {
        self.tokens.push(Token { kind: Kind::Open, span: open..open + 2 });
        loop {
            if let Some(span) = self.close() {
                self.tokens.push(Token { kind: Kind::Close, span });
                return Ok(());
            }
            match self.rest().chars().next() {
                None => return Err(BareError::new("unclosed action").help("add `}}`").at(&(open..self.at))),
                Some(c) if SPACE.contains(&c) => self.at += 1,
                Some(c) => self.token(c)?,
            }
        }
    }

    fn token(&mut self, first: char) -> Result<(), Error> {
        let after = &self.rest()[first.len_utf8()..];
        let digit_follows = after.starts_with(|c: char| c.is_ascii_digit());
        match first {
            '(' => self.push(Kind::LeftParen, 1),
            ')' => self.push(Kind::RightParen, 1),
            ',' => self.push(Kind::Comma, 1),
            '|' if !after.starts_with('|') => self.push(Kind::Pipe, 1),
            '=' if !after.starts_with('=') => self.push(Kind::Assign, 1),
            ':' if after.starts_with('=') => self.push(Kind::Declare, 2),
            '"' | '\'' | '`' => return self.quoted(first),
            '0'..='9' => self.number(),
            '.' if digit_follows => self.number(),
            '+' | '-' if digit_follows || after.starts_with('.') => self.number(),
            '.' if after.starts_with(is_word) => return self.word(Kind::Field, 1),
            '.' => return self.word(Kind::Dot, 1),
            '$' => return self.word(Kind::Variable, 1),
            _ if is_word(first) => return self.word(Kind::Word, 0),
            _ => return Err(hints::unexpected_character(self.source, self.at, &self.tokens)),
        }
        Ok(())
    }

    fn word(&mut self, kind: Kind, sigil: usize) -> Result<(), Error> {
        let after = self.rest()[sigil..].trim_start_matches(is_word);
        self.push(kind, self.rest().len() - after.len());
        let ends = after.is_empty()
            || after.starts_with(SPACE)
            || after.starts_with(['.', ',', '|', ':', '(', ')'])
            || after.starts_with("}}");
        if ends { Ok(()) } else { Err(hints::unexpected_character(self.source, self.at, &self.tokens)) }
    }

    /// Takes whatever could belong to a number; the parser decides whether it is one.
    fn number(&mut self) {
        let mut previous = ' ';
        let after = self.rest()[1..].trim_start_matches(|c: char| {
            let signs_exponent = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E' | 'p' | 'P');
            previous = c;
            is_word(c) || c == '.' || signs_exponent
        });
        self.push(Kind::Number, self.rest().len() - after.len());
    }

    fn quoted(&mut self, quote: char) -> Result<(), Error> {
        let mut escaped = false;
        let mut end = self.source.len();
        for (offset, c) in self.rest().char_indices().skip(1) {
            if c == quote && !escaped {
                self.push(Kind::Quoted, offset + 1);
                return Ok(());
            }
            if c == '\n' && quote != '`' {
                end = self.at + offset;
                break;
            }
            escaped = c == '\\' && !escaped && quote != '`';
        }
        Err(BareError::new("unclosed string").help("add the closing quote").at(&(self.at..end)))
    }
}

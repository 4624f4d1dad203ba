//! Builds the syntax tree: bodies and control structures here, pipelines in [`expression`].

mod expression;
mod hints;
mod lexer;
mod literal;
mod parser;
mod token;

use std::collections::BTreeMap;
use std::mem;

use serde_json::Value;

use self::parser::{Frame, Parser};
use self::token::{Kind, Token};
use crate::ast::{Arm, Choice, Document, Invocation, Loop, Node, Span, Tree};
use crate::error::BareError;
use crate::{Error, Library};

/// `variables` are declared from the start, in the slots that follow that of `$`.
pub(crate) fn parse(source: &str, library: &dyn Library, variables: &[String]) -> Result<Document, Error> {
    let mut frame = Frame::new();
    frame.variables.extend(variables.iter().map(String::as_str).zip(1..));
    frame.slots += variables.len();
    let mut parser = Parser {
        source,
        library,
        tokens: lexer::tokenize(source)?,
        at: 0,
        depth: 0,
        frame,
        definitions: BTreeMap::new(),
        calls: Vec::new(),
    };
    let nodes = parser.nodes()?;
    if parser.peek().kind != Kind::End {
        let keyword = parser.peek();
        return Err(BareError::new(format!("unexpected `{}`", parser.text(&keyword.span)))
            .help("no `if`, `with` or `range` is open here")
            .at(&keyword.span));
    }
    parser.calls.sort_by_key(|call| call.span.start);
    let main = Tree { nodes, slots: parser.frame.slots };
    Ok(Document { source: source.to_owned(), main, definitions: parser.definitions, calls: parser.calls })
}

impl Parser<'_> {
    /// Parses up to the end of the source, or up to the keyword of an `else` or `end`.
    fn nodes(&mut self) -> Result<Vec<Node>, Error> {
        let mut nodes = Vec::new();
        loop {
            match self.peek().kind {
                Kind::End => return Ok(nodes),
                Kind::Text => nodes.push(Node::Text(self.next())),
                _ => {
                    self.at += 1;
                    match self.word() {
                        Some("else" | "end") => return Ok(nodes),
                        Some("define") => self.define()?,
                        _ => nodes.push(self.action()?),
                    }
                }
            }
        }
    }

    fn action(&mut self) -> Result<Node, Error> {
        match self.word() {
            Some("if") => self.choice().map(Node::If),
            Some("with") => self.choice().map(Node::With),
            Some("range") => self.range().map(Node::Range),
            Some("template" | "block") => self.invocation().map(Node::Invoke),
            Some("break") => self.jump().map(Node::Break),
            Some("continue") => self.jump().map(Node::Continue),
            _ => {
                let pipeline = self.pipeline(1)?;
                self.close().map(|()| Node::Action(pipeline))
            }
        }
    }

    /// A body, whose variables end with it.
    fn body(&mut self, keyword: &Span) -> Result<Vec<Node>, Error> {
        self.close()?;
        self.descend(keyword)?;
        let visible = self.frame.variables.len();
        let nodes = self.nodes()?;
        self.frame.variables.truncate(visible);
        self.depth -= 1;
        Ok(nodes)
    }

    fn end(&mut self, keyword: &Span) -> Result<(), Error> {
        if self.eat_word("end") {
            self.close()
        } else if self.peek().kind == Kind::End {
            Err(BareError::new(format!("unclosed `{}`", self.text(keyword)))
                .help("add `{{ end }}`")
                .at(keyword))
        } else {
            Err(self.unexpected("expected `{{ end }}`"))
        }
    }

    /// An `else if` chain is kept flat, so that its length does not count as nesting.
    fn choice(&mut self) -> Result<Choice, Error> {
        let keyword = self.next();
        let visible = self.frame.variables.len();
        let mut choice = Choice { arms: Vec::new(), otherwise: Vec::new() };
        loop {
            let pipeline = self.pipeline(1)?;
            choice.arms.push(Arm { pipeline, body: self.body(&keyword)? });
            if !self.eat_word("else") {
                break;
            }
            if !self.eat_word(self.text(&keyword)) {
                choice.otherwise = self.body(&keyword)?;
                break;
            }
        }
        self.frame.variables.truncate(visible);
        self.end(&keyword).map(|()| choice)
    }

    fn range(&mut self) -> Result<Loop, Error> {
        let keyword = self.next();
        let visible = self.frame.variables.len();
        let pipeline = self.pipeline(2)?;
        self.frame.loops += 1;
        let body = self.body(&keyword)?;
        self.frame.loops -= 1;
        let otherwise = if self.eat_word("else") { self.body(&keyword)? } else { Vec::new() };
        self.frame.variables.truncate(visible);
        self.end(&keyword).map(|()| Loop { each: Arm { pipeline, body }, otherwise })
    }

    fn jump(&mut self) -> Result<Span, Error> {
        let keyword = self.next();
        if self.frame.loops == 0 {
            return Err(BareError::new(format!("`{}` outside a `range`", self.text(&keyword))).at(&keyword));
        }
        self.close().map(|()| keyword)
    }

    fn invocation(&mut self) -> Result<Invocation, Error> {
        let keyword = self.next();
        let is_block = self.text(&keyword) == "block";
        let (name, span) = self.name()?;
        let has_argument = is_block || self.peek().kind != Kind::Close;
        let argument = if has_argument { Some(self.pipeline(1)?) } else { None };
        if is_block {
            self.definition(&keyword, &name, &span)?;
        } else {
            self.close()?;
        }
        Ok(Invocation { name, argument, span })
    }

    fn define(&mut self) -> Result<(), Error> {
        if self.depth > 0 {
            return Err(self.unexpected("a `define` cannot be inside another block"));
        }
        let keyword = self.next();
        let (name, span) = self.name()?;
        self.definition(&keyword, &name, &span)
    }

    fn name(&mut self) -> Result<(String, Span), Error> {
        let Token { kind, span } = self.peek();
        if *kind == Kind::Quoted
            && let Value::String(name) = literal::quoted(self.text(span)).map_err(|error| error.at(span))?
        {
            return Ok((name, self.next()));
        }
        Err(self.unexpected("expected the template's name, in double quotes"))
    }

    /// As in Go, a blank definition gives way to another of its name.
    fn definition(&mut self, keyword: &Span, name: &str, span: &Span) -> Result<(), Error> {
        let outer = mem::replace(&mut self.frame, Frame::new());
        let nodes = self.body(keyword)?;
        self.end(keyword)?;
        let tree = Tree { nodes, slots: mem::replace(&mut self.frame, outer).slots };
        let is_blank = |tree: &Tree| tree.nodes.iter().all(|node| node.is_blank(self.source));
        if self.definitions.get(name).is_none_or(is_blank) {
            self.definitions.insert(name.to_owned(), tree);
        } else if !is_blank(&tree) {
            return Err(BareError::new(format!("the template `{name}` is defined twice")).at(span));
        }
        Ok(())
    }
}

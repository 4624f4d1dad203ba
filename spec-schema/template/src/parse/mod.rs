//! Builds the syntax tree: bodies and control structures here, pipelines in [`expression`].

mod expression;
mod hints;
mod lexer;
mod literal;

use std::collections::BTreeMap;
use std::mem;

use serde_json::Value;

pub(crate) use self::expression::check_arity;
use self::lexer::{Kind, Token};
use crate::ast::{Arm, Choice, Document, Invocation, Loop, Node, Span, Tree};
use crate::error::Fault;
use crate::limits::{MAX_NESTING, too_deep};
use crate::{Call, Error, Library};

/// `variables` are declared from the start, in the slots that follow that of `$`.
pub(crate) fn parse(
    source: &str,
    library: &dyn Library,
    variables: &[String],
) -> Result<(Document, Vec<Call>), Error> {
    let mut scope = Scope::new();
    scope.variables.extend(variables.iter().map(String::as_str).zip(1..));
    scope.slots += variables.len();
    let mut parser = Parser {
        source,
        library,
        tokens: lexer::tokenize(source)?,
        at: 0,
        depth: 0,
        scope,
        definitions: BTreeMap::new(),
        calls: Vec::new(),
    };
    let nodes = parser.nodes()?;
    if parser.peek().kind != Kind::End {
        let keyword = parser.peek();
        return Err(Fault::new(format!("unexpected `{}`", parser.text(&keyword.span)))
            .help("no `if`, `with` or `range` is open here")
            .at(&keyword.span));
    }
    parser.calls.sort_by_key(|call| call.span.start);
    let main = Tree { nodes, slots: parser.scope.slots };
    Ok((Document { main, definitions: parser.definitions }, parser.calls))
}

struct Parser<'a> {
    source: &'a str,
    library: &'a dyn Library,
    tokens: Vec<Token>,
    at: usize,
    depth: usize,
    scope: Scope<'a>,
    definitions: BTreeMap<String, Tree>,
    calls: Vec<Call>,
}

/// What is visible in the [`Tree`] being parsed.
struct Scope<'a> {
    /// Names and their slots, innermost last.
    variables: Vec<(&'a str, usize)>,
    slots: usize,
    loops: usize,
}

impl Scope<'_> {
    fn new() -> Self {
        Self { variables: vec![("$", 0)], slots: 1, loops: 0 }
    }
}

impl<'a> Parser<'a> {
    fn text(&self, span: &Span) -> &'a str {
        &self.source[span.clone()]
    }

    fn ahead(&self, count: usize) -> &Token {
        &self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &Token {
        self.ahead(0)
    }

    fn next(&mut self) -> Span {
        let span = self.peek().span.clone();
        self.at += 1;
        span
    }

    fn word(&self) -> Option<&'a str> {
        (self.peek().kind == Kind::Word).then(|| self.text(&self.peek().span))
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word() == Some(word);
        self.at += usize::from(found);
        found
    }

    fn unexpected(&self, help: &str) -> Error {
        let span = &self.peek().span;
        Fault::new(format!("unexpected `{}`", self.text(span))).help(help).at(span)
    }

    fn close(&mut self) -> Result<(), Error> {
        match self.peek().kind {
            Kind::Close => self.at += 1,
            Kind::RightParen => return Err(self.unexpected("no `(` is open here")),
            _ => return Err(self.unexpected("expected `}}`")),
        }
        Ok(())
    }

    fn descend(&mut self, span: &Span) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(too_deep("the template").at(span)) } else { Ok(()) }
    }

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
        let visible = self.scope.variables.len();
        let nodes = self.nodes()?;
        self.scope.variables.truncate(visible);
        self.depth -= 1;
        Ok(nodes)
    }

    fn end(&mut self, keyword: &Span) -> Result<(), Error> {
        if self.eat_word("end") {
            self.close()
        } else if self.peek().kind == Kind::End {
            Err(Fault::new(format!("unclosed `{}`", self.text(keyword))).help("add `{{ end }}`").at(keyword))
        } else {
            Err(self.unexpected("expected `{{ end }}`"))
        }
    }

    /// An `else if` chain is kept flat, so that its length does not count as nesting.
    fn choice(&mut self) -> Result<Choice, Error> {
        let keyword = self.next();
        let visible = self.scope.variables.len();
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
        self.scope.variables.truncate(visible);
        self.end(&keyword).map(|()| choice)
    }

    fn range(&mut self) -> Result<Loop, Error> {
        let keyword = self.next();
        let visible = self.scope.variables.len();
        let pipeline = self.pipeline(2)?;
        self.scope.loops += 1;
        let body = self.body(&keyword)?;
        self.scope.loops -= 1;
        let otherwise = if self.eat_word("else") { self.body(&keyword)? } else { Vec::new() };
        self.scope.variables.truncate(visible);
        self.end(&keyword).map(|()| Loop { each: Arm { pipeline, body }, otherwise })
    }

    fn jump(&mut self) -> Result<Span, Error> {
        let keyword = self.next();
        if self.scope.loops == 0 {
            return Err(Fault::new(format!("`{}` outside a `range`", self.text(&keyword))).at(&keyword));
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
            && let Value::String(name) = literal::quoted(self.text(span)).map_err(|fault| fault.at(span))?
        {
            return Ok((name, self.next()));
        }
        Err(self.unexpected("expected the template's name, in double quotes"))
    }

    /// As in Go, a blank definition gives way to another of its name.
    fn definition(&mut self, keyword: &Span, name: &str, span: &Span) -> Result<(), Error> {
        let outer = mem::replace(&mut self.scope, Scope::new());
        let nodes = self.body(keyword)?;
        self.end(keyword)?;
        let tree = Tree { nodes, slots: mem::replace(&mut self.scope, outer).slots };
        let is_blank = |tree: &Tree| tree.nodes.iter().all(|node| node.is_blank(self.source));
        if self.definitions.get(name).is_none_or(is_blank) {
            self.definitions.insert(name.to_owned(), tree);
        } else if !is_blank(&tree) {
            return Err(Fault::new(format!("the template `{name}` is defined twice")).at(span));
        }
        Ok(())
    }
}

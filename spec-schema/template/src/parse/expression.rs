//! Parses pipelines, resolving their variables and functions.

use serde_json::Value;

use super::parser::Parser;
use super::token::Kind;
use super::{hints, literal};
use crate::ast::{Builtin, Callee, Expr, ExprKind, Field, Pipeline, Span};
use crate::error::BareError;
use crate::functions::check_arity;
use crate::{Call, Error};

impl Parser<'_> {
    /// Parses up to a `}}` or `)`.
    pub(super) fn pipeline(&mut self, max_variables: usize) -> Result<Pipeline, Error> {
        let (names, assigns) = self.targets(max_variables)?;
        let start = self.peek().span.start;
        let mut commands = vec![self.command(false)?];
        while self.peek().kind == Kind::Pipe {
            self.at += 1;
            if !self.at_pipeline_end() {
                commands.push(self.command(true)?);
            }
        }
        let span = start..commands.last().map_or(start, |command| command.span.end);
        // Declared only now, so that `$x := f $x` sees the outer `$x`.
        let variables = names
            .iter()
            .map(|name| if assigns { self.variable(name) } else { Ok(self.declare(name)) })
            .collect::<Result<_, _>>()?;
        Ok(Pipeline { variables, assigns, commands, span })
    }

    fn at_pipeline_end(&self) -> bool {
        matches!(self.peek().kind, Kind::Close | Kind::RightParen)
    }

    /// The variables before a `:=` or `=`, and whether it is the latter.
    fn targets(&mut self, max: usize) -> Result<(Vec<Span>, bool), Error> {
        let mut names = Vec::new();
        while self.peek().kind == Kind::Variable {
            let separator = self.ahead(1).kind;
            if !matches!(separator, Kind::Comma | Kind::Declare | Kind::Assign) {
                break;
            }
            names.push(self.next());
            if separator == Kind::Comma && names.len() == max {
                return Err(self.unexpected("a `range` sets up to two variables, and anything else one"));
            }
            self.at += 1;
            if separator != Kind::Comma {
                return Ok((names, separator == Kind::Assign));
            }
        }
        if names.is_empty() {
            Ok((names, false))
        } else {
            Err(self.unexpected("write `range $key, $value := .items`"))
        }
    }

    fn declare(&mut self, name: &Span) -> usize {
        let slot = self.frame.slots;
        self.frame.slots += 1;
        self.frame.variables.push((self.text(name), slot));
        slot
    }

    fn variable(&self, span: &Span) -> Result<usize, Error> {
        let name = self.text(span);
        let visible = &self.frame.variables;
        visible.iter().rfind(|(known, _)| *known == name).map(|(_, slot)| *slot).ok_or_else(|| {
            let help = match hints::closest(name, visible[1..].iter().map(|(known, _)| *known)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("declare it with `{name} := …`; it lasts until the `end` of its block"),
            };
            BareError::new(format!("undefined variable `{name}`")).help(help).at(span)
        })
    }

    fn command(&mut self, piped: bool) -> Result<Expr, Error> {
        let head = self.operand()?;
        if piped && matches!(head.kind, ExprKind::Literal(_) | ExprKind::Dot) {
            return Err(BareError::new("only a function can follow `|`")
                .help("for a fallback, write `or .a \"fallback\"`")
                .at(&head.span));
        }
        let mut span = head.span.clone();
        let mut args = Vec::new();
        while !self.at_pipeline_end() && self.peek().kind != Kind::Pipe {
            if self.peek().span.start == span.end {
                return Err(self.unspaced());
            }
            let arg = self.operand()?;
            self.record_call(&arg, false)?;
            span.end = arg.span.end;
            args.push(arg);
        }
        let kind = match head.kind {
            ExprKind::Call(function, _) => ExprKind::Call(function, args),
            _ if piped || !args.is_empty() => ExprKind::Misapplied(Box::new(head)),
            kind => kind,
        };
        let command = Expr { kind, span };
        self.record_call(&command, piped).map(|()| command)
    }

    fn unspaced(&self) -> Error {
        self.unexpected(match self.peek().kind {
            Kind::LeftParen | Kind::Comma => "separate a function and its arguments by spaces: `f .a .b`",
            Kind::Number if self.text(&self.peek().span).starts_with('.') => hints::ELEMENT,
            _ => "separate arguments by spaces",
        })
    }

    /// Checks and records `expr` if it calls a library function.
    fn record_call(&mut self, expr: &Expr, piped: bool) -> Result<(), Error> {
        if let ExprKind::Call(Callee::Library(name, signature), args) = &expr.kind {
            check_arity((signature.min_args, signature.max_args), args.len(), piped)
                .map_err(|error| error.within(name).at(&expr.span))?;
            self.calls.push(Call { id: signature.id, name: name.clone(), span: expr.span.clone() });
        }
        Ok(())
    }

    /// A term and the keys that follow it.
    fn operand(&mut self) -> Result<Expr, Error> {
        let term = if self.peek().kind == Kind::LeftParen { self.group()? } else { self.term()? };
        let mut span = term.span.clone();
        let mut fields = Vec::new();
        while self.peek().kind == Kind::Field && self.peek().span.start == span.end {
            if matches!(term.kind, ExprKind::Literal(_) | ExprKind::Dot) && !term.span.is_empty() {
                return Err(self.unexpected("a key follows another key, a variable or `)`"));
            }
            let field = self.next();
            span.end = field.end;
            fields.push(Field { name: self.text(&field)[1..].to_owned(), span: field });
        }
        if fields.is_empty() {
            return Ok(term);
        }
        self.record_call(&term, false)?;
        Ok(Expr { kind: ExprKind::Fields(Box::new(term), fields), span })
    }

    fn group(&mut self) -> Result<Expr, Error> {
        let open = self.next();
        self.descend(&open)?;
        let pipeline = self.pipeline(1)?;
        self.depth -= 1;
        if self.peek().kind != Kind::RightParen {
            return Err(BareError::new("unclosed `(`").help("add `)`").at(&open));
        }
        Ok(Expr { kind: ExprKind::Group(pipeline), span: open.start..self.next().end })
    }

    fn term(&mut self) -> Result<Expr, Error> {
        let span = self.peek().span.clone();
        let text = self.text(&span);
        let kind = match self.peek().kind {
            // The dot that `.key` implies takes no room.
            Kind::Field => return Ok(Expr { kind: ExprKind::Dot, span: span.start..span.start }),
            Kind::Dot => ExprKind::Dot,
            Kind::Variable => ExprKind::Variable(self.variable(&span)?),
            Kind::Number => ExprKind::Literal(literal::number(text).map_err(|error| error.at(&span))?),
            Kind::Quoted => ExprKind::Literal(literal::quoted(text).map_err(|error| error.at(&span))?),
            Kind::Word => match text {
                "true" | "false" => ExprKind::Literal(Value::Bool(text == "true")),
                "nil" => ExprKind::Literal(Value::Null),
                _ => ExprKind::Call(self.function(&span)?, Vec::new()),
            },
            Kind::Assign | Kind::Declare => {
                return Err(self.unexpected("compare with `eq .a .b`; set a variable with `$name := .a`"));
            }
            _ => return Err(BareError::new(format!("expected a value before `{text}`")).at(&span)),
        };
        Ok(Expr { kind, span: self.next() })
    }

    fn function(&self, span: &Span) -> Result<Callee, Error> {
        let name = self.text(span);
        if let Some(signature) = self.library.signature(name) {
            return Ok(Callee::Library(name.to_owned(), signature));
        }
        let builtin = Builtin::ALL.iter().find(|builtin| builtin.name() == name);
        builtin.copied().map(Callee::Builtin).ok_or_else(|| {
            hints::unknown_function(name, self.source[span.end..].starts_with('.'), self.library).at(span)
        })
    }
}

//! Go's `fmt.Sprintf`: reading the format here, applying one verb in [`verb`].

pub(crate) mod escape;
mod verb;

use serde_json::Value;

use self::verb::{Spec, Writer, type_name};
use crate::error::BareError;
use crate::limits::{Budget, check_size};
use crate::value::as_integer;

/// What the built-in `printf` prints; nothing if that would exceed a limit.
pub fn printf(format: &str, arguments: &[Value]) -> Option<String> {
    printf_within(format, &arguments.iter().collect::<Vec<_>>(), &mut Budget::new()).ok()
}

/// As in Go, a mistake in the format is no error: it shows in the text, as `%!d(string=a)` does.
pub(crate) fn printf_within(format: &str, args: &[&Value], budget: &mut Budget) -> Result<String, BareError> {
    budget.bytes(format.len())?;
    let writer = Writer { out: String::new(), budget };
    let mut printf = Printf { rest: format, args, next: 0, reordered: false, bad_index: false, writer };
    while let Some((text, rest)) = printf.rest.split_once('%') {
        printf.writer.push(text)?;
        printf.rest = rest;
        printf.directive()?;
    }
    printf.finish()
}

struct Printf<'a> {
    rest: &'a str,
    args: &'a [&'a Value],
    next: usize,
    /// Whether any directive has named an argument by number.
    reordered: bool,
    bad_index: bool,
    writer: Writer<'a>,
}

impl<'a> Printf<'a> {
    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn argument(&mut self) -> Option<&'a Value> {
        self.args.get(self.next).copied().inspect(|_| self.next += 1)
    }

    /// What follows a `%`.
    fn directive(&mut self) -> Result<(), BareError> {
        self.writer.budget.steps(1)?;
        self.bad_index = false;
        let mut spec = self.flags();
        let mut indexed = self.index()?;
        if self.eat('*') {
            indexed = false;
            match self.argument().and_then(as_integer) {
                Some(width) => {
                    spec.left |= width < 0;
                    spec.width = usize::try_from(width.abs()).unwrap_or(usize::MAX);
                }
                None => self.writer.push("%!(BADWIDTH)")?,
            }
        } else if let Some(width) = self.number() {
            spec.width = width;
            self.bad_index |= indexed;
        }
        if self.rest.len() > 1 && self.eat('.') {
            self.bad_index |= indexed;
            indexed = self.index()?;
            if self.eat('*') {
                indexed = false;
                spec.precision = self.argument().and_then(as_integer).and_then(|n| n.try_into().ok());
                if spec.precision.is_none() {
                    self.writer.push("%!(BADPREC)")?;
                }
            } else {
                spec.precision = Some(self.number().unwrap_or(0));
            }
        }
        check_size("the width", spec.width)?;
        check_size("the precision", spec.precision.unwrap_or(0))?;
        if !indexed {
            self.index()?;
        }
        self.verb(spec)
    }

    fn verb(&mut self, spec: Spec) -> Result<(), BareError> {
        let Some(verb) = self.rest.chars().next() else {
            return self.writer.push("%!(NOVERB)");
        };
        self.eat(verb);
        if verb == '%' {
            self.writer.push("%")
        } else if self.bad_index {
            self.writer.push(&format!("%!{verb}(BADINDEX)"))
        } else if let Some(value) = self.argument() {
            self.writer.argument(value, verb, spec)
        } else {
            self.writer.push(&format!("%!{verb}(MISSING)"))
        }
    }

    fn flags(&mut self) -> Spec {
        let rest = self.rest.trim_start_matches(['#', '0', '+', '-', ' ']);
        let flags = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        Spec {
            alternate: flags.contains('#'),
            zeros: flags.contains('0'),
            plus: flags.contains('+'),
            left: flags.contains('-'),
            space: flags.contains(' '),
            ..Spec::default()
        }
    }

    fn number(&mut self) -> Option<usize> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    /// Reads an argument number such as `[2]`, and says whether there was a well-formed one.
    fn index(&mut self) -> Result<bool, BareError> {
        if !self.eat('[') {
            return Ok(false);
        }
        self.reordered = true;
        let Some((digits, rest)) = self.rest.split_once(']').filter(|_| self.rest.len() > 1) else {
            self.bad_index = true;
            return self.writer.budget.bytes(self.rest.len()).map(|()| false);
        };
        self.rest = rest;
        let number = digits.parse::<usize>().ok().filter(|_| !digits.starts_with('+'));
        match number {
            Some(number) if (1..=self.args.len()).contains(&number) => self.next = number - 1,
            _ => self.bad_index = true,
        }
        Ok(number.is_some())
    }

    fn finish(mut self) -> Result<String, BareError> {
        self.writer.push(self.rest)?;
        if !self.reordered && self.next < self.args.len() {
            for (at, value) in self.args[self.next..].iter().enumerate() {
                self.writer.push(if at == 0 { "%!(EXTRA " } else { ", " })?;
                if !value.is_null() {
                    self.writer.push(&format!("{}=", type_name(value)))?;
                }
                self.writer.value(value, 'v', Spec::default())?;
            }
            self.writer.push(")")?;
        }
        Ok(self.writer.out)
    }
}

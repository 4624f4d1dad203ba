//! The state of checking one template.

use std::collections::HashSet;
use std::ops::Range;

use orkestra_katalog::Diagnostic;
use serde_json::Value;

use super::checker::Checker;
use super::ty::Ty;

/// Finding the position of a warning scans the whole text, so their number is limited for each template.
const MAX_WARNINGS: usize = 20;

/// A walk through one template.
pub(super) struct Walk<'a> {
    pub checker: &'a Checker<'a>,
    pub source: &'a str,
    /// The user's functions that it calls.
    pub called: Vec<usize>,
    pub variables: Vec<Ty>,
    /// The variables that are assigned again, and so can have any type.
    pub assigned: HashSet<usize>,
    pub invoked: Vec<(&'a str, Ty)>,
    /// What the last action printed.
    pub printed: Ty,
    /// Whether a list or a map may be all that the template prints.
    pub may_give_collection: bool,
    pub warnings: Vec<(Range<usize>, Diagnostic)>,
}

impl<'a> Walk<'a> {
    pub fn report(&mut self, range: &Range<usize>, warning: Diagnostic) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push((range.clone(), warning));
        }
    }

    pub fn written(&self, range: &Range<usize>) -> &'a str {
        self.source.get(range.clone()).unwrap_or_default()
    }

    pub fn key(&mut self, ty: &Ty, key: &str, range: &Range<usize>) -> Ty {
        self.checker.key(ty, key).unwrap_or_else(|warning| {
            self.report(range, warning);
            Ty::Unknown
        })
    }
}

/// An argument of a call.
pub(super) struct Argument {
    pub ty: Ty,
    pub span: Range<usize>,
    pub is_literal: bool,
}

impl Argument {
    pub fn value(&self) -> Option<&Value> {
        self.ty.known()?.literal.as_ref()
    }

    pub fn text(&self) -> Option<&str> {
        self.value()?.as_str()
    }
}

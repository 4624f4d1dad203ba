//! The state of one render.

use std::ops::Range;

use serde_json::Value;

use super::value_ref::ValueRef;
use crate::ast::{Document, Span};
use crate::limits::{Budget, MAX_NESTING, too_deep};
use crate::{Error, Functions};

const STEPS_BETWEEN_CHECKPOINTS: usize = 2000;

pub(super) struct Evaluator<'a> {
    pub document: &'a Document,
    pub functions: &'a dyn Functions,
    /// The slots of the tree that is running.
    pub variables: Vec<ValueRef<'a>>,
    pub out: String,
    /// The list or map that the output starts with, and where its text ends.
    pub first: Option<(ValueRef<'a>, usize)>,
    /// Where in `out` the actions have printed, if the caller wants to know.
    pub values: Option<Vec<Range<usize>>>,
    /// How many loops are running. What they print is text, however many elements they have.
    pub loops: usize,
    pub budget: Budget,
    pub depth: usize,
    pub next_checkpoint: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(document: &'a Document, data: &'a Value, functions: &'a dyn Functions) -> Self {
        let variables = frame(document.main.slots, ValueRef::Borrowed(data));
        Self {
            document,
            functions,
            variables,
            out: String::new(),
            first: None,
            values: None,
            loops: 0,
            budget: Budget::new(),
            depth: 0,
            next_checkpoint: STEPS_BETWEEN_CHECKPOINTS,
        }
    }

    /// Does a whole render, and reports its steps however it ends.
    pub fn run<T>(&mut self, render: impl FnOnce(&mut Self) -> T) -> T {
        let result = render(self);
        self.functions.rendered(self.budget.steps_taken());
        result
    }

    pub fn step(&mut self, span: &Span) -> Result<(), Error> {
        if self.budget.steps_taken() >= self.next_checkpoint {
            self.next_checkpoint = self.budget.steps_taken() + STEPS_BETWEEN_CHECKPOINTS;
            self.functions.checkpoint();
        }
        self.budget.steps(1).map_err(|error| error.at(span))
    }

    /// One counter covers every kind of nesting, since they all share the stack.
    pub fn descend(&mut self, span: &Span) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let help = "blocks, parentheses and `template` calls all count; look for endless recursion";
            return Err(too_deep("the template").help(help).at(span));
        }
        Ok(())
    }
}

pub(super) fn frame(slots: usize, root: ValueRef<'_>) -> Vec<ValueRef<'_>> {
    let mut variables = vec![ValueRef::MISSING; slots];
    variables[0] = root;
    variables
}

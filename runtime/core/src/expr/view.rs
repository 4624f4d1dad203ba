//! One side of a reconcile's context, and the functions that a template calls there.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use orkestra_template::{Functions, MAX_STEPS, Template};
use serde_json::Value;

use super::Scope;
use crate::{Sentinels, json};

/// Function ids run through the built-in notes, these two, the sentinels, then the Katalog's own notes.
pub const RETURN: usize = FIRST_SENTINEL - 2;
pub const YIELD: usize = FIRST_SENTINEL - 1;
pub const FIRST_SENTINEL: usize = 10_000;

pub fn first_user_function() -> usize {
    FIRST_SENTINEL + Sentinels::COUNT
}

/// A note of `notes.functions`.
#[derive(Debug)]
pub struct UserFunction {
    /// Absent if it has an error, and then the Katalog does not run.
    pub template: Option<Template>,
    pub import: Option<usize>,
    /// Whether each call gives another value.
    pub is_random: bool,
    pub output: ResultMode,
}

/// What the value of a user's note is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultMode {
    Printed,
    Returned,
    Yielded,
}

/// One side of a [`Scope`].
pub struct View<'a> {
    scope: &'a Scope<'a>,
    pub data: &'a Value,
    public: bool,
    calls: Rc<Calls>,
    /// What the note that is running has passed to `return` or `yield`.
    given: RefCell<Vec<Value>>,
}

/// Keeps one render's calls of the user's notes from multiplying its steps.
#[derive(Default)]
struct Calls {
    /// The value of each note without parameters.
    results: RefCell<HashMap<usize, Value>>,
    /// The steps of those with parameters.
    steps: Cell<usize>,
}

impl<'a> View<'a> {
    pub(super) fn new(scope: &'a Scope<'a>, data: &'a Value, public: bool) -> Self {
        Self { scope, data, public, calls: Rc::default(), given: RefCell::default() }
    }

    fn call_user_note(&self, index: usize, arguments: &[Cow<'_, Value>]) -> Result<Value, String> {
        let Some(note @ UserFunction { template: Some(template), .. }) =
            self.scope.definitions.functions.get(index)
        else {
            return Err("this note has an error".into());
        };
        if let Some(known) = self.calls.results.borrow().get(&index) {
            return Ok(known.clone());
        }
        let run = |scope: &Scope<'_>| {
            scope.require_inputs(template)?;
            View { calls: self.calls.clone(), ..scope.view(self.public) }.run(
                template,
                note.output,
                arguments,
            )
        };
        // A note reads the inputs of the file that declares it, whoever calls it.
        let value = if self.scope.import == note.import {
            run(self.scope)
        } else {
            self.scope.outside_motif().within(note.import, &[], run)
        }?;
        if arguments.is_empty() && !note.is_random {
            self.calls.results.borrow_mut().insert(index, value.clone());
        }
        Ok(value)
    }

    fn run(
        self,
        template: &Template,
        output: ResultMode,
        arguments: &[Cow<'_, Value>],
    ) -> Result<Value, String> {
        let (printed, steps) = template.evaluate_with(self.data, &self, arguments);
        if !arguments.is_empty() {
            self.calls.steps.update(|taken| taken + steps);
            if self.calls.steps.get() > MAX_STEPS {
                return Err(format!("the notes with `params` exceed the limit of {MAX_STEPS} steps"));
            }
        }
        let mut given = self.given.into_inner();
        if let Some(returned) = given.pop_if(|_| output == ResultMode::Returned) {
            return Ok(returned);
        }
        let text = match printed.map_err(|error| error.message)? {
            Value::String(text) => text,
            collection if output == ResultMode::Printed => return Ok(collection),
            collection => collection.to_string(),
        };
        match output {
            ResultMode::Printed => Ok(text.parse::<bool>().map_or_else(|_| text.into(), Value::Bool)),
            _ if !text.is_empty() => Err(format!(
                "it prints {:?}, but gives only what is passed to `return` or `yield`",
                json::shorten(&text, 80)
            )),
            ResultMode::Returned => Ok(Value::Null),
            ResultMode::Yielded => Ok(given.into()),
        }
    }
}

impl Functions for View<'_> {
    fn call(&self, id: usize, args: &[Cow<'_, Value>]) -> Result<Value, String> {
        if let RETURN | YIELD = id {
            self.given.borrow_mut().extend(args.iter().map(|value| Value::clone(value)));
            // An error is what ends a render early; `run` sees by the value that it is none.
            return if id == RETURN { Err(String::new()) } else { Ok(Value::Null) };
        }
        if id < FIRST_SENTINEL {
            return orkestra_functions::call(id, args, self.scope);
        }
        match id.checked_sub(first_user_function()) {
            Some(index) => self.call_user_note(index, args),
            None => Ok(self.scope.sentinels.has_index(id - FIRST_SENTINEL).into()),
        }
    }
}

//! Evaluates texts and trees in a [`Scope`].
//!
//! These steps call each other, which is why they share a file: a template may call one of the Katalog's
//! functions, which reads the inputs of its Motif, which are templates again.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use orkestra_functions::Work;
use orkestra_katalog::shorthand::scalar_text;
use orkestra_template::{Functions, Interpolated, MAX_STEPS, Template};
use serde_json::{Map, Value};

use super::{
    FIRST_SENTINEL, Input, Needs, RETURN, ResultMode, Scope, Text, Tree, UserFunction, YIELD,
    first_user_function,
};
use crate::json::{self, is_blank};
use crate::schema::{Schema, Shape};

impl Text {
    /// An error about its value, with its position in the Katalog if it is a template.
    pub fn error(&self, scope: &Scope<'_>, problem: &str) -> String {
        match self {
            Self::Literal(_) => problem.to_owned(),
            Self::Template { span, .. } => scope.error(*span, problem),
        }
    }

    pub fn render(&self, scope: &Scope<'_>) -> Result<String, String> {
        self.run(scope, false, Template::render)
    }

    /// As [`Self::render`], but a template that is a single action keeps its value's type. A missing value is
    /// null.
    pub fn evaluate(&self, scope: &Scope<'_>) -> Result<Value, String> {
        self.run(scope, false, Template::evaluate)
    }

    /// As [`Self::render`], and tells which parts are values.
    pub(crate) fn interpolate(&self, scope: &Scope<'_>) -> Result<Interpolated, String> {
        self.run(scope, false, Template::interpolate)
    }

    /// As [`Self::render`], for text that people will see: Secrets' values are hidden from it.
    pub(crate) fn render_public(&self, scope: &Scope<'_>) -> Result<String, String> {
        self.run(scope, true, Template::render)
    }

    /// As [`Self::evaluate`], for a value that people will see.
    pub(crate) fn evaluate_public(&self, scope: &Scope<'_>) -> Result<Value, String> {
        self.run(scope, true, Template::evaluate)
    }

    /// As [`Self::render`], for a name or other text that people see and the runtime acts on. It is an error
    /// if the text depends on a Secret: the value would leak, and its placeholder would be wrong.
    pub(crate) fn render_nonsecret(&self, scope: &Scope<'_>) -> Result<String, String> {
        self.reject_secrets(scope)?;
        self.render_public(scope)
    }

    fn evaluate_nonsecret(&self, scope: &Scope<'_>) -> Result<Value, String> {
        self.reject_secrets(scope)?;
        self.evaluate_public(scope)
    }

    fn reject_secrets(&self, scope: &Scope<'_>) -> Result<(), String> {
        const PROBLEM: &str = "this depends on a Secret's value, and anyone who can read the CR would see it; \
                               to follow the Secret's changes, use its metadata.resourceVersion";
        if self.depends_on_secret(scope) { Err(self.error(scope, PROBLEM)) } else { Ok(()) }
    }

    /// Whether it comes out differently when Secrets' values are hidden.
    pub(crate) fn depends_on_secret(&self, scope: &Scope<'_>) -> bool {
        scope.has_secrets()
            && !self.needs().any_of(Needs::CLOCK | Needs::RANDOM)
            && self.render(scope).ok() != self.render_public(scope).ok()
    }

    fn run<T: From<String>>(
        &self,
        scope: &Scope<'_>,
        public: bool,
        how: fn(&Template, &Value, &dyn orkestra_template::Functions) -> Result<T, orkestra_template::Error>,
    ) -> Result<T, String> {
        match self {
            Self::Literal(text) => Ok(text.clone().into()),
            Self::Template { template, span, needs } => {
                scope.charge(0).map_err(|problem| scope.error(*span, &problem))?;
                scope.require(*needs)?;
                scope.require_inputs(template)?;
                let view = scope.view(public);
                how(template, view.data, &view).map_err(|error| {
                    let fails_on_placeholder = public && scope.has_secrets() && self.render(scope).is_ok();
                    let message = match fails_on_placeholder {
                        true => "a Secret's value cannot be used here, where people would see it",
                        false => &error.message,
                    };
                    scope.error(
                        scope.definitions.sources.narrow(*span, template.source(), error.span),
                        message,
                    )
                })
            }
        }
    }
}

impl Tree {
    /// The value, without the keys and elements whose value is missing. Where `schema` asks for a
    /// string, a bare `1.10` stays `1.10`.
    pub fn evaluate(&self, scope: &Scope<'_>, schema: &Schema) -> Result<Value, String> {
        self.build(scope, schema, Text::evaluate)
    }

    /// As [`Self::evaluate`], for a value that people will see.
    pub(crate) fn evaluate_public(&self, scope: &Scope<'_>, schema: &Schema) -> Result<Value, String> {
        self.build(scope, schema, Text::evaluate_public)
    }

    /// As [`Text::render_nonsecret`].
    pub(crate) fn evaluate_nonsecret(&self, scope: &Scope<'_>, schema: &Schema) -> Result<Value, String> {
        self.build(scope, schema, Text::evaluate_nonsecret)
    }

    fn build(
        &self,
        scope: &Scope<'_>,
        schema: &Schema,
        leaf: fn(&Text, &Scope<'_>) -> Result<Value, String>,
    ) -> Result<Value, String> {
        let present = |tree: &Self, schema: Option<&Schema>| {
            let value = tree.build(scope, schema.unwrap_or(Schema::any()), leaf)?;
            Ok::<_, String>((!value.is_null() || matches!(tree, Self::Bare(..))).then_some(value))
        };
        Ok(match self {
            Self::Bare(value, written) if schema.shape == Shape::String && !value.is_null() => {
                written.clone().into()
            }
            Self::Bare(value, _) => value.clone(),
            Self::Text(text) => leaf(text, scope)?,
            Self::OrEmpty(text) => match leaf(text, scope)? {
                Value::Null => "".into(),
                value => value,
            },
            Self::Required(text, span) => match leaf(text, scope)? {
                Value::Null => {
                    return Err(scope.error(*span, "this value is missing, and a selector needs it"));
                }
                value => value,
            },
            Self::List(items) => items
                .iter()
                .filter_map(|item| present(item, schema.item()).transpose())
                .collect::<Result<_, _>>()?,
            Self::Map(entries) => {
                let mut map = Map::new();
                for (key, tree) in entries {
                    map.extend(present(tree, schema.field(key))?.map(|value| (key.clone(), value)));
                }
                map.into()
            }
        })
    }
}

impl Input {
    fn evaluate(&self, scope: &Scope<'_>, public: bool) -> Result<Value, String> {
        let evaluate = if public { Tree::evaluate_public } else { Tree::evaluate };
        let mut value = evaluate(&self.value, scope, Schema::any())?;
        if let Some(default) = self.default.as_ref().filter(|_| is_blank(&value)) {
            value = evaluate(default, scope, Schema::any())?;
        }
        Ok(scalar_text(&value).filter(|_| self.is_text).map(Value::from).unwrap_or(value))
    }
}

impl Scope<'_> {
    /// Runs `evaluate` with these bindings in the scope, and with the inputs of the Motif `import` if there
    /// is one.
    pub fn within<T>(
        &mut self,
        import: Option<usize>,
        bindings: &[(String, Value)],
        evaluate: impl FnOnce(&Self) -> Result<T, String>,
    ) -> Result<T, String> {
        self.host.checkpoint(0);
        let mut bound = Vec::new();
        if bindings.iter().any(|(key, value)| key == "child" && value["kind"] == "Secret") {
            self.public.get_or_insert_with(|| self.data.clone());
        }
        for (key, value) in bindings {
            let mut concealed = self.public.is_some().then(|| value.clone());
            if let Some(value) = &mut concealed {
                self.secrets.conceal(value, 0);
            }
            bound.push((key.as_str(), value.clone(), concealed));
        }
        if let Some(inputs) = self.inputs_of(import, false)? {
            bound.push(("inputs", inputs, self.inputs_of(import.filter(|_| self.public.is_some()), true)?));
        }
        let mut shadowed = Vec::new();
        for (key, open, concealed) in bound {
            let public = self
                .public
                .as_mut()
                .zip(concealed)
                .and_then(|(side, value)| json::map(side).insert(key.into(), value));
            shadowed.push((key, json::map(&mut self.data).insert(key.into(), open), public));
        }
        let outer = std::mem::replace(&mut self.import, import);
        let result = evaluate(self);
        self.import = outer;
        for (key, open, public) in shadowed.into_iter().rev() {
            for (side, old) in [(Some(&mut self.data), open), (self.public.as_mut(), public)] {
                match (side.map(json::map), old) {
                    (Some(side), Some(old)) => side.insert(key.into(), old),
                    (Some(side), None) => side.remove(key),
                    (None, _) => None,
                };
            }
        }
        result
    }

    /// The inputs of an import, with Secrets' values redacted if `public`. An input that reads something
    /// withheld is left out, so that only the templates that read that input fail.
    fn inputs_of(&self, import: Option<usize>, public: bool) -> Result<Option<Value>, String> {
        let Some(inputs) = import.and_then(|import| self.definitions.imports.get(import)) else {
            return Ok(None);
        };
        let available = inputs.iter().filter(|input| self.require(input.needs()).is_ok());
        let values = available.map(|input| Ok((input.name.clone(), input.evaluate(self, public)?)));
        values.collect::<Result<Map<_, _>, String>>().map(|inputs| Some(inputs.into()))
    }

    /// The data that templates see, and the functions that they call. If `public`, Secrets' values are redacted.
    pub fn view(&self, public: bool) -> View<'_> {
        let data = self.public.as_ref().filter(|_| public).unwrap_or(&self.data);
        View::new(self, data, public)
    }
}

/// A [`Scope`] as one render sees it: with or without Secrets' values.
pub struct View<'a> {
    scope: &'a Scope<'a>,
    pub(crate) data: &'a Value,
    public: bool,
    calls: Rc<Calls>,
    /// What the running function has passed to `return` or `yield`.
    returned_values: RefCell<Vec<Value>>,
    /// The steps of its last render.
    steps: Cell<usize>,
}

/// What one render has spent on the Katalog's functions. Without this, nested calls could multiply the limit
/// on steps.
#[derive(Default)]
struct Calls {
    /// The cached result of each function without parameters.
    results: RefCell<HashMap<usize, Value>>,
    /// The steps taken by the functions with parameters.
    steps: Cell<usize>,
    work: Work,
}

impl<'a> View<'a> {
    fn new(scope: &'a Scope<'a>, data: &'a Value, public: bool) -> Self {
        Self {
            scope,
            data,
            public,
            calls: Rc::default(),
            returned_values: RefCell::default(),
            steps: Cell::new(0),
        }
    }

    fn call_user_function(&self, index: usize, arguments: &[Cow<'_, Value>]) -> Result<Value, String> {
        let Some(function @ UserFunction { template: Some(template), .. }) =
            self.scope.definitions.functions.get(index)
        else {
            return Err("this function has an error".into());
        };
        if let Some(known) = self.calls.results.borrow().get(&index) {
            return Ok(known.clone());
        }
        let run = |scope: &Scope<'_>| {
            scope.require_inputs(template)?;
            View { calls: self.calls.clone(), ..scope.view(self.public) }.run(
                template,
                function.output,
                arguments,
            )
        };
        // A function reads the inputs of the file that declares it, whoever calls it.
        let value = if self.scope.import == function.import {
            run(self.scope)
        } else {
            self.scope.outside_motif().within(function.import, &[], run)
        }?;
        if arguments.is_empty() && !function.is_random {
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
        let printed = template.evaluate_with(self.data, &self, arguments);
        if !arguments.is_empty() {
            self.calls.steps.update(|taken| taken + self.steps.get());
            if self.calls.steps.get() > MAX_STEPS {
                return Err(format!("the notes with `params` exceed the limit of {MAX_STEPS} steps"));
            }
        }
        let mut returned_values = self.returned_values.into_inner();
        if let Some(returned) = returned_values.pop_if(|_| output == ResultMode::Returned) {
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
            ResultMode::Yielded => Ok(returned_values.into()),
        }
    }
}

impl Functions for View<'_> {
    fn call(&self, id: usize, args: &[Cow<'_, Value>]) -> Result<Value, String> {
        self.scope.charge(0)?;
        if let RETURN | YIELD = id {
            self.returned_values.borrow_mut().extend(args.iter().map(|value| Value::clone(value)));
            // Only an error can end a render early. `run` finds the returned value and ignores this error.
            return if id == RETURN { Err(String::new()) } else { Ok(Value::Null) };
        }
        if id < FIRST_SENTINEL {
            return orkestra_functions::call(id, args, self.scope, &self.calls.work)
                .map_err(|error| error.to_string());
        }
        match id.checked_sub(first_user_function()) {
            Some(index) => self.call_user_function(index, args),
            None => Ok(self.scope.sentinels.has_index(id - FIRST_SENTINEL).into()),
        }
    }

    fn take_steps(&self) -> usize {
        self.calls.work.take_steps()
    }

    fn checkpoint(&self) {
        self.scope.host.checkpoint(0);
    }

    fn rendered(&self, steps: usize) {
        self.steps.set(steps);
        // The next render is refused, since this one is done.
        drop(self.scope.count(steps));
    }
}

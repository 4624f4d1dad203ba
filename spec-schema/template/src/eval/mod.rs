//! Runs a template: bodies and control structures here, pipelines in [`expression`].

mod builtins;
mod compare;
mod evaluator;
mod expression;
mod value_ref;

use std::borrow::Cow;
use std::mem;
use std::ops::Range;

use serde_json::Value;

use self::evaluator::{Evaluator, frame};
use self::value_ref::ValueRef;
use crate::ast::{Arm, Choice, Document, Invocation, Loop, Node, Pipeline, Span};
use crate::error::BareError;
use crate::limits::{Budget, check_size};
use crate::value::{as_integer, describe, is_truthy, sorted, to_text};
use crate::{Error, Functions};

/// What a render has printed.
pub(crate) struct Printed {
    pub text: String,
    /// The list or map that is all of the text, white space aside.
    pub collection: Option<Value>,
}

pub(crate) fn render(
    document: &Document,
    data: &Value,
    functions: &dyn Functions,
    arguments: &[Cow<'_, Value>],
) -> Result<Printed, Error> {
    let mut evaluator = Evaluator::new(document, data, functions);
    for (variable, argument) in evaluator.variables.iter_mut().skip(1).zip(arguments) {
        *variable = ValueRef::Borrowed(argument);
    }
    evaluator.run(|evaluator| evaluator.nodes(&document.main.nodes, &ValueRef::Borrowed(data)))?;
    let first = evaluator.first.filter(|(_, end)| evaluator.out[*end..].trim().is_empty());
    Ok(Printed { collection: first.map(|(value, _)| value.into_value()), text: evaluator.out })
}

/// A rendered text, and which parts of it are values as opposed to the template's own text.
#[derive(Debug, Default)]
pub struct Interpolated {
    /// All of it, untrimmed.
    pub text: String,
    /// What each action has printed, in order.
    pub values: Vec<Range<usize>>,
}

impl From<String> for Interpolated {
    fn from(text: String) -> Self {
        Self { text, values: Vec::new() }
    }
}

pub(crate) fn interpolate(
    document: &Document,
    data: &Value,
    functions: &dyn Functions,
) -> Result<Interpolated, Error> {
    let mut evaluator = Evaluator { values: Some(Vec::new()), ..Evaluator::new(document, data, functions) };
    evaluator.run(|evaluator| evaluator.nodes(&document.main.nodes, &ValueRef::Borrowed(data)))?;
    Ok(Interpolated { text: evaluator.out, values: evaluator.values.unwrap_or_default() })
}

/// The value of one pipeline of the main body.
pub(crate) fn evaluate(
    document: &Document,
    pipeline: &Pipeline,
    data: &Value,
    functions: &dyn Functions,
) -> Result<Value, Error> {
    Evaluator::new(document, data, functions).run(|evaluator| {
        let value = evaluator.pipeline(pipeline, &ValueRef::Borrowed(data))?;
        evaluator.budget.charge_result(&value).map_err(|error| error.at(&pipeline.span))?;
        Ok(value.into_value())
    })
}

/// How a body ended.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Done,
    Break,
    Continue,
}

impl<'a> Evaluator<'a> {
    fn write(&mut self, text: &str, span: &Span) -> Result<(), Error> {
        check_size("the output", self.out.len() + text.len()).map_err(|error| error.at(span))?;
        self.out.push_str(text);
        Ok(())
    }

    fn nodes(&mut self, nodes: &'a [Node], dot: &ValueRef<'a>) -> Result<Flow, Error> {
        for node in nodes {
            let flow = match node {
                Node::Text(span) => {
                    self.write(&self.document.source[span.clone()], span).map(|()| Flow::Done)
                }
                Node::Action(pipeline) => self.action(pipeline, dot),
                Node::If(choice) => self.choice(choice, dot, false),
                Node::With(choice) => self.choice(choice, dot, true),
                Node::Range(range) => self.range(range, dot),
                Node::Invoke(invocation) => self.invoke(invocation, dot),
                Node::Break(_) => Ok(Flow::Break),
                Node::Continue(_) => Ok(Flow::Continue),
            }?;
            if flow != Flow::Done {
                return Ok(flow);
            }
        }
        Ok(Flow::Done)
    }

    fn body(&mut self, nodes: &'a [Node], dot: &ValueRef<'a>, span: &Span) -> Result<Flow, Error> {
        self.descend(span)?;
        let flow = self.nodes(nodes, dot)?;
        self.depth -= 1;
        Ok(flow)
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &ValueRef<'a>) -> Result<Flow, Error> {
        let value = self.pipeline(pipeline, dot)?;
        if pipeline.variables.is_empty() {
            let is_first =
                (value.is_array() || value.is_object()) && self.loops == 0 && self.out.trim_end().is_empty();
            let start = self.out.len();
            self.write(&to_text(&value), &pipeline.span)?;
            if let Some(values) = &mut self.values {
                values.push(start..self.out.len());
            }
            if is_first {
                self.budget.charge_result(&value).map_err(|error| error.at(&pipeline.span))?;
                self.first = Some((value, self.out.len()));
            }
        }
        Ok(Flow::Done)
    }

    fn choice(&mut self, choice: &'a Choice, dot: &ValueRef<'a>, moves_dot: bool) -> Result<Flow, Error> {
        for Arm { pipeline, body } in &choice.arms {
            let value = self.pipeline(pipeline, dot)?;
            if is_truthy(&value) {
                return self.body(body, if moves_dot { &value } else { dot }, &pipeline.span);
            }
        }
        self.body(&choice.otherwise, dot, &choice.arms[0].pipeline.span)
    }

    fn range(&mut self, range: &'a Loop, dot: &ValueRef<'a>) -> Result<Flow, Error> {
        let Arm { pipeline, body } = &range.each;
        let collection = self.pipeline(pipeline, dot)?;
        let elements = elements(collection, pipeline.variables.len() == 2, &mut self.budget)
            .map_err(|error| error.at(&pipeline.span))?;
        let mut is_empty = true;
        for (key, element) in elements {
            is_empty = false;
            self.step(&pipeline.span)?;
            for (slot, value) in pipeline.variables.iter().rev().zip([element.clone(), key]) {
                self.variables[*slot] = value;
            }
            self.loops += 1;
            let flow = self.body(body, &element, &pipeline.span)?;
            self.loops -= 1;
            if flow == Flow::Break {
                break;
            }
        }
        // As in Go, a `break` in the `else` ends this loop, while a `continue` reaches the outer one.
        if is_empty && self.body(&range.otherwise, dot, &pipeline.span)? == Flow::Continue {
            return Ok(Flow::Continue);
        }
        Ok(Flow::Done)
    }

    fn invoke(&mut self, invocation: &'a Invocation, dot: &ValueRef<'a>) -> Result<Flow, Error> {
        let Invocation { name, argument, span } = invocation;
        let Some(tree) = self.document.definitions.get(name) else {
            return Err(BareError::new(format!("the template `{name}` is not defined"))
                .help("a `define` is visible only in the string that holds it")
                .at(span));
        };
        self.budget.steps(tree.slots).and_then(|()| self.budget.bytes(name.len())).map_err(|f| f.at(span))?;
        let dot = match argument {
            Some(pipeline) => self.pipeline(pipeline, dot)?,
            None => ValueRef::MISSING,
        };
        let outer = mem::replace(&mut self.variables, frame(tree.slots, dot.clone()));
        self.body(&tree.nodes, &dot, span)?;
        self.variables = outer;
        Ok(Flow::Done)
    }
}

type Elements<'a> = Box<dyn Iterator<Item = (ValueRef<'a>, ValueRef<'a>)> + 'a>;

/// The keys and elements that a `range` visits.
fn elements<'a>(
    collection: ValueRef<'a>,
    keyed: bool,
    budget: &mut Budget,
) -> Result<Elements<'a>, BareError> {
    let key = move |key: &str| if keyed { ValueRef::new(key) } else { ValueRef::MISSING };
    match collection {
        ValueRef::Borrowed(Value::Array(items)) => {
            return Ok(Box::new(
                items.iter().enumerate().map(|(at, v)| (ValueRef::new(at), ValueRef::Borrowed(v))),
            ));
        }
        ValueRef::Borrowed(Value::Object(map)) => {
            budget.steps(map.len())?;
            budget.bytes(map.keys().map(String::len).sum())?;
            return Ok(Box::new(sorted(map).into_iter().map(move |(k, v)| (key(k), ValueRef::Borrowed(v)))));
        }
        _ => budget.visit(&collection)?,
    }
    match collection.into_value() {
        Value::Null => Ok(Box::new(std::iter::empty())),
        Value::Array(items) => {
            Ok(Box::new(items.into_iter().enumerate().map(|(at, v)| (ValueRef::new(at), ValueRef::new(v)))))
        }
        Value::Object(mut map) => {
            map.sort_keys();
            Ok(Box::new(map.into_iter().map(move |(k, v)| (key(&k), ValueRef::new(v)))))
        }
        other => match as_integer(&other) {
            Some(_) if keyed => Err(BareError::new("a range over an integer sets one variable, not two")),
            Some(count) => {
                let count = u64::try_from(count).unwrap_or(0);
                Ok(Box::new((0..count).map(|at| (ValueRef::MISSING, ValueRef::new(at)))))
            }
            None => Err(BareError::new(format!("cannot range over {}", describe(&other)))
                .help("`range` takes a list, a map or an integer")),
        },
    }
}

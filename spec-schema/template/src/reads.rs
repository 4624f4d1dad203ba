//! Finds the paths of the data that a template depends on, without running it.
//!
//! Each expression is traced to the places in the data that its value may be. A value that is
//! traced nowhere is a constant, or was computed from places already recorded as read whole; so
//! recording a value's places and forgetting them is always a safe way to stop following it.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use serde_json::Value;

use crate::ast::{Builtin, Choice, Expr, ExprKind, Function, Invocation, Loop, Node, Pipeline, Span};
use crate::limits::MAX_NESTING;
use crate::{Subject, Template};

/// A path that a template reads. The whole subtree at the path counts as read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Read {
    /// From the top of the data; empty for all of it.
    pub path: Vec<Step>,
    /// The expression that reaches the path's last step.
    pub span: Range<usize>,
}

/// One step of a [`Read::path`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// A key of a map.
    Key(String),
    /// Any element of a list, or any value of a map. A `range` over an integer and an `index` into a
    /// string give this step too, since they look the same before there is data.
    Each,
}

/// Past this much work the analysis gives up, and reports all of the data as read.
const MAX_WORK: usize = 1_000_000;
/// The most places that one variable is traced to.
const MAX_PLACES: usize = 64;
/// How often a loop's body is traced before its assignments are no longer followed.
const MAX_PASSES: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    path: Vec<Step>,
    /// `None` for the top, and for a loop's element, until an expression names them.
    span: Option<(usize, usize)>,
}

type Places = BTreeSet<Place>;

pub(crate) fn reads(template: &Template) -> Vec<Read> {
    let mut tracer = Tracer {
        template,
        variables: Vec::new(),
        read: Places::new(),
        reached: Places::new(),
        invoked: Vec::new(),
        depth: 0,
        work: 0,
        settling: false,
    };
    let main = &template.document().main;
    let top = Places::from([Place { path: Vec::new(), span: None }]);
    tracer.tree(&main.nodes, main.slots, top.clone());
    if tracer.work > MAX_WORK {
        tracer.read.extend(top);
    }
    tracer.finish()
}

struct Tracer<'a> {
    template: &'a Template,
    /// Everything that each slot may have held so far.
    variables: Vec<Places>,
    read: Places,
    /// Places whose existence matters even if their content does not: the way to one can fail,
    /// and a loop runs once for each.
    reached: Places,
    invoked: Vec<&'a str>,
    depth: usize,
    work: usize,
    /// Whether a loop is being made to converge.
    settling: bool,
}

impl<'a> Tracer<'a> {
    /// Accounts for handling `places`, and says whether the analysis goes on.
    fn spend(&mut self, places: &Places) -> bool {
        self.work += 1 + places.iter().map(|place| 1 + place.path.len()).sum::<usize>();
        self.work <= MAX_WORK
    }

    fn tree(&mut self, nodes: &'a [Node], slots: usize, dot: Places) {
        self.work += slots;
        let outer = mem::replace(&mut self.variables, vec![Places::new(); slots]);
        self.variables[0] = dot.clone();
        self.nodes(nodes, &dot);
        self.variables = outer;
    }

    fn nodes(&mut self, nodes: &'a [Node], dot: &Places) {
        self.depth += 1;
        for node in nodes {
            if !self.spend(&Places::new()) {
                break;
            }
            match node {
                Node::Action(pipeline) => {
                    let value = self.pipeline(pipeline, dot);
                    if pipeline.variables.is_empty() {
                        self.read.extend(value);
                    }
                }
                Node::If(choice) => self.choice(choice, dot, false),
                Node::With(choice) => self.choice(choice, dot, true),
                Node::Range(range) => self.range(range, dot),
                Node::Invoke(invocation) => self.invoke(invocation, dot),
                Node::Text(_) | Node::Break(_) | Node::Continue(_) => {}
            }
        }
        self.depth -= 1;
    }

    fn choice(&mut self, choice: &'a Choice, dot: &Places, moves_dot: bool) {
        for arm in &choice.arms {
            let value = self.pipeline(&arm.pipeline, dot);
            self.nodes(&arm.body, if moves_dot { &value } else { dot });
            self.read.extend(value);
        }
        self.nodes(&choice.otherwise, dot);
    }

    fn range(&mut self, range: &'a Loop, dot: &Places) {
        let pipeline = &range.each.pipeline;
        let collection = self.pipeline(pipeline, dot);
        self.nodes(&range.otherwise, dot);
        self.reach_elements(&collection);
        let element = below(&collection, &[Step::Each], None);
        let was_settling = self.settling;
        for pass in 1.. {
            let before = self.variables.clone();
            for (slot, value) in pipeline.variables.iter().rev().zip([element.clone(), Places::new()]) {
                if pipeline.assigns {
                    self.assign(*slot, value);
                } else {
                    self.variables[*slot] = value;
                }
            }
            self.nodes(&range.each.body, &element);
            if !before.iter().all(|places| self.spend(places)) || self.variables == before {
                break;
            }
            self.settling |= pass >= MAX_PASSES;
        }
        self.settling = was_settling;
    }

    fn invoke(&mut self, invocation: &'a Invocation, dot: &Places) {
        let Some(pipeline) = &invocation.argument else { return };
        let argument = self.pipeline(pipeline, dot);
        let name = invocation.name.as_str();
        let Some(tree) = self.template.document().definitions.get(name) else { return };
        if argument.is_empty() || self.invoked.contains(&name) || self.depth > MAX_NESTING {
            self.read.extend(argument);
            return;
        }
        self.invoked.push(name);
        self.tree(&tree.nodes, tree.slots, argument);
        self.invoked.pop();
    }

    /// Adds to a variable and never replaces, since the assignment may be skipped at run time.
    fn assign(&mut self, slot: usize, value: Places) {
        let variable = &mut self.variables[slot];
        for place in value {
            if !self.settling && variable.len() < MAX_PLACES {
                variable.insert(place);
            } else if !variable.contains(&place) {
                self.read.insert(place);
            }
        }
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Places) -> Places {
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(self.expr(command, dot, piped));
        }
        let value = piped.unwrap_or_default();
        for slot in &pipeline.variables {
            self.assign(*slot, value.clone());
        }
        value
    }

    fn expr(&mut self, expr: &'a Expr, dot: &Places, piped: Option<Places>) -> Places {
        let value = match &expr.kind {
            ExprKind::Literal(_) => Places::new(),
            ExprKind::Misapplied(head) => self.expr(head, dot, None),
            ExprKind::Dot => named(dot, &expr.span),
            ExprKind::Variable(slot) => named(&self.variables[*slot], &expr.span),
            ExprKind::Group(pipeline) => self.pipeline(pipeline, dot),
            ExprKind::Fields(base, fields) => {
                let steps: Vec<_> = fields.iter().map(|field| Step::Key(field.name.clone())).collect();
                let base = self.expr(base, dot, None);
                self.reach(&base, &steps, &expr.span)
            }
            ExprKind::Call(function, args) => {
                let mut values: Vec<_> = args.iter().map(|arg| self.expr(arg, dot, None)).collect();
                values.extend(piped);
                self.call(function, args, values, &expr.span)
            }
        };
        if self.spend(&value) { value } else { Places::new() }
    }

    fn call(&mut self, function: &Function, args: &[Expr], mut values: Vec<Places>, span: &Span) -> Places {
        if let Function::Builtin(Builtin::And | Builtin::Or) = function {
            let mut result = values.pop().unwrap_or_default();
            self.read.extend(values.iter().flatten().cloned());
            result.extend(values.into_iter().flatten());
            return result;
        }
        let count = values.len();
        let mut values = values.into_iter();
        let first = values.next().unwrap_or_default();
        self.read.extend(values.flatten());
        let subject = match function {
            Function::Library(_, signature) => signature.subject,
            Function::Builtin(Builtin::Index) => Subject::Indexed,
            Function::Builtin(builtin @ (Builtin::Len | Builtin::Slice)) => {
                self.reach_elements(&first);
                return if *builtin == Builtin::Slice { first } else { Places::new() };
            }
            Function::Builtin(_) => Subject::Whole,
        };
        match subject {
            Subject::Whole => self.read.extend(first),
            Subject::Paths(paths) => {
                for path in paths {
                    let steps: Vec<_> = path.iter().map(|key| Step::Key((*key).to_owned())).collect();
                    self.read.extend(below(&first, &steps, Some(span)));
                }
            }
            Subject::Indexed => {
                let steps: Vec<_> = args.iter().skip(1).map_while(literal_step).collect();
                let found = if steps.is_empty() { first } else { self.reach(&first, &steps, span) };
                if steps.len() + 1 == count {
                    return found;
                }
                self.read.extend(found);
            }
        }
        Places::new()
    }

    fn reach(&mut self, places: &Places, steps: &[Step], span: &Span) -> Places {
        let found = below(places, steps, Some(span));
        self.reached.extend(found.iter().cloned());
        found
    }

    fn reach_elements(&mut self, places: &Places) {
        self.reached.extend(places.iter().cloned().map(|mut place| {
            place.path.push(Step::Each);
            place
        }));
    }

    /// A place that was reached becomes a read, unless a read above or below it keeps it already.
    fn finish(mut self) -> Vec<Read> {
        let mut paths: BTreeSet<Vec<Step>> = self.read.iter().map(|place| place.path.clone()).collect();
        // In reverse order, a path comes before those that lead to it.
        for mut place in self.reached.into_iter().rev() {
            let path = &place.path;
            let leads_to_read = paths.range(path.clone()..).next().is_some_and(|next| next.starts_with(path));
            if leads_to_read || (0..path.len()).any(|length| paths.contains(&path[..length])) {
                continue;
            }
            place.path.pop_if(|last| *last == Step::Each);
            paths.insert(place.path.clone());
            self.read.insert(place);
        }
        let whole = 0..self.template.source().len();
        let mut reads: Vec<_> = (self.read.into_iter())
            .map(|Place { path, span }| Read {
                path,
                span: span.map_or(whole.clone(), |(from, to)| from..to),
            })
            .collect();
        reads.sort_by_key(|read| read.span.start);
        reads
    }
}

fn below(places: &Places, steps: &[Step], span: Option<&Span>) -> Places {
    let span = span.map(|span| (span.start, span.end));
    places.iter().map(|place| Place { path: [&place.path, steps].concat(), span }).collect()
}

fn named(places: &Places, span: &Span) -> Places {
    let span = Some((span.start, span.end));
    places.iter().map(|place| Place { path: place.path.clone(), span: place.span.or(span) }).collect()
}

fn literal_step(key: &Expr) -> Option<Step> {
    match &key.kind {
        ExprKind::Literal(Value::String(key)) => Some(Step::Key(key.clone())),
        ExprKind::Literal(Value::Number(_)) => Some(Step::Each),
        _ => None,
    }
}

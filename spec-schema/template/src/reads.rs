//! Finds the paths of the data that a template depends on, without running it.
//!
//! Each expression is traced to its origins: the paths in the data that its value may have come from. A value
//! without origins is a constant, or was computed from paths that are already recorded as read. So it is always
//! safe to stop following a value by recording its origins as read.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use serde_json::Value;

use crate::Subject;
use crate::ast::{Builtin, Callee, Choice, Document, Expr, ExprKind, Invocation, Loop, Node, Pipeline, Span};
use crate::limits::MAX_NESTING;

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
/// The most origins that one variable is traced to.
const MAX_ORIGINS: usize = 64;
/// How often a loop's body is traced before its assignments are no longer followed.
const MAX_ITERATIONS: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    path: Vec<Step>,
    /// `None` for the top, and for a loop's element, until an expression names them.
    span: Option<(usize, usize)>,
}

type Origins = BTreeSet<Origin>;

pub(crate) fn reads(document: &Document) -> Vec<Read> {
    let mut tracer = Tracer {
        document,
        variables: Vec::new(),
        read: Origins::new(),
        reached: Origins::new(),
        invoked: Vec::new(),
        depth: 0,
        work: 0,
        converging: false,
    };
    let main = &document.main;
    let top = Origins::from([Origin { path: Vec::new(), span: None }]);
    tracer.tree(&main.nodes, main.slots, top.clone());
    if tracer.work > MAX_WORK {
        tracer.read.extend(top);
    }
    tracer.finish()
}

struct Tracer<'a> {
    document: &'a Document,
    /// Everything that each slot may have held so far.
    variables: Vec<Origins>,
    read: Origins,
    /// Origins whose existence matters even if their content does not: looking one up can fail,
    /// and a loop runs once for each element.
    reached: Origins,
    invoked: Vec<&'a str>,
    depth: usize,
    work: usize,
    /// Whether assignments are no longer followed, so that the tracing of a loop ends.
    converging: bool,
}

impl<'a> Tracer<'a> {
    /// Accounts for handling `origins`, and says whether the analysis goes on.
    fn spend(&mut self, origins: &Origins) -> bool {
        self.work += 1 + origins.iter().map(|origin| 1 + origin.path.len()).sum::<usize>();
        self.work <= MAX_WORK
    }

    fn tree(&mut self, nodes: &'a [Node], slots: usize, dot: Origins) {
        self.work += slots;
        let outer = mem::replace(&mut self.variables, vec![Origins::new(); slots]);
        self.variables[0] = dot.clone();
        self.nodes(nodes, &dot);
        self.variables = outer;
    }

    fn nodes(&mut self, nodes: &'a [Node], dot: &Origins) {
        self.depth += 1;
        for node in nodes {
            if !self.spend(&Origins::new()) {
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

    fn choice(&mut self, choice: &'a Choice, dot: &Origins, moves_dot: bool) {
        for arm in &choice.arms {
            let value = self.pipeline(&arm.pipeline, dot);
            self.nodes(&arm.body, if moves_dot { &value } else { dot });
            self.read.extend(value);
        }
        self.nodes(&choice.otherwise, dot);
    }

    fn range(&mut self, range: &'a Loop, dot: &Origins) {
        let pipeline = &range.each.pipeline;
        let collection = self.pipeline(pipeline, dot);
        self.nodes(&range.otherwise, dot);
        self.reach_elements(&collection);
        let element = below(&collection, &[Step::Each], None);
        let was_converging = self.converging;
        for iteration in 1.. {
            let before = self.variables.clone();
            for (slot, value) in pipeline.variables.iter().rev().zip([element.clone(), Origins::new()]) {
                if pipeline.assigns {
                    self.assign(*slot, value);
                } else {
                    self.variables[*slot] = value;
                }
            }
            self.nodes(&range.each.body, &element);
            if !before.iter().all(|origins| self.spend(origins)) || self.variables == before {
                break;
            }
            self.converging |= iteration >= MAX_ITERATIONS;
        }
        self.converging = was_converging;
    }

    fn invoke(&mut self, invocation: &'a Invocation, dot: &Origins) {
        let Some(pipeline) = &invocation.argument else { return };
        let argument = self.pipeline(pipeline, dot);
        let name = invocation.name.as_str();
        let Some(tree) = self.document.definitions.get(name) else { return };
        if argument.is_empty() || self.invoked.contains(&name) || self.depth > MAX_NESTING {
            self.read.extend(argument);
            return;
        }
        self.invoked.push(name);
        self.tree(&tree.nodes, tree.slots, argument);
        self.invoked.pop();
    }

    /// Adds to a variable and never replaces, since the assignment may be skipped at run time.
    fn assign(&mut self, slot: usize, value: Origins) {
        let variable = &mut self.variables[slot];
        for origin in value {
            if !self.converging && variable.len() < MAX_ORIGINS {
                variable.insert(origin);
            } else if !variable.contains(&origin) {
                self.read.insert(origin);
            }
        }
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Origins) -> Origins {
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

    fn expr(&mut self, expr: &'a Expr, dot: &Origins, piped: Option<Origins>) -> Origins {
        let value = match &expr.kind {
            ExprKind::Literal(_) => Origins::new(),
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
        if self.spend(&value) { value } else { Origins::new() }
    }

    fn call(&mut self, function: &Callee, args: &[Expr], mut values: Vec<Origins>, span: &Span) -> Origins {
        if let Callee::Builtin(Builtin::And | Builtin::Or) = function {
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
            Callee::Library(_, signature) => signature.subject,
            Callee::Builtin(Builtin::Index) => Subject::Indexed,
            Callee::Builtin(builtin @ (Builtin::Len | Builtin::Slice)) => {
                self.reach_elements(&first);
                return if *builtin == Builtin::Slice { first } else { Origins::new() };
            }
            Callee::Builtin(_) => Subject::Whole,
        };
        match subject {
            Subject::Whole | Subject::Top => self.read.extend(first),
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
        Origins::new()
    }

    fn reach(&mut self, origins: &Origins, steps: &[Step], span: &Span) -> Origins {
        let found = below(origins, steps, Some(span));
        self.reached.extend(found.iter().cloned());
        found
    }

    fn reach_elements(&mut self, origins: &Origins) {
        self.reached.extend(origins.iter().cloned().map(|mut origin| {
            origin.path.push(Step::Each);
            origin
        }));
    }

    /// An origin that was reached becomes a read, unless a read above or below it keeps it already.
    fn finish(mut self) -> Vec<Read> {
        let mut paths: BTreeSet<Vec<Step>> = self.read.iter().map(|origin| origin.path.clone()).collect();
        // In reverse order, a path comes before those that lead to it.
        for mut origin in self.reached.into_iter().rev() {
            let path = &origin.path;
            let leads_to_read = paths.range(path.clone()..).next().is_some_and(|next| next.starts_with(path));
            if leads_to_read || (0..path.len()).any(|length| paths.contains(&path[..length])) {
                continue;
            }
            origin.path.pop_if(|last| *last == Step::Each);
            paths.insert(origin.path.clone());
            self.read.insert(origin);
        }
        let whole = 0..self.document.source.len();
        let mut reads: Vec<_> = (self.read.into_iter())
            .map(|Origin { path, span }| Read {
                path,
                span: span.map_or(whole.clone(), |(from, to)| from..to),
            })
            .collect();
        reads.sort_by_key(|read| read.span.start);
        reads
    }
}

fn below(origins: &Origins, steps: &[Step], span: Option<&Span>) -> Origins {
    let span = span.map(|span| (span.start, span.end));
    origins.iter().map(|origin| Origin { path: [&origin.path, steps].concat(), span }).collect()
}

fn named(origins: &Origins, span: &Span) -> Origins {
    let span = Some((span.start, span.end));
    origins.iter().map(|origin| Origin { path: origin.path.clone(), span: origin.span.or(span) }).collect()
}

fn literal_step(key: &Expr) -> Option<Step> {
    match &key.kind {
        ExprKind::Literal(Value::String(key)) => Some(Step::Key(key.clone())),
        ExprKind::Literal(Value::Number(_)) => Some(Step::Each),
        _ => None,
    }
}

//! Infers the type of each expression of a template.

use std::collections::HashSet;

use orkestra_core::schema::Shape;
use orkestra_katalog::{Code, Diagnostic, Span};
use orkestra_template::Template;
use orkestra_template::ast::{Choice, Expr, ExprKind, Loop, Node, Pipeline, Tree};

use super::calls::{check_call, check_discarded};
use super::checker::Checker;
use super::ty::{Ty, is_scalar};
use super::walk::{Argument, Walk};

/// Checks a template, and gives the type of its value.
pub(super) fn check_template(checker: &mut Checker<'_>, template: &Template, span: Span) -> Ty {
    let (source, document) = (template.source(), template.document());
    let mut walk = Walk {
        checker,
        source,
        called: Vec::new(),
        variables: Vec::new(),
        assigned: HashSet::new(),
        invoked: Vec::new(),
        printed: Ty::Unknown,
        may_give_collection: false,
        warnings: Vec::new(),
    };
    walk.tree(&document.main, &checker.root());
    let ty = match template.is_single_action() {
        true => walk.printed.clone(),
        false if walk.may_give_collection && !walk.has_text(&document.main.nodes) => Ty::Unknown,
        false => Ty::of(Shape::String, source),
    };
    let mut visited = HashSet::new();
    while let Some((name, dot)) = walk.invoked.pop() {
        if let Some(tree) = document.definitions.get(name).filter(|_| visited.insert(name)) {
            walk.tree(tree, &dot);
        }
    }
    let Walk { called, warnings, .. } = walk;
    if !checker.scope.is_observed {
        checker.called.extend(called);
    }
    for (range, warning) in warnings {
        checker.report(checker.sources.narrow(span, source, range), warning);
    }
    ty
}

/// The traversal of a template's syntax tree.
impl<'a> Walk<'a> {
    /// In a loop, an assignment also affects the lines above it, so a template that has any is walked twice.
    fn tree(&mut self, tree: &'a Tree, dot: &Ty) {
        let (warnings, invoked) = (self.warnings.len(), self.invoked.len());
        self.assigned.clear();
        for _ in 0..2 {
            self.warnings.truncate(warnings);
            self.invoked.truncate(invoked);
            self.variables = vec![Ty::Unknown; tree.slots.max(1)];
            self.variables[0] = dot.clone();
            self.nodes(&tree.nodes, dot);
            if self.assigned.is_empty() {
                break;
            }
        }
    }

    fn nodes(&mut self, nodes: &'a [Node], dot: &Ty) {
        let has_text = self.has_text(nodes);
        for node in nodes {
            match node {
                Node::Action(pipeline) => self.action(pipeline, dot, has_text),
                Node::If(choice) => self.choice(choice, dot, false),
                Node::With(choice) => self.choice(choice, dot, true),
                Node::Range(range) => {
                    let before = self.may_give_collection;
                    self.range(range, dot);
                    self.may_give_collection = before;
                }
                Node::Invoke(invocation) => {
                    let argument = invocation.argument.as_ref().map(|pipeline| self.pipeline(pipeline, dot));
                    self.invoked.push((&invocation.name, argument.unwrap_or_default()));
                }
                Node::Text(_) | Node::Break(_) | Node::Continue(_) => {}
            }
        }
    }

    fn has_text(&self, nodes: &[Node]) -> bool {
        nodes.iter().any(|node| matches!(node, Node::Text(span) if !self.written(span).trim().is_empty()))
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &Ty, is_among_text: bool) {
        self.printed = self.pipeline(pipeline, dot);
        if !pipeline.variables.is_empty() {
            return check_discarded(self, pipeline);
        }
        self.may_give_collection |= !is_among_text && !is_scalar(self.printed.shape());
        let contains_map = |shape: &Shape| match shape {
            Shape::List(item) => matches!(item.shape, Shape::Object { .. }),
            shape => matches!(shape, Shape::Object { .. }),
        };
        if is_among_text && contains_map(self.printed.shape()) {
            let warning = Diagnostic::warning(
                Code::WrongType,
                None,
                "among other text, this prints as `map[…]`".to_owned(),
            );
            self.report(&pipeline.span, warning.with_help("make text of it with `toJson`"));
        }
    }

    fn choice(&mut self, choice: &'a Choice, dot: &Ty, moves_dot: bool) {
        for arm in &choice.arms {
            let value = self.pipeline(&arm.pipeline, dot);
            self.nodes(&arm.body, if moves_dot { &value } else { dot });
        }
        self.nodes(&choice.otherwise, dot);
    }

    fn range(&mut self, range: &'a Loop, dot: &Ty) {
        let pipeline = &range.each.pipeline;
        let collection = self.pipeline(pipeline, dot);
        self.nodes(&range.otherwise, dot);
        let key = match collection.shape() {
            Shape::List(_) => Ty::of(Shape::Integer, "the index"),
            Shape::Object { .. } => Ty::of(Shape::String, "the key"),
            _ => Ty::Unknown,
        };
        if let (Some(known), Shape::String | Shape::Boolean) = (collection.known(), collection.shape()) {
            let message = format!("`range` needs a list, a map or a count, but {}", known.described());
            let help = "name a list or a map, or make one with a note such as `split`";
            self.report(&pipeline.span, Diagnostic::warning(Code::WrongType, None, message).with_help(help));
        }
        let element = collection.element();
        for (slot, ty) in pipeline.variables.iter().rev().zip([element.clone(), key]) {
            self.variables[*slot] = ty;
        }
        self.nodes(&range.each.body, &element);
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Ty) -> Ty {
        let mut piped: Option<Argument> = None;
        for command in &pipeline.commands {
            let is_literal = matches!(command.kind, ExprKind::Literal(_));
            let ty = self.expr(command, dot, piped);
            piped = Some(Argument { ty, span: pipeline.span.start..command.span.end, is_literal });
        }
        let ty = piped.map(|last| last.ty).unwrap_or_default();
        for slot in &pipeline.variables {
            self.variables[*slot] = ty.clone();
            self.assigned.extend(pipeline.assigns.then_some(*slot));
        }
        ty
    }

    fn expr(&mut self, expr: &'a Expr, dot: &Ty, piped: Option<Argument>) -> Ty {
        match &expr.kind {
            ExprKind::Literal(value) => Ty::literal(value, self.written(&expr.span)),
            ExprKind::Dot => dot.clone(),
            ExprKind::Variable(slot) if self.assigned.contains(slot) => Ty::Unknown,
            ExprKind::Variable(slot) => self.variables[*slot].clone(),
            ExprKind::Group(pipeline) => self.pipeline(pipeline, dot),
            ExprKind::Misapplied(_) => Ty::Unknown,
            ExprKind::Fields(base, fields) => {
                let base = self.expr(base, dot, None);
                fields.iter().fold(base, |ty, field| self.key(&ty, &field.name, &expr.span))
            }
            ExprKind::Call(function, written) => {
                let mut arguments = Vec::new();
                for argument in written {
                    let is_literal = matches!(argument.kind, ExprKind::Literal(_));
                    let ty = self.expr(argument, dot, None);
                    arguments.push(Argument { ty, span: argument.span.clone(), is_literal });
                }
                let is_piped = piped.is_some();
                arguments.extend(piped);
                check_call(self, function, &arguments, is_piped, &expr.span)
            }
        }
    }
}

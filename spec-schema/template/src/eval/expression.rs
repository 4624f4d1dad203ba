//! Evaluates pipelines.

use std::borrow::Cow;

use serde_json::Value;

use super::builtins;
use super::evaluator::Evaluator;
use super::value_ref::ValueRef;
use crate::ast::{Builtin, Callee, Expr, ExprKind, Field, Pipeline, Span};
use crate::error::BareError;
use crate::functions::check_arity;
use crate::value::{describe, is_truthy};
use crate::{Error, Signature, Subject};

impl<'a> Evaluator<'a> {
    pub(super) fn pipeline(
        &mut self,
        pipeline: &'a Pipeline,
        dot: &ValueRef<'a>,
    ) -> Result<ValueRef<'a>, Error> {
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.kind, ExprKind::Literal(Value::Null)) {
                return Err(BareError::new("`nil` can only be an argument").at(&command.span));
            }
            piped = Some(self.expr(command, dot, piped)?);
        }
        let value = piped.unwrap_or(ValueRef::MISSING);
        for slot in &pipeline.variables {
            self.variables[*slot] = value.clone();
        }
        Ok(value)
    }

    fn expr(
        &mut self,
        expr: &'a Expr,
        dot: &ValueRef<'a>,
        piped: Option<ValueRef<'a>>,
    ) -> Result<ValueRef<'a>, Error> {
        self.step(&expr.span)?;
        match &expr.kind {
            ExprKind::Literal(value) => Ok(ValueRef::Borrowed(value)),
            ExprKind::Dot => Ok(dot.clone()),
            ExprKind::Variable(slot) => Ok(self.variables[*slot].clone()),
            ExprKind::Fields(base, fields) => {
                let base = self.expr(base, dot, None)?;
                self.fields(&base, fields, &expr.span)
            }
            ExprKind::Call(function, args) => self.call(function, args, dot, piped, &expr.span),
            ExprKind::Group(pipeline) => {
                self.descend(&expr.span)?;
                let value = self.pipeline(pipeline, dot);
                self.depth -= 1;
                value
            }
            ExprKind::Misapplied(_) => Err(BareError::new("only a function takes arguments")
                .help("the function comes first, as in `eq .a .b`; to join values, write `print .a .b`")
                .at(&expr.span)),
        }
    }

    fn fields(&mut self, base: &ValueRef<'a>, fields: &[Field], span: &Span) -> Result<ValueRef<'a>, Error> {
        self.budget.bytes(span.len()).map_err(|error| error.at(span))?;
        base.part(&mut self.budget, |base| fields.iter().try_fold(base, field), |error| error.at(span))
    }

    fn call(
        &mut self,
        function: &Callee,
        args: &'a [Expr],
        dot: &ValueRef<'a>,
        piped: Option<ValueRef<'a>>,
        span: &Span,
    ) -> Result<ValueRef<'a>, Error> {
        let locate = |error: BareError| error.within(function.name()).at(span);
        let mut stops_at = None;
        if let Callee::Builtin(builtin) = function {
            check_arity(builtin.arity(), args.len(), piped.is_some()).map_err(locate)?;
            stops_at = matches!(builtin, Builtin::And | Builtin::Or).then_some(*builtin == Builtin::Or);
        }
        let mut values = Vec::with_capacity(args.len().min(8) + 1);
        for arg in args {
            let value = self.expr(arg, dot, None)?;
            if stops_at == Some(is_truthy(&value)) {
                return Ok(value);
            }
            values.push(value);
        }
        values.extend(piped);
        match function {
            Callee::Builtin(builtin) => builtins::call(*builtin, &values, &mut self.budget),
            Callee::Library(_, signature) => self.call_library(signature, &values),
        }
        .map_err(locate)
    }

    fn call_library(
        &mut self,
        signature: &Signature,
        args: &[ValueRef<'a>],
    ) -> Result<ValueRef<'a>, BareError> {
        // Every function is taken to walk over whatever it may look at.
        for arg in args.iter().skip(usize::from(signature.subject != Subject::Whole)) {
            self.budget.visit(arg)?;
        }
        if let (Subject::Paths(paths), Some(subject)) = (signature.subject, args.first()) {
            for path in paths {
                self.budget.visit(path.iter().fold(&**subject, |value, key| &value[key]))?;
            }
        }
        let args: Vec<_> = args.iter().map(|arg| Cow::Borrowed(&**arg)).collect();
        let result = self.functions.call(signature.id, &args);
        self.budget.steps(self.functions.take_steps())?;
        let result = result.map_err(BareError::new)?;
        self.budget.charge_result(&result)?;
        Ok(if result.is_number() { ValueRef::FunctionNumber(result) } else { ValueRef::new(result) })
    }
}

fn field<'v>(value: &'v Value, field: &Field) -> Result<&'v Value, Error> {
    if value.is_object() || value.is_null() {
        return Ok(&value[&field.name]);
    }
    let error = BareError::new(format!("cannot read `.{}` of {}", field.name, describe(value)));
    let help = match value {
        Value::Array(_) => "use `range`, or take one element, as in `(index .items 0).name`",
        _ => "only a map has keys; inside `range` and `with` the dot moves, and `$` is the top",
    };
    Err(error.help(help).at(&field.span))
}

//! Compiles the `autoscale` of a workload.

use std::time::Duration;

use orkestra_core::operator::steps::{Amount, Autoscale, Scaling};
use orkestra_core::{Reads, well_known};
use orkestra_katalog::model::{self, ScaleConditions};
use orkestra_katalog::{Code, Diagnostic, Span, Spanned};
use orkestra_template::Step;

use crate::expr::Compiler;

const COOLDOWN: Duration = Duration::from_mins(1);

/// What scaling reads of the workload itself.
pub(super) fn workload_reads() -> Reads {
    Reads::of(&[&["spec", "replicas"], &["metadata", "annotations", well_known::LAST_SCALED]])
}

pub(super) fn compile_autoscale(
    compiler: &mut Compiler<'_>,
    autoscale: &Spanned<model::Autoscale>,
    is_managed: bool,
) -> Box<Autoscale> {
    let model::Autoscale { min, max, cooldown, scale_up, scale_down } = &autoscale.value;
    let error = |message: &str| Diagnostic::new(Code::Shorthand, autoscale.span, message);
    if !is_managed {
        let help = "add `reconcile: true`, or move it to `onReconcile`";
        compiler.report(error("this workload is only created, so it cannot be scaled").with_help(help));
    }
    if min.is_some_and(|min| min > *max) {
        compiler.report(error("`min` is above `max`"));
    }
    if scale_up.is_none() && scale_down.is_none() {
        compiler.report_if_complete(error("`autoscale` needs `scaleUp` or `scaleDown`"));
    }
    let start = compiler.reads.len();
    let ((up, down), needs) = compiler.tracking(|compiler| {
        let up = scale_up.as_ref().and_then(|up| {
            compile_scaling(compiler, &up.conditions, up.target, ("increment", up.increment), up.span)
        });
        let down = scale_down.as_ref().and_then(|down| {
            compile_scaling(compiler, &down.conditions, down.target, ("decrement", down.decrement), down.span)
        });
        (up, down)
    });
    let calls = compiler.reads[start..].iter().filter_map(|read| match &read.path[..] {
        [Step::Key(root), Step::Key(name), ..] if root == "external" => Some(name.clone()),
        _ => None,
    });
    let cooldown = cooldown.map_or(COOLDOWN, |cooldown| cooldown.0);
    Box::new(Autoscale { min: *min, max: *max, cooldown, up, down, needs, calls: calls.collect() })
}

fn compile_scaling(
    compiler: &mut Compiler<'_>,
    conditions: &ScaleConditions,
    target: Option<u32>,
    (step_key, step): (&str, Option<u32>),
    span: Span,
) -> Option<Scaling> {
    let when = compiler.conditions(&conditions.when, &conditions.or);
    let amount = target.map(Amount::To).xor(step.map(Amount::By));
    if amount.is_none() {
        compiler.report(Diagnostic::new(
            Code::Shorthand,
            span,
            format!("give either `target` or `{step_key}`"),
        ));
    }
    Some(Scaling { when, amount: amount? })
}

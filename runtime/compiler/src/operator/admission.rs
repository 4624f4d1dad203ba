//! Compiles what comes before the reconciler: gates, `normalize`, validation and mutation.

use orkestra_core::expr::condition::{Comparison, Number};
use orkestra_core::json;
use orkestra_core::operator::steps::{Admission, Gate, Gates, Mutation, Normalization, Rule};
use orkestra_katalog::model::{
    self, FailPolicy, MutationRule, Normalize, Operator, PreReconcile, RuleAction, ValidationRule,
};
use orkestra_katalog::{Code, Diagnostic, Text};
use orkestra_template::{Step, is_template};

use super::calls::compile_calls;
use super::stages::Placer;
use super::webhooks::Served;
use crate::expr::{Compiler, ContextRead};
use crate::suggest::suggest;

pub(super) fn compile_gates(compiler: &mut Compiler<'_>, gates: &PreReconcile) -> Gates {
    compiler.in_gate = true;
    let calls = compile_calls(compiler, &gates.external);
    let mut gate = |gate: &model::Gate| {
        for sentinel in gate.sentinels.iter().filter(|used| !gates.sentinels.contains(used)) {
            let message = format!("`{}` is not among `preReconcile.sentinels`", sentinel.name());
            compiler.report_if_complete(
                Diagnostic::new(Code::Sentinel, sentinel.span, message).with_help("declare it there"),
            );
        }
        Gate {
            sentinels: gate.sentinels.iter().map(|sentinel| sentinel.value).collect(),
            calls: compile_calls(compiler, &gate.external),
            when: compiler.conditions(&gate.when, &gate.or),
            fails_closed: gate.fail_policy == FailPolicy::Closed,
        }
    };
    let (enqueue, reconcile) = (gate(&gates.enqueue_gate), gate(&gates.reconcile_gate));
    compiler.in_gate = false;
    Gates { calls, enqueue, reconcile }
}

pub(super) fn compile_normalize(compiler: &mut Compiler<'_>, normalize: &Normalize) -> Vec<Normalization> {
    for key in normalize.types.keys().filter(|key| !normalize.spec.contains_key(*key)) {
        let error = Diagnostic::new(
            Code::Undeclared,
            key.span,
            format!("`{}` is not in `normalize.spec`", key.value),
        );
        compiler.report_if_complete(suggest(error, key, normalize.spec.keys().map(|key| key.as_str())));
    }
    let compile = |(key, value)| {
        let (value, cast) = (compiler.text(value), normalize.types.get(key).copied());
        Some(Normalization { path: compiler.dotted(key)?, value, cast, span: key.span })
    };
    normalize.spec.iter().filter_map::<_, _>(compile).collect()
}

/// The rules for a reconcile, and those for admission. `served` says which webhooks may exist.
pub(super) fn compile_admission(
    compiler: &mut Compiler<'_>,
    admission: &model::Admission,
    served: Served,
) -> (Admission, Admission) {
    let model::Admission { validation, mutation, .. } = admission;
    let empty = || Admission { mutate_first: mutation.mutate_first, ..Admission::default() };
    let (mut in_reconcile, mut at_admission) = (empty(), empty());

    let mut placer = Placer::new(served.mutation);
    (in_reconcile.mutation_calls, at_admission.mutation_calls) = placer.calls(compiler, &mutation.external);
    let mut set_later = Vec::new();
    for rule in &mutation.rules {
        let start = compiler.reads.len();
        let Some(compiled) = compiler.within(rule.import, |compiler| compile_mutation(compiler, rule)) else {
            continue;
        };
        let stages = placer.stages(compiler, start, &rule.fires, rule.field.span);
        let compiled = Mutation { is_webhook_only: !stages.reconcile, ..compiled };
        if !stages.admission && (mutation.mutate_first || served.mutation) {
            set_later.extend(json::dotted(&rule.field));
        }
        stages.add(compiled, &mut in_reconcile.mutations, &mut at_admission.mutations);
    }

    let mut placer = Placer { set_later, ..Placer::new(served.validation) };
    (in_reconcile.validation_calls, at_admission.validation_calls) =
        placer.calls(compiler, &validation.external);
    for rule in &validation.rules {
        let start = compiler.reads.len();
        let compiled = compiler.within(rule.import, |compiler| compile_rule(compiler, rule));
        let stages = placer.stages(compiler, start, &rule.fires, rule.condition.span);
        stages.add(
            Rule { is_webhook_only: !stages.reconcile, ..compiled },
            &mut in_reconcile.rules,
            &mut at_admission.rules,
        );
    }
    (in_reconcile, at_admission)
}

fn compile_rule(compiler: &mut Compiler<'_>, rule: &ValidationRule) -> Rule {
    let must = compiler.condition(&rule.condition);
    check_bounds(compiler, &rule.condition);
    Rule {
        is_webhook_only: false,
        when: compiler.conditions(&rule.when, &rule.or),
        field: rule.link.as_ref().map_or_else(|| must.label.clone(), |link| link.value.clone()),
        must,
        message: compiler.optional(rule.message.as_ref()),
        denies: rule.action == RuleAction::Deny,
        import: rule.import,
    }
}

/// Reports a bound with an unknown unit, such as `max: 10GB`. A validation rule could never compare with it.
fn check_bounds(compiler: &mut Compiler<'_>, rule: &model::Condition) {
    use Operator::{Between, Gt, Gte, Lt, Lte, NotBetween};
    let is_numeric = |operator: &Operator| matches!(operator, Gt | Gte | Lt | Lte | Between | NotBetween);
    let named = rule.operator.as_deref().copied().filter(is_numeric);
    let bounds = [
        &rule.greater_than,
        &rule.greater_than_or_equal,
        &rule.less_than,
        &rule.less_than_or_equal,
        &rule.min,
        &rule.max,
    ];
    let operands = (bounds.into_iter().map(|bound| (Gt, bound)))
        .chain([(Between, &rule.between), (Between, &rule.not_between)])
        .chain(named.map(|operator| (operator, &rule.value)));
    for (operator, operand) in operands {
        // An operand that does not even start with a number has been reported already.
        let is_unreported = |text: &&Text| !is_template(text) && Comparison(operator).operand(text).is_ok();
        let Some(operand) = operand.as_ref().filter(is_unreported) else { continue };
        let is_range = matches!(operator, Between | NotBetween);
        let mut ends = operand.split(|c| c == ',' && is_range).map(str::trim);
        if let Some(bound) = ends.find(|end| !Number::is_whole(end)) {
            let message = format!("`{bound}` is not a number, a quantity or a duration");
            let help = "write it as in `10`, `10Gi` or `90s`";
            compiler.report(Diagnostic::new(Code::Condition, operand.span, message).with_help(help));
        }
    }
}

fn compile_mutation(compiler: &mut Compiler<'_>, rule: &MutationRule) -> Option<Mutation> {
    let span = rule.field.span;
    // The rule compares the stored value with the new one, so it reads its own field. If the path is a
    // template, that could be any field.
    let path = if is_template(&rule.field) { Vec::new() } else { compiler.dotted(&rule.field)? };
    compiler.read(ContextRead { path: path.into_iter().map(Step::Key).collect(), span, is_explicit: true });
    let Some(value) = rule.r#override.as_ref().or(rule.default.as_ref()) else {
        compiler.report_if_complete(Diagnostic::new(
            Code::Mutation,
            span,
            "this rule needs `default` or `override`",
        ));
        return None;
    };
    let start = compiler.reads.len();
    Some(Mutation {
        is_webhook_only: false,
        when: compiler.conditions(&rule.when, &rule.or),
        path: compiler.text(&rule.field),
        value: compiler.tree(value, false),
        metadata_reads: compiler.reads_since(start).at("metadata").cloned().unwrap_or_default(),
        overrides: rule.r#override.is_some(),
        cast: rule.value_type,
        import: rule.import,
        span,
    })
}

//! Compiles what comes before the reconciler: gates, `normalize`, validation and mutation.

use orkestra_core::expr::condition::{Comparison, Number};
use orkestra_core::operator::steps::{Admission, Gate, Gates, Mutation, Normalization, Rule};
use orkestra_katalog::model::{
    self, FailPolicy, MutationRule, Normalize, Operator, PreReconcile, RuleAction, ValidationRule,
};
use orkestra_katalog::{Code, Diagnostic, Span, Text};
use orkestra_template::{Step, is_template};

use super::expressions::{Compiler, Use};
use super::suggest;

impl Compiler<'_> {
    pub fn gates(&mut self, gates: &PreReconcile) -> Gates {
        self.in_gate = true;
        let calls = self.calls(&gates.external);
        let mut gate = |gate: &model::Gate| {
            for sentinel in gate.sentinels.iter().filter(|used| !gates.sentinels.contains(used)) {
                let message = format!("`{}` is not among `preReconcile.sentinels`", sentinel.name());
                self.report_dangling(
                    Diagnostic::new(Code::Sentinel, sentinel.span, message).with_help("declare it there"),
                );
            }
            Gate {
                sentinels: gate.sentinels.iter().map(|sentinel| sentinel.value).collect(),
                calls: self.calls(&gate.external),
                when: self.conditions(&gate.when, &gate.or),
                fails_closed: gate.fail_policy == FailPolicy::Closed,
            }
        };
        let (enqueue, reconcile) = (gate(&gates.enqueue_gate), gate(&gates.reconcile_gate));
        self.in_gate = false;
        Gates { calls, enqueue, reconcile }
    }

    pub fn normalize(&mut self, normalize: &Normalize) -> Vec<Normalization> {
        for key in normalize.types.keys().filter(|key| !normalize.spec.contains_key(*key)) {
            let error = Diagnostic::new(
                Code::Undeclared,
                key.span,
                format!("`{}` is not in `normalize.spec`", key.value),
            );
            self.report_dangling(suggest(error, key, normalize.spec.keys().map(|key| key.as_str())));
        }
        let compile = |(key, value)| {
            let (value, cast) = (self.text(value), normalize.types.get(key).copied());
            Some(Normalization { path: self.dotted(key)?, value, cast, span: key.span })
        };
        normalize.spec.iter().filter_map::<_, _>(compile).collect()
    }

    pub fn admission(&mut self, admission: &model::Admission) -> Admission {
        let model::Admission { validation, mutation } = admission;
        Admission {
            validation_calls: self.calls(&validation.external),
            rules: validation
                .rules
                .iter()
                .filter_map(|rule| self.within(rule.import, |compiler| compiler.rule(rule)))
                .collect(),
            mutation_calls: self.calls(&mutation.external),
            mutations: mutation
                .rules
                .iter()
                .filter_map(|rule| self.within(rule.import, |compiler| compiler.mutation(rule)))
                .collect(),
            mutate_first: mutation.mutate_first,
        }
    }

    fn rule(&mut self, rule: &ValidationRule) -> Option<Rule> {
        if !rule.fires.in_reconcile() {
            self.report(webhook_only(rule.condition.span));
            return None;
        }
        let must = self.condition(&rule.condition);
        self.check_bounds(&rule.condition);
        Some(Rule {
            when: self.conditions(&rule.when, &rule.or),
            field: rule.link.as_ref().map_or_else(|| must.label.clone(), |link| link.value.clone()),
            must,
            message: self.optional(rule.message.as_ref()),
            denies: rule.action == RuleAction::Deny,
            import: rule.import,
        })
    }

    /// A rule ignores no unit, so it cannot do with one that is unknown, as in `max: 10GB`.
    fn check_bounds(&mut self, rule: &model::Condition) {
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
            // What does not even start with a number has been reported.
            let is_unreported =
                |text: &&Text| !is_template(text) && Comparison(operator).operand(text).is_ok();
            let Some(operand) = operand.as_ref().filter(is_unreported) else { continue };
            let is_range = matches!(operator, Between | NotBetween);
            let mut ends = operand.split(|c| c == ',' && is_range).map(str::trim);
            if let Some(bound) = ends.find(|end| !Number::is_whole(end)) {
                let message = format!("`{bound}` is not a number, a quantity or a duration");
                let help = "write it as in `10`, `10Gi` or `90s`";
                self.report(Diagnostic::new(Code::Condition, operand.span, message).with_help(help));
            }
        }
    }

    fn mutation(&mut self, rule: &MutationRule) -> Option<Mutation> {
        let span = rule.field.span;
        if !rule.fires.in_reconcile() {
            self.report(webhook_only(span));
            return None;
        }
        // The stored value is compared with the new one, wherever the path leads.
        let path = if is_template(&rule.field) { Vec::new() } else { self.dotted(&rule.field)? };
        self.read(Use { path: path.into_iter().map(Step::Key).collect(), span, spelled: true });
        let Some(value) = rule.r#override.as_ref().or(rule.default.as_ref()) else {
            self.report_dangling(Diagnostic::new(
                Code::Mutation,
                span,
                "this rule needs `default` or `override`",
            ));
            return None;
        };
        Some(Mutation {
            when: self.conditions(&rule.when, &rule.or),
            path: self.text(&rule.field),
            value: self.tree(value, false),
            overrides: rule.r#override.is_some(),
            cast: rule.value_type,
            import: rule.import,
            span,
        })
    }
}

pub(super) fn webhook_only(span: Span) -> Diagnostic {
    let message =
        "this never runs: `fires.reconcile: false` leaves it to an admission webhook, and Orkestra has none";
    Diagnostic::new(Code::WebhookOnly, span, message)
        .with_help("remove `fires`, or set `fires.reconcile: true`")
}

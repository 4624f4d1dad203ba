//! `when` and `or`.

mod clock;
mod comparison;

pub use clock::Clock;
pub use comparison::{Comparison, Number, Operand};
use orkestra_katalog::Span;
use orkestra_katalog::model::Operator;

use crate::expr::{Scope, Selector, Text};

/// A `when` and its `or`. They are true if every condition of `all` is, and one of `any` if there are any.
#[derive(Debug, Clone, Default)]
pub struct Conditions {
    pub all: Vec<Condition>,
    pub any: Vec<Condition>,
}

/// One condition, which is true if all of its tests are.
#[derive(Debug, Clone)]
pub struct Condition {
    pub field: Option<Selector>,
    /// The `field` as written.
    pub label: String,
    pub tests: Vec<Test>,
    pub clock: Vec<Clock>,
    pub negate: bool,
    /// Whether `field` reads only what the live page shows anyway.
    pub has_public_field: bool,
    /// The same for the templates of `tests`.
    pub has_public_operands: bool,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum Test {
    Fixed(Comparison, Operand),
    Templated(Comparison, Text),
    /// No other CR has the same value at the operator's `unique` path of this index.
    Unique(usize),
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.any.is_empty()
    }

    pub(crate) fn are_true(&self, scope: &Scope<'_>) -> Result<bool, String> {
        Ok(self.unmet(scope)?.is_none())
    }

    /// Of conditions that are true: one that compares a missing value with a number, unless they are true
    /// without it.
    pub(crate) fn lacking_number(&self, scope: &Scope<'_>) -> Result<Option<&Condition>, String> {
        for condition in &self.all {
            if condition.lacks_number(scope)? {
                return Ok(Some(condition));
            }
        }
        let mut lacking = None;
        for condition in &self.any {
            match (condition.is_true(scope, false)?, condition.lacks_number(scope)?) {
                (true, false) => return Ok(None),
                (true, true) => lacking = Some(condition),
                (false, _) => {}
            }
        }
        Ok(lacking)
    }

    /// The condition that makes these false, if they are.
    pub fn unmet(&self, scope: &Scope<'_>) -> Result<Option<&Condition>, String> {
        for condition in &self.all {
            if !condition.is_true(scope, false)? {
                return Ok(Some(condition));
            }
        }
        for condition in &self.any {
            if condition.is_true(scope, false)? {
                return Ok(None);
            }
        }
        Ok(self.any.first())
    }
}

impl Condition {
    fn lacks_number(&self, scope: &Scope<'_>) -> Result<bool, String> {
        use Operator::{Between, Gt, Gte, Lt, Lte, NotBetween};
        let needs_number = |test: &Test| match test {
            Test::Fixed(Comparison(operator), _) | Test::Templated(Comparison(operator), _) => {
                matches!(operator, Gt | Gte | Lt | Lte | Between | NotBetween)
            }
            Test::Unique(_) => false,
        };
        let Some(field) = self.field.as_ref().filter(|_| self.tests.iter().any(needs_number)) else {
            return Ok(false);
        };
        Ok(Number::read(&orkestra_template::to_text(&*field.peek(scope)?)).is_none())
    }

    /// `strict` is for validation rules. With it, a missing value does not count as 0, nor `10Gi` as 10.
    pub fn is_true(&self, scope: &Scope<'_>, strict: bool) -> Result<bool, String> {
        let value = self.field.as_ref().map(|field| field.peek(scope)).transpose()?.unwrap_or_default();
        let locate = |error: String| scope.error(self.span, &error);
        let compare = |comparison: &Comparison, operand: &Operand| {
            scope.charge(operand.steps_to_compare(&value)).map_err(locate)?;
            Ok::<_, String>(comparison.is_true(&value, operand, strict))
        };
        let mut is_true = true;
        for clock in &self.clock {
            is_true &= clock.is_true(scope);
        }
        for test in &self.tests {
            is_true &= match test {
                Test::Fixed(Comparison(asked @ (Operator::Exists | Operator::NotExists)), _)
                    if *value == false && self.field.as_ref().is_some_and(Selector::is_flag) =>
                {
                    *asked == Operator::NotExists
                }
                Test::Fixed(comparison, operand) => compare(comparison, operand)?,
                Test::Templated(comparison, text) => {
                    let operand = comparison.computed_operand(&text.evaluate(scope)?).map_err(locate)?;
                    scope.charge_afterwards(operand.steps_to_make()).map_err(locate)?;
                    compare(comparison, &operand)?
                }
                Test::Unique(index) => !scope.taken.contains(index),
            };
        }
        Ok(is_true != self.negate)
    }
}

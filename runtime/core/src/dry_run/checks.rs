//! Describes conditions for an explanation, with the values that they compare.

use std::fmt::Debug;

use orkestra_katalog::model::Operator;
use serde_json::Value;

use super::explanation::Check;
use super::public::WITHHELD;
use crate::expr::Scope;
use crate::expr::condition::{Clock, Comparison, Condition, Conditions, Operand, Test};

/// Describes every condition of both lists, including those that a reconcile would not reach.
pub(crate) fn checks(clause: &str, conditions: &Conditions, scope: &Scope<'_>) -> Vec<Check> {
    let or = clause.strip_suffix("when").map_or_else(|| format!("{clause} or"), |start| format!("{start}or"));
    let all = conditions.all.iter().map(|condition| check(clause, condition, scope, false));
    all.chain(conditions.any.iter().map(|condition| check(&or, condition, scope, false))).collect()
}

/// Describes one condition. It is evaluated with the real values, and shown without Secrets' values.
pub(crate) fn check(clause: &str, condition: &Condition, scope: &Scope<'_>, strict: bool) -> Check {
    let is_true = condition.is_true(scope, strict);
    let public = scope.without_secrets();
    let value = condition.field.as_ref().and_then(|field| field.select(&public).ok());
    let [test, public_test] =
        [Some(&public), condition.has_public_operands.then_some(&public)].map(|values| {
            let tests = condition.tests.iter().map(|test| describe(test, values));
            let clocks = condition.clock.iter().map(|clock| describe_clock(clock, scope));
            let test = tests.chain(clocks).collect::<Vec<_>>().join(" and ");
            if condition.negate { format!("not ({test})") } else { test }
        });
    Check {
        clause: clause.to_owned(),
        location: scope.definitions.sources.location(condition.span).to_string(),
        field: if condition.field.is_some() { condition.label.clone() } else { String::new() },
        value: value.filter(|value| !value.is_null()).map(|value| value.to_string()),
        test,
        public_test,
        has_public_value: condition.has_public_field,
        is_true: is_true.as_ref().ok().copied(),
        error: is_true.err(),
    }
}

/// Without a scope, the result of a template is withheld.
fn describe(test: &Test, scope: Option<&Scope<'_>>) -> String {
    let (Comparison(operator), operand) = match test {
        Test::Unique(_) => return "unique".into(),
        Test::Fixed(comparison, operand) => (*comparison, describe_operand(operand)),
        Test::Templated(comparison, text) => {
            let shown = |scope| text.evaluate(scope).map_or_else(|_| "?".into(), |value| value.to_string());
            (*comparison, scope.map_or_else(|| WITHHELD.into(), shown))
        }
    };
    use Operator::{Exists, NotExists, TypeBool, TypeList, TypeMap, TypeNull, TypeNumber, TypeString};
    match operator {
        Exists | NotExists | TypeMap | TypeList | TypeString | TypeNumber | TypeBool | TypeNull => {
            camel_case(operator)
        }
        Operator::Gt => format!("greaterThan {operand}"),
        Operator::Lt => format!("lessThan {operand}"),
        Operator::Gte => format!("greaterThanOrEqual {operand}"),
        Operator::Lte => format!("lessThanOrEqual {operand}"),
        _ => format!("{} {operand}", camel_case(operator)),
    }
}

fn describe_operand(operand: &Operand) -> String {
    match operand {
        Operand::Text(text) => Value::from(text.as_str()).to_string(),
        Operand::List(items) => Value::from(items.clone()).to_string(),
        Operand::Pattern(pattern, _) => Value::from(pattern.as_str()).to_string(),
        Operand::Number(number) => number.to_string(),
        Operand::Range(ends) => format!("{} and {}", ends[0], ends[1]),
    }
}

fn describe_clock(clock: &Clock, scope: &Scope<'_>) -> String {
    let now = scope.host.now().to_zoned(jiff::tz::TimeZone::system()).strftime("%a %H:%M %Z").to_string();
    match clock {
        Clock::Window { first, last } => {
            format!("the time ({now}) is from {} to {}", first.strftime("%H:%M"), last.strftime("%H:%M"))
        }
        Clock::Days(days) => format!("the day ({now}) is one of {days:?}"),
        Clock::Fired(_, Some(limit)) => format!("the schedule has fired within {limit:?} of {now}"),
        Clock::Fired(_, None) => format!("the schedule has fired by {now}"),
    }
}

/// A variant's name, as a Katalog spells it.
pub(crate) fn camel_case(variant: impl Debug) -> String {
    let mut name = format!("{variant:?}");
    name.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
    name
}

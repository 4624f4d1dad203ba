//! Infers the types of an entry's expressions from schemas, and warns about expressions that cannot work.
//!
//! The compiler records a list of [`TypeCheckStep`]s, which are checked once the whole entry is known. An
//! unknown type never causes a warning.

mod calls;
mod checker;
mod comparisons;
mod context;
mod kinds;
mod printf;
mod samples;
mod status;
mod templates;
mod ty;
mod values;
mod walk;

use std::collections::HashSet;

use orkestra_core::Operator;
use orkestra_core::schema::Schema;
use orkestra_katalog::Diagnostic;

use self::checker::{Checker, LocalScope};
use self::comparisons::check_condition;
use self::kinds::check_kind_names;
pub(crate) use self::samples::check_samples;
use self::templates::check_template;
use self::ty::Ty;
use self::values::check_written_values;
use crate::expr::{Expressions, TypeCheckStep};
use crate::resolve::{DeclaredEntry, KnownKinds};

/// The type of each of the operator's status fields.
pub(crate) fn status_types(
    declared: &DeclaredEntry<'_>,
    operator: &Operator,
    expressions: &Expressions,
    known_kinds: &KnownKinds,
) -> Vec<Schema> {
    let mut checker = Checker::new(declared, operator, known_kinds);
    check_steps(&mut checker, &expressions.type_check_steps);
    status::types(&checker, &operator.steps.emit.fields)
}

pub(super) fn check(
    declared: &DeclaredEntry<'_>,
    operator: &Operator,
    expressions: &Expressions,
    known_kinds: &KnownKinds,
) -> Vec<Diagnostic> {
    let mut checker = Checker::new(declared, operator, known_kinds);
    let ever_bound = check_steps(&mut checker, &expressions.type_check_steps);
    check_written_values(&mut checker, operator, known_kinds);
    check_kind_names(&mut checker, known_kinds);

    // A function sees the keys that its caller has bound.
    checker.scope.bound = ever_bound.into_iter().map(|key| (key, Ty::Unknown)).collect();
    let mut checked = HashSet::new();
    while let Some(at) = checker.called.pop() {
        let function = &operator.definitions.functions[at];
        if let Some(template) = function.template.as_ref().filter(|_| checked.insert(at)) {
            checker.scope.import = function.import;
            check_template(&mut checker, template, expressions.function_spans[at]);
        }
    }
    checker.warnings
}

/// Checks each step, and returns every key that any of them binds.
fn check_steps(checker: &mut Checker<'_>, steps: &[TypeCheckStep]) -> HashSet<String> {
    let (mut outer, mut ever_bound) = (Vec::new(), HashSet::new());
    for step in steps {
        match step {
            TypeCheckStep::Enter(import) => {
                let inner =
                    LocalScope { import: *import, bound: checker.scope.bound.clone(), ..checker.scope };
                outer.push(std::mem::replace(&mut checker.scope, inner));
            }
            TypeCheckStep::EnterObserved => {
                let inner = LocalScope { is_observed: true, ..LocalScope::default() };
                outer.push(std::mem::replace(&mut checker.scope, inner));
            }
            TypeCheckStep::Leave => {
                let inner = std::mem::replace(&mut checker.scope, outer.pop().unwrap_or_default());
                ever_bound.extend(inner.bound.into_iter().map(|(key, _)| key));
            }
            TypeCheckStep::Template(template, span) => {
                let ty = check_template(checker, template, *span);
                checker.types.insert(*span, ty);
            }
            TypeCheckStep::Selector(selector, span) => checker.selector(selector, *span),
            TypeCheckStep::Condition(condition) => check_condition(checker, condition),
            TypeCheckStep::ForEach(span, alias) => checker.for_each(*span, alias.clone()),
            TypeCheckStep::Child(type_ref) => {
                let child = checker.context.child(type_ref.as_ref().map(Into::into).as_ref());
                checker.scope.bound.push(("child".into(), child.shown_as(".child")));
            }
        }
    }
    ever_bound
}

//! Checks compiled operators for what is probably a mistake, or what makes them conflict with each other.

mod allow;
mod reads;
mod typing;
mod wiring;

pub(crate) use allow::apply_allow_comments;
use orkestra_core::Operator;
use orkestra_katalog::Diagnostic;
pub(crate) use typing::{check_samples, status_types};
pub(crate) use wiring::check_wiring;

use crate::expr::Expressions;
use crate::resolve::{DeclaredEntry, KnownKinds};

/// The warnings about one entry. An incomplete Katalog gets none, since they could follow from its errors.
pub(crate) fn check_entry(
    declared: &DeclaredEntry<'_>,
    operator: &Operator,
    expressions: &Expressions,
    known_kinds: &KnownKinds,
) -> Vec<Diagnostic> {
    if declared.katalog.incomplete {
        return Vec::new();
    }
    let mut warnings = reads::check(declared, operator, &expressions.reads);
    warnings.extend(typing::check(declared, operator, expressions, known_kinds));
    warnings
}

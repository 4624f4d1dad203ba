//! What a reconcile records about itself when it is only a dry run, for `orkestra explain` and `orkestra diff`.
//!
//! [`crate::reconcile`] fills a [`DryRun`], and [`crate::explain`] turns it into a result for people.

mod checks;
mod explanation;
mod public;

pub(crate) use checks::{camel_case, check, checks};
pub use explanation::{Check, ChildState, Explanation, Item, On, State, Summary};

use crate::expr::Secrets;

/// How far a dry run goes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Whether to make `external` calls and ask remote reconcilers.
    pub calls: bool,
    /// Whether to explain each gate, rule, child, field and event.
    pub details: bool,
}

/// The options of a dry run, and what it has recorded so far.
#[derive(Debug, Default)]
pub(crate) struct DryRun {
    pub options: Options,
    /// Set once a step was left out, to the reason. What follows says nothing about a real reconcile.
    pub unevaluated: Option<String>,
    pub explanation: Explanation,
    /// For each of the explanation's children, the index of its entry and the id of its target.
    pub targets: Vec<(usize, String)>,
    /// The secret values that the reconcile has read, which must not be shown.
    pub secrets: Secrets,
    /// The texts in manifests that were computed from a Secret's value.
    pub derived: Vec<String>,
}

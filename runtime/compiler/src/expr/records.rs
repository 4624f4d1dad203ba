//! What the compiler records about expressions, for deciding what to cache and for the lints.

use orkestra_core::expr::{Needs, Selector};
use orkestra_core::operator::steps::NORMALIZE_CHANGES;
use orkestra_core::schema::TypeRef;
use orkestra_katalog::{Span, Spanned, model};
use orkestra_template::{Step, Template};

/// The keys of the context that are not fields of the CR, each with what a read of it depends on.
pub(crate) const CONTEXT_KEYS: [(&str, Option<Needs>); 11] = [
    (NORMALIZE_CHANGES, Some(Needs::CR)),
    ("request", Some(Needs::CR)),
    ("children", Some(Needs::CHILDREN)),
    ("events", Some(Needs::EVENTS)),
    ("cross", Some(Needs::CROSS)),
    ("external", Some(Needs::EXTERNAL)),
    ("metrics", Some(Needs::CLOCK)),
    ("health", Some(Needs::CLOCK)),
    ("inputs", None),
    ("profiles", None),
    ("ork", None),
];

/// One read of the context.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ContextRead {
    pub path: Vec<Step>,
    pub span: Span,
    /// Whether the author wrote this path, as opposed to a function that reads inside its argument.
    pub is_explicit: bool,
}

impl ContextRead {
    /// The name of the subscription, if this reads `.events.<name>.pending`.
    pub fn pending_of(&self) -> Option<&Step> {
        match &self.path[..] {
            [Step::Key(root), name, Step::Key(key), ..] if root == "events" && key == "pending" => Some(name),
            _ => None,
        }
    }
}

/// An expression to check, or a change of scope. The parts of an expression come before the expression.
pub(crate) enum TypeCheckStep {
    /// Opens a scope, with the inputs of this import.
    Enter(Option<usize>),
    /// Opens a scope whose context is an observed object.
    EnterObserved,
    Leave,
    Template(Template, Span),
    Selector(Selector, Span),
    Condition(Box<Spanned<model::Condition>>),
    /// Binds the items of the selector at this position, optionally under an alias too.
    ForEach(Span, Option<String>),
    /// Binds `.child`.
    Child(Option<TypeRef>),
}

/// The expressions of one compiled entry, as the lints need them.
pub(crate) struct Expressions {
    pub reads: Vec<ContextRead>,
    pub type_check_steps: Vec<TypeCheckStep>,
    /// The position of the body of each of the user's functions.
    pub function_spans: Vec<Span>,
}

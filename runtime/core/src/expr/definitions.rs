//! What a Katalog defines for its templates: functions, the inputs of Motifs, and constants.

use std::sync::Arc;

use orkestra_katalog::{Sources, Span};
use orkestra_template::Template;
use serde_json::{Map, Value};

use super::{Needs, Tree};
use crate::Sentinels;

/// What a Katalog defines for all the templates of an entry.
#[derive(Debug, Default)]
pub struct Definitions {
    pub sources: Arc<Sources>,
    pub functions: Vec<UserFunction>,
    /// The `with` of each imported Motif.
    pub imports: Vec<Vec<Input>>,
    /// `.inputs`, `.profiles` and `.ork`, as far as they are read.
    pub constants: Map<String, Value>,
}

/// Function ids are assigned in this order: the standard library, `return` and `yield`, the sentinels, and
/// the Katalog's own functions.
pub const RETURN: usize = FIRST_SENTINEL - 2;
pub const YIELD: usize = FIRST_SENTINEL - 1;
pub const FIRST_SENTINEL: usize = 10_000;

pub fn first_user_function() -> usize {
    FIRST_SENTINEL + Sentinels::COUNT
}

/// A function that the Katalog declares under `notes.functions`.
#[derive(Debug)]
pub struct UserFunction {
    /// Absent if it has an error, and then the Katalog does not run.
    pub template: Option<Template>,
    pub import: Option<usize>,
    /// Whether each call gives another value.
    pub is_random: bool,
    pub output: ResultMode,
}

/// How a [`UserFunction`] produces its result: by printing it, or with `return` or `yield`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultMode {
    Printed,
    Returned,
    Yielded,
}

/// One value of an import's `with`.
#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub value: Tree,
    /// Used when `value` is a template that gives no value.
    pub default: Option<Tree>,
    /// Where the template is, if the input is required.
    pub required_at: Option<Span>,
    /// Whether a number or a boolean becomes its text.
    pub is_text: bool,
}

impl Input {
    pub fn needs(&self) -> Needs {
        self.value.needs() | self.default.as_ref().map(Tree::needs).unwrap_or_default()
    }
}

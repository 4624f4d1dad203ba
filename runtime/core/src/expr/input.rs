//! The inputs of an imported Motif.

use orkestra_katalog::Span;
use orkestra_katalog::shorthand::scalar_text;
use serde_json::Value;

use super::{Needs, Scope, Tree};
use crate::schema::Schema;

/// One value of an import's `with`.
#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub value: Tree,
    /// Stands in when the value is a template that gives nothing.
    pub default: Option<Tree>,
    /// Where the template is, if it must give something.
    pub required_at: Option<Span>,
    /// Whether a number or a boolean becomes its text.
    pub is_text: bool,
}

impl Input {
    pub fn needs(&self) -> Needs {
        self.value.needs() | self.default.as_ref().map(Tree::needs).unwrap_or_default()
    }

    pub fn evaluate(&self, scope: &Scope<'_>, public: bool) -> Result<Value, String> {
        let evaluate = if public { Tree::evaluate_public } else { Tree::evaluate };
        let mut value = evaluate(&self.value, scope, Schema::any())?;
        if let Some(default) = self.default.as_ref().filter(|_| is_blank(&value)) {
            value = evaluate(default, scope, Schema::any())?;
        }
        Ok(scalar_text(&value).filter(|_| self.is_text).map(Value::from).unwrap_or(value))
    }
}

pub(super) fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

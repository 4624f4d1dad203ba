//! Strings and trees of a Katalog that may hold templates.

use std::ops::BitOr;

use orkestra_katalog::Span;
use orkestra_template::Template;
use serde_json::Value;

use super::Needs;

/// A string that may be a template.
#[derive(Debug, Clone)]
pub enum Text {
    Literal(String),
    Template { template: Box<Template>, span: Span, needs: Needs },
}

impl Text {
    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::Template { .. } => None,
        }
    }

    pub fn needs(&self) -> Needs {
        match self {
            Self::Literal(_) => Needs::default(),
            Self::Template { needs, .. } => *needs,
        }
    }

    /// Whether someone other than the Katalog's author can choose its value.
    pub fn is_untrusted(&self) -> bool {
        self.needs().any_of(Needs::UNTRUSTED)
    }
}

/// YAML whose strings may be templates. Each is rendered alone, so no result can add to the structure.
#[derive(Debug, Clone)]
pub enum Tree {
    /// A number, boolean or null, and how it was written.
    Bare(Value, String),
    Text(Text),
    /// A label of a selector, which would select more if it were left out.
    Required(Text, Span),
    /// It is `""` when its value is missing.
    OrEmpty(Text),
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

impl Default for Tree {
    fn default() -> Self {
        Self::Bare(Value::Null, String::new())
    }
}

impl Tree {
    /// The tree under a key of a map.
    pub fn field(&self, key: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.iter().find(|(name, _)| name == key).map(|(_, tree)| tree)
    }

    pub fn needs(&self) -> Needs {
        match self {
            Self::Bare(..) => Needs::default(),
            Self::Text(text) | Self::OrEmpty(text) | Self::Required(text, _) => text.needs(),
            Self::List(items) => items.iter().map(Self::needs).fold(Needs::default(), BitOr::bitor),
            Self::Map(entries) => {
                entries.iter().map(|(_, tree)| tree.needs()).fold(Needs::default(), BitOr::bitor)
            }
        }
    }
}

//! Strings and trees of a Katalog that may hold templates.

use std::ops::{BitOr, BitOrAssign};

use orkestra_katalog::Span;
use orkestra_template::Template;
use serde_json::{Map, Value};

use super::Scope;
use crate::schema::{Schema, Shape};

/// What the value of an expression depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Needs(u8);

impl Needs {
    pub const CR: Self = Self(1);
    pub const CHILDREN: Self = Self(1 << 1);
    pub const EVENTS: Self = Self(1 << 2);
    pub const CROSS: Self = Self(1 << 3);
    pub const EXTERNAL: Self = Self(1 << 4);
    pub const CLOCK: Self = Self(1 << 5);
    pub const RANDOM: Self = Self(1 << 6);
    /// All that someone other than the Katalog's author can influence.
    pub const UNTRUSTED: Self = Self(0b1_1111);

    pub fn any_of(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Needs {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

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

    /// An error about its value, with its place if it is a template.
    pub fn error(&self, scope: &Scope<'_>, problem: &str) -> String {
        match self {
            Self::Literal(_) => problem.to_owned(),
            Self::Template { span, .. } => scope.error(*span, problem),
        }
    }

    pub fn render(&self, scope: &Scope<'_>) -> Result<String, String> {
        self.run(scope, false, Template::render)
    }

    /// Keeps the type of a lone action; null if its value is missing.
    pub fn evaluate(&self, scope: &Scope<'_>) -> Result<Value, String> {
        self.run(scope, false, Template::evaluate)
    }

    /// As [`Self::render`], for text that people will see: Secrets' values are hidden from it.
    pub fn render_public(&self, scope: &Scope<'_>) -> Result<String, String> {
        self.run(scope, true, Template::render)
    }

    /// As [`Self::evaluate`], for a value that people will see.
    pub fn evaluate_public(&self, scope: &Scope<'_>) -> Result<Value, String> {
        self.run(scope, true, Template::evaluate)
    }

    /// As [`Self::render`], for a name or another text that is both seen and acted on. Neither a Secret's value
    /// nor its placeholder would be right there.
    pub fn render_nonsecret(&self, scope: &Scope<'_>) -> Result<String, String> {
        self.refuse_secrets(scope)?;
        self.render_public(scope)
    }

    fn evaluate_nonsecret(&self, scope: &Scope<'_>) -> Result<Value, String> {
        self.refuse_secrets(scope)?;
        self.evaluate_public(scope)
    }

    fn refuse_secrets(&self, scope: &Scope<'_>) -> Result<(), String> {
        const PROBLEM: &str = "this depends on a Secret's value, and anyone who can read the CR would see it; \
                               to follow the Secret's changes, use its metadata.resourceVersion";
        if self.depends_on_secret(scope) { Err(self.error(scope, PROBLEM)) } else { Ok(()) }
    }

    /// Whether it comes out differently when Secrets' values are hidden.
    pub fn depends_on_secret(&self, scope: &Scope<'_>) -> bool {
        scope.has_secrets()
            && !self.needs().any_of(Needs::CLOCK | Needs::RANDOM)
            && self.render(scope).ok() != self.render_public(scope).ok()
    }

    fn run<T: From<String>>(
        &self,
        scope: &Scope<'_>,
        public: bool,
        how: fn(&Template, &Value, &dyn orkestra_template::Functions) -> Result<T, orkestra_template::Error>,
    ) -> Result<T, String> {
        match self {
            Self::Literal(text) => Ok(text.clone().into()),
            Self::Template { template, span, needs } => {
                scope.require(*needs)?;
                scope.require_inputs(template)?;
                let view = scope.view(public);
                how(template, view.data, &view).map_err(|error| {
                    let fails_on_placeholder = public && scope.has_secrets() && self.render(scope).is_ok();
                    let message = match fails_on_placeholder {
                        true => "a Secret's value cannot be used here, where people would see it",
                        false => &error.message,
                    };
                    scope.error(
                        scope.definitions.sources.narrow(*span, template.source(), error.span),
                        message,
                    )
                })
            }
        }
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

impl Tree {
    /// The tree under a key of a map.
    pub fn field(&self, key: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.iter().find(|(name, _)| name == key).map(|(_, tree)| tree)
    }

    /// The value, without the keys and elements whose value is missing. Where `schema` asks for a
    /// string, a bare `1.10` stays `1.10`.
    pub fn evaluate(&self, scope: &Scope<'_>, schema: &Schema) -> Result<Value, String> {
        self.build(scope, schema, Text::evaluate)
    }

    /// As [`Self::evaluate`], for a value that people will see.
    pub fn evaluate_public(&self, scope: &Scope<'_>, schema: &Schema) -> Result<Value, String> {
        self.build(scope, schema, Text::evaluate_public)
    }

    /// As [`Text::render_nonsecret`].
    pub fn evaluate_nonsecret(&self, scope: &Scope<'_>, schema: &Schema) -> Result<Value, String> {
        self.build(scope, schema, Text::evaluate_nonsecret)
    }

    fn build(
        &self,
        scope: &Scope<'_>,
        schema: &Schema,
        leaf: fn(&Text, &Scope<'_>) -> Result<Value, String>,
    ) -> Result<Value, String> {
        let present = |tree: &Self, schema: Option<&Schema>| {
            let value = tree.build(scope, schema.unwrap_or(Schema::any()), leaf)?;
            Ok::<_, String>((!value.is_null() || matches!(tree, Self::Bare(..))).then_some(value))
        };
        Ok(match self {
            Self::Bare(value, written) if schema.shape == Shape::String && !value.is_null() => {
                written.clone().into()
            }
            Self::Bare(value, _) => value.clone(),
            Self::Text(text) => leaf(text, scope)?,
            Self::OrEmpty(text) => match leaf(text, scope)? {
                Value::Null => "".into(),
                value => value,
            },
            Self::Required(text, span) => match leaf(text, scope)? {
                Value::Null => {
                    return Err(scope.error(*span, "this value is missing, and a selector needs it"));
                }
                value => value,
            },
            Self::List(items) => items
                .iter()
                .filter_map(|item| present(item, schema.item()).transpose())
                .collect::<Result<_, _>>()?,
            Self::Map(entries) => {
                let mut map = Map::new();
                for (key, tree) in entries {
                    map.extend(present(tree, schema.field(key))?.map(|value| (key.clone(), value)));
                }
                map.into()
            }
        })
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

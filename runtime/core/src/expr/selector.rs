//! The `field` of a condition or a `forEach`.

use std::borrow::Cow;

use jsonpath_rust::parser::model::JpQuery;
use jsonpath_rust::query::js_path_process;
use orkestra_katalog::Span;
use orkestra_template::{Call, Read, Step};
use serde_json::Value;

use super::query_steps::query_steps;
use super::{Bindings, FIRST_SENTINEL, Needs, Scope, Text, first_user_function};
use crate::json;

/// The booleans that the runtime adds to each item of a key of the context.
pub(crate) const FLAGS: [(&str, &str); 2] = [("cross", "found"), ("external", "called")];

/// Whether this is the path of one of [`FLAGS`].
pub fn leads_to_flag(path: &[Step]) -> bool {
    matches!(path, [Step::Key(root), _, Step::Key(key)] if FLAGS.contains(&(root.as_str(), key.as_str())))
}

/// The key that a name in a JSONPath stands for. One with an escape gives none, and so counts as any key.
pub fn json_path_key(name: &str) -> Option<&str> {
    (!name.contains('\\')).then(|| name.trim_matches(['\'', '"']))
}

/// Picks a value out of the context.
#[derive(Debug, Clone)]
pub enum Selector {
    Path { keys: Vec<String>, needs: Needs },
    Template(Text),
    Query { query: JpQuery, singular: bool, is_flag: bool, span: Span, needs: Needs },
}

impl Selector {
    /// The value; null if it is missing. A JSONPath with several matches gives a list of them.
    pub fn select(&self, scope: &Scope<'_>) -> Result<Value, String> {
        let mut found = self.matches(scope)?;
        Ok(if found.len() > 1 { found.into() } else { found.pop().unwrap_or_default() })
    }

    /// As [`Self::select`], without copying what a path leads to.
    pub fn peek<'a>(&self, scope: &'a Scope<'_>) -> Result<Cow<'a, Value>, String> {
        let Self::Path { keys, needs } = self else { return self.select(scope).map(Cow::Owned) };
        scope.require(*needs)?;
        Ok(Cow::Borrowed(json::get(scope.data(), keys)))
    }

    /// Whether it is one of [`FLAGS`] or a sentinel. These always exist, so `exists` tests whether one is
    /// true.
    pub fn is_flag(&self) -> bool {
        match self {
            Self::Path { keys, .. } => {
                matches!(&keys[..], [root, _, key] if FLAGS.contains(&(root.as_str(), key.as_str())))
            }
            Self::Query { is_flag, .. } => *is_flag,
            Self::Template(Text::Template { template, .. }) => {
                let is_flag = |read: &Read| leads_to_flag(&read.path);
                let is_sentinel = |call: &Call| (FIRST_SENTINEL..first_user_function()).contains(&call.id);
                template.reads().iter().any(is_flag) || template.calls().iter().any(is_sentinel)
            }
            _ => false,
        }
    }

    pub fn needs(&self) -> Needs {
        match self {
            Self::Path { needs, .. } | Self::Query { needs, .. } => *needs,
            Self::Template(text) => text.needs(),
        }
    }

    fn matches(&self, scope: &Scope<'_>) -> Result<Vec<Value>, String> {
        scope.require(self.needs())?;
        match self {
            Self::Path { keys, .. } => Ok(vec![json::get(scope.data(), keys).clone()]),
            Self::Template(text) => Ok(vec![text.evaluate(scope)?]),
            Self::Query { query, span, .. } => {
                scope.charge(query_steps(query, scope.data())).map_err(|error| scope.error(*span, &error))?;
                let found = js_path_process(query, scope.data())
                    .map_err(|error| scope.error(*span, &error.to_string()))?;
                Ok(found.into_iter().map(|found| found.val().clone()).collect())
            }
        }
    }
}

/// Repeats an entry for each element of a list or key of a map.
#[derive(Debug, Clone)]
pub struct ForEach {
    pub field: Selector,
    pub alias: Option<String>,
    pub span: Span,
}

impl ForEach {
    /// The bindings of each repetition; one without bindings if there is no `forEach`.
    pub fn expand(for_each: Option<&Self>, scope: &Scope<'_>) -> Result<Vec<Bindings>, String> {
        let Some(for_each) = for_each else { return Ok(vec![Bindings::new()]) };
        let items = match &for_each.field {
            Selector::Query { singular: false, .. } => for_each.field.matches(scope)?.into(),
            field => field.select(scope)?,
        };
        let pairs: Vec<(Value, Option<Value>)> = match items {
            Value::Array(list) => list.into_iter().map(|item| (item, None)).collect(),
            Value::Object(mut map) => {
                map.sort_keys();
                map.into_iter().map(|(key, value)| (key.into(), Some(value))).collect()
            }
            Value::Null => Vec::new(),
            Value::String(text) if text.is_empty() => Vec::new(),
            // Taking this for "no items" would prune every child of the entry.
            _ => {
                return Err(
                    scope.error(for_each.span, "forEach needs a list or a map, and this is a single value")
                );
            }
        };
        let bind = |(index, (item, value)): (usize, (Value, Option<Value>))| {
            let mut bindings = vec![("index".to_owned(), index.into()), ("item".to_owned(), item.clone())];
            bindings.extend(value.map(|value| ("value".to_owned(), value)));
            bindings.extend(for_each.alias.clone().map(|alias| (alias, item)));
            bindings
        };
        Ok(pairs.into_iter().enumerate().map(bind).collect())
    }
}

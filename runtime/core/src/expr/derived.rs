//! Finds the texts that templates have computed from Secrets' values, such as a hash or a URL. A search for
//! the values themselves would miss them.

use serde_json::Value;

use super::{Scope, Tree};

/// The texts of a tree that come out differently when Secrets' values are hidden from its templates.
pub(crate) fn derived_from_secrets(tree: &Tree, scope: &Scope<'_>) -> Vec<String> {
    match tree {
        Tree::Bare(..) => Vec::new(),
        Tree::List(items) => items.iter().flat_map(|item| derived_from_secrets(item, scope)).collect(),
        Tree::Map(entries) => {
            entries.iter().flat_map(|(_, tree)| derived_from_secrets(tree, scope)).collect()
        }
        Tree::Text(text) | Tree::OrEmpty(text) | Tree::Required(text, _) => {
            let [real, public] =
                [text.evaluate(scope), text.evaluate_public(scope)].map(Result::unwrap_or_default);
            let public = texts(&public);
            texts(&real).into_iter().filter(|text| !public.contains(text)).map(str::to_owned).collect()
        }
    }
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(map) => map.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

//! Finds the texts that templates have computed from Secrets' values, such as a hash or a URL. A search for
//! the values themselves would miss them.

use super::{Scope, Tree};
use crate::json;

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
            json::texts_not_in(&real, [&public])
        }
    }
}

//! Evaluates the templates of a shorthand's overlay.
//!
//! In an overlay, null removes a field and an item without a key stands for the shorthand's own. A missing value
//! must do neither, so only a null or an omission that is written reaches the merge.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::expr::{Part, Scope, Tree};
use crate::json;
use crate::schema::{Kind, Schema};
use crate::shorthand::OVERLAY;

const SELECTORS: [&str; 5] =
    ["selector", "labelSelector", "namespaceSelector", "podSelector", "scopeSelector"];

/// A shorthand's body without its overlay, whose templates follow other rules.
pub(super) fn without_overlay(body: &Tree) -> Cow<'_, Tree> {
    match body {
        Tree::Map(fields) if body.field(OVERLAY).is_some() => {
            Cow::Owned(Tree::Map(fields.iter().filter(|(key, _)| key != OVERLAY).cloned().collect()))
        }
        _ => Cow::Borrowed(body),
    }
}

/// The overlay in a shorthand's body; null if there is none.
pub(super) fn evaluate(body: &Tree, kind: &Kind, scope: &Scope<'_>) -> Result<Value, String> {
    if let Tree::Bare(returned, _) = body {
        return Ok(returned[OVERLAY].clone());
    }
    let Some(tree) = body.field(OVERLAY) else { return Ok(Value::Null) };
    let whole = Part::of(&kind.type_ref, false);
    let grants_access = whole != Part::Other;
    let place =
        Place { schema: &kind.schema, merge_key: None, is_needed: false, is_selector: false, grants_access };
    let overlay = place.build(tree, OVERLAY, scope)?;
    if !grants_access {
        return Ok(overlay);
    }
    let mut guarded = whole.evaluate(tree, scope, &kind.schema)?;
    // The merge adds the directions that the overlay has rules for, and knows those of the shorthand.
    if overlay["spec"].get("policyTypes").is_none() {
        json::remove(&mut guarded, &["spec", "policyTypes"]);
    }
    Ok(guarded)
}

/// A position in an overlay, which decides what a missing value means there.
#[derive(Clone, Copy)]
struct Place<'a> {
    schema: &'a Schema,
    /// The field that identifies this item of a list.
    merge_key: Option<&'a str>,
    /// Whether leaving the value out would select more, or change another item.
    is_needed: bool,
    /// Whether it is a selector or lies in one.
    is_selector: bool,
    /// Whether it is part of the rules of a policy, a role or a binding.
    grants_access: bool,
}

impl<'a> Place<'a> {
    fn field(self, key: &str) -> Self {
        Self {
            schema: self.schema.field(key).unwrap_or(Schema::any()),
            merge_key: None,
            is_needed: self.is_selector || self.merge_key == Some(key),
            is_selector: self.is_selector || SELECTORS.contains(&key),
            grants_access: self.grants_access && key != "metadata",
        }
    }

    fn item(self) -> Self {
        // The items of a list that is spliced in are items of the outer list.
        let Some(schema) = self.schema.item() else { return self };
        let merge_key = self.schema.merge_keys.first().map(String::as_str);
        Self { schema, merge_key, is_needed: self.is_selector, ..self }
    }

    fn build(self, tree: &Tree, path: &str, scope: &Scope<'_>) -> Result<Value, String> {
        match tree {
            Tree::Bare(..) => tree.evaluate(scope, self.schema),
            Tree::Map(fields) => {
                let mut map = Map::new();
                for (key, inner) in fields {
                    let value = self.field(key).build(inner, &format!("{path}.{key}"), scope)?;
                    if !value.is_null() || matches!(inner, Tree::Bare(..)) {
                        map.insert(key.clone(), value);
                    }
                }
                Ok(map.into())
            }
            Tree::List(items) => {
                let build = |(index, item)| self.item().build(item, &format!("{path}[{index}]"), scope);
                items.iter().enumerate().map(build).collect()
            }
            Tree::Text(text) | Tree::OrEmpty(text) | Tree::Required(text, _) => {
                let mut value = tree.evaluate(scope, self.schema)?;
                let problem = match self.drop_missing(&mut value) {
                    Ok(()) => return Ok(value),
                    Err(Missing::Key) => "leaves out the key by which an item of a list is merged",
                    Err(Missing::Restriction) => {
                        "has a value missing, which would select more than is written"
                    }
                };
                Err(text.error(scope, &format!("`{path}` {problem}")))
            }
        }
    }

    /// Removes the nulls from the result of a template. They are what `dict` makes of a missing value.
    fn drop_missing(self, value: &mut Value) -> Result<(), Missing> {
        let inner = |place: Self, value: &mut Value| match value {
            Value::Null if place.grants_access => Err(Missing::Restriction),
            _ => place.drop_missing(value),
        };
        match value {
            Value::Array(items) => {
                items.iter_mut().try_for_each(|item| inner(self.item(), item))?;
                items.retain(|item| !item.is_null());
            }
            Value::Object(map) => {
                map.iter_mut().try_for_each(|(key, value)| inner(self.field(key), value))?;
                map.retain(|_, value| !value.is_null());
            }
            _ if self.is_needed && (value.is_null() || self.schema.omits(value)) => {
                return Err(if self.is_selector { Missing::Restriction } else { Missing::Key });
            }
            _ => {}
        }
        Ok(())
    }
}

/// What a template has left out that cannot be left out.
enum Missing {
    Key,
    Restriction,
}
